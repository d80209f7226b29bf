"""The usual changes to a library's network, read from a checkpoint: its stem and its head."""

import re
from collections.abc import Iterator

import torch
from torch import nn

from kdviz.networks.checkpoints import State

USUAL_KERNEL, CIFAR_KERNEL = 7, 3


def adapt(network: nn.Module, saved: State) -> list[str]:
    """Change the network to fit `saved`. Each sentence says what the shapes could not tell."""
    return [*_first_convolution(network, saved), *_head(network, saved)]


def unaltered(state: State) -> Iterator[State]:
    """The shapes that the library's own network might have, for recognising it."""
    first = next((key for key, tensor in state.items() if tensor.ndim == 4), None)
    stems = [state]
    if first:
        channels, _, kernel, _ = state[first].shape
        shapes = ((channels, 3, k, k) for k in (kernel, USUAL_KERNEL))
        stems = [state | {first: torch.empty(shape)} for shape in shapes]
    for one in stems:
        yield one
        for name in ("fc", "classifier", "head"):
            weights = (
                t for key, t in sorted(one.items()) if key.startswith(f"{name}.") and t.ndim == 2
            )
            if (weight := next(weights, None)) is not None:
                body = {key: t for key, t in one.items() if not key.startswith(f"{name}.")}
                for head in (name, f"{name}.1"):
                    yield body | {f"{head}.weight": weight, f"{head}.bias": weight[:, 0]}


def _first_convolution(network: nn.Module, saved: State) -> Iterator[str]:
    name, old = next(
        ((n, m) for n, m in network.named_modules() if isinstance(m, nn.Conv2d)), ("", None)
    )
    weight = saved.get(f"{name}.weight")
    if old is None or weight is None or weight.ndim != 4 or len(weight) != old.out_channels:
        return
    _, channels, kernel, _ = weight.shape
    is_cifar = (old.kernel_size[0], kernel) == (USUAL_KERNEL, CIFAR_KERNEL) and hasattr(
        network, "maxpool"
    )
    if is_cifar:
        network.set_submodule(
            name, nn.Conv2d(channels, len(weight), kernel, 1, 1, bias=old.bias is not None)
        )
        network.maxpool = nn.Identity()
        yield (
            f"{name} is 3 × 3, so kdviz assumes the CIFAR stem: stride 1, and no max-pool. For "
            "another stem, name a FILE.py:FUNCTION that builds the network."
        )
    elif channels != old.in_channels and weight.shape[2:] == old.weight.shape[2:]:
        old.in_channels, old.weight = channels, nn.Parameter(torch.empty(weight.shape))
        yield f"{name} takes {channels} channel. Its stride and padding are assumed unchanged."


def _head(network: nn.Module, saved: State) -> Iterator[str]:
    """A head of other layers is rebuilt from its linear layers and batch norms, in their order."""
    linears = [name for name, module in network.named_modules() if isinstance(module, nn.Linear)]
    name = re.sub(r"\.\d+$", "", linears[-1]) if linears else ""
    if not name or not isinstance(old := network.get_submodule(name), nn.Linear | nn.Sequential):
        return
    own = {
        key.removeprefix(f"{name}."): t for key, t in saved.items() if key.startswith(f"{name}.")
    }
    widths = [
        {k: t.shape[1:] for k, t in state.items() if "num_batches" not in k}
        for state in (own, old.state_dict())
    ]
    if widths[0] == widths[1] or not own:
        return
    if "weight" in own:
        layers = {0: _layer(own, "")}
    else:
        places = sorted(
            {int(key.partition(".")[0]) for key in own if key.partition(".")[0].isdigit()}
        )
        layers = {place: _layer(own, f"{place}.") for place in places}
    inputs = next(m.in_features for m in old.modules() if isinstance(m, nn.Linear))
    first = next((m for m in layers.values() if isinstance(m, nn.Linear)), None)
    if None in layers.values() or first is None or first.in_features != inputs:
        return
    head: list[nn.Module] = []
    for place in range(max(layers) + 1):
        follows_layer = place - 1 in layers and any(isinstance(m, nn.Linear) for m in head)
        head.append(layers.get(place) or (nn.ReLU() if follows_layer else nn.Identity()))
    network.set_submodule(name, head[0] if "weight" in own else nn.Sequential(*head))
    yield (
        f"Its {name} is another than the library's. kdviz assumes a ReLU between its layers, and "
        "no other change. Otherwise name a FILE.py:FUNCTION that builds the network."
    )


def _layer(state: State, prefix: str) -> nn.Module | None:
    weight = state.get(f"{prefix}weight")
    if weight is not None and weight.ndim == 2:
        return nn.Linear(weight.shape[1], len(weight), bias=f"{prefix}bias" in state)
    return (
        nn.BatchNorm1d(len(weight))
        if weight is not None and f"{prefix}running_mean" in state
        else None
    )
