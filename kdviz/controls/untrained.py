"""A network with the architecture of a trained one, and nothing learned."""

from itertools import chain

import torch
from torch import Tensor, nn

from kdviz.networks.moving import copied

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
NEW_NORM = {"weight": 1.0, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}


def untrained(model: nn.Module, seed: int) -> nn.Module:
    """A copy that is initialised anew.

    Two other ways give a control that is too easy to beat. timm's own initialisation starts each
    residual branch at zero, which makes the map a lattice. Shuffled weights with new running
    statistics make the network chaotic, and its map nearly random.
    """
    copy, random = copied(model).eval(), torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for module in copy.modules():
            is_norm = "Norm" in type(module).__name__
            for name, tensor in chain(
                module.named_parameters(recurse=False),
                module.named_buffers(recurse=False) if is_norm else (),
            ):
                if is_norm and name in NEW_NORM:
                    tensor.fill_(NEW_NORM[name])
                elif tensor.is_floating_point():
                    tensor.copy_(_initial(module, name, tensor.cpu(), random))
    return copy


def _initial(module: nn.Module, name: str, trained: Tensor, random: torch.Generator) -> Tensor:
    """He's variance for a convolution and PyTorch's for a linear layer. The rest is shuffled."""
    if name == "bias":
        return torch.zeros_like(trained)
    if name == "weight" and isinstance(module, (*CONVOLUTIONS, nn.Linear)):
        variance = (1 / 3 if isinstance(module, nn.Linear) else 2) / trained[0].numel()
        return torch.randn(trained.shape, generator=random).mul(variance**0.5)
    return trained.flatten()[torch.randperm(trained.numel(), generator=random)].view(trained.shape)
