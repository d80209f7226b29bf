"""How alike two networks are, as pure functions. Each gives one value for every photo."""

import numpy as np
from numpy.typing import NDArray

from kdviz.grid import Floats, Singles

MARGIN, CLASS_MARGIN = 0.02, 0.1  # the drops in accuracy that the gate allows, unless it is told
FEWEST_FOR_HSIC = 5  # photos: the unbiased estimate needs four, with one left out
NEIGHBOURS = 10
PRODUCTS_AT_ONCE = 2**24  # of pairs of photos, which is 200 MB with their order


def kl(teacher: Floats, student: Floats) -> Floats:
    """KL(teacher ‖ student) in nats, from log-probabilities as photos × classes."""
    weights = np.exp(teacher)
    with np.errstate(invalid="ignore"):
        terms = np.where(weights == 0, 0, weights * (teacher - student))
    return np.asarray(terms.sum(axis=1).clip(0))


def gram(features: Floats | Singles) -> Floats:
    """The products of photos × width features with one another, centred, with a zero diagonal."""
    centred = features - features.mean(axis=0)
    products = (centred @ centred.T).astype(float)
    np.fill_diagonal(products, 0)
    return np.asarray(products)


def hsic(k: Floats, m: Floats) -> Floats:
    """The unbiased HSIC of two `gram` matrices (Song et al., 2012), as jackknife pseudo-values.

    Their mean is the estimate itself, and their spread gives its error over photos.
    """

    def estimate(n: int, both: Floats, k_sum: Floats, m_sum: Floats, cross: Floats) -> Floats:
        return (both + k_sum * m_sum / ((n - 1) * (n - 2)) - 2 * cross / (n - 2)) / (n * (n - 3))

    n, both, k_rows, m_rows = len(k), np.einsum("ij,ij->i", k, m), k.sum(axis=1), m.sum(axis=1)
    cross = k_rows @ m_rows
    whole = estimate(n, both.sum(), k_rows.sum(), m_rows.sum(), cross)
    without_each = estimate(
        n - 1,
        both.sum() - 2 * both,
        k_rows.sum() - 2 * k_rows,
        m_rows.sum() - 2 * m_rows,
        cross - k_rows * m_rows - k @ m_rows - m @ k_rows + both,
    )
    return n * whole - (n - 1) * without_each


def cka(xy: Floats, xx: Floats, yy: Floats) -> Floats:
    """Linear CKA = HSIC(x, y) / √(HSIC(x, x) HSIC(y, y)), from pseudo-values of the three.

    The mean of the result is the CKA, and each photo's deviation is its influence on that. All are
    NaN where a feature is the same for every photo.
    """
    known = np.isfinite(xy + xx + yy)
    if not known.any() or (x := xx[known].mean()) <= 0 or (y := yy[known].mean()) <= 0:
        return np.full(len(xy), np.nan)
    scale = np.sqrt(x * y)
    value = xy[known].mean() / scale
    return np.asarray(value + xy / scale - value * (xx / x + yy / y) / 2)


def cosine(ours: Floats | Singles, theirs: Floats | Singles) -> Floats:
    """The cosine between two photos × width features of each photo. A feature of zeros gives 0."""
    return np.asarray(np.einsum("ij,ij->i", _unit(ours), _unit(theirs)), dtype=float)


def neighbours(features: Floats | Singles, count: int = NEIGHBOURS) -> NDArray[np.intp]:
    """The rows of each photo's nearest other photos by cosine, as photos × count, nearest first.

    The search is exact. It takes a few rows at a time, so memory grows as the features do.
    """
    unit, count = _unit(features), min(count, len(features) - 1)
    nearest = np.empty((len(unit), max(count, 0)), dtype=np.intp)
    step = max(1, PRODUCTS_AT_ONCE // max(1, len(unit)))
    for start in range(0, len(unit), step) if count > 0 else ():
        distances = -unit[start : start + step] @ unit.T
        np.fill_diagonal(distances[:, start:], np.inf)
        found = np.argpartition(distances, count - 1, axis=1)[:, :count]
        order = np.take_along_axis(distances, found, axis=1).argsort(axis=1, kind="stable")
        nearest[start : start + step] = np.take_along_axis(found, order, axis=1)
    return nearest


def nearest_other(
    asked: Floats | Singles, features: Floats | Singles, itself: NDArray[np.intp]
) -> NDArray[np.intp]:
    """The row of `features` nearest by cosine to each one `asked`, apart from the row `itself`."""
    cosines = _unit(asked) @ _unit(features).T
    cosines[np.arange(len(asked)), itself] = -np.inf
    return np.asarray(cosines.argmax(axis=1))


def shared_neighbours(ours: NDArray[np.intp], theirs: NDArray[np.intp]) -> Floats:
    """The share of each photo's `neighbours` that both networks have."""
    return np.asarray((ours[:, :, None] == theirs[:, None, :]).any(axis=2).mean(axis=1))


def _unit(features: Floats | Singles) -> Singles:
    rows = features.astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(min=1e-30)[:, None]
    return rows


def map_correlations(ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """Each of our maps' correlation with theirs of the same photo, and with theirs of the others.

    Both are photos × 16 × 16. A map that is missing or flat gives NaN.
    """

    def standardised(maps: Floats) -> Floats:
        flat = maps.reshape(len(maps), np.prod(maps.shape[1:])).astype(float)
        centred = flat - flat.mean(axis=1, keepdims=True)
        length = np.linalg.norm(centred, axis=1, keepdims=True)
        return np.asarray(centred / np.where(length > 1e-9, length, np.nan))

    a, b = standardised(ours), standardised(theirs)
    same, others = (a * b).sum(axis=1), np.isfinite(b[:, 0]).sum() - 1
    return same, (a @ np.nansum(b, axis=0) - same) / (others if others > 0 else np.nan)
