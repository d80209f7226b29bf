"""The `fast` method with grain: the published schedule, on a gradient that is sampled only once.

Grain g is far larger than the noise, so D is nearly linear in each cell's variance:
D(σ) = Σ s_i σ_i², and δ² = 0.01² Σ s_i. The slope s_i is the mean, over g and over random
directions v with E[v vᵀ] = I, of (∂(v · f) / ∂x)² at x + g, summed over the pixels of cell i.

1. A round draws some grains. Each costs one forward pass, and a backward pass for each of four
   directions (`_sample_slopes`).
2. The schedule runs on s_i / δ², with no pass inside it. Bootstrap replicates of s run beside the
   map, and their spread is its sampling error.
3. After the first round, `_bias` estimates what the closed form itself gets wrong.
4. While the two errors together are above the goal, another round is drawn.
5. Where the bias alone is above the tolerance, `_literal` runs the schedule itself, on fewer
   samples if they are enough. That assumes no linearity, and is some fifty times slower.
"""

from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kdviz.entropy import reference
from kdviz.entropy.batches import to_device
from kdviz.entropy.estimates import directions
from kdviz.entropy.probe import Counts, Draws, Probe
from kdviz.entropy.result import TOLERANCE, EntropyMap, Preview, Request, maps_of, span
from kdviz.entropy.schedule import START, Schedule, entropy, sampling_error
from kdviz.grid import GRID, Cells, Floats

# The signs of a grain's four directions along the feature's four main axes. The columns are
# orthogonal, so products between those axes cancel exactly.
HADAMARD = ((1, 1, 1, 1), (1, -1, 1, -1), (1, 1, -1, -1), (1, -1, -1, 1))
DIRECTIONS = len(HADAMARD)
FIRST_GRAINS, FEWEST_GRAINS, MOST_GRAINS = 4, 6, 2000
AXES_FROM = 12  # grains, whose features give the main axes
MARGIN = 0.78  # of the tolerance: the goal for the whole error, so that an unlucky map is within it
LEAST_GOAL = 0.6  # of the tolerance: the goal for the sampling error, however large the bias
MORE_PAIRS = 8  # for an even share that looks large
SLOPES, LINEARITY = 200, 201  # stages

FEWER_SAMPLES = 24  # a step, for the literal schedule

# The closed form's bias in nats RMS. These are calibrated against `reference`, not measured.
BIAS = 0.01
BIAS_BY_EVEN = 0.15  # for a D that is wholly even
BIAS_BY_NOISE = 0.12  # for noise as large as the grain
LARGE_EVEN = 0.15  # a share that is sampled again, before it counts


def solve(probe: Probe, request: Request) -> list[EntropyMap]:
    schedule, bias = _closed_form(probe, replace(request, progress=span(request.progress, 0, 0.8)))
    replicates = entropy(schedule.nearest)
    errors = np.hypot(sampling_error(replicates).numpy(), bias)
    maps = maps_of(
        request, replicates[:, 0].numpy(), errors, schedule.reached.numpy(), probe.passes
    )
    later = replace(request, progress=span(request.progress, 0.8, 1), on_step=None)
    return _literal(probe, later, maps, bias > max(request.tolerance, TOLERANCE))


def _literal(
    probe: Probe, request: Request, maps: list[EntropyMap], failed: Cells
) -> list[EntropyMap]:
    """`maps`, with those that `failed` solved anew."""
    for half, samples in enumerate((FEWER_SAMPLES, reference.SAMPLES)):
        if failed.any():
            own = replace(request, progress=span(request.progress, half / 2, (half + 1) / 2))
            solved = reference.solve(probe, own, samples * failed)
            maps = [
                new if again else old for old, new, again in zip(maps, solved, failed, strict=True)
            ]
            failed = failed & [one.error > request.tolerance for one in maps]
    return maps


def _closed_form(probe: Probe, request: Request) -> tuple[Schedule, Floats]:
    """The finished schedule, and each map's bias."""
    images, tolerance = len(probe.images), request.tolerance
    slopes: list[list[Tensor]] = [[] for _ in range(images)]
    features: list[list[Tensor]] = [[] for _ in range(images)]
    counts, more = 0 * probe.everyone, FIRST_GRAINS * probe.everyone
    probe.report = partial(request.progress, done := 0.0)
    for turn in count():
        wants_features = bool(((counts < AXES_FROM) & (more > 0)).any())
        axes = torch.stack([_main_axes(probe, rows) for rows in features])
        drawn = probe.for_samples(
            (SLOPES, turn),
            more,
            partial(_sample_slopes, probe, axes, wants_features),
            passes=(1 + DIRECTIONS) / 2,
            signs=DIRECTIONS * axes.shape[2],
            with_grain=False,
        )
        for image, rows in enumerate(drawn):
            slopes[image] += rows[: more[image], : GRID**2].clone()
            features[image] += rows[
                : max(0, min(more[image], AXES_FROM - counts[image])), GRID**2 :
            ]
        counts = counts + more
        schedule = _run_schedule(probe, request.entropy_weight, slopes, counts)
        replicates = entropy(schedule.nearest)
        errors = sampling_error(replicates).numpy()
        if request.preview:
            request.preview(replicates[:, 0].numpy())
        if turn == 0:
            bias = _bias(
                probe, schedule, (counts * (errors / (MARGIN * tolerance)) ** 2).astype(int)
            )
            goal = np.sqrt(
                ((MARGIN * tolerance) ** 2 - bias**2).clip((LEAST_GOAL * tolerance) ** 2)
            )
        needed = np.ceil(counts * (errors / goal) ** 2).clip(FEWEST_GRAINS, MOST_GRAINS)
        # A round at most doubles the samples, since a few can misjudge their own spread.
        more = np.where(needed > counts, (needed - counts).clip(2, counts), 0).astype(int)
        if not more.any():
            break
        done = max(done, float((counts / needed).clip(max=1).mean()))
        probe.report = partial(request.progress, done)
    if request.on_step:
        _run_schedule(probe, request.entropy_weight, slopes, counts, request.on_step)
    return schedule, bias


