"""The `fast` method: the same schedule, fed with far cheaper estimates of its gradient.

For a pair x + n and x − n, half the sum of the two feature changes is the even part and half their
difference the odd part. D is the sum of their squared norms, and each has its own estimator.
docs/method.md gives the reasons.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from kdviz.entropy.probe import Probe, portions
from kdviz.entropy.result import SOLVER_VERSIONS, EntropyMap, Progress
from kdviz.entropy.schedule import START, Schedule, by_track, entropy, sampling_error
from kdviz.grid import Floats

GOAL = 0.04  # nats RMS of sampling error, above which more work is spent
BIAS = 0.02  # nats RMS that no amount of sampling removes, calibrated against `reference`
MEMORY = 0.92  # the share of the odd part's average that outlives one step
DELTA_ERROR = 0.05  # the relative standard error to which δ² is sampled
MOST_PAIRS = 16
MOST_RUNS = 4
FIRST_SHARE = 0.6  # of the progress that remains, the share given to a run that may not be the last


@dataclass(frozen=True)
class Run:
    """One pass through the schedule: a map, and its sampling error in nats RMS."""

    entropy: Floats
    error: float
    reached: bool


def solve(probe: Probe, entropy_weight: float, progress: Progress) -> EntropyMap:
    """A cheap run first. While the error is above the goal, a denser run is averaged in."""
    progress(0.0)
    delta2 = _delta2(probe)
    runs: list[Run] = []
    pairs, stride, done = 2, 4, 0.0
    while True:
        share = (1 - done) * (FIRST_SHARE if not runs else 0.9)

        def report(fraction: float, done: float = done, share: float = share) -> None:
            progress(done + share * fraction)

        runs.append(_run(probe, entropy_weight, delta2, pairs, stride, report))
        done += share
        precisions = np.array([1 / max(run.error, 1e-6) ** 2 for run in runs])
        lacking = 1 / GOAL**2 - precisions.sum()
        if lacking <= 0 or len(runs) == MOST_RUNS:
            break
        pairs_a_step = 1.1 * lacking / precisions[-1] * pairs / stride
        stride = 4 if pairs_a_step <= 0.5 else 2
        pairs = min(MOST_PAIRS, 2 * math.ceil(pairs_a_step * stride / 2))
    return EntropyMap(
        entropy=np.average([run.entropy for run in runs], axis=0, weights=precisions),
        error=math.sqrt(1 / precisions.sum() + BIAS**2),
        reached=runs[precisions.argmax()].reached,
        passes=probe.passes,
        method="fast",
        solver=SOLVER_VERSIONS["fast"],
    )


def _delta2(probe: Probe) -> float:
    """δ² = D(0.01). A narrow feature needs more samples of it than a wide one."""
    squares = probe.distortions(START, 12)
    wanted = min(192, math.ceil((squares.std(ddof=1) / squares.mean() / DELTA_ERROR) ** 2))
    if wanted > len(squares):
        squares = np.concatenate([squares, probe.distortions(START, wanted - len(squares))])
    return float(squares.mean())


def _run(
    probe: Probe, entropy_weight: float, delta2: float, pairs: int, stride: int, progress: Progress
) -> Run:
    """Sample `pairs` pairs for every `stride` steps."""
    schedule = Schedule(entropy_weight)
    last = schedule.sigma[0] / 1.08 ** (stride / 4)  # as if it had been growing freely
    odd_sum, bend_sum, weight = np.zeros_like(schedule.sigma), np.zeros_like(last), 0.0
    while not schedule.done:
        sigma = schedule.sigma[0]
        middle, last = sigma * np.sqrt(sigma / last), sigma  # about the middle of the coming stride
        samples = []
        for count in portions(pairs, probe.batch // 2):
            progress(schedule.progress)
            samples.append(_sample(probe, middle, count))
        odd, bend, even = (by_track(np.concatenate(part)) for part in zip(*samples, strict=True))
        kept = MEMORY**stride
        odd_sum, bend_sum, weight = (
            kept * odd_sum + odd,
            kept * bend_sum + bend[0],
            kept * weight + 1,
        )
        # The squared gradient overstates the odd part's growth where the network bends within the
        # noise. The share of the gradient that a pair agrees on corrects that; it is 1 if linear.
        agreed = odd_sum[0] / np.maximum(odd_sum[0] + bend_sum, np.finfo(float).tiny)
        sensitivity = (agreed * odd_sum / weight + even) / delta2
        for _ in range(stride):
            if not schedule.done:
                schedule.step(sensitivity)
    tracks = entropy(schedule.nearest)
    return Run(tracks[0], sampling_error(tracks), schedule.reached)


def _sample(probe: Probe, sigma: Floats, pairs: int) -> tuple[Floats, Floats, Floats]:
    """Three sums over each cell, each pairs × 16 × 16.

    With v a random ±1 vector, r the even part, and p± and q± the gradients of v · f and r · f:
    ((p₊ + p₋) / 2)², the derivative of the odd part of D by σ² on a linear network;
    ((p₊ − p₋) / 2)², which is 0 there; and (q₊ − q₋) · ε / 2σ, that of the even part.
    """
    epsilon = probe.noise(pairs)
    half = probe.pixels(sigma) * epsilon
    noise = torch.cat([half, -half]).requires_grad_()
    change = probe.change(noise)
    r = change.detach().unflatten(0, (2, pairs)).mean(dim=0)
    v = torch.empty_like(r).bernoulli_(generator=probe.random) * 2 - 1
    p_plus, p_minus = probe.gradient(change, noise, v.repeat(2, 1), again=True).chunk(2)
    q_plus, q_minus = probe.gradient(change, noise, r.repeat(2, 1)).chunk(2)
    return (
        probe.cells((p_plus + p_minus).square()) / 4,
        probe.cells((p_plus - p_minus).square()) / 4,
        probe.cells((q_plus - q_minus) * epsilon) / (2 * sigma),
    )
