"""A network with the architecture and the weights' sizes of a trained one, and nothing learned."""

from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from kdviz.entropy.result import ROUGH, Request
from kdviz.networks.layers import run


def untrained(model: nn.Module, images: Tensor, seed: int) -> nn.Module:
    """A copy with each parameter's entries shuffled, and its running statistics from `images`.

    A fresh initialisation would be too easy to beat: timm starts each residual branch at zero,
    which makes the map a lattice.
    """
    copy, random = deepcopy(model).eval(), torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weight in copy.parameters():
            order = torch.randperm(weight.numel(), generator=random).to(weight.device)
            weight.copy_(weight.flatten()[order].view(weight.shape))
        norms = [module for module in copy.modules() if isinstance(module, _BatchNorm)]
        for norm in norms:
            norm.training, norm.momentum = True, 1.0
        if norms:
            run(copy, torch.cat([images, images.flip(-1)]))  # a batch norm needs two at least
    return copy.eval()


def untrained_request(request: Request) -> Request:
    """How its map is measured. Such a network is chaotic, and an exact map of it is very slow."""
    return replace(request, tolerance=ROUGH, linearised=True)
