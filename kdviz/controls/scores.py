"""The scores of a map, and what is stored of them. Reading those needs no PyTorch.

The scores take any map that ranks the cells. Such an importance is 16 × 16, and high where the map
says that the network relies on the photo. That of an entropy map is −H.
"""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from kdviz.grid import GRID, Cells, Floats

MapKind = Literal["entropy", "grad-cam", "untrained", "other photo", "edges", "centre"]
MAP_KINDS: tuple[MapKind, ...] = get_args(MapKind)
Levels = NDArray[np.uint8]

REMOVED = GRID**2 // 5  # cells
SAME_DISTANCE = 0.5  # cells
LARGEST_RATIO = 1000  # so that a feature that does not move at all still has a score
CENTRE_DISTANCE: Floats = np.hypot(*(np.indices((GRID, GRID)) - (GRID - 1) / 2))
SHUFFLED, FRESH = 19, 5  # untrained copies of a network, of each kind
SAMPLE_PHOTOS = 16  # that a shuffled copy's batch norm takes its statistics from
ROUGH_LEVELS = 16  # a one-pass map is too noisy for finer ranks to be worth their room


@dataclass(frozen=True)
class Scored:
    """One map of one photo, with the scores that take a network to compute.

    ranks: for each of the 256 cells, as a hexadecimal byte, how many cells are less important.
        The object score follows from these and the foreground, so editing a mask computes nothing.
    class_score: None for a network with no classes, and in what format 1 stored.
    """

    ranks: str
    removal: float
    class_score: float | None = None

    @classmethod
    def of(cls, importance: Floats, removal: float, class_score: float | None = None) -> Self:
        return cls(ranks(importance).tobytes().hex(), removal, class_score)

    @property
    def importance(self) -> Floats:
        return np.frombuffer(bytes.fromhex(self.ranks), np.uint8).reshape(GRID, GRID).astype(float)


@dataclass(frozen=True, eq=False)
class PhotoScores:
    """All that the controls store for one network and one photo.

    maps: each kind of map that could be made.
    one_pass: 25 × 16 × 16, the `one_pass_maps` of the network, its shuffled copies and its fresh
        ones, in that order. Format 1 stored none, and took Grad-CAM at another layer.
    grad_cam_layer: the layer that Grad-CAM was taken at.
    """

    maps: Mapping[MapKind, Scored]
    one_pass: Levels | None = None
    grad_cam_layer: str | None = None

    @property
    def outdated(self) -> bool:
        return self.one_pass is None

    def record(self) -> dict[str, Any]:
        """Convert to plain values, for JSON."""
        assert self.one_pass is not None
        return {
            "maps": {kind: asdict(one) for kind, one in self.maps.items()},
            "one_pass": base64.b64encode(zlib.compress(self.one_pass.tobytes())).decode(),
            "grad_cam_layer": self.grad_cam_layer,
        }

    @classmethod
    def read(cls, record: Mapping[str, Any]) -> Self:
        """Read a `record`, or one of format 1."""
        maps = {kind: Scored(**values) for kind, values in record["maps"].items()}
        if "one_pass" not in record:
            return cls(maps)
        levels = np.frombuffer(zlib.decompress(base64.b64decode(record["one_pass"])), np.uint8)
        return cls(maps, levels.reshape(-1, GRID, GRID), record["grad_cam_layer"])


def ranks(importance: Floats, levels: int = GRID**2) -> Levels:
    """Rank the cells from 0, the least important, in so many levels. Ties share a rank."""
    below = np.searchsorted(np.sort(importance, axis=None), importance)
    return (below * levels // GRID**2).astype(np.uint8)


def most_and_least(importance: Floats) -> tuple[Cells, Cells]:
    """Pick the top fifth of the cells and the bottom fifth. Ties fall in one fixed random order."""
    order = np.lexsort((np.random.default_rng(0).permutation(GRID**2), importance.ravel()))
    places = np.argsort(order).reshape(GRID, GRID)
    return places >= GRID**2 - REMOVED, places < REMOVED


def removal_score(most: float, least: float) -> float:
    """Divide the feature's movement without the top fifth by that without the bottom fifth."""
    floor = max(most, least) / LARGEST_RATIO
    return max(most, floor) / max(least, floor) if floor else 1.0


def object_score(importance: Floats | Levels, foreground: Cells) -> Floats:
    """Give the chance that an object cell outranks a background cell equally far from the centre.

    `importance` is one map or a stack of them. Chance is 0.5, and a tie counts as half. The score
    is NaN where the photo has no such pair of cells.
    """
    gaps = CENTRE_DISTANCE[foreground][:, None] - CENTRE_DISTANCE[~foreground]
    on, off = np.nonzero(np.abs(gaps) <= SAME_DISTANCE)
    if not on.size:
        return np.full(importance.shape[:-2], np.nan)[()]
    values = importance.astype(float)
    signs = np.sign(values[..., foreground][..., on] - values[..., ~foreground][..., off])
    score: Floats = (signs.mean(axis=-1) + 1) / 2
    return score
