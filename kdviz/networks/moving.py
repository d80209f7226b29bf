"""Copying a network and putting it on a device, with what `deepcopy` and `to` leave behind."""

from collections import OrderedDict
from collections.abc import Iterator
from copy import deepcopy
from itertools import chain

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

REGISTERED = ("_parameters", "_buffers", "_modules")


def unwrapped(model: nn.Module) -> nn.Module:
    """Without a parallel wrapper, which would use devices of its own. Layers keep their names."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return nn.Sequential(OrderedDict(module=model.module))
    return model


def is_ready_on(model: nn.Module, device: torch.device) -> bool:
    """Whether it is all in float32 on that device, and can take gradients there."""
    tensors = chain(model.parameters(), model.buffers(), _plain_tensors(model))
    return not any(isinstance(module, nn.DataParallel) for module in model.modules()) and all(
        t.device == device
        and not t.is_inference()
        and (not t.is_floating_point() or t.element_size() == 4)
        for t in tensors
    )


def copied(model: nn.Module) -> nn.Module:
    """Pruning and weight norm leave a computed weight on a module, which `deepcopy` refuses."""
    computed = {id(t): t.detach().clone() for t in _plain_tensors(model) if not t.is_leaf}
    return deepcopy(model, computed)


def moved(model: nn.Module, device: torch.device) -> nn.Module:
    """The same model in float32 on `device`, with tensors that are plain attributes too."""

    def move(tensor: Tensor) -> Tensor:
        return tensor.detach().to(device, torch.float32 if tensor.is_floating_point() else None)

    for module in model.float().to(device).modules():
        for name, value in _attributes(module):
            if any(isinstance(leaf, Tensor) for leaf in tree_leaves(value)):
                vars(module)[name] = tree_map_only(Tensor, move, value)
        if isinstance(module, nn.DataParallel):
            module.device_ids = []  # with none, it just runs its module
    return model


def _attributes(module: nn.Module) -> list[tuple[str, object]]:
    """A recurrent layer's list of its own parameters is kept up by the layer itself."""
    return [
        (n, v)
        for n, v in vars(module).items()
        if n not in (*REGISTERED, "_flat_weights") and "_hooks" not in n
    ]


def _plain_tensors(model: nn.Module) -> Iterator[Tensor]:
    values = [value for module in model.modules() for _, value in _attributes(module)]
    return (leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor))
