"""Looking into a network: its layers, their outputs, and the parameters behind each."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from kdviz.errors import KdvizError, suggest
from kdviz.networks.graph import last_steps, upstream
from kdviz.networks.names import INPUT, OUTPUT_LAYER, plain_key
from kdviz.networks.programs import Program
from kdviz.networks.readout import SQUASHING, float_tensors, readout, traced
from kdviz.networks.running import evaluating, run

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
    """A layer's output itself or, of a tuple or dict, its `logits` or else its first float tensor.

    The output of a whole network is read with its `Readout` instead.
    """
    tensors = dict(float_tensors(output))
    return tensors.get("logits", next(iter(tensors.values()), None))


def survey(model: nn.Module, images: torch.Tensor) -> tuple[list[Layer], str]:
    """The layers that run on a batch of one, in the order in which they finish, and the default.

    The default is the feature that feeds the classifier. It goes by the name of the layer that
    makes it or, where none does, as `classifier:input`. Of two classifiers whose scores are
    averaged the first counts, which in a distilled DeiT reads the class token. A network with no
    classes is measured at what it puts out. A `Program` has no layers, and its default is empty.
    """
    reading = readout(model, images)
    if isinstance(model, Program):
        return [], ""
    layers: dict[str, Layer] = {}
    outputs: dict[str, torch.Tensor] = {}
    fed: list[tuple[str, torch.Tensor, set[object]]] = []

    def note(name: str, module: nn.Module, inputs: object, output: object) -> None:
        if (y := first_tensor(output)) is None:
            return
        if isinstance(module, nn.Linear | nn.Conv2d) and (x := first_tensor(inputs)) is not None:
            fed.append((name, x.detach().clone(), set(last_steps(y))))
        calls = layers.pop(name).calls + 1 if name in layers else 1
        layers[name] = Layer(name, type(module).__name__, _one_image(y), calls)
        outputs[name] = y.detach().flatten().clone()

    with ExitStack() as hooks:
        hooks.enter_context(model.register_forward_pre_hook(lambda *_: layers.clear()))
        for name, module in model.named_modules():
            if name:
                hooks.enter_context(module.register_forward_hook(partial(note, name)))
        scores = reading.pick(traced(model, images))
    listed = list(layers.values())
    if not reading.has_classes:
        return [*listed, Layer(OUTPUT_LAYER, "output", _one_image(scores), 1)], OUTPUT_LAYER
    if not fed:
        raise KdvizError("The network runs no linear or convolutional layer that kdviz can watch.")
    steps = set(last_steps(scores, SQUASHING))
    classifier, feature, _ = next((one for one in fed if one[2] & steps), fed[-1])
    place = list(layers).index(classifier)
    makers = [one for one in listed[:place] if torch.equal(outputs[one.name], feature.flatten())]
    if makers:
        return listed, ([m for m in makers if m.kind not in PASSING_ON] or makers)[-1].name
    entrance = Layer(classifier + INPUT, "input", _one_image(feature), 1)
    listed.insert(place, entrance)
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
    """A context in which `take` gets the layer's output, at each of its calls.

    To watch `OUTPUT_LAYER`, the model's `readout` must have been found.
    """
    if layer == OUTPUT_LAYER:
        return model.register_forward_hook(lambda _, x, y: take(readout(model, x[0]).pick(y)))
    module = find_module(model, layer.removesuffix(INPUT))
    if layer.endswith(INPUT):
        return module.register_forward_pre_hook(lambda _, inputs: take(first_tensor(inputs)))
    return module.register_forward_hook(lambda _, __, output: take(first_tensor(output)))


@contextmanager
def recording(
    model: nn.Module,
    layers: Iterable[str],
    keep: Callable[[str, torch.Tensor], torch.Tensor] = lambda _, output: output.clone(),
) -> Iterator[dict[str, torch.Tensor]]:
    """Give a dict that holds what `keep` makes of each layer's latest output."""
    latest: dict[str, torch.Tensor] = {}

    def note(layer: str, output: torch.Tensor | None) -> None:
        if output is not None:
            latest[layer] = keep(layer, output)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(watching(model, layer, partial(note, layer)))
        yield latest


def tap(
    model: nn.Module, layer: str, images: torch.Tensor
) -> Callable[[torch.Tensor], torch.Tensor]:
    """A function from images to the layer's output. Nothing past the layer runs.

    Of a module that is called more than once, the last call is taken. `images` is a trial batch.
    """
    if layer == OUTPUT_LAYER:
        readout(model, images)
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
    with evaluating(model, rounding=False), torch.enable_grad():
        output_of = tap(model, layer, images)
        try:
            for parameter in parameters.values():
                parameter.requires_grad_(True)
            last = output_of(images).grad_fn
        finally:
            for parameter in parameters.values():
                parameter.requires_grad_(False)
    leaves = {id(node.variable) for node in upstream(last) if hasattr(node, "variable")}
    return [plain_key(name) for name, parameter in parameters.items() if id(parameter) in leaves]
