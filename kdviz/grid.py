"""The 16 × 16 grid that lies on every image, whatever its size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

GRID = 16

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]  # as maps are stored
Cells = NDArray[np.bool_]


def cell_index(length: int) -> NDArray[np.intp]:
    """For each of `length` pixels along one side, the cell that its centre falls in."""
    return (2 * np.arange(length) + 1) * GRID // (2 * length)


def spread(cells: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """Give every pixel of a height × width image the value of its cell."""
    return cells[np.ix_(cell_index(height), cell_index(width))]


def cell_means(pixels: NDArray[Any]) -> Floats:
    """The mean of each cell's pixels, for a height × width array of at least 16 a side."""
    rows, columns = (np.eye(GRID)[cell_index(length)] for length in pixels.shape)
    return np.asarray((rows / rows.sum(axis=0)).T @ pixels @ (columns / columns.sum(axis=0)))


def foreground_cells(mask: NDArray[np.bool_]) -> Cells:
    """The cells that are at least half object, by exact area."""
    covered = mask
    for _ in range(2):  # rows, then columns, in sixteenths of a pixel so that the sums are whole
        whole, part = np.divmod(np.arange(GRID + 1) * len(covered), GRID)
        padded = np.pad(covered, ((0, 1), (0, 0)))
        before = np.stack([padded[:row].sum(axis=0) for row in whole])
        covered = np.diff(GRID * before + part[:, None] * padded[whole], axis=0).T
    return np.asarray(2 * covered.astype(np.int64) >= mask.size)
