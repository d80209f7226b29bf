"""The published schedule of gradient steps on σ, which defines an entropy map."""

import math

import numpy as np

from kdviz.grid import GRID, Floats

START = 0.01
LOWEST, HIGHEST = 0.001, 1.0
RATE = 1e-4
BOOST_AFTER, BOOST = 60, 1.5
LAST_STEP = 80
TARGET = -2.8
TRACKS = 33


def entropy(sigma: Floats) -> Floats:
    """H = ln σ + ½ ln(2πe): the entropy of Gaussian noise of size σ, in nats."""
    return np.asarray(np.log(sigma) + 0.5 * math.log(2 * math.pi * math.e))


class Schedule:
    """Descends D(σ)/δ² − κ · mean(H) until mean(H) reaches the target.

    `sigma` is tracks × 16 × 16. Track 0 is the map and decides when to stop. The others follow on
    resampled gradients, and their spread measures the sampling error.
    """

    def __init__(self, entropy_weight: float) -> None:
        self.entropy_weight = entropy_weight
        self.sigma = np.full((TRACKS, GRID, GRID), START)
        self.steps = 0
        self.reached = False
        self.nearest = self.sigma

    @property
    def done(self) -> bool:
        return self.reached or self.steps >= LAST_STEP

    @property
    def progress(self) -> float:
        first = float(entropy(np.array(START)))
        risen = (_mean_entropy(self.sigma) - first) / (TARGET - first)
        return min(1.0, max(risen, self.steps / LAST_STEP))

    def step(self, sensitivity: Floats) -> None:
        """`sensitivity` is the derivative of D/δ² by each cell's variance σ²."""
        kappa = self.entropy_weight * (BOOST if self.steps >= BOOST_AFTER else 1)
        gradient = 2 * self.sigma * sensitivity - kappa / (GRID**2 * self.sigma)
        self.sigma = np.clip(self.sigma - RATE * gradient, LOWEST, HIGHEST)
        self.steps += 1
        mean = _mean_entropy(self.sigma)
        self.reached = mean >= TARGET
        if abs(mean - TARGET) < abs(_mean_entropy(self.nearest) - TARGET):
            self.nearest = self.sigma


def _mean_entropy(sigma: Floats) -> float:
    return float(entropy(sigma[0]).mean())


def by_track(samples: Floats, random: np.random.Generator) -> Floats:
    """The mean over the first axis and then, for each other track, a mean that might have been.

    This is a wild bootstrap: each sample's deviation gets a random sign.
    """
    count, mean = len(samples), samples.mean(axis=0)
    signs = random.choice([-1, 1], (TRACKS, count)) / math.sqrt(count * (count - 1))
    signs[0] = 0
    return np.asarray(mean + np.einsum("tn,n...->t...", signs, samples - mean))


def sampling_error(tracks: Floats) -> float:
    """The RMS distance of the other tracks' maps from the first, each taken at the same mean."""
    return math.sqrt((tracks[1:] - tracks[0]).var(axis=(1, 2)).mean())


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
