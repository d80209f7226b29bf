"""How concepts come and go in training: weight distance, D_mean, D_std and ρ (equations 4, 5)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kdviz.grid import Cells, Floats


@dataclass(frozen=True)
class Movement:
    """How each parameter tensor moved from one checkpoint to the next.

    names: the tensors, which order the last axis of everything here.
    norms: their norms at the earlier checkpoint.
    strides: ‖w_k − w_(k−1)‖, one row for each epoch if recorded, else one for the whole gap.
    by_step: the same summed over optimiser steps, where those were recorded.
    """

    names: Sequence[str]
    norms: Sequence[float]
    strides: Sequence[Sequence[float]]
    by_step: Sequence[Sequence[float]] | None = None


def weight_distance(movements: Sequence[Movement], w: Collection[str]) -> Floats:
    """Σ ‖w_k − w_(k−1)‖ / ‖w_0‖ after each stride, starting with 0, over the tensors named `w`."""

    def joined(movement: Movement, norms: ArrayLike) -> Floats:
        chosen = [name in w for name in movement.names]
        return np.asarray(np.linalg.norm(np.asarray(norms)[..., chosen], axis=-1))

    initial = joined(movements[0], movements[0].norms)
    strides = np.concatenate([[0.0], *(joined(m, m.strides) for m in movements)])
    return np.cumsum(strides) / initial if initial > 0 else np.full(len(strides), np.nan)


def peak(n_fg: ArrayLike) -> NDArray[np.intp]:
    """m̂: the index of the first epoch, along the last axis, at which N_fg is at its highest."""
    return np.asarray(np.argmax(n_fg, axis=-1))


def defined_mean(values: ArrayLike) -> Floats:
    """The mean over images, the first axis, of the values that are not NaN."""
    values = np.asarray(values)
    counts = np.isfinite(values).sum(axis=0)
    return np.where(counts > 0, np.nansum(values, axis=0) / np.maximum(counts, 1), np.nan)


def d_mean(peak_distances: ArrayLike) -> Floats:
    """The mean over images of the weight distance at m̂. An image with no peak has NaN."""
    return defined_mean(peak_distances)


def d_std(peak_distances: ArrayLike) -> Floats:
    """The paper's D_std, which despite its name is the variance of the weight distance at m̂."""
    return defined_mean(np.square(np.asarray(peak_distances) - d_mean(peak_distances)))


def rho(foreground_concepts: Cells) -> Floats:
    """ρ = |S_M| / |S_1 ∪ … ∪ S_M| with each epoch in turn as M, from … × epochs × 16 × 16.

    It is NaN until the image has had a foreground concept.
    """
    held = foreground_concepts.sum(axis=(-2, -1))
    ever = tried(foreground_concepts).sum(axis=(-2, -1))
    return np.asarray(np.divide(held, ever, out=np.full(held.shape, np.nan), where=ever > 0))


def tried(concepts: Cells) -> Cells:
    """S_1 ∪ … ∪ S_M with each epoch in turn as M."""
    ever = concepts.copy()
    for epoch in range(1, ever.shape[-3]):
        ever[..., epoch, :, :] |= ever[..., epoch - 1, :, :]
    return ever


def first_learned(concepts: Cells) -> NDArray[np.intp]:
    """For each cell of epochs × 16 × 16, the index of its first epoch as a concept, or −1."""
    return np.where(concepts.any(axis=0), concepts.argmax(axis=0), -1)
