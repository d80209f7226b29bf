"""What a network puts out: which tensor, and whether that is logits, probabilities or features."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass, replace
from types import SimpleNamespace
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

from kdviz.errors import ChoiceError, KdvizError, plural, suggest
from kdviz.networks.graph import AFFINE, last_steps, operation, upstream
from kdviz.networks.running import evaluating, run

Gives = Literal["logits", "probabilities", "features"]
Certainty = Literal["stated", "sure", "likely"]

MULTI_LABEL, OUTPUT, GIVES = OPTIONS = ("multi_label", "output", "gives")  # of any network
STATED = "kdviz_stated"  # the attribute that holds those, and what a factory or a file says
NAMED = ("logits", "image_embeds", "pooler_output")  # Hugging Face's outputs, the best first
SQUASHING = ("Softmax", "LogSoftmax", "Sigmoid", "Log")
NARROWEST_FEATURE = 16  # fewer values than this from a linear layer are class scores
PROJECTOR_STEP = 64  # a head is often made a projector by asking for 128, 384 or 512 "classes"


@dataclass(frozen=True)
class Readout:
    """How to read a network's output.

    path: where the tensor is, among those of a tuple, a dict or a dataclass.
    width: the number of its values for one image.
    certainty: "stated" by the user or plain from its values, "sure" from how it is made, or only
        "likely".
    independent: whether each class is a yes or no of its own, so that they need not sum to 1.
    """

    path: str
    width: int
    gives: Gives
    certainty: Certainty
    independent: bool = False

    @property
    def has_classes(self) -> bool:
        return self.gives != "features"

    @property
    def applied(self) -> bool:
        """Whether a softmax or a sigmoid has been applied already."""
        return self.gives == "probabilities"

    def pick(self, output: object) -> Tensor:
        """The class scores or the feature, out of all that a forward pass returned."""
        return dict(float_tensors(output))[self.path]

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        """Convert along the last axis. A lone output, for yes, gets one for no before it."""
        if not self.has_classes:
            return outputs[..., :0]
        if outputs.shape[-1] == 1:
            logit = outputs.logit() if self.applied else outputs
            return functional.logsigmoid(torch.cat([-logit, logit], dim=-1))
        if self.applied:
            logs = outputs.clamp(min=1e-30).log()
            return logs if self.independent else logs.log_softmax(dim=-1)  # rounding moves the sum
        return functional.logsigmoid(outputs) if self.independent else outputs.log_softmax(dim=-1)

    def require_certain(self, has_names: bool, beside_features: bool = False) -> None:
        """Ask where class scores cannot be told from features.

        has_names: whether the user, the photos or the library has one class for each value.
        beside_features: whether its teacher has no classes, so that it may well end in a projector.
        """
        if self.has_classes:
            in_doubt = not has_names and (self.certainty == "likely" or beside_features)
        else:
            in_doubt = has_names and self.certainty == "likely"
        if in_doubt and self.certainty != "stated":
            raise ChoiceError(
                f"The network puts out {self.width:,} values, and kdviz cannot tell whether they "
                "are class scores or a feature, such as a projector's.",
                "options",
                [f"{GIVES}=features", f"{GIVES}=logits"],
            )


def declare(model: nn.Module, **facts: Any) -> None:
    """Note what is known of the model's outputs: `OPTIONS`, or its number of `classes`."""
    vars(model)[STATED] = vars(model).get(STATED, {}) | facts
    vars(model).pop("kdviz_readout", None)


def float_tensors(output: object, path: str = "") -> Iterator[tuple[str, Tensor]]:
    """Each float tensor within an output, with a path such as `1` or `feats.0`."""
    if isinstance(output, Tensor):
        if output.is_floating_point():
            yield path, output
        return
    if isinstance(output, tuple | list):
        output = dict(zip(getattr(output, "_fields", range(len(output))), output, strict=True))
    elif not isinstance(output, Mapping) and (
        is_dataclass(output) or isinstance(output, SimpleNamespace)
    ):
        output = vars(output)
    for name, value in output.items() if isinstance(output, Mapping) else ():
        yield from float_tensors(value, f"{path}.{name}" if path else str(name))


def readout(model: nn.Module, images: Tensor) -> Readout:
    """Find out how to read the model, from two forward passes. The answer stays with the model."""
    if "kdviz_readout" not in vars(model):
        vars(model)["kdviz_readout"] = _read(model, images[:1])
    found: Readout = vars(model)["kdviz_readout"]
    return found


def traced(model: nn.Module, image: Tensor) -> object:
    """The output with autograd's record of it, or without one if the model allows no gradient."""
    with torch.inference_mode(False), evaluating(model):
        with suppress(KdvizError), torch.enable_grad():
            return run(model, image.clone().requires_grad_())
        with torch.no_grad():
            return run(model, image)


