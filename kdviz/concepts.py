"""Visual concepts: the cells that a layer keeps markedly more of than the background."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kdviz.errors import KdvizError
from kdviz.grid import GRID, Cells, Floats


@dataclass(frozen=True, eq=False)
class Concepts:
    """The concepts of one map.

    foreground, background: 16 × 16, true at the concepts on the object and off it.
    threshold: H̄ − b in nats. A concept's entropy lies below it.
    undefined: why the counts are NaN, where the image has no foreground or no background cell.
    """

    foreground: Cells
    background: Cells
    threshold: float
    undefined: str | None = None

    @property
    def n_fg(self) -> float:
        """N_fg, a whole number unless undefined."""
        return math.nan if self.undefined else int(self.foreground.sum())

    @property
    def n_bg(self) -> float:
        """N_bg, a whole number unless undefined."""
        return math.nan if self.undefined else int(self.background.sum())

    @property
    def ratio(self) -> float:
        """λ = N_fg / (N_fg + N_bg), or NaN with no concept at all."""
        total = self.n_fg + self.n_bg
        return self.n_fg / total if total > 0 else math.nan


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
    if reason := why_undefined(on_object):
        return Concepts(np.zeros_like(on_object), np.zeros_like(on_object), math.nan, reason)
    background_mean = background_entropy(h, ~on_object)
    concept = is_concept(h, background_mean, b)
    return Concepts(concept & on_object, concept & ~on_object, background_mean.item() - b)
