"""The `fast` solver with grain: the published schedule, on a gradient that is sampled only once.

Grain g is far larger than the noise, so D is nearly linear in each cell's variance:
D(σ) = Σ s_i σ_i², and δ² = 0.01² Σ s_i. The slope s_i is the mean, over g and over random
directions v with E[v vᵀ] = I, of (∂(v · f) / ∂x)² at x + g, summed over the pixels of cell i.

1. A round draws some grains. Each costs one forward pass, and a backward pass for each of four
   directions (`_sample_slopes`). They share a grain, since the direction causes most of the noise.
2. `slopes.py` estimates s. The spread of its bootstrap replicates' maps is the sampling error.
3. After the first round, `_bias` estimates what the closed form itself gets wrong.
4. While the two errors together are above the goal, another round is drawn.
5. The schedule runs on s_i / δ², with no pass inside it.
6. Where the bias alone is above the tolerance, `_literal` runs the schedule itself, on fewer
   samples if they are enough. That assumes no linearity, and is some fifty times slower.

A round stays on the device, and the host reads only its errors.
"""

from contextlib import nullcontext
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
from kdviz.entropy.result import GAUSSIAN, TOLERANCE, EntropyMap, Request, maps_of, span
from kdviz.entropy.schedule import (
    START,
    Schedule,
    entropy,
    per_image,
    sampling_error,
    solved_entropy,
)
from kdviz.entropy.slopes import denoised, mean_power, relative_slopes
from kdviz.grid import GRID, Cells, Floats

# The signs of a grain's four directions along the feature's four main axes. The columns are
# orthogonal, so products between those axes cancel exactly.
HADAMARD = ((1, 1, 1, 1), (1, -1, 1, -1), (1, 1, -1, -1), (1, -1, -1, 1))
DIRECTIONS = len(HADAMARD)
FIRST_GRAINS, MOST_GRAINS = 4, 2000
AXES_FROM = 12  # grains, whose features give the main axes
SQUARINGS, LEAST_AXIS = 3, 1e-3  # of power iteration; of the whole movement, not to be rounding
MARGIN = 0.78  # of the tolerance: the goal for the whole error, so that an unlucky map is within it
OPTIMISM = 0.5  # grains: sampling stops where a few happen to agree, which understates their spread
LEAST_GOAL = 0.6  # of the tolerance: the goal for the sampling error, however large the bias
GRAINS_A_PAIR, MOST_PAIRS = 8, 4  # of the first samples of the even share
SLOPES, LINEARITY = 200, 201  # stages

FEWER_SAMPLES = 24  # a step, for the literal schedule

# The closed form's bias in nats RMS. These are calibrated against `reference`, not measured.
BIAS = 0.01
BIAS_BY_EVEN = 0.15  # for a D that is wholly even
BIAS_BY_NOISE = 0.12  # for noise as large as the grain
MORE_PAIRS = {0.15: 2, 0.22: 6}  # for an even share above so much, before it counts


def solve(probe: Probe, request: Request) -> list[EntropyMap]:
    first = replace(request, progress=span(request.progress, 0, 0.8))
    slopes, errors, bias = _estimate_slopes(probe, first)
    schedule = _run_schedule(slopes.cpu(), request)
    found = entropy(schedule.nearest[:, 0]).numpy()
    if request.preview:
        request.preview(found)
    maps = maps_of(request, found, np.hypot(errors, bias), schedule.reached.numpy(), probe.passes)
    later = replace(request, progress=span(request.progress, 0.8, 1), on_step=None)
    return _literal(probe, later, maps, bias > max(request.tolerance, TOLERANCE))


def _literal(
    probe: Probe, request: Request, maps: list[EntropyMap], failed: Cells
) -> list[EntropyMap]:
    """Give `maps`, with those that `failed` solved anew."""
    for half, samples in enumerate((FEWER_SAMPLES, reference.SAMPLES)):
        if failed.any():
            own = replace(request, progress=span(request.progress, half / 2, (half + 1) / 2))
            solved = reference.solve(probe, own, samples * failed)
            maps = [
                new if again else old for old, new, again in zip(maps, solved, failed, strict=True)
            ]
            failed = failed & [one.error > request.tolerance for one in maps]
    return maps


def _estimate_slopes(probe: Probe, request: Request) -> tuple[Tensor, Floats, Floats]:
    """Give each image's slopes, 1 × 16 × 16, with its map's sampling error and bias."""
    images, whole_goal = len(probe.images), MARGIN * request.tolerance
    samples = probe.images.new_zeros(images, 0, GRID**2)
    features = probe.images.new_zeros(images, 0, probe.clean.shape[1])
    counts, more = 0 * probe.everyone, FIRST_GRAINS * probe.everyone
    probe.report = partial(request.progress, done := 0.0)
    for turn in count():
        known = counts.clip(max=AXES_FROM)
        wanted = more.clip(max=AXES_FROM - known)
        drawn = probe.for_samples(
            (SLOPES, turn),
            more,
            partial(_sample_slopes, probe, _main_axes(features, known), bool(wanted.any())),
            passes=(1 + DIRECTIONS) / 2,
            signs=DIRECTIONS * features.shape[2],
            with_grain=False,
        )
        samples = _appended(samples, counts, drawn[..., : GRID**2], more)
        if wanted.any():
            features = _appended(features, known, drawn[..., GRID**2 :], wanted)
        counts = counts + more
        if turn == 0:
            probe.require_moved(START**2 * samples.sum(dim=2).mean(dim=1).cpu().numpy())

        power = mean_power(per_image(to_device(counts.astype(float), probe.device)))
        means = probe.bootstrap_means(
            (SLOPES,), samples.unflatten(2, (GRID, GRID)) ** power, counts
        )
        slopes = denoised(relative_slopes(means, power))
        replicates = solved_entropy(slopes, request.entropy_weight)
        errors = sampling_error(replicates).cpu().numpy() * np.sqrt(1 + OPTIMISM / counts)
        probe.require_finite(errors)
        if request.preview:
            request.preview(replicates[:, 0].cpu().numpy())
        if turn == 0:
            sigma = (replicates[:, 0] - GAUSSIAN).exp()
            bias = _bias(probe, sigma, (counts * (errors / whole_goal) ** 2).astype(int))
            goal = np.sqrt((whole_goal**2 - bias**2).clip((LEAST_GOAL * request.tolerance) ** 2))
        needed = np.ceil(counts * (errors / goal) ** 2).clip(FIRST_GRAINS, MOST_GRAINS)
        # A round at most doubles the samples, since a few can misjudge their own spread.
        more = np.where(needed > counts, (needed - counts).clip(2, counts), 0).astype(int)
        if not more.any():
            break
        done = max(done, float((counts / needed).clip(max=1).mean()))
        probe.report = partial(request.progress, done)
    return slopes[:, :1], errors, bias


