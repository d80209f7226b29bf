"""A study's stored maps as arrays, read once so that counting at any b is instant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kdviz.concepts import ConceptCounts, count_concepts, countable
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, Problem, ProblemKind, plural, some
from kdviz.findings.conventions import PAPER, Convention
from kdviz.findings.distances import Distances, distances
from kdviz.grid import GRID, Cells, Floats, Singles
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.scope import MapSpec, Scope
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Stack:
    """One layer of one network.

    entropy: photos × epochs × 16 × 16, NaN where a map is missing.
    flagged, version: photos × epochs, as in `StoredMaps`.
    foreground: photos × 16 × 16. `countable` photos have both object and background cells.
    """

    network: Network
    layer: str
    maps: MapSpec
    convention: Convention
    photos: tuple[Photo, ...]
    checkpoints: tuple[Checkpoint, ...]
    entropy: Singles
    flagged: Cells
    version: NDArray[np.int64]
    foreground: Cells
    countable: Cells
    distances: Distances
    problems: tuple[Problem, ...]

    @property
    def complete(self) -> Cells:
        """For each photo, whether it can be counted at every epoch."""
        return np.asarray(self.countable & np.isfinite(self.entropy[..., 0, 0]).all(axis=1))

    @property
    def distance(self) -> Floats:
        """The weight distance at each of its checkpoints."""
        known = dict(zip(self.distances.epochs, self.distances.values, strict=True))
        return np.array([known.get(checkpoint.epoch, np.nan) for checkpoint in self.checkpoints])

    def count(self, b: float) -> ConceptCounts:
        return count_concepts(self.entropy, self.foreground, b, self.convention.pooled_background)

    def keeps_background(self, from_epoch: int) -> Cells:
        """Photos whose foreground entropy is above the background's at that epoch or a later."""
        late = [
            self.network.unit == "epoch" and (c.epoch or 0) >= from_epoch for c in self.checkpoints
        ]
        on = self.foreground[:, None]
        sums = [(self.entropy[:, late] * side).sum(axis=(2, 3)) for side in (on, ~on)]
        cells = on.sum(axis=(2, 3))
        return np.asarray((sums[0] * (GRID**2 - cells) > sums[1] * cells).any(axis=1))

    def only(self, rows: Cells, *problems: Problem) -> Self:
        return replace(
            self,
            photos=tuple(compress(self.photos, rows)),
            entropy=self.entropy if rows.all() else self.entropy[rows],
            flagged=self.flagged[rows],
            version=self.version[rows],
            foreground=self.foreground[rows],
            countable=self.countable[rows],
            problems=(*self.problems, *problems),
        )


def read_foregrounds(study: Study, photos: Sequence[Photo]) -> tuple[Cells, list[Problem]]:
    """Photos × 16 × 16, empty where none is marked; and why any mask could not be read."""
    foregrounds, empty = study.foregrounds.read(photos), np.zeros((GRID, GRID), dtype=bool)
    cells = [one if isinstance(one, np.ndarray) else empty for one in foregrounds]
    problems = [
        Problem("unreadable", "photo", photo.name, str(one))
        for photo, one in zip(photos, foregrounds, strict=True)
        if isinstance(one, KdvizError)
    ]
    return np.array(cells, dtype=bool).reshape(-1, GRID, GRID), problems


def mapped(study: Study, maps: MapSpec, network: Network, layer: str) -> tuple[Checkpoint, ...]:
    """The measured checkpoints, without those that went before they got maps of this kind."""
    keys = {c: maps.key(network, c, layer) for c in network.measured if not c.is_there}
    stored = study.results.having_maps(list(keys.values()))
    return (
        tuple(c for c in network.measured if c not in keys or keys[c] in stored) or network.measured
    )


def stack(
    study: Study,
    maps: MapSpec,
    network: Network,
    layer: str,
    photos: Sequence[Photo],
    convention: Convention = PAPER,
    checkpoints: Sequence[Checkpoint] = (),
) -> Stack:
    checkpoints = tuple(checkpoints or mapped(study, maps, network, layer))
    stored = study.results.maps([maps.key(network, c, layer) for c in checkpoints], photos)
    foreground, problems = read_foregrounds(study, photos)
    moved = distances(study, network, layer, convention)
    if moved.problem and len(checkpoints) > 1:
        problems.append(moved.problem)
    if flagged := stored.flagged.sum():
        sentence = (
            f"1 map of {network.name} is flagged: it never reached its target."
            if flagged == 1
            else f"{flagged} maps of {network.name} are flagged: they never reached their target."
        )
        problems.append(Problem("remark", "network", network.name, sentence))
    return Stack(
        network,
        layer,
        maps,
        convention,
        tuple(photos),
        checkpoints,
        stored.entropy,
        stored.flagged,
        stored.version,
        foreground,
        countable(foreground),
        moved,
        tuple(problems),
    )


def own_stack(
    study: Study, scope: Scope, network: Network, layer: str, convention: Convention
) -> Stack:
    """A network by itself: all of its own epochs, on the photos that count."""
    if convention.filter_from_epoch is None:
        return stack(study, scope.maps, network, layer, scope.photos.counted, convention)
    return side_by_side(study, scope, [(network, layer)], convention)[0]


def side_by_side(
    study: Study, scope: Scope, layers: Sequence[tuple[Network, str]], convention: Convention
) -> list[Stack]:
    """Networks to compare: on the same photos and, since ρ falls with their number, epochs.

    A network with one checkpoint keeps it, and does not limit the others' epochs.
    """
    own = [mapped(study, scope.maps, network, layer) for network, layer in layers]
    runs = [
        {(network.unit, c.epoch) for c in checkpoints}
        for (network, _), checkpoints in zip(layers, own, strict=True)
        if len(checkpoints) > 1
    ]
    shared = set.intersection(*runs) if runs else set()
    names, problems = " and ".join(network.name for network, _ in layers), []
    if any(run != shared for run in runs):
        epochs = some(sorted(epoch or 0 for _, epoch in shared), 15)
        sentence = (
            f"{names} are compared on the epochs that they share: {epochs}."
            if len(shared) > 1
            else f"{names} were saved at different epochs, so their ρ and peaks do not compare."
        )
        kind: ProblemKind = "remark" if len(shared) > 1 else "not comparable"
        problems.append(Problem(kind, "network", layers[0][0].name, sentence))
    stacks = []
    for network, layer in layers:
        common = [
            c for c in network.measured if len(shared) > 1 and (network.unit, c.epoch) in shared
        ]
        stacks.append(
            stack(study, scope.maps, network, layer, scope.photos.counted, convention, common)
        )
    rows = np.logical_and.reduce([one.complete for one in stacks])
    if (epoch := convention.filter_from_epoch) is not None:
        dropped = rows & np.logical_or.reduce([one.keeps_background(epoch) for one in stacks])
        sentence = (
            f"The authors' filter dropped {dropped.sum()} of "
            f"{plural(rows.sum(), 'photo')}, those whose "
            f"foreground entropy is above the background's at an epoch from {epoch} on. "
            "That selects on the outcome."
        )
        problems.append(Problem("left out", "setting", "convention", sentence))
        rows &= ~dropped
    return [stacks.pop(0).only(rows, *problems) for _ in layers]  # one copy at a time in memory
