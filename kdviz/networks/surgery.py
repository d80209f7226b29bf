"""This module repeats the usual changes to a library's network: to its stem and to its head."""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any, NamedTuple

import torch
from torch import nn

from kdviz.errors import KdvizError, listed
from kdviz.networks.checkpoints import State

USUAL_KERNEL, CIFAR_KERNEL = 7, 3
HEADS = ("fc", "classifier", "head", "head.fc", "heads.head", *(f"classifier.{n}" for n in "1236"))
ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "hardswish": nn.Hardswish,
    "leaky_relu": nn.LeakyReLU,
    "tanh": nn.Tanh,
    "none": nn.Identity,
}
# These options say what the shapes cannot.
ANSWERS: dict[str, tuple[Any, ...]] = {
    "first_stride": (1, 2),
    "first_pool": (False, True),
    "head_activation": tuple(ACTIVATIONS),
}


class Question(NamedTuple):
    """A question is settled by giving each of its `options` one of their `ANSWERS`."""

    words: str
    options: tuple[str, ...]

    @property
    def answers(self) -> list[dict[str, Any]]:
        every = product(*(ANSWERS[option] for option in self.options))
        return [dict(zip(self.options, values, strict=True)) for values in every]


def adapt(network: nn.Module, saved: State, answers: dict[str, Any]) -> list[Question]:
    """Change the network to fit `saved`, and list what neither that nor `answers` settles."""
    for option, value in answers.items():
        if value not in ANSWERS[option]:
            known = listed([str(one).lower() for one in ANSWERS[option]], "or")
            raise KdvizError(f"The option {option} is {known}, not {value!r}.")
    left = dict(answers)
    questions = [*_stem(network, saved, left), *_head(network, saved, left)]
    if left:
        raise KdvizError(f"The option {listed([*left])} has no effect on this network. Remove it.")
    return [question for question in questions if set(question.options) - answers.keys()]


def unaltered(state: State) -> Iterator[State]:
    """Yield the shapes that the library's own network might have, for recognising it."""
    first = next((key for key, tensor in sorted(state.items()) if _reads_pixels(tensor)), None)
    stems = [state]
    if first:
        channels, _, kernel, _ = state[first].shape
        shapes = {(channels, 3, k, k) for k in (kernel, USUAL_KERNEL)}
        stems = [state | {first: torch.empty(shape)} for shape in sorted(shapes)]
    for one in stems:
        yield one
        for name in HEADS[:3]:
            own = (t for key, t in sorted(one.items()) if key.startswith(f"{name}."))
            if (weight := next((t for t in own if t.ndim == 2), None)) is not None:
                body = {key: t for key, t in one.items() if not key.startswith(f"{name}.")}
                yield from (_with_head(body, head, weight.shape[1]) for head in (name, f"{name}.1"))


def with_classifier(state: State) -> Iterator[State]:
    """Yield the shapes that a backbone might have had before its classifier was taken off."""
    widths = sorted({len(tensor) for tensor in state.values() if tensor.ndim})
    heads = (head for head in HEADS if f"{head}.weight" not in state)
    return (_with_head(state, head, width) for head, width in product(heads, widths))


def _with_head(body: State, name: str, width: int) -> State:
    return body | {f"{name}.weight": torch.empty(0, width), f"{name}.bias": torch.empty(0)}


def _reads_pixels(weight: torch.Tensor) -> bool:
    return weight.ndim == 4 and weight.shape[1] in (1, 3)


def _stem(network: nn.Module, saved: State, answers: dict[str, Any]) -> Iterator[Question]:
    name, conv = next(
        ((n, m) for n, m in network.named_modules() if isinstance(m, nn.Conv2d)), ("", None)
    )
    weight = saved.get(f"{name}.weight")
    if conv is None or weight is None or weight.ndim != 4 or len(weight) != conv.out_channels:
        return
    _, channels, kernel, _ = weight.shape
    has_pool = hasattr(network, "maxpool")
    is_cifar = has_pool and (conv.kernel_size[0], kernel) == (USUAL_KERNEL, CIFAR_KERNEL)
    if is_cifar or (channels != conv.in_channels and weight.shape[2:] == conv.weight.shape[2:]):
        if conv.stride == (2, 2):
            yield Question(
                f"{name} is another than the library's. Its weights do not tell its stride"
                + (", or whether the max-pool after it was kept." if has_pool else "."),
                ("first_stride", "first_pool")[: 1 + has_pool],
            )
        conv.in_channels, conv.weight = channels, nn.Parameter(torch.empty(weight.shape))
    if is_cifar:
        conv.kernel_size, conv.stride, conv.padding = (kernel, kernel), (1, 1), (1, 1)
    if stride := answers.pop("first_stride", None):
        conv.stride = (stride, stride)
    if has_pool and not answers.pop("first_pool", not is_cifar):
        network.maxpool = nn.Identity()


def _head(network: nn.Module, saved: State, answers: dict[str, Any]) -> Iterator[Question]:
    """Rebuild a head of other layers from its linear layers and batch norms, in their order."""
    linears = [name for name, module in network.named_modules() if isinstance(module, nn.Linear)]
    name = re.sub(r"\.\d+$", "", linears[-1]) if linears else ""
    if not name or not isinstance(old := network.get_submodule(name), nn.Linear | nn.Sequential):
        return
    own = {k.removeprefix(f"{name}."): t for k, t in saved.items() if k.startswith(f"{name}.")}
    theirs = {k: t for k, t in old.state_dict().items() if "num_batches" not in k}
    lacking = {f"{name}.{key}".rpartition(".")[0] for key in theirs.keys() - own.keys()}
    if not own or (own.keys() < theirs.keys() and lacking == {linears[-1]}):  # a backbone
        if callable(reset := getattr(network, "reset_classifier", None)):
            reset(0)
        else:
            network.set_submodule(linears[-1] if own else name, nn.Identity())
        return
    if {k: t.shape[1:] for k, t in own.items()} == {k: t.shape[1:] for k, t in theirs.items()}:
        return
    places = sorted({int(word) for key in own if (word := key.partition(".")[0]).isdigit()})
    layers = {0: _layer(own, "")} if "weight" in own else {p: _layer(own, f"{p}.") for p in places}
    dense = {place: layer for place, layer in layers.items() if isinstance(layer, nn.Linear)}
    inputs = next(m.in_features for m in old.modules() if isinstance(m, nn.Linear))
    if None in layers.values() or not dense or dense[min(dense)].in_features != inputs:
        return
    # Between two linear layers, the activation and any dropout have left gaps in the numbers.
    between = [[p for p in range(a, z) if p not in layers] for a, z in pairwise(dense)]
    if any(between):
        yield Question(
            f"{name} has other layers than the library's. Its weights do not tell the activation "
            "between them.",
            ("head_activation",),
        )
    if any(between) and "head_activation" in answers:
        kind, active = answers.pop("head_activation"), [gaps[0] for gaps in between if gaps]
    else:
        kind, active = "relu", [place + 1 for place in layers if place >= min(dense)]
    head = [
        layers.get(place) or ACTIVATIONS[kind if place in active else "none"]()
        for place in range(max(layers) + 1)
    ]
    network.set_submodule(name, head[0] if "weight" in own else nn.Sequential(*head))


def _layer(state: State, prefix: str) -> nn.Module | None:
    weight = state.get(f"{prefix}weight")
    if weight is not None and weight.ndim == 2:
        return nn.Linear(weight.shape[1], len(weight), bias=f"{prefix}bias" in state)
    return (
        nn.BatchNorm1d(len(weight))
        if weight is not None and f"{prefix}running_mean" in state
        else None
    )
