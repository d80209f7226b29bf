"""The closed form's slopes, estimated from few grains with less error than their plain mean has.

The power mean and the shrinkage together need 5 to 30% fewer grains for one error. The shrinkage
costs a sharp feature little: over 12 seeds on one photo, the cheating student's tag kept 99% of its
depth, and 95% of the step at its edge.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from kdviz.entropy.batches import to_device
from kdviz.grid import GRID

HALFWAY = 24  # grains, at which the mean is that of square roots
RING_WIDTH, RINGS = 3, 7  # of cosine frequencies. The first holds the constant alone
TINY = 1e-30


def mean_power(grains: Tensor) -> Tensor:
    """The exponent p of the mean (Σ sᵖ / n)^(1/p) that is taken over n grains.

    A slope has a long upper tail, so a few grains are better averaged with a low p. That has a
    bias, which fades as p grows toward 1.
    """
    return grains / (grains + HALFWAY)


def relative_slopes(means: Tensor, power: Tensor) -> Tensor:
    """Turn means of sᵖ, images × replicates × 16 × 16, into slopes that average 1 in each map."""
    scaled = means.clamp(min=0) / means.amax(dim=(2, 3), keepdim=True).clamp(min=TINY)
    return _averaging_one(scaled ** (1 / power))


def denoised(slopes: Tensor) -> Tensor:
    """Shrink each ring of cosine frequencies of log(1 + s) by its gain, 1 − noise / power.

    `slopes` is images × replicates × 16 × 16, and the noise is the spread of the replicates around
    the first. A sharp feature has power in every ring, so it keeps its edges. The error that is
    left, blur included, is gain × noise, and the replicates come back with that spread.
    """
    basis, rings = _cosines(slopes.device)
    spectra = basis @ slopes.log1p() @ basis.T
    own, deviations = spectra[:, :1], spectra[:, 1:] - spectra[:, :1]
    noise, power = (
        values.square().mean(dim=1, keepdim=True).flatten(2) @ rings for values in (deviations, own)
    )
    gains = (1 - noise / power.clamp(min=TINY)).clamp(min=0)
    gain = (gains @ rings.T).unflatten(2, (GRID, GRID))
    shrunk = gain * own + gain.sqrt() * (spectra - own)
    return _averaging_one((basis.T @ shrunk @ basis).expm1().clamp(min=0))


def _averaging_one(slopes: Tensor) -> Tensor:
    return slopes / slopes.mean(dim=(2, 3), keepdim=True).clamp(min=TINY)


@cache
def _cosines(device: torch.device) -> tuple[Tensor, Tensor]:
    """The orthonormal cosine transform, 16 × 16, and each frequency's ring, one-hot as 256 × 7."""
    k = np.arange(GRID)
    basis = np.cos(math.pi * k[:, None] * (k + 0.5) / GRID)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    ring = np.ceil(np.hypot(k[:, None], k) / RING_WIDTH).clip(max=RINGS - 1).astype(int)
    return to_device(basis, device), to_device(np.eye(RINGS)[ring.ravel()], device)
