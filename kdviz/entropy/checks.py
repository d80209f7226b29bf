"""Two checks that a map tells the truth about its network."""

import math
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from kdviz.entropy.probe import Probe, portions
from kdviz.entropy.result import EntropyMap, Progress
from kdviz.entropy.schedule import START, rms
from kdviz.errors import KdvizError
from kdviz.grid import GRID, Cells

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
    """The other cells are drawn anew for every sample."""
    count, others = int(concepts.sum()), np.flatnonzero(~concepts)
    if not 0 < count <= len(others):
        raise KdvizError(f"This check needs 1 to 128 concept cells, and there are {count}. Move b.")

    def elsewhere() -> Cells:
        drawn = probe.resampler.choice(others, count, replace=False)
        return np.isin(np.arange(GRID**2), drawn).reshape(GRID, GRID)

    squares: list[list[float]] = [[], []]
    for batch in portions(NOISE_SAMPLES, probe.batch):
        progress(len(squares[0]) / NOISE_SAMPLES)
        for found, where in zip(squares, (lambda: concepts, elsewhere), strict=True):
            sigma = torch.stack([probe.pixels(START * where()) for _ in range(batch)])
            found += probe.change(sigma[:, None] * probe.noise(batch)).square().sum(dim=1).tolist()
    means = np.maximum(np.mean(squares, axis=1), 1e-30)
    errors = np.std(squares, axis=1, ddof=1) / means / math.sqrt(NOISE_SAMPLES)
    return Noised(count, float(means[0] / means[1]), math.hypot(*errors))
