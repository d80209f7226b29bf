"""Scores of a map that could go against it. They take any map that ranks the cells.

An importance is 16 × 16, and high where a map says that the network relies on the photo. That of
an entropy map is −H.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from kdviz.grid import GRID, Cells, Floats

MapKind = Literal["entropy", "grad-cam", "untrained", "other photo", "edges", "centre"]
MAP_KINDS: tuple[MapKind, ...] = get_args(MapKind)

REMOVED = GRID**2 // 5  # cells
SAME_DISTANCE = 0.5  # cells
LARGEST_RATIO = 1000  # so that a feature that does not move at all still has a score
CENTRE_DISTANCE: Floats = np.hypot(*(np.indices((GRID, GRID)) - (GRID - 1) / 2))


@dataclass(frozen=True)
class Scored:
    """One map of one photo, as it is stored.

    ranks: for each of the 256 cells, as a hexadecimal byte, how many cells are less important.
        The object score follows from these and the foreground, so editing a mask computes nothing.
    """

    ranks: str
    removal: float

    @classmethod
    def of(cls, importance: Floats, removal: float) -> "Scored":
        values = importance.ravel()
        ranks = np.searchsorted(np.sort(values), values).astype(np.uint8)
        return cls(ranks.tobytes().hex(), removal)

    @property
    def importance(self) -> Floats:
        return np.frombuffer(bytes.fromhex(self.ranks), np.uint8).reshape(GRID, GRID).astype(float)


def most_and_least(importance: Floats) -> tuple[Cells, Cells]:
    """The top fifth of the cells and the bottom fifth. Ties fall in one fixed random order."""
    order = np.lexsort((np.random.default_rng(0).permutation(GRID**2), importance.ravel()))
    places = np.argsort(order).reshape(GRID, GRID)
    return places >= GRID**2 - REMOVED, places < REMOVED


def removal_score(most: float, least: float) -> float:
    """The feature's movement without the top fifth, over that without the bottom. Chance is 1."""
    floor = max(most, least) / LARGEST_RATIO
    return max(most, floor) / max(least, floor) if floor else 1.0


def object_score(importance: Floats, foreground: Cells) -> float:
    """The chance that an object cell outranks a background cell equally far from the centre.

    Chance is 0.5, and a tie counts as half. It is NaN where the photo has no such pair of cells.
    """
    gaps = CENTRE_DISTANCE[foreground][:, None] - CENTRE_DISTANCE[~foreground]
    signs = np.sign(importance[foreground][:, None] - importance[~foreground])
    compared = signs[np.abs(gaps) <= SAME_DISTANCE]
    return float((compared.mean() + 1) / 2) if compared.size else math.nan
