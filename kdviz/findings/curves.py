"""From a stack of maps to counts, weight distance and ρ across epochs."""

from dataclasses import dataclass

import numpy as np

from kdviz import dynamics
from kdviz.concepts import background_entropy, is_concept
from kdviz.findings.stacks import Stack
from kdviz.grid import Cells, Floats, Singles


@dataclass(frozen=True, eq=False)
class Curves:
    """One layer of one network through training. NaN marks what is undefined or not measured.

    epochs, photos: the columns and rows of the four arrays that follow.
    n_fg, n_bg, ratio, rho: N_fg, N_bg, λ and ρ, photos × epochs.
    distance: the weight distance at each of `epochs`.
    all_epochs, all_distances: the same at every epoch whose weights were seen.
    exact: whether that was every epoch from the start. If not, distances are lower bounds.
    notes: what a reader of these curves should know.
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
    notes: tuple[str, ...]


def concept_cells(stack: Stack, entropy: Singles, b: float) -> Cells:
    """Of maps photos × any × 16 × 16. H̄ is each photo's or, for the authors, pooled over photos."""
    background = ~stack.foreground & stack.countable[:, None, None]
    axes = (0, 1, 2) if stack.convention == "authors" else (1, 2)
    concepts = np.empty(entropy.shape, dtype=bool)
    for column in range(entropy.shape[1]):
        maps = entropy[:, column].astype(np.float64)
        concepts[:, column] = is_concept(maps, background_entropy(maps, background, axes), b)
    return concepts


def curves(stack: Stack, b: float) -> Curves:
    authors, on_object = stack.convention == "authors", stack.foreground[:, None]
    concepts = concept_cells(stack, stack.entropy, b)
    known = stack.countable[:, None] & np.isfinite(stack.entropy[..., 0, 0])
    n_fg, n_bg = (
        np.where(known, (concepts & side).sum(axis=(2, 3)), np.nan)
        for side in (on_object, ~on_object)
    )
    ratio = np.where((n_fg + n_bg > 0) | authors, n_fg / np.maximum(n_fg + n_bg, 1), np.nan)

    epochs = tuple(checkpoint.epoch for checkpoint in stack.checkpoints)
    # The untrained network's concepts were never learned, so to the paper they are no detour.
    in_union = np.array([authors or epoch != 0 for epoch in epochs])
    rho = np.full_like(n_fg, np.nan)
    if len(epochs) > 1:
        shares = dynamics.rho((concepts & on_object)[:, in_union])
        rho[:, in_union] = np.nan_to_num(shares) if authors else shares
        rho[~stack.complete] = np.nan
    moved = stack.distances
    return Curves(
        epochs,
        tuple(photo.name for photo in stack.photos),
        n_fg,
        n_bg,
        ratio,
        rho,
        moved.values[[moved.epochs.index(epoch) for epoch in epochs]],
        moved.epochs,
        moved.values,
        moved.exact,
        stack.notes,
    )


def defined_mean(values: Floats) -> Floats:
    """The mean over photos, the first axis, of the values that are defined."""
    counts = np.isfinite(values).sum(axis=0)
    return np.where(counts > 0, np.nansum(values, axis=0) / np.maximum(counts, 1), np.nan)