def _read(model: nn.Module, image: Tensor) -> Readout:
    stated = vars(model).get(STATED, {})
    if stated.get(GIVES, "logits") not in get_args(Gives):
        wrong = str(stated[GIVES])
        raise KdvizError(f"A network cannot give {wrong!r}. {suggest(wrong, get_args(Gives))}")
    tensors = {path: t for path, t in float_tensors(traced(model, image)) if t.ndim}
    with evaluating(model), torch.no_grad():
        others = dict(float_tensors(run(model, image.flip(-1) / 2)))
    classes = [stated.get("classes"), *(getattr(m, "num_classes", None) for m in model.modules())]
    ways = {
        path: Readout(path, t.numel(), *_kind(model, path, t, others.get(path, t), classes))
        for path, t in tensors.items()
    }
    if not ways:
        raise KdvizError("The network puts out no float tensor.")
    path = str(stated[OUTPUT]) if OUTPUT in stated else _choose(tensors, ways, classes)
    if path not in ways:
        raise KdvizError(f"The network has no output {path!r}. {suggest(path, filter(None, ways))}")
    found = ways[path]
    if GIVES in stated and not (stated[GIVES] == "logits" and found.applied):
        found = replace(found, gives=stated[GIVES], certainty="stated")
    if stated.get(MULTI_LABEL) and GIVES not in stated:
        gives: Gives = "probabilities" if found.applied else "logits"
        found = replace(found, gives=gives, certainty="stated")
    independent = bool(found.independent or stated.get(MULTI_LABEL))
    return replace(found, independent=independent and found.has_classes and found.width > 1)


def _kind(
    model: nn.Module, path: str, tensor: Tensor, other: Tensor, classes: list[object]
) -> tuple[Gives, Certainty, bool]:
    """What one tensor is, how certain that is, and whether its classes are independent.

    `other` is the same output for another image. `classes` are the counts that the network states.
    """
    rows, width = torch.stack([tensor.detach().flatten(), other.flatten()]), tensor.numel()
    made_by = {operation(node) for node in last_steps(tensor)}
    made_by |= set(vars(model).get(STATED, {}).get("made_by", {}).get(path, ()))
    is_positive, is_linear = bool((rows >= 0).all()), bool(made_by) and made_by <= AFFINE

    def is_one(values: Tensor) -> bool:
        return width > 1 and bool(((values - 1).abs() < 5e-3).all())

    if width not in tensor.shape or path.rpartition(".")[2] in NAMED[1:]:  # it has positions
        return "features", "sure", False
    if is_positive and (made_by in ({"Softmax"}, {"LogSoftmax"}) or is_one(rows.sum(dim=1))):
        return "probabilities", "stated", False
    if made_by == {"LogSoftmax"} or is_one(rows.exp().sum(dim=1)):
        return "logits", "stated", False  # a softmax leaves log-probabilities as they are
    if made_by in ({"Sigmoid"}, {"Reciprocal"}) and is_positive and rows.max() <= 1:
        return "probabilities", "stated", True
    if made_by == {"NativeLayerNorm"} or _lost_its_classifier(model) or is_one(rows.norm(dim=1)):
        return "features", "sure", False
    if path.endswith(NAMED[0]) or (width in classes and width % PROJECTOR_STEP):
        return "logits", "sure", False
    if width < NARROWEST_FEATURE:
        return "logits", "sure" if is_linear or not made_by else "likely", False
    is_backbone = made_by and not made_by & AFFINE and width not in classes
    return "features" if is_backbone else "logits", "likely", False


def _lost_its_classifier(model: nn.Module) -> bool:
    """Whether this is one of timm's networks, built with `num_classes=0`."""
    heads = model.get_classifier() if hasattr(type(model), "get_classifier") else None  # type: ignore[operator]
    return all(isinstance(h, nn.Identity) for h in (heads if isinstance(heads, tuple) else [heads]))


def _choose(tensors: dict[str, Tensor], ways: dict[str, Readout], classes: list[object]) -> str:
    """The path of the class scores or, in a network with none, of its last feature."""
    for name in NAMED:
        if len(named := [path for path in ways if path.rpartition(".")[2] == name]) == 1:
            return named[0]
    steps = {path: frozenset(last_steps(tensor, SQUASHING)) for path, tensor in tensors.items()}
    linear = [p for p in ways if steps[p] and {*map(operation, steps[p])} <= AFFINE]
    behind = {p: set(upstream(tensors[p].grad_fn)) for p in linear if ways[p].has_classes}
    # What feeds a linear layer whose output is returned too is that layer's input.
    feeding = {
        path
        for path in ways
        for later, nodes in behind.items()
        if steps[path] and steps[path] <= nodes - steps[later]
    }
    paths = list(ways)
    for better in (
        [path for path in paths if ways[path].width in tensors[path].shape],  # no positions
        [path for path in paths if path not in feeding],
        [path for path in paths if ways[path].has_classes],
        [path for path in paths if ways[path].width in classes],
        linear,
    ):
        paths = [path for path in paths if path in better] or paths
    if len({steps[path] or path for path in paths}) == 1:  # logits, and what is made of them
        return min(paths, key=lambda path: len(behind.get(path, ())))
    if len(paths) == 2:  # with no record of how they were made, the values can still show that
        first, second = (ways[p].log_probabilities(tensors[p].detach().flatten()) for p in paths)
        if (
            first.numel()
            and first.shape == second.shape
            and torch.allclose(first, second, atol=1e-3)
        ):
            return paths[0]
    widths = ", ".join(f"{path} has {plural(ways[path].width, 'value')}" for path in paths)
    raise ChoiceError(
        "The network returns several tensors, and kdviz cannot tell which is its class scores or "
        f"its feature: {widths}.",
        "options",
        [f"{OUTPUT}={path}" for path in paths],
    )
