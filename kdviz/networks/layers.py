"""Looking into a network: its layers, their outputs, and the parameters behind each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from kdviz.data.images import InputSize, sides
from kdviz.errors import KdvizError, suggest
from kdviz.networks.devices import is_out_of_memory
from kdviz.networks.names import plain_key

INPUT = ":input"  # after a layer's name: what goes into it, such as a ViT's class token
QUANTISERS = ("FakeQuantizeBase", "ObserverBase")  # by name, as torch.ao and torchao each have them
ROUNDING_OFF = (
    "The network was trained with simulated quantisation. Rounding would flatten its maps, so "
    "maps and predictions are measured with it off."
)
PASSING_ON = ("Dropout", "Dropout2d", "Identity", "Flatten")


@dataclass(frozen=True)
class Layer:
    """A module that runs. `shape` is that of its last call's output, for one image."""

    name: str
    kind: str
    shape: tuple[int, ...]
    calls: int


class _Reached(BaseException):
    """Ends a forward pass at the chosen layer. No `except Exception` in a model can swallow it."""


def first_tensor(output: object) -> torch.Tensor | None:
    """The output itself or, of a tuple or dict, its `logits` or else its first float tensor."""
    if isinstance(output, torch.Tensor):
        return output if output.is_floating_point() else None
    if isinstance(output, Mapping):
        output = [output.get("logits"), *output.values()]
    if isinstance(output, tuple | list):
        return next((t for t in map(first_tensor, output) if t is not None), None)
    return None


def quantisers(model: nn.Module) -> list[nn.Module]:
    """The modules of quantisation-aware training, which round and keep statistics in any mode."""
    return [
        m for m in model.modules() if any(kind.__name__ in QUANTISERS for kind in type(m).__mro__)
    ]


