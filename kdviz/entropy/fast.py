"""The `fast` method: the same schedule, fed with far cheaper estimates of its gradient.

For a pair x + n and x − n, half the sum of the two feature changes is the even part and half their
difference the odd part. D is the sum of their squared norms, and each has its own estimator.
docs/method.md gives the reasons.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from kdviz.entropy.probe import Probe, portions
from kdviz.entropy.result import SOLVER_VERSIONS, EntropyMap, Progress
from kdviz.entropy.schedule import START, Schedule, by_track, entropy, sampling_error
from kdviz.grid import Floats

GOAL = 0.038  # nats RMS of sampling error, above which more work is spent
BIAS = 0.02  # nats RMS that no amount of sampling removes, calibrated against `reference`
MEMORY = 0.92  # the share of the odd part's average that outlives one step
DELTA_ERROR = 0.06  # the relative standard error to which δ² is sampled
FIRST_SAMPLES, MOST_SAMPLES = 16, 512  # of δ²
MOST_PAIRS, MOST_RUNS = 16, 4


@dataclass(frozen=True)
class Start:
    """What is learned at σ = 0.01.

    delta2: δ² for each track, shaped to divide tracks × 16 × 16.
    axes: orthonormal rows, the directions in which the feature moves most.
    """

    delta2: Floats
    axes: torch.Tensor


def solve(probe: Probe, entropy_weight: float, progress: Progress) -> EntropyMap:
    """A cheap run first. While the error is above the goal, a denser run is averaged in."""
    start = _start(probe, _span(progress, 0, 0.1))
    runs: list[Schedule] = []
    pairs, stride = 2, 4
    for begin, end in pairwise([0.1, *(1 - 0.3**n for n in range(1, MOST_RUNS + 1))]):
        runs.append(_run(probe, entropy_weight, start, pairs, stride, _span(progress, begin, end)))
        maps = [entropy(run.nearest) for run in runs]
        precisions = np.array([max(sampling_error(tracks), 1e-6) ** -2 for tracks in maps])
        tracks = np.average(maps, axis=0, weights=precisions)
        if (error := sampling_error(tracks)) <= GOAL:
            break
        pairs_a_step = 1.2 * (GOAL**-2 - error**-2) / precisions[-1] * pairs / stride
        stride = 4 if pairs_a_step <= 0.5 else 2
        pairs = min(MOST_PAIRS, max(2, math.ceil(pairs_a_step * stride)))
    return EntropyMap(
        entropy=tracks[0],
        error=math.hypot(error, BIAS),
        reached=runs[precisions.argmax()].reached,
        passes=probe.passes,
        method="fast",
        solver=SOLVER_VERSIONS["fast"],
    )


def _span(progress: Progress, begin: float, end: float) -> Progress:
    return lambda fraction: progress(begin + (end - begin) * fraction)


def _start(probe: Probe, progress: Progress) -> Start:
    """A feature that moves along few axes needs many more samples of δ² than a broad one."""
    progress(0)
    first = torch.cat(list(probe.changes(START, FIRST_SAMPLES)))
    squares = probe.distortions([first])
    while len(squares) < min(MOST_SAMPLES, (squares.std(ddof=1) / squares.mean() / DELTA_ERROR) ** 2):
        progress(len(squares) / MOST_SAMPLES)
        more = probe.distortions(probe.changes(START, max(8, len(squares) // 4)))
        squares = np.concatenate([squares, more])
    axes = torch.linalg.svd((first - first.mean(dim=0)).cpu(), full_matrices=False).Vh
    return Start(by_track(squares, probe.resampler)[:, None, None], axes.to(first.device))


def _run(
    probe: Probe, entropy_weight: float, start: Start, pairs: int, stride: int, progress: Progress
) -> Schedule:
    """Go through the schedule once, on `pairs` pairs for every `stride` steps."""
    schedule = Schedule(entropy_weight)
    last = schedule.sigma[0] / 1.02**stride  # as if it had been growing freely
    odd_sum, bend_sum, weight = np.zeros_like(schedule.sigma), np.zeros_like(last), 0.0
    while not schedule.done:
        sigma = schedule.sigma[0]
        middle, last = sigma * np.sqrt(sigma / last), sigma  # about the middle of the coming stride
        samples = []
        for count in portions(pairs, probe.batch // 2):
            progress(schedule.progress)
            samples.append(_sample(probe, middle, start.axes, count))
        odd, bend, even = by_track(np.concatenate(samples), probe.resampler).swapaxes(0, 1)
        kept = MEMORY**stride
        odd_sum, bend_sum = kept * odd_sum + odd, kept * bend_sum + bend[0]
        weight = kept * weight + 1
        # The squared gradient overstates the odd part's growth where the network bends within the
        # noise. The share of the gradient that a pair agrees on corrects that; it is 1 if linear.
        agreed = odd_sum[0] / np.maximum(odd_sum[0] + bend_sum, np.finfo(float).tiny)
        sensitivity = (agreed * odd_sum / weight + even) / start.delta2
        for _ in range(stride):
            if not schedule.done:
                schedule.step(sensitivity)
    return schedule


def _sample(probe: Probe, sigma: Floats, axes: torch.Tensor, pairs: int) -> Floats:
    """Three sums over each cell, as pairs × 3 × 16 × 16.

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
    return np.stack(sums, axis=1)


def _directions(probe: Probe, axes: torch.Tensor, count: int) -> torch.Tensor:
    """Random v with E[v vᵀ] = I, and exactly ±1 along each of the axes.

    With plain random signs, the length of v along a dominant axis would scale the whole map.
    """

    def signs(length: int) -> torch.Tensor:
        return axes.new_empty(count, length).bernoulli_(generator=probe.random) * 2 - 1

    v = signs(axes.shape[1])
    return v + (signs(len(axes)) - v @ axes.T) @ axes