def _sample_slopes(probe: Probe, axes: Tensor, with_features: bool, d: Draws) -> Tensor:
    """For each sample, its 256 slopes and then, if wanted, f(x + g). Its ε serves as the grain."""
    grainy = (d.images + probe.grain_sizes[d.owners] * d.epsilon).requires_grad_()
    f, own_axes = probe.features(grainy), axes[d.owners]
    slopes = f.new_zeros(len(f), GRID, GRID)
    for along, signs in zip(f.new_tensor(HADAMARD), d.signs.chunk(DIRECTIONS, 1), strict=True):
        v = directions(own_axes, along.expand(len(f), -1), signs)
        slopes += probe.cells(probe.gradient(f, grainy, v, again=True).square()) / DIRECTIONS
    return torch.cat([slopes.flatten(1), f.detach()], 1) if with_features else slopes.flatten(1)


def _main_axes(probe: Probe, features: list[Tensor]) -> Tensor:
    """Four rows: orthonormal directions in which grain moves the feature most, and then zeros."""
    if not features:
        return probe.clean.new_zeros(DIRECTIONS, probe.clean.shape[1])
    rows = torch.stack(features).cpu()
    axes = torch.linalg.svd((rows - rows.mean(dim=0)).T, full_matrices=False).U.T
    axes = axes[: min(DIRECTIONS, len(rows) - 1)]
    return functional.pad(axes, (0, 0, 0, DIRECTIONS - len(axes))).to(probe.device)


def _run_schedule(
    probe: Probe,
    entropy_weight: float,
    slopes: list[list[Tensor]],
    counts: Counts,
    on_step: Preview | None = None,
) -> Schedule:
    """On the CPU, since its steps are many and small."""
    padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.stack, slopes)), batch_first=True)
    s = probe.bootstrap_means((SLOPES,), padded.unflatten(2, (GRID, GRID)), counts).cpu()
    s = s.clamp(min=0)
    total = s.sum(dim=(2, 3), keepdim=True)
    probe.require_moved(START**2 * total[:, 0].flatten().numpy())
    sensitivity = s / (START**2 * total.clamp(min=1e-30))
    schedule = Schedule(entropy_weight, torch.ones(len(s), dtype=torch.bool))
    while not schedule.done.all():
        schedule.step(sensitivity, ~schedule.done)
        if on_step:
            on_step(schedule.sigma[:, 0].numpy())
    return schedule


def _bias(probe: Probe, schedule: Schedule, grains: Counts) -> Floats:
    """It grows as the network bends within the map's noise, and as that noise nears the grain."""
    sigma = schedule.nearest[:, 0].numpy()
    even = _even_share(probe, to_device(sigma, probe.device), grains)
    noise = sigma.mean(axis=(1, 2)) / probe.grain_sizes.flatten().cpu().numpy()
    return np.asarray(np.sqrt(BIAS**2 + (BIAS_BY_EVEN * even) ** 2 + (BIAS_BY_NOISE * noise) ** 2))


def _even_share(probe: Probe, sigma: Tensor, grains: Counts) -> Floats:
    """The share of D that is the same for noise n and −n. A linear network has none.

    A feature that needs many `grains` is noisy here too, and gets more samples. So does a share
    that looks large.
    """

    def squared_parts(d: Draws) -> Tensor:
        noise = probe.pixels(sigma[d.owners]) * d.epsilon
        plus, minus = probe.change(d, torch.cat([noise, -noise])).chunk(2)
        return torch.stack([plus + minus, plus - minus], dim=1).square().sum(dim=2)

    def sampled(turn: int, counts: Counts) -> Tensor:
        return probe.for_samples((LINEARITY, turn), counts, squared_parts, passes=1, width=2).sum(
            dim=1
        )

    def share(parts: Tensor) -> Floats:
        return np.asarray((parts[:, 0] / parts.sum(dim=1).clamp(min=1e-30)).cpu(), dtype=float)

    parts = sampled(0, (grains // FIRST_GRAINS).clip(1, MORE_PAIRS))
    if (large := share(parts) > LARGE_EVEN).any():
        parts = parts + sampled(1, MORE_PAIRS * large)
    return share(parts)