def _unchanged(x: torch.Tensor) -> torch.Tensor:
    return x


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode with no weight gradients or rounding. Afterwards everything is as before."""
    rounding = [module for module in quantisers(model) if "forward" not in vars(module)]
    modes = [(module, module.training) for module in model.modules()]
    learning = [p for p in model.parameters() if p.requires_grad]
    try:
        model.eval()
        for parameter in learning:
            parameter.requires_grad_(False)
        for module in rounding:
            vars(module)["forward"] = _unchanged
        yield
    finally:
        for module in rounding:
            vars(module).pop("forward", None)
        for module, mode in modes:
            module.training = mode
        for parameter in learning:
            parameter.requires_grad_(True)


def run(model: nn.Module, images: torch.Tensor) -> object:
    """A forward pass whose failure, most often a wrong input size, is put in the user's terms."""
    try:
        return model(images.clone())
    except (RuntimeError, AssertionError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        shape = " × ".join(map(str, images.shape[1:]))
        if "Adaptive pool MPS" in str(error):
            raise KdvizError(
                f"At an input of {shape}, this network pools to a size that does not divide its "
                "feature map, which MPS cannot do. Use the device cpu, or an input such as 224 px."
            ) from None
        raise KdvizError(f"The network cannot take an input of {shape}: {error}") from None


def trial_batch(channels: int, size: InputSize) -> torch.Tensor:
    """One image of noise, on which different layers give different outputs."""
    return torch.randn(1, channels, *sides(size), generator=torch.Generator().manual_seed(0))


def survey(model: nn.Module, images: torch.Tensor) -> tuple[list[Layer], str]:
    """The layers that run on a batch of one, in the order in which they finish, and the default.

    The default is the feature that feeds the classifier, the last linear or convolutional module to
    run. It goes by the name of the layer that makes it or, where none does, as `classifier:input`.
    """
    layers: dict[str, Layer] = {}
    outputs: dict[str, torch.Tensor] = {}
    fed: list[tuple[str, torch.Tensor]] = []

    def note(name: str, module: nn.Module, inputs: object, output: object) -> None:
        if isinstance(module, nn.Linear | nn.Conv2d) and (x := first_tensor(inputs)) is not None:
            fed[:] = [(name, x.clone())]
        if (y := first_tensor(output)) is not None:
            calls = layers.pop(name).calls + 1 if name in layers else 1
            layers[name] = Layer(name, type(module).__name__, _one_image(y), calls)
            outputs[name] = y.flatten().clone()

    with ExitStack() as hooks, evaluating(model), torch.no_grad():
        for name, module in model.named_modules():
            if name:
                hooks.enter_context(module.register_forward_hook(partial(note, name)))
        run(model, images)
    listed = list(layers.values())
    if not fed:
        raise KdvizError("The network runs no linear or convolutional layer that kdviz can watch.")
    classifier, feature = fed[0]
    makers = [layer for layer in listed if torch.equal(outputs[layer.name], feature.flatten())]
    if makers:
        return listed, ([m for m in makers if m.kind not in PASSING_ON] or makers)[-1].name
    entrance = Layer(classifier + INPUT, "input", _one_image(feature), 1)
    listed.insert(list(layers).index(classifier), entrance)
    return listed, entrance.name


def _one_image(batch: torch.Tensor) -> tuple[int, ...]:
    return tuple(batch.shape[1:] if batch.shape[:1] == (1,) else batch.shape)


def find_module(model: nn.Module, layer: str) -> nn.Module:
    modules: dict[str, nn.Module] = dict(model.named_modules(remove_duplicate=False))
    if layer not in modules:
        names = [name for name in modules if name]
        nested = [name for name in names if name.endswith(f".{layer}")]
        raise KdvizError(f"The network has no layer {layer!r}. {suggest(layer, nested or names)}")
    return modules[layer]


def watching(
    model: nn.Module, layer: str, take: Callable[[torch.Tensor | None], None]
) -> RemovableHandle:
    """A context in which `take` gets the layer's output, at each of its calls."""
    module = find_module(model, layer.removesuffix(INPUT))
    if layer.endswith(INPUT):
        return module.register_forward_pre_hook(lambda _, inputs: take(first_tensor(inputs)))
    return module.register_forward_hook(lambda _, __, output: take(first_tensor(output)))


def spaced_layers(shapes: Mapping[str, Sequence[int]], most: int) -> list[str]:
    """Up to `most` layers, evenly spaced, from those of a `survey` with their shapes.

    They are the network's numbered blocks or, where it has few, the last layer of each shape.
    """
    numbered = [name for name in shapes if name.rpartition(".")[2].isdigit()]
    blocks = [name for name in numbered if any(other.startswith(f"{name}.") for other in shapes)]
    depth = min((name.count(".") for name in blocks), default=0)
    chosen = [name for name in blocks if name.count(".") == depth]
    if len(chosen) < most:
        last = {tuple(shape): name for name, shape in shapes.items()}
        chosen = [name for name in shapes if name in last.values()]
    steps = range(1, most + 1) if chosen else ()
    return list(dict.fromkeys(chosen[(len(chosen) * step - 1) // most] for step in steps))


def tap(
    model: nn.Module, layer: str, images: torch.Tensor
) -> Callable[[torch.Tensor], torch.Tensor]:
    """A function from images to the layer's output. Nothing past the layer runs.

    Of a module that is called more than once, the last call is taken. `images` is a trial batch.
    """
    watch = partial(watching, model, layer)
    trial: list[bool] = []

    with watch(lambda tensor: trial.append(tensor is not None)), torch.no_grad():
        run(model, images)
    if not trial or not trial[-1]:
        fault = "returns no float tensor" if trial else "never runs in eval mode"
        raise KdvizError(f"Layer {layer!r} {fault}. `kdviz layers` lists those that can be used.")

    def output_of(batch: torch.Tensor) -> torch.Tensor:
        outputs = []

        def stop(tensor: torch.Tensor | None) -> None:
            outputs.append(tensor)
            if len(outputs) == len(trial):
                raise _Reached

        with watch(stop), suppress(_Reached):
            model(batch.clone())  # a model may change its input in place
        if not outputs or outputs[-1] is None:
            raise KdvizError(f"Layer {layer!r} runs for some inputs only. Choose another.")
        return outputs[-1]

    return output_of


def parameters_behind(model: nn.Module, layer: str, images: torch.Tensor) -> list[str]:
    """The names of the parameters that the layer's output depends on: the w of weight distance."""
    parameters = {n: p for n, p in model.named_parameters() if p.is_floating_point()}
    with evaluating(model), torch.enable_grad():
        output_of = tap(model, layer, images)
        try:
            for parameter in parameters.values():
                parameter.requires_grad_(True)
            pending, seen = [output_of(images).grad_fn], set()
        finally:
            for parameter in parameters.values():
                parameter.requires_grad_(False)
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending.extend(earlier for earlier, _ in node.next_functions)
    leaves = {id(node.variable) for node in seen if hasattr(node, "variable")}
    return [plain_key(name) for name, parameter in parameters.items() if id(parameter) in leaves]
