"""The `fast` solver without grain: the published schedule, on cheaper estimates of its gradient.

The schedule needs a_i = ∂D/∂σ_i² for each cell i. With n = σ ε the noise and Δ± = f(x ± n) − f(x),
D is the sum of an even part ‖r‖², r = (Δ₊ + Δ₋) / 2, and an odd part ‖(Δ₊ − Δ₋) / 2‖².

1. `initial_estimate` and `refine_delta2` sample δ² = D(0.01), and find the feature's main axes.
2. A round draws a few pairs ±n at the present σ (`sample_pairs`). With q± = ∇(r · f) and
   p± = ∇(v± · f) at x ± n, for random signs v±, and sums taken over the pixels of cell i:
       even_i  = Σ (q₊ − q₋) ε / 2σ_i
       slope_i = the mean of Σ p₊² and Σ p₋²
       share_i = (Σ (q₊ + q₋)² / (Σ (q₊ + q₋)² + Σ (q₊ − q₋)²))²
3. `_Sensitivity` averages each over recent rounds, and gives a_i = share_i · slope_i + even_i.
4. `_run` takes several of the schedule's steps on a_i / δ², and goes back to 2 until mean(H)
   reaches −2.8. Bootstrap replicates step beside the map, and their spread is its sampling error.
5. While that error is above the tolerance, `solve` repeats 2 to 4 with more pairs, and averages
   the runs' maps, weighted by their passes.
"""

import math
from copy import copy
from dataclasses import dataclass, replace
from itertools import count, pairwise

import numpy as np
import torch
from torch import Tensor

from kdviz.entropy.batches import AsyncStatus, to_device
from kdviz.entropy.estimates import Pairs, odd_share, sample_pairs
from kdviz.entropy.probe import Counts, Probe, Stage
from kdviz.entropy.result import TOLERANCE, EntropyMap, Preview, Request, maps_of, span
from kdviz.entropy.schedule import LAST_STEP, Schedule, entropy, per_image, sampling_error
from kdviz.entropy.start import Start, initial_estimate, refine_delta2
from kdviz.grid import Cells, Floats

ODD_MEMORY, EVEN_MEMORY = 0.94, 0.88  # the share of each part's average that outlives one step
BENDS = (0.22, 0.34)  # shares of the gradient in dispute, between which the even memory fades out
LONGEST_MOVE = 0.2  # nats that any cell may move on one estimate of the gradient
FREE_GROWTH = 0.02  # nats a step, about, for a cell that the feature ignores
STRIDE, SHORT_STRIDE = 5, 2  # steps on one estimate
EARLY, EARLY_STRIDE = 20, 1.4  # the first steps are half forgotten, so strides there are longer
SLOPES_EVERY = 4  # rounds of a first run, where the even part is most of the sampling noise
MOST_PAIRS, MOST_RUNS = 16, 5
STEEPEST = 2000  # a sensitivity at which steps still do not swing, for previews

# The parts of the stated error that are calibrated against `reference`, not measured.
BIAS = 0.018  # nats RMS that no amount of sampling removes
FEEDBACK = (
    2.0  # an error in a large shift changes later gradients, which the replicates cannot follow
)


@dataclass(frozen=True)
class Effort:
    """For each image, at least so many pairs for every so many steps. No pairs, no run."""

    pairs: Counts
    stride: Counts


def solve(probe: Probe, request: Request) -> list[EntropyMap]:
    """A cheap run first. While a map's error is above the goal, a denser run is averaged in."""
    goal, preview = request.tolerance, request.preview
    probe.report = lambda: request.progress(0)
    start = initial_estimate(probe)
    if preview:
        _first_preview(probe, request.entropy_weight, start, preview)
    start = refine_delta2(probe, start, min(1, goal / TOLERANCE))

    effort = Effort(np.where(start.narrow, 3, 2), STRIDE * probe.everyone)
    weighted, total = torch.zeros((), device=probe.device), np.zeros(len(probe.images))
    reached = np.zeros(len(total), dtype=bool)
    ends = [0.1, *(1 - 0.3**n for n in range(1, MOST_RUNS + 1))]
    for number, (begin, end) in enumerate(pairwise(ends)):
        own = replace(request, progress=span(request.progress, begin, end))
        before = probe.passes.copy()
        run = _run(
            probe,
            number,
            start,
            effort,
            replace(own, preview=None, on_step=None) if number else own,
        )
        # Weights follow the work, not the measured error, which would favour runs that were lucky.
        work = probe.passes - before
        reached = np.where(work > total / 2, run.reached.cpu().numpy(), reached)
        weighted = weighted + per_image(to_device(work, probe.device)) * entropy(run.nearest)
        total += work
        replicates = weighted / per_image(to_device(total, probe.device))
        errors = sampling_error(replicates).cpu().numpy()
        if preview:
            preview(replicates[:, 0].cpu().numpy())
        if (errors <= goal).all():
            break
        lacking = 1.2 * ((errors / goal) ** 2 - 1) * total  # passes, with a margin
        pairs_a_step = lacking / 3 / 60  # a pair takes up to three, and a run about 60 steps
        stride = np.where(pairs_a_step <= 0.5, STRIDE, SHORT_STRIDE)
        pairs = np.ceil(pairs_a_step * stride).clip(2, MOST_PAIRS).astype(int)
        effort = Effort(pairs * (errors > goal), stride)
    stated = np.hypot(errors, BIAS)
    return maps_of(request, replicates[:, 0].cpu().numpy(), stated, reached, probe.passes)


