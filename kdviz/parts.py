"""Parts give each cell a meaning, with no label. They are ours, and no part of the paper.

Cells whose descriptors are alike form a part, after Amir et al., "Deep ViT Features as Dense Visual
Descriptors" (2021). A cell's descriptor is its keys in the last block of DINOv2-small.
`benchmarks/part_features.py` says why those, and why 16 parts.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kdviz.grid import GRID, Floats, Singles

PARTS = 16
NO_PART = -1  # in each cell of a photo that has not been given its parts
SAME = 0.98  # the cosine above which two centres are of one part
STARTS, STEPS = 4, 25  # of k-means

PartNumbers = NDArray[np.int8]

_ROW, _COLUMN = np.mgrid[-1 : 1 : GRID * 1j, -1 : 1 : GRID * 1j].reshape(2, -1)
PLACES = np.stack([np.ones(GRID**2), _ROW, _COLUMN], axis=1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class PhotoParts:
    """Each cell's part, and its cosine with that part's centre. Both end in 16 × 16."""

    numbers: PartNumbers
    closeness: Singles


@dataclass(frozen=True, eq=False)
class Centres:
    """What gives any photo the same parts.

    trend: 3 × width, the descriptors' mean and their slopes down and across a photo.
    directions: parts × width, of unit length, the commonest part first.
    """

    trend: Singles
    directions: Singles

    def parts_of(self, descriptors: Singles) -> PhotoParts:
        """Give each of one photo's 256 descriptors the nearest centre."""
        cosines = (_unit(descriptors - PLACES @ self.trend) @ self.directions.T).reshape(
            GRID, GRID, -1
        )
        return PhotoParts(cosines.argmax(axis=-1).astype(np.int8), cosines.max(axis=-1))

    def same_as(self, direction: Singles) -> int | None:
        """The part that an earlier centre still stands for, if there is one."""
        cosines = self.directions @ direction
        return int(cosines.argmax()) if cosines.max() > SAME else None


def find_centres(descriptors: Singles) -> Centres:
    """Cluster photos × 256 × width descriptors by spherical k-means, the same way each time.

    The linear trend with a cell's place is taken out first, or clusters would follow position.
    """
    trend = np.linalg.lstsq(PLACES, descriptors.mean(axis=0), rcond=None)[0].astype(np.float32)
    return Centres(trend, cluster(descriptors - PLACES @ trend))


def cluster(descriptors: Singles, count: int = PARTS) -> Singles:
    """Give the centres of the best of several runs of spherical k-means, the commonest first."""
    points, random = _unit(descriptors).reshape(-1, descriptors.shape[-1]), np.random.default_rng(0)
    tried = [_k_means(points, _spread_out(points, count, random)) for _ in range(STARTS)]
    best = max(tried, key=lambda directions: float((points @ directions.T).max(axis=1).mean()))
    sizes = np.bincount((points @ best.T).argmax(axis=1), minlength=count)
    return best[np.argsort(-sizes, kind="stable")]


def keep(entropy: NDArray[np.floating], numbers: PartNumbers) -> Floats:
    """A map's mean entropy less that of a part's cells, in nats.

    `entropy` is photos × epochs × 16 × 16 and `numbers` photos × 16 × 16. The result is photos ×
    epochs × parts, and NaN where a photo has no map or lacks the part.
    """
    photos, epochs = entropy.shape[:2]
    bins = (np.arange(photos)[:, None, None] * (PARTS + 1) + numbers - NO_PART).ravel()

    def sums(weights: NDArray[np.floating] | None) -> Floats:
        every = np.bincount(bins, weights, photos * (PARTS + 1)).astype(float)
        return every.reshape(-1, PARTS + 1)[:, 1:]

    cells, kept = sums(None), np.full((photos, epochs, PARTS), np.nan)
    for epoch, maps in enumerate(entropy.swapaxes(0, 1)):
        below = maps.mean(axis=(1, 2), keepdims=True) - maps
        np.divide(sums(below.ravel()), cells, out=kept[:, epoch], where=cells > 0)
    return kept


def _unit(vectors: NDArray[np.floating]) -> Singles:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return np.asarray(vectors / lengths, dtype=np.float32)


def _spread_out(points: Singles, count: int, random: np.random.Generator) -> Singles:
    """Draw the first centres as k-means++ does, which gives a small and distinct part a chance."""
    chosen, distance = [], np.full(len(points), 2.0)
    for _ in range(count):
        weights = distance.clip(1e-6) ** 2
        chosen.append(points[random.choice(len(points), p=weights / weights.sum())])
        distance = np.minimum(distance, 1 - points @ chosen[-1])
    return np.stack(chosen)


def _k_means(points: Singles, directions: Singles) -> Singles:
    for _ in range(STEPS):
        members = np.eye(len(directions), dtype=np.float32)[(points @ directions.T).argmax(axis=1)]
        directions = np.where(members.any(axis=0)[:, None], _unit(members.T @ points), directions)
    return directions
