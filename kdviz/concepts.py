"""Visual concepts: the cells that a layer keeps markedly more of than the background."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kdviz.errors import KdvizError
from kdviz.grid import GRID, Cells, Floats, Singles


@dataclass(frozen=True, eq=False)
class Concepts:
    """The concepts of one map.

    foreground, background: 16 × 16, true at the concepts on the object and off it.
    threshold: H̄ − b in nats. A concept's entropy lies below it.
    n_fg, n_bg, ratio: N_fg, N_bg and λ. λ is NaN where there is no concept at all.
    undefined: why the counts are NaN, where the image has no foreground or no background cell.
    """

    foreground: Cells
    background: Cells
    threshold: float
    n_fg: float
    n_bg: float
    ratio: float
    undefined: str | None = None


@dataclass(frozen=True, eq=False)
class ConceptCounts:
    """The concepts of several maps of each of several photos.

    on, off: the concepts on the object and off it, photos × maps × 16 × 16.
    background_mean, n_fg, n_bg, ratio: H̄, N_fg, N_bg and λ = N_fg / (N_fg + N_bg), photos × maps.
        They are NaN for a missing map, and for a photo with no foreground or no background cell.
        λ is also NaN where there is no concept at all.
    """

    on: Cells
    off: Cells
    background_mean: Floats
    n_fg: Floats
    n_bg: Floats
    ratio: Floats


def countable(foregrounds: Cells) -> Cells:
    """For each of photos × 16 × 16, whether it has both object and background cells."""
    return np.asarray(foregrounds.any(axis=(1, 2)) & ~foregrounds.all(axis=(1, 2)))


def why_undefined(foreground: Cells | None) -> str | None:
    """The reason that concepts cannot be counted with this foreground, if there is one."""
    if foreground is None:
        return "The photo has no foreground marked."
    if not foreground.any():
        return "No cell is at least half object, so the photo has no foreground."
    if foreground.all():
        return "Every cell is at least half object, so there is no background to compare with."
    return None


def background_entropy(
    entropy: Floats, background: Cells, axes: tuple[int, ...] = (-2, -1)
) -> Floats:
    """H̄: the background cells' mean entropy along `axes`, which stay. NaN if there are none."""
    known = background & np.isfinite(entropy)
    cells = known.sum(axis=axes, keepdims=True)
    total = np.where(known, entropy, 0).sum(axis=axes, keepdims=True)
    return np.where(cells > 0, total / np.maximum(cells, 1), np.nan)


def is_concept(entropy: Floats, background_mean: Floats, b: float) -> Cells:
    """Equation 3: H̄ − H_i > b."""
    if not 0 <= b < math.inf:
        raise KdvizError(f"b must be a number of nats from 0 up, not {b}.")
    return background_mean - entropy > b


def count_concepts(
    entropy: Floats | Singles, foregrounds: Cells, b: float, pooled: bool = False
) -> ConceptCounts:
    """Every count in kdviz comes from here.

    `entropy` is photos × maps × 16 × 16, with NaN for a missing map, and `foregrounds` is
    photos × 16 × 16. H̄ is each map's own or, if `pooled`, one for all photos in a column.
    """
    known = countable(foregrounds)[:, None] & np.isfinite(entropy[..., 0, 0])
    concepts, means = np.empty(entropy.shape, dtype=bool), np.empty(known.shape)
    for column in range(entropy.shape[1]):  # one at a time, to bound the memory in float64
        maps, rows = entropy[:, column].astype(np.float64), known[:, column, None, None]
        mean = background_entropy(maps, ~foregrounds & rows, (0, 1, 2) if pooled else (1, 2))
        concepts[:, column], means[:, column] = is_concept(maps, mean, b) & rows, mean[:, 0, 0]
    on, off = concepts & foregrounds[:, None], concepts & ~foregrounds[:, None]
    n_fg, n_bg = (np.where(known, cells.sum(axis=(2, 3)), np.nan) for cells in (on, off))
    ratio = np.where(n_fg + n_bg > 0, n_fg / np.maximum(n_fg + n_bg, 1), np.nan)
    return ConceptCounts(on, off, np.where(known, means, np.nan), n_fg, n_bg, ratio)


def find_concepts(entropy: ArrayLike, foreground: ArrayLike, b: float = 0.2) -> Concepts:
    """Cell i is a concept when H̄ − H_i > b, with H̄ the background's mean entropy.

    `entropy` is 16 × 16 in nats, and `foreground` is 16 × 16 and true on the object.
    """
    h, on_object = np.asarray(entropy, dtype=float), np.asarray(foreground, dtype=bool)
    if h.shape != (GRID, GRID) or on_object.shape != (GRID, GRID):
        raise KdvizError(
            f"The map and the foreground must both be 16 × 16, not {h.shape} and {on_object.shape}."
        )
    if not np.isfinite(h).all():
        raise KdvizError("The map has values that are not finite.")
    counts, reason = count_concepts(h[None, None], on_object[None], b), why_undefined(on_object)
    n_fg, n_bg = (math.nan if reason else int(n.item()) for n in (counts.n_fg, counts.n_bg))
    threshold = counts.background_mean.item() - b
    return Concepts(
        counts.on[0, 0], counts.off[0, 0], threshold, n_fg, n_bg, counts.ratio.item(), reason
    )
