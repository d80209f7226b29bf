"""From a study's stored maps and movements to counts, weight distance and ρ across epochs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kdviz import dynamics
from kdviz.concepts import find_concepts
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.grid import GRID, Cells, Floats
from kdviz.study.fingerprints import key
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Curves:
    """One layer of one network through training. NaN marks what is undefined or not measured.

    epochs, photos: the columns and rows of the four arrays that follow.
    n_fg, n_bg, ratio, rho: N_fg, N_bg, λ and ρ, photos × epochs.
    distance: the weight distance at each of `epochs`.
    all_epochs, all_distances: the same at every epoch whose weights were seen.
    exact: whether that was every epoch from the initial weights. If not, distances are lower bounds.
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


def curves(
    study: Study,
    network: Network,
    layer: str,
    b: float,
    photos: Sequence[Photo],
    checkpoints: Sequence[Checkpoint] | None = None,
) -> Curves:
    checkpoints = checkpoints or network.measured
    stored = [study.store.maps(study.source(network, c, layer)) for c in checkpoints]
    # The untrained network's concepts were never learned, so dropping them is no detour.
    trained = np.array([checkpoint.epoch != 0 for checkpoint in checkpoints])
    n_fg, n_bg, ratio, rho = np.full((4, len(photos), len(checkpoints)), np.nan)
    notes, unreached = [], 0
    for row, photo in enumerate(photos):
        try:
            foreground = study.foreground(photo)
        except KdvizError as error:
            notes.append(str(error))
            continue
        held: Cells = np.zeros((len(checkpoints), GRID, GRID), dtype=bool)
        for column, maps in enumerate(stored):
            if foreground is not None and (found := maps.get(study.image_key(photo))):
                concepts = find_concepts(found.entropy, foreground, b)
                held[column] = concepts.foreground
                n_fg[row, column], n_bg[row, column] = concepts.n_fg, concepts.n_bg
                ratio[row, column] = concepts.ratio
                unreached += not found.reached
        if len(checkpoints) > 1 and np.isfinite(n_fg[row]).all():
            rho[row, trained] = dynamics.rho(held[trained])

    all_epochs, all_distances, exact = distances(study, network, layer)
    if len(checkpoints) > 1 and not exact:
        notes.append(
            f"The weight distance of {network.name} is a lower bound: it is measured between its "
            f"checkpoints, from the first there is ({network.unit} {all_epochs[0]})."
        )
    if unreached:
        notes.append(f"{unreached} maps of {network.name} never reached the mean entropy of −2.8.")
    return Curves(
        tuple(checkpoint.epoch for checkpoint in checkpoints),
        tuple(photo.name for photo in photos),
        n_fg,
        n_bg,
        ratio,
        rho,
        all_distances[[all_epochs.index(checkpoint.epoch) for checkpoint in checkpoints]],
        all_epochs,
        all_distances,
        exact,
        tuple(notes),
    )


def distances(
    study: Study, network: Network, layer: str
) -> tuple[tuple[int | None, ...], Floats, bool]:
    """The epochs whose weights were seen, the weight distance at each, and whether it is exact."""
    epochs = [checkpoint.epoch for checkpoint in network.series]
    w = study.store.record("w", key(network.architecture, layer))
    pairs = list(pairwise(network.series))
    movements = [m for a, z in pairs if (m := study.store.movement(a.weights, z.weights))]
    if not pairs or w is None or len(movements) < len(pairs):
        seen, values = epochs, np.full(len(epochs), np.nan)
    else:
        seen = epochs[:1]
        for end, movement in zip(epochs[1:], movements, strict=True):
            assert end is not None
            seen += range(end - len(movement.strides) + 1, end + 1)
        values = dynamics.weight_distance(movements, set(w))
    return tuple(seen), values, network.unit == "epoch" and seen == list(range(len(seen)))


def defined_mean(values: Floats) -> Floats:
    """The mean over photos, the first axis, of the values that are defined."""
    counts = np.isfinite(values).sum(axis=0)
    return np.where(counts > 0, np.nansum(values, axis=0) / np.maximum(counts, 1), np.nan)
