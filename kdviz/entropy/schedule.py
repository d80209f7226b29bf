"""The published schedule of gradient steps on σ, which defines an entropy map."""

import math

import torch
from torch import Tensor

from kdviz.entropy.result import GAUSSIAN
from kdviz.grid import GRID

START = 0.01
LOWEST, HIGHEST = 0.001, 1.0
RATE = 1e-4
BOOST_AFTER, BOOST = 60, 1.5
LAST_STEP = 80
TARGET = -2.8
BOOTSTRAP_REPLICATES = 33


def entropy(sigma: Tensor) -> Tensor:
    """H = ln σ + ½ ln(2πe): the entropy of Gaussian noise of size σ, in nats."""
    return sigma.log() + GAUSSIAN


class Schedule:
    """Descends D(σ)/δ² − κ · mean(H) until mean(H) reaches the target, for many images at once.

    `sigma` is images × replicates × 16 × 16. Replicate 0 is the map and decides when to stop. The
    others are bootstrap replicates: they step on resampled gradients, and their spread measures
    the sampling error. A step changes no tensor in place, so a shallow copy can be stepped alone.
    """

    def __init__(
        self, entropy_weight: float, wanted: Tensor, replicates: int = BOOTSTRAP_REPLICATES
    ) -> None:
        self.entropy_weight, self.done = entropy_weight, ~wanted
        self.sigma = torch.full((len(wanted), replicates, GRID, GRID), START, device=wanted.device)
        self.nearest = self.sigma
        self.steps = torch.zeros_like(wanted, dtype=torch.float32)

    def step(self, sensitivity: Tensor, moving: Tensor) -> None:
        """`sensitivity` is the derivative of D/δ² by each cell's variance σ²."""
        moving = moving & ~self.done
        kappa = per_image(self.entropy_weight * torch.where(self.steps >= BOOST_AFTER, BOOST, 1.0))
        gradient = 2 * self.sigma * sensitivity - kappa / (GRID**2 * self.sigma)
        stepped = (self.sigma - RATE * gradient).clamp(LOWEST, HIGHEST)
        self.sigma = torch.where(per_image(moving), stepped, self.sigma)
        self.steps = self.steps + moving
        mean = _mean_entropy(self.sigma)
        nearer = (mean - TARGET).abs() < (_mean_entropy(self.nearest) - TARGET).abs()
        self.nearest = torch.where(per_image(nearer), self.sigma, self.nearest)
        self.done = self.done | (mean >= TARGET) | (self.steps >= LAST_STEP)

    @property
    def reached(self) -> Tensor:
        return _mean_entropy(self.sigma) >= TARGET

    def status(self) -> Tensor:
        """For each image: whether it is done, its progress, and its sampling error so far."""
        first = math.log(START) + GAUSSIAN
        risen = (_mean_entropy(self.sigma) - first) / (TARGET - first)
        progress = torch.maximum(risen, self.steps / LAST_STEP).clamp(max=1)
        progress = torch.where(self.done, 1.0, progress)
        return torch.stack([self.done.float(), progress, sampling_error(entropy(self.sigma))])


def solved_entropy(slopes: Tensor, entropy_weight: float) -> Tensor:
    """The entropy that the schedule ends on if its steps are infinitely small, with no loop.

    `slopes` is images × replicates × 16 × 16 and averages 1 in each map. A cell's variance follows
    du/dt = c − a·u, where a is 4 × RATE times its sensitivity and c is 2 × RATE × κ / 256. That is
    about 0.001 nats from the real steps, so it serves for errors and previews.
    """

    def after(steps: Tensor, slopes: Tensor) -> Tensor:
        a = (4 * RATE / (GRID * START) ** 2 * slopes).clamp(min=1e-9)
        boosted = (steps - BOOST_AFTER).clamp(min=0)
        growth = -((-a * steps).expm1() + (BOOST - 1) * (-a * boosted).expm1()) / a
        variance = START**2 * (-a * steps).exp() + 2 * RATE * entropy_weight / GRID**2 * growth
        return entropy(variance.sqrt().clamp(LOWEST, HIGHEST))

    every = torch.arange(LAST_STEP + 1, dtype=torch.float32, device=slopes.device)
    means = after(every[:, None, None], slopes[:, :1]).mean(dim=(2, 3))
    return after(per_image(every[(means - TARGET).abs().argmin(dim=1)]), slopes)


def per_image(values: Tensor) -> Tensor:
    """One value an image, or an image and replicate, broadcast to images × replicates × 16 × 16."""
    return values.reshape(len(values), -1, 1, 1)


def sampling_error(replicates: Tensor) -> Tensor:
    """The RMS distance of the bootstrap replicates from the first, each taken at the same mean."""
    return (replicates[:, 1:] - replicates[:, :1]).var(dim=(2, 3), correction=0).mean(dim=1).sqrt()


def _mean_entropy(sigma: Tensor) -> Tensor:
    return entropy(sigma[:, 0]).mean(dim=(1, 2))
