"""Copies of a network that have learned nothing, and maps cheap enough to make of them all."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from kdviz.controls.scores import FRESH, ROUGH_LEVELS, SAMPLE_PHOTOS, SHUFFLED, Levels, ranks
from kdviz.entropy.probe import Draws, Probe, probing
from kdviz.entropy.result import Request
from kdviz.networks.devices import copied

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
NEW_NORM = {"weight": 1.0, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}
ONE_PASS = (300,)  # the stage, which names the noise


def one_pass_maps(
    model: nn.Module,
    layer: str,
    request: Request,
    images: Tensor,
    names: Sequence[str],
    sample: Tensor,
) -> Levels:
    """Map each image on the network, on its shuffled copies and on its fresh ones.

    The result is images × 25 × 16 × 16. `names` identify the images, and so their noise.

    Where a batch norm's statistics were fitted to data, a shuffled copy needs its own, and takes
    them from the `sample` images. Statistics that are as new stay so.
    """
    copy, random = copied(model), np.random.default_rng(request.seed)
    sample = torch.cat([sample, sample.flip(3)])[:SAMPLE_PHOTOS]  # batch norm needs at least two
    fitted = [m for m in copy.modules() if isinstance(m, _BatchNorm) and _has_seen_data(m)]
    maps, total = [], 1 + SHUFFLED + FRESH
    with probing(copy, images, layer, request, images.device, names=names) as probe:
        for turn in range(total):
            probe.report = partial(request.progress, turn / total)
            if turn > SHUFFLED:
                initialise(copy, random)
            elif turn:
                for parameter in copy.parameters():
                    parameter.copy_(_shuffled(parameter, random))
                _fit_statistics(fitted, probe, sample)
            maps.append(_one_pass(probe))
    return np.stack(maps, axis=1)


def _one_pass(probe: Probe) -> Levels:
    """Rank each image's cells by one sample of the slopes that the closed form averages.

    That is the squared gradient along one random direction of the feature, at one draw of grain.
    """

    def slopes(d: Draws) -> Tensor:
        grainy = d.images.clone().requires_grad_()
        gradient = probe.gradient(probe.features(grainy), grainy, d.signs)
        largest = gradient.abs().amax(dim=(1, 2, 3), keepdim=True)  # or the squares could underflow
        return probe.cells((gradient / largest).square()).nan_to_num()

    drawn = probe.for_samples(ONE_PASS, probe.everyone, slopes, signs=probe.clean.shape[1])
    return np.stack([ranks(one, ROUGH_LEVELS) for one in drawn[:, 0].cpu().numpy()])


def _has_seen_data(norm: _BatchNorm) -> bool:
    return norm.running_var is not None and bool((norm.running_var != 1).any())


@torch.no_grad()
def _fit_statistics(norms: Sequence[_BatchNorm], probe: Probe, sample: Tensor) -> None:
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum, norm.training = 1.0, True
    if norms:
        probe.features(sample)
    for norm in norms:
        norm.training = False


@torch.no_grad()
def initialise(model: nn.Module, random: np.random.Generator) -> None:
    """Give the model fresh weights, in place.

    A convolution gets He's variance and a linear layer PyTorch's, and what is neither is shuffled.
    timm's own initialisation would be too easy to beat: it starts each residual branch at zero,
    which makes the map a lattice.
    """
    for module in model.modules():
        is_norm = "Norm" in type(module).__name__
        for name, tensor in chain(
            module.named_parameters(recurse=False),
            module.named_buffers(recurse=False) if is_norm else (),
        ):
            if name == "bias" or (is_norm and name in NEW_NORM):
                tensor.fill_(NEW_NORM[name])
            elif name == "weight" and isinstance(module, (*CONVOLUTIONS, nn.Linear)):
                variance = (1 / 3 if isinstance(module, nn.Linear) else 2) / tensor[0].numel()
                normal = random.standard_normal(tensor.shape, np.float32)
                tensor.copy_(torch.from_numpy(normal) * variance**0.5)
            else:
                tensor.copy_(_shuffled(tensor, random))


def _shuffled(tensor: Tensor, random: np.random.Generator) -> Tensor:
    values = random.permutation(tensor.detach().cpu().numpy().ravel())
    return torch.from_numpy(values).view(tensor.shape)
