"""From a stack of maps to counts, weight distance and ρ across epochs."""

from dataclasses import dataclass

import numpy as np

from kdviz import dynamics
from kdviz.findings.conventions import Convention
from kdviz.findings.stacks import Stack
from kdviz.grid import Cells, Floats


@dataclass(frozen=True, eq=False)
class Curves:
    """One layer of one network through training. NaN marks what is undefined or not measured.

    epochs, photos: the columns and rows of the four arrays that follow.
    n_fg, n_bg, ratio, rho: N_fg, N_bg, λ and ρ, photos × epochs.
    distance: the weight distance at each of `epochs`.
    all_epochs, all_distances: the same at every epoch whose weights were seen.
    exact: whether that was every epoch from the start. If not, distances are lower bounds.
    peak_distance: for each photo, the weight distance where its N_fg first peaks.
    has_peak: for each photo, whether there is such an epoch.
    notes: what a reader of these curves should know.
    unit: what `epochs` count: "epoch", or "step" for a trainer that saves by step.
    """

    epochs: tuple[int | None, ...]
    photos: tuple[str, ...]
    n_fg: Floats
    n_bg: Floats
    ratio: Floats
    rho: Floats
    distance: Floats
    all_epochs: tuple[int | None, ...]
    all_distances: Floats
    exact: bool
    peak_distance: Floats
    has_peak: Cells
    notes: tuple[str, ...]
    unit: str = "epoch"


def curves(stack: Stack, b: float) -> Curves:
    convention, counts, moved = stack.convention, stack.count(b), stack.distances
    epochs = tuple(checkpoint.epoch for checkpoint in stack.checkpoints)
    distance = stack.distance
    followed = stack.complete & (len(epochs) > 1)

    ratio, has_peak = counts.ratio, followed & (counts.n_fg > 0).any(axis=1)
    if convention.no_concept_is_zero:
        ratio, has_peak = np.where(counts.n_fg + counts.n_bg == 0, 0, ratio), followed
    in_union = np.array([convention.in_union(epoch) for epoch in epochs])
    rho = np.full_like(ratio, np.nan)
    rho[:, in_union] = rho_of(counts.on[:, in_union], convention)
    rho[~followed] = np.nan
    return Curves(
        epochs,
        tuple(photo.name for photo in stack.photos),
        counts.n_fg,
        counts.n_bg,
        ratio,
        rho,
        distance,
        moved.epochs,
        moved.values,
        moved.exact,
        np.where(
            has_peak & np.isfinite(distance).all(), distance[dynamics.peak(counts.n_fg)], np.nan
        ),
        has_peak,
        tuple(map(str, stack.problems)),
        stack.network.unit,
    )


def rho_of(foreground_concepts: Cells, convention: Convention) -> Floats:
    rho = dynamics.rho(foreground_concepts)
    return np.nan_to_num(rho) if convention.no_concept_is_zero else rho
