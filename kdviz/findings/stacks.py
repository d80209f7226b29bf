"""A study's stored maps as arrays, read once so that counting at any b is instant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.findings.distances import Convention, Distances, distances
from kdviz.grid import GRID, Cells, Floats, Singles
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study

AUTHORS_FILTER_FROM = 40


@dataclass(frozen=True, eq=False)
class Stack:
    """One layer of one network.

    entropy: photos × epochs × 16 × 16, NaN where a map is missing.
    foreground: photos × 16 × 16. `countable` photos have both object and background cells.
    """

    network: Network
    layer: str
    convention: Convention
    photos: tuple[Photo, ...]
    checkpoints: tuple[Checkpoint, ...]
    entropy: Singles
    foreground: Cells
    countable: Cells
    distances: Distances
    notes: tuple[str, ...]

    @property
    def complete(self) -> Cells:
        """For each photo, whether it can be counted at every epoch."""
        return np.asarray(self.countable & np.isfinite(self.entropy[..., 0, 0]).all(axis=1))

    @property
    def dropped_by_authors(self) -> Cells:
        """Photos whose foreground entropy is above the background's at an epoch from 40 on."""
        late = [
            self.network.unit == "epoch" and (c.epoch or 0) >= AUTHORS_FILTER_FROM
            for c in self.checkpoints
        ]
        on = self.foreground[:, None]
        sums = [(self.entropy[:, late] * side).sum(axis=(2, 3)) for side in (on, ~on)]
        cells = on.sum(axis=(2, 3))
        return np.asarray((sums[0] * (GRID**2 - cells) > sums[1] * cells).any(axis=1))

    def only(self, rows: Cells, *notes: str) -> Self:
        return replace(
            self,
            photos=tuple(compress(self.photos, rows)),
            entropy=self.entropy if rows.all() else self.entropy[rows],
            foreground=self.foreground[rows],
            countable=self.countable[rows],
            notes=(*self.notes, *notes),
        )


def read_maps(
    study: Study, map_keys: Sequence[str], photos: Sequence[Photo]
) -> tuple[Singles, Floats, int]:
    """Entropies and errors, photos × sources, NaN where missing; and how many maps are flagged."""
    entropy = np.empty((len(photos), len(map_keys), GRID, GRID), np.float32)
    errors, flagged, images = np.empty(entropy.shape[:2]), 0, study.image_keys(photos)
    for column, map_key in enumerate(map_keys):
        entropy[:, column], errors[:, column], unreached = study.store.maps(map_key, images)
        flagged += unreached
    return entropy, errors, flagged


def read_foregrounds(study: Study, photos: Sequence[Photo]) -> tuple[Cells, list[str]]:
    """Photos × 16 × 16, empty where none is marked; and why any mask could not be read."""
    foregrounds, empty = study.foregrounds(photos), np.zeros((GRID, GRID), dtype=bool)
    cells = [one if isinstance(one, np.ndarray) else empty for one in foregrounds]
    notes = [str(one) for one in foregrounds if isinstance(one, KdvizError)]
    return np.array(cells, dtype=bool).reshape(-1, GRID, GRID), notes


def countable(foregrounds: Cells) -> Cells:
    """For each photo, whether it has both object and background cells."""
    return np.asarray(foregrounds.any(axis=(1, 2)) & ~foregrounds.all(axis=(1, 2)))


def stack(
    study: Study,
    network: Network,
    layer: str,
    photos: Sequence[Photo],
    convention: Convention = "paper",
    checkpoints: Sequence[Checkpoint] = (),
) -> Stack:
    checkpoints = tuple(checkpoints or network.measured)
    entropy, _, flagged = read_maps(
        study, [study.map_key(network, c, layer) for c in checkpoints], photos
    )
    foreground, notes = read_foregrounds(study, photos)
    moved = distances(study, network, layer, convention)
    if moved.note and len(checkpoints) > 1:
        notes.append(moved.note)
    if flagged:
        notes.append(
            f"{flagged} maps of {network.name} are flagged: they never reached their target."
        )
    return Stack(
        network,
        layer,
        convention,
        tuple(photos),
        checkpoints,
        entropy,
        foreground,
        countable(foreground),
        moved,
        tuple(notes),
    )


def side_by_side(
    study: Study,
    networks: Sequence[Network],
    layer: str,
    photos: Sequence[Photo],
    convention: Convention = "paper",
) -> list[Stack]:
    """The networks on the same photos and, since ρ falls with their number, the same epochs.

    `layer` is one of the first network's. A network with one checkpoint just stands beside them.
    """
    runs = [{(n.unit, c.epoch) for c in n.measured} for n in networks if len(n.measured) > 1]
    shared = set.intersection(*runs) if runs else set()
    notes = []
    if any(run != shared for run in runs):
        notes.append(
            "The networks are compared on the epochs that they share."
            if len(shared) > 1
            else "The networks were saved at different epochs, so their ρ and peaks do not compare."
        )
    stacks = []
    for network in networks:
        common = [
            c for c in network.measured if len(shared) > 1 and (network.unit, c.epoch) in shared
        ]
        own_layer = matching_layer(network, networks[0], layer)
        stacks.append(stack(study, network, own_layer, photos, convention, common))
    rows = np.logical_and.reduce([one.complete for one in stacks])
    if convention == "authors":
        dropped = rows & np.logical_or.reduce([one.dropped_by_authors for one in stacks])
        notes.append(
            f"The authors' filter dropped {dropped.sum()} of {rows.sum()} photos, those whose "
            f"foreground entropy is above the background's at an epoch from "
            f"{AUTHORS_FILTER_FROM} on. That selects on the outcome."
        )
        rows &= ~dropped
    return [stacks.pop(0).only(rows, *notes) for _ in networks]  # one copy at a time in memory


def matching_layer(network: Network, other: Network, layer: str) -> str:
    """The layer of `network` that stands beside `layer` of `other`: by name, or else by place."""
    layers = network.spec.layers
    return (
        layer if layer in layers else layers[min(other.spec.layers.index(layer), len(layers) - 1)]
    )
