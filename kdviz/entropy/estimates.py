"""Cheap estimates of δ², and of how D grows with each cell's noise.

For a pair x + n and x − n, half the sum of the two feature changes is the even part and half their
difference the odd part. D is the sum of their squared norms, and each has its own estimator.
docs/method.md gives the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from kdviz.entropy.probe import Probe, portions
from kdviz.entropy.result import Progress
from kdviz.entropy.schedule import START, by_track
from kdviz.grid import Floats

DELTA_ERROR = 0.06  # the relative standard error to which δ² is sampled
FIRST_SAMPLES, MOST_SAMPLES = 16, 256  # of δ²
NARROW = 0.45  # the relative spread of one sample of δ², as with ten equal axes
MAIN_AXES = 4


@dataclass(frozen=True)
class Start:
    """What is learned at σ = 0.01.

    delta2: δ² for each track, shaped to divide tracks × 16 × 16.
    axes: orthonormal rows, the directions in which the feature moves most.
    narrow: whether a few of those hold most of the movement. Errors then have heavy tails.
    """

    delta2: Floats
    axes: torch.Tensor
    narrow: bool


def measure_start(probe: Probe, progress: Progress) -> Start:
    """An error in δ² changes the contrast of the whole map, so it is sampled to a set precision."""
    progress(0)
    first = torch.cat(list(probe.changes(START, FIRST_SAMPLES)))
    squares = probe.distortions([first])
    centred = (first - first.mean(dim=0)).cpu()
    axes = torch.linalg.svd(centred, full_matrices=False).Vh.to(first.device)
    # Gaussian changes' squared norms vary by twice the mean square of their products in pairs.
    products = (centred @ centred.T / squares.mean())[~torch.eye(len(first), dtype=torch.bool)]
    narrow = float(2 * products.square().mean()) > NARROW**2

    def plain(count: int) -> Floats:
        return probe.distortions(probe.changes(START, count))

    draw: Callable[[int], Floats] = plain
    goal = DELTA_ERROR
    if narrow:
        draw, goal = _steadied(probe, axes[:MAIN_AXES]), DELTA_ERROR / 2
        squares = draw(2 * FIRST_SAMPLES)
    while len(squares) < min(MOST_SAMPLES, (squares.std(ddof=1) / squares.mean() / goal) ** 2):
        progress(len(squares) / MOST_SAMPLES)
        squares = np.concatenate([squares, draw(max(8, len(squares) // 4))])
    return Start(by_track(squares, probe.resampler)[:, None, None], axes, narrow)


def _steadied(probe: Probe, axes: torch.Tensor) -> Callable[[int], Floats]:
    """Draws values whose mean is δ² too, but which vary far less: a control variate.

    With G the gradients of the feature along its main axes, ‖G n‖² follows ‖f(x + n) − f(x)‖²
    closely, and its mean is known to be σ² ‖G‖², however poor a guess G is.
    """
    rows = []
    for along in axes.split(probe.batch // 2):
        half = START * probe.noise(len(along))
        noise = torch.cat([half, -half]).requires_grad_()
        both = probe.gradient(probe.change(noise), noise, along.repeat(2, 1))
        rows.append(both.unflatten(0, (2, len(along))).mean(dim=0).flatten(1))
    gradients = torch.cat(rows)
    known_mean = START**2 * float(gradients.square().sum())

    def draw(count: int) -> Floats:
        values = []
        for batch in portions(count, probe.batch):
            noise = START * probe.noise(batch)
            linear = (noise.flatten(1) @ gradients.T).square().sum(dim=1).cpu().numpy()
            values.append(probe.distortions([probe.change(noise).detach()]) - linear + known_mean)
        return np.concatenate(values)

    return draw


def sample_pairs(
    probe: Probe, sigma: Floats, start: Start, pairs: int, report: Callable[[], None]
) -> tuple[Floats, Floats]:
    """Each pair's three sums, as `_batch` gives them, and its D. `report` precedes each batch."""
    batches = []
    for count in portions(pairs, probe.batch // 2):
        report()
        batches.append(_batch(probe, sigma, start.axes, count))
    sums, distortions = map(np.concatenate, zip(*batches, strict=True))
    return sums, distortions


def agreement(odd: Floats, bend: Floats) -> Floats:
    """The share of the squared gradient on which a pair agrees. It is 1 on a linear network.

    Where a network bends within the noise, `odd` overstates the odd part's growth by about the
    inverse of this.
    """
    return np.asarray(odd / np.maximum(odd + bend, np.finfo(float).tiny))


def _batch(probe: Probe, sigma: Floats, axes: torch.Tensor, pairs: int) -> tuple[Floats, Floats]:
    """Three sums over each cell, as pairs × 3 × 16 × 16, and each pair's D.

    With v a random direction, r the even part, and p± and q± the gradients of v · f and r · f:
    ((p₊ + p₋) / 2)², the derivative of the odd part of D by σ² on a linear network;
    ((p₊ − p₋) / 2)², which is 0 there; and (q₊ − q₋) · ε / 2σ, that of the even part.
    """
    epsilon = probe.noise(pairs)
    half = probe.pixels(sigma) * epsilon
    noise = torch.cat([half, -half]).requires_grad_()
    change = probe.change(noise)
    r = change.detach().unflatten(0, (2, pairs)).mean(dim=0)
    v = _directions(probe, axes, pairs)
    p_plus, p_minus = probe.gradient(change, noise, v.repeat(2, 1), again=True).chunk(2)
    q_plus, q_minus = probe.gradient(change, noise, r.repeat(2, 1)).chunk(2)
    sums = (
        probe.cells((p_plus + p_minus).square()) / 4,
        probe.cells((p_plus - p_minus).square()) / 4,
        probe.cells((q_plus - q_minus) * epsilon) / (2 * sigma),
    )
    squares = change.detach().square().sum(dim=1).unflatten(0, (2, pairs)).mean(dim=0)
    return np.stack(sums, axis=1), squares.cpu().numpy().astype(float)


def _directions(probe: Probe, axes: torch.Tensor, count: int) -> torch.Tensor:
    """Random v with E[v vᵀ] = I, and exactly ±1 along each of the axes.

    With plain random signs, the length of v along a dominant axis would scale the whole map.
    """

    def signs(length: int) -> torch.Tensor:
        return axes.new_empty(count, length).bernoulli_(generator=probe.random) * 2 - 1

    v = signs(axes.shape[1])
    return v + (signs(len(axes)) - v @ axes.T) @ axes
