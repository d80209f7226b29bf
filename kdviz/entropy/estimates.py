"""Cheap estimates of how D grows with each cell's noise.

For a pair x + n and x − n, half the sum of the two feature changes is the even part and half their
difference the odd part. D is the sum of their squared norms, and each has its own estimator.

The even part is the feature's shift, which a linearised network lacks, so its gradient is taken
exactly. The odd part grows by a cell's squared Jacobian, which is sampled along random directions.
Bending makes that an overstatement, which `odd_share` corrects.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from kdviz.entropy.probe import Counts, Draws, Probe, Stage
from kdviz.grid import GRID, Cells


@dataclass(frozen=True)
class Pairs:
    """Sums over each cell for each pair, as images × pairs × 16 × 16, padded with zeros.

    With r the even part, q± the gradients of r · f, and p± those of v± · f for random v±:
    even: (q₊ − q₋) · ε / 2σ, the derivative of the even part of D by σ².
    slopes: p₊² and p₋², as images × 2 pairs × 16 × 16. On a linear network each is that of the odd.
    agreed, disputed: (q₊ + q₋)² and (q₊ − q₋)², for r of length 1.
    shift, distortion: ‖r‖ and D, the same in every cell.
    """

    even: Tensor
    slopes: Tensor
    agreed: Tensor
    disputed: Tensor
    shift: Tensor
    distortion: Tensor


def sample_pairs(
    probe: Probe, stage: Stage, sigma: Tensor, axes: Tensor, counts: Counts, with_slopes: Cells
) -> Pairs:
    """`sigma` is images × 16 × 16. Slopes cost a pair's third pass, and are 0 where not wanted."""
    sums = sigma.new_zeros(len(counts), int(counts.max()), 7, GRID, GRID)
    for sloped in (True, False):
        if (chosen := counts * (with_slopes == sloped)).any():
            work = partial(_batch, probe, sigma, axes if sloped else None)
            signs = 2 * sum(axes.shape[1:]) * sloped
            part = probe.for_samples(stage, chosen, work, passes=2 + sloped, width=2, signs=signs)
            sums += functional.pad(part, (0, 0) * 3 + (0, sums.shape[1] - part.shape[1]))
    even, agreed, disputed, shift, distortion = sums[:, :, :5].unbind(2)
    return Pairs(even, sums[:, :, 5:].flatten(1, 2), agreed, disputed, shift, distortion)


def odd_share(agreed: Tensor, disputed: Tensor) -> Tensor:
    """The share of a slope that is the odd part's growth. It is 1 on a linear network.

    Where a network bends within the noise, a pair's gradients differ. The share that they agree on
    counts once for being odd, and once more, empirically, for the curvature that slopes leave out.
    """
    return (1 - disputed / (agreed + disputed).clamp(min=1e-30)).square()


def _batch(probe: Probe, sigma: Tensor, axes: Tensor | None, d: Draws) -> Tensor:
    owners, half = d.owners.repeat(2), probe.pixels(sigma[d.owners]) * d.epsilon
    noise = torch.cat([half, -half]).requires_grad_()
    change = probe.change(d, noise)
    both = change.detach().unflatten(0, (2, -1))
    distortion, r = both.square().sum(dim=2).mean(dim=0), both.mean(dim=0)
    shift = r.norm(dim=1)
    # On a linear network r is rounding alone. Its direction then still shows that nothing bends.
    unit = functional.normalize(r, eps=1e-30).repeat(2, 1)
    q_plus, q_minus = probe.gradient(change, noise, unit, again=axes is not None).chunk(2)
    apart = q_plus - q_minus
    even = shift[:, None, None] * probe.cells(apart * d.epsilon) / (2 * sigma[d.owners])
    slopes: tuple[Tensor, ...] = (torch.zeros_like(even),) * 2
    if axes is not None:
        signs = torch.cat(d.signs.chunk(2, dim=1))
        v = directions(axes[owners], *signs.tensor_split([axes.shape[1]], dim=1))
        slopes = probe.cells(probe.gradient(change, noise, v).square()).chunk(2)
    agreed, disputed = probe.cells((q_plus + q_minus).square()), probe.cells(apart.square())
    scalars = (value[:, None, None].expand_as(even) for value in (shift, distortion))
    return torch.stack([even, agreed, disputed, *scalars, *slopes], dim=1)


def directions(axes: Tensor, along: Tensor, signs: Tensor) -> Tensor:
    """Random v with E[v vᵀ] = I: the signs `along` on each of the axes, and `signs` elsewhere.

    With plain random signs, the length of v along a dominant axis would scale the whole map.
    """
    v = signs[:, None]
    return (v + (along[:, None] - v @ axes.mT) @ axes)[:, 0]