def _sample_slopes(probe: Probe, axes: Tensor, with_features: bool, d: Draws) -> Tensor:
    """Give each sample's 256 slopes and then, if wanted, f(x + g). Its ε serves as the grain."""
    grainy = (d.images + probe.grain_sizes[d.owners] * d.epsilon).requires_grad_()
    with torch.autocast(probe.device.type, torch.bfloat16) if probe.bfloat16 else nullcontext():
        f = probe.features(grainy).float()
    own_axes, slopes = axes[d.owners], f.new_zeros(len(f), GRID, GRID)
    hadamard = to_device(np.array(HADAMARD, dtype=float), probe.device)
    for along, signs in zip(hadamard, d.signs.chunk(DIRECTIONS, 1), strict=True):
        v = directions(own_axes, along.expand(len(f), -1), signs)
        slopes += probe.cells(probe.gradient(f, grainy, v, again=True).square()) / DIRECTIONS
    return torch.cat([slopes.flatten(1), f.detach()], 1) if with_features else slopes.flatten(1)


def _appended(rows: Tensor, counts: Counts, new: Tensor, more: Counts) -> Tensor:
    """Put `more` of each image's `new` rows behind its first `counts`, and pad with zeros."""
    owners, slots = np.nonzero(np.arange(more.max()) < more[:, None])
    whose, old, places = (
        to_device(values, rows.device) for values in (owners, slots, counts[owners] + slots)
    )
    grown = functional.pad(rows, (0, 0, 0, int((counts + more).max()) - rows.shape[1]))
    grown[whose, places] = new[whose, old]
    return grown


def _main_axes(features: Tensor, counts: Counts) -> Tensor:
    """Find for each image four orthonormal rows along which grain moves the feature most.

    A row is zero where no direction is left. This is power iteration with deflation, because an
    SVD makes the host wait for a GPU, and the axes need only be near the main ones.
    """
    axes = features.new_zeros(len(features), 0, features.shape[2])
    if not counts.any():
        return functional.pad(axes, (0, 0, 0, DIRECTIONS))
    is_real = np.arange(features.shape[1]) < counts[:, None]
    real = to_device(is_real[..., None].astype(float), features.device)
    rows = real * (features - features.sum(dim=1, keepdim=True) / real.sum(dim=1, keepdim=True))
    rows = rows / rows.norm(dim=(1, 2), keepdim=True).clamp(min=1e-30)
    for _ in range(DIRECTIONS):
        gram = rows @ rows.mT
        for _ in range(SQUARINGS):
            gram = (gram / gram.norm(dim=(1, 2), keepdim=True).clamp(min=1e-30)).matrix_power(2)
        axis = functional.normalize(gram[:, :1], dim=2, eps=1e-30) @ rows
        axis = axis - axis @ axes.mT @ axes
        length = axis.norm(dim=2, keepdim=True)
        axis = (length > LEAST_AXIS) * axis / length.clamp(min=LEAST_AXIS)
        axes, rows = torch.cat([axes, axis], dim=1), rows - rows @ axis.mT @ axis
    return axes


def _run_schedule(slopes: Tensor, request: Request) -> Schedule:
    """Take the real steps. They are many and small, so they run on the CPU."""
    schedule = Schedule(request.entropy_weight, torch.ones(len(slopes), dtype=torch.bool), 1)
    sensitivity = slopes / (GRID * START) ** 2
    while not schedule.done.all():
        schedule.step(sensitivity, ~schedule.done)
        if request.on_step:
            request.on_step(schedule.sigma[:, 0].numpy())
    return schedule


def _bias(probe: Probe, sigma: Tensor, grains: Counts) -> Floats:
    """The bias grows as the network bends within the map's noise, and as that nears the grain."""
    even = _even_share(probe, sigma, grains)
    noise = (sigma.mean(dim=(1, 2)) / probe.grain_sizes.flatten()).cpu().numpy()
    return np.asarray(np.sqrt(BIAS**2 + (BIAS_BY_EVEN * even) ** 2 + (BIAS_BY_NOISE * noise) ** 2))


def _even_share(probe: Probe, sigma: Tensor, grains: Counts) -> Floats:
    """Measure the share of D that is the same for noise n and −n. A linear network has none.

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

    parts = sampled(0, (grains // GRAINS_A_PAIR).clip(1, MOST_PAIRS))
    for turn, (limit, pairs) in enumerate(MORE_PAIRS.items(), 1):
        if (large := share(parts) > limit).any():
            parts = parts + sampled(turn, pairs * large)
    return share(parts)
