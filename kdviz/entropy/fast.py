"""The `fast` method: the same schedule, fed with far cheaper estimates of its gradient."""

import math
from itertools import pairwise

import numpy as np

from kdviz.entropy.estimates import Start, agreement, measure_start, sample_pairs
from kdviz.entropy.probe import Probe
from kdviz.entropy.result import SOLVER_VERSIONS, EntropyMap, Progress, span
from kdviz.entropy.schedule import Schedule, by_track, entropy, sampling_error
from kdviz.grid import GRID

GOAL = 0.04  # nats RMS of sampling error, above which more work is spent
MEMORY = 0.92  # the share of the odd part's average that outlives one step
LONGEST_MOVE = 0.2  # nats that any cell may move on one estimate of the gradient
FREE_GROWTH = 0.02  # nats a step, about, for a cell that the feature ignores
MOST_PAIRS, MOST_RUNS = 16, 4

# The parts of the stated error that are calibrated against `reference`, not measured.
BIAS = 0.015  # nats RMS that no amount of sampling removes
FEEDBACK = 1.3  # an error in the even part changes later gradients, which the tracks cannot follow
TYPICAL = 0.9  # effort is set for the worst feedback, and most maps have less


def solve(probe: Probe, entropy_weight: float, progress: Progress) -> EntropyMap:
    """A cheap run first. While the error is above the goal, a denser run is averaged in."""
    start = measure_start(probe, span(progress, 0, 0.1))
    runs: list[Schedule] = []
    pairs, stride = 4 if start.narrow else 2, 4
    for begin, end in pairwise([0.1, *(1 - 0.3**n for n in range(1, MOST_RUNS + 1))]):
        runs.append(_run(probe, entropy_weight, start, pairs, stride, span(progress, begin, end)))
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
        error=TYPICAL * math.hypot(error, BIAS),
        reached=runs[precisions.argmax()].reached,
        passes=probe.passes,
        method="fast",
        solver=SOLVER_VERSIONS["fast"],
    )


def _run(
    probe: Probe, entropy_weight: float, start: Start, pairs: int, stride: int, progress: Progress
) -> Schedule:
    """Go through the schedule once, on at least `pairs` pairs for every `stride` steps.

    A stride ends early once a cell has moved far: on a stale gradient it would overshoot and swing.
    """
    schedule = Schedule(entropy_weight)
    trend, steps = np.full((GRID, GRID), FREE_GROWTH), stride
    odd_sum, bend_sum, weight = np.zeros_like(schedule.sigma), np.zeros_like(trend), 0.0
    while not schedule.done:
        sigma = schedule.sigma[0]
        middle = sigma * np.exp(trend * (steps - 1) / 2)  # about the middle of the coming stride
        # Late rounds weigh most, so that is where extra pairs can still save a second run.
        strain = sampling_error(entropy(schedule.sigma)) / (0.9 * GOAL) * (schedule.progress > 0.4)
        count = round(pairs * np.clip(strain**4, 1, 3))
        samples, _ = sample_pairs(probe, middle, start, count, lambda: progress(schedule.progress))
        odd, bend, even = by_track(samples, probe.resampler).swapaxes(0, 1)
        even = even[0] + FEEDBACK * (even - even[0])
        kept = MEMORY**steps
        odd_sum, bend_sum = kept * odd_sum + odd, kept * bend_sum + bend[0]
        weight = kept * weight + 1
        sensitivity = (agreement(odd_sum[0], bend_sum) * odd_sum / weight + even) / start.delta2
        steps, moved = 0, np.zeros_like(sigma)
        while steps < stride and np.abs(moved).max() < LONGEST_MOVE and not schedule.done:
            schedule.step(sensitivity)
            steps, moved = steps + 1, np.log(schedule.sigma[0] / sigma)
        trend = np.clip(moved / steps, -FREE_GROWTH, FREE_GROWTH)
    return schedule
