"""Two checks that a map tells the truth about its network."""

import math
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from kdviz.entropy.batches import to_device
from kdviz.entropy.probe import Draws, Probe
from kdviz.entropy.result import EntropyMap, Progress, rms
from kdviz.entropy.schedule import START
from kdviz.errors import KdvizError
from kdviz.grid import GRID, Cells, Floats

NOISE_SAMPLES = 96
MARGIN = 2  # times the error, by which a difference must stand out
SAME_PICTURE = 0.8  # the correlation from which two maps differ in contrast, and little else


@dataclass(frozen=True, eq=False)
class Randomised:
    """The map of the same network with its weights shuffled, and how far that lies from its own."""

    map: EntropyMap
    distance: float
    error: float
    correlation: float

    @property
    def passed(self) -> bool:
        return self.distance > MARGIN * self.error and self.correlation < SAME_PICTURE


@dataclass(frozen=True)
class Noised:
    """D under noise on the concept cells, over D under the same noise on as many other cells."""

    cells: int
    ratio: float
    error: float  # of the ratio's logarithm

    @property
    def passed(self) -> bool:
        return self.ratio > math.exp(MARGIN * self.error)


def shuffled(model: nn.Module, seed: int) -> nn.Module:
    """A copy with each weight tensor's entries in random order: same scale, nothing learned."""
    copy, random = deepcopy(model), torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weight in copy.parameters():
            if weight.ndim > 1:
                order = torch.randperm(weight.numel(), generator=random).to(weight.device)
                weight.copy_(weight.flatten()[order].view(weight.shape))
    return copy


def compare_randomised(own: EntropyMap, random: EntropyMap) -> Randomised:
    ours, theirs = (m.entropy - m.entropy.mean() for m in (own, random))
    correlation = float((ours * theirs).mean() / max(rms(ours) * rms(theirs), 1e-12))
    return Randomised(random, rms(ours - theirs), math.hypot(own.error, random.error), correlation)


def noise_on_concepts(probe: Probe, concepts: Cells, progress: Progress) -> Noised:
    if not 0 < (count := int(concepts.sum())) <= GRID**2 / 2:
        raise KdvizError(f"This check needs 1 to 128 concept cells, and there are {count}. Move b.")
    squares = np.stack(distortions_on(probe, concepts, START, NOISE_SAMPLES, progress))
    means = np.maximum(squares.mean(axis=1), 1e-30)
    errors = squares.std(axis=1, ddof=1) / means / math.sqrt(NOISE_SAMPLES)
    return Noised(count, float(means[0] / means[1]), math.hypot(*errors))


def distortions_on(
    probe: Probe, region: Cells, sigma: float, samples: int, progress: Progress
) -> tuple[Floats, Floats]:
    """Samples of D under noise on a region and, if there are so many, on as many other cells.

    The other cells are drawn anew for every sample.
    """
    others, random = np.flatnonzero(~region), np.random.default_rng(probe.seed)
    places = [region.ravel()] * samples
    for _ in range(samples * (region.sum() <= len(others))):
        places.append(np.isin(np.arange(GRID**2), random.permutation(others)[: region.sum()]))
    sizes, done = to_device(sigma * np.reshape(places, (-1, GRID, GRID)), probe.device), 0

    def distortion(d: Draws) -> torch.Tensor:
        nonlocal done
        progress(done / len(places))
        done += len(d.slots)
        return probe.change(d.owners, probe.pixels(sizes[d.slots]) * d.epsilon).square().sum(dim=1)

    squares = probe.for_samples((0,), len(places) * probe.everyone, distortion)[0].cpu().numpy()
    return squares[:samples].astype(float), squares[samples:].astype(float)