class _Average:
    """A mean over rounds in which older ones fade."""

    def __init__(self, like: Tensor) -> None:
        self.sum, self.weight = like.new_zeros(()), like.new_zeros(())

    def add(self, values: Tensor, weight: Tensor, kept: Tensor) -> Tensor:
        self.sum = per_image(kept) * self.sum + per_image(weight) * values
        self.weight = per_image(kept) * self.weight + per_image(weight)
        return self.sum / self.weight.clamp(min=1e-30)


class _Sensitivity:
    """The derivative of D by each cell's σ², for every replicate, from recent rounds' pairs."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._slopes, self._bends, self._evens = (_Average(probe.images) for _ in range(3))

    def add(
        self, stage: Stage, pairs: Pairs, counts: Counts, sloped: Cells, steps: Tensor
    ) -> Tensor:
        """`steps` were taken since the last round."""
        probe, kept = self._probe, ODD_MEMORY**steps
        n, n_sloped = (to_device(c.astype(float), probe.device) for c in (counts, counts * sloped))
        slope = self._slopes.add(
            probe.bootstrap_means((*stage, 0), pairs.slopes, 2 * counts), n_sloped, kept
        )
        sums = torch.stack([pairs.agreed, pairs.disputed], dim=1).sum(dim=2)
        share = odd_share(*self._bends.add(sums, torch.ones_like(n), kept).split(1, dim=1))
        bend = 1 - share.sqrt().mean(dim=(1, 2, 3))

        # The even part grows with the shift, so it is averaged as a multiple of that. Where the
        # network bends much, the shift also turns from round to round, and an average would lag.
        shift = (pairs.shift.sum(dim=1, keepdim=True) / per_image(n.clamp(min=1))).clamp(min=1e-30)
        steady = ((BENDS[1] - bend) / (BENDS[1] - BENDS[0])).clamp(0, 1)
        fresh = probe.bootstrap_means(stage, pairs.even, counts) / shift
        even = shift * self._evens.add(fresh, n, steady * EVEN_MEMORY**steps)
        return share * slope + even + FEEDBACK * per_image(bend) ** 2 * (even - even[:, :1])


def _run(probe: Probe, number: int, start: Start, effort: Effort, request: Request) -> Schedule:
    """Go through the schedule once. The host queues rounds, and reads the status of earlier ones.

    A stride ends early once a cell has moved far: on a stale gradient it would overshoot and swing.
    """
    schedule = Schedule(request.entropy_weight, to_device(effort.pairs > 0, probe.device))
    stride = to_device(effort.stride.astype(float), probe.device)
    steps = EARLY_STRIDE * stride
    trend = torch.full_like(schedule.sigma[:, :1], FREE_GROWTH)
    estimate, outlook, status = _Sensitivity(probe), _Average(trend), AsyncStatus(schedule.status())
    probe.report = lambda: request.progress(float(status.latest[1].mean()))
    for turn in count():
        probe.require_finite(status.latest)
        done, progress, error = status.latest
        if done.all():
            break
        # Late rounds weigh most, so that is where extra pairs can still save a second run.
        strain = error / request.tolerance * (progress > 0.4)
        counts = (effort.pairs * (strain**4).clip(1, 3) * (1 - done)).round().astype(int)
        sloped = start.narrow | ~start.shifted | (turn % max(1, SLOPES_EVERY - 2 * number) == 0)
        sigma, stage = schedule.sigma[:, :1], (number, turn)
        middle = sigma * (trend * per_image(steps - 1) / 2).exp()  # about that of the coming stride
        pairs = sample_pairs(probe, stage, middle[:, 0], start.axes, counts, sloped)
        sensitivity = estimate.add(stage, pairs, counts, sloped, steps) / start.delta2

        longest = stride * torch.where(schedule.steps < EARLY, EARLY_STRIDE, 1.0)
        before, moved = schedule.steps, torch.zeros_like(sigma)
        for step in range(math.ceil(EARLY_STRIDE * effort.stride.max())):
            near = moved.abs().amax(dim=(1, 2, 3)) < LONGEST_MOVE
            moving = near & (step + 0.5 < longest) & ~schedule.done
            schedule.step(sensitivity, moving)
            if request.on_step and moving.any():
                request.on_step(schedule.sigma[:, 0].cpu().numpy())
            moved = (schedule.sigma[:, :1] / sigma).log()
        steps = (schedule.steps - before).clamp(min=1)
        trend = (moved / per_image(steps)).clamp(-FREE_GROWTH, FREE_GROWTH)
        status.post(schedule.status())
        if request.preview:
            calm = outlook.add(sensitivity[:, :1], steps, ODD_MEMORY**steps)
            request.preview(_extrapolated(schedule, calm))
    return schedule


def _first_preview(probe: Probe, entropy_weight: float, start: Start, preview: Preview) -> None:
    schedule = Schedule(entropy_weight, to_device(probe.everyone > 0, probe.device))
    sigma, everyone = schedule.sigma[:, 0], probe.everyone
    pair = sample_pairs(probe, (MOST_RUNS,), sigma, start.axes, everyone, everyone > 0)
    odd = pair.slopes.mean(dim=1, keepdim=True) * odd_share(pair.agreed, pair.disputed)
    preview(_extrapolated(schedule, (odd + pair.even) / start.delta2[:, :1]))


def _extrapolated(schedule: Schedule, sensitivity: Tensor) -> Floats:
    """The maps that the schedule would end on, if the sensitivity stayed as it is."""
    ahead = copy(schedule)
    ahead.sigma, ahead.nearest = schedule.sigma[:, :1], schedule.nearest[:, :1]
    steady = sensitivity.clamp(0, STEEPEST)
    for _ in range(LAST_STEP):
        ahead.step(steady, ~ahead.done)
    return np.asarray(entropy(ahead.nearest[:, 0]).cpu().numpy(), dtype=float)
