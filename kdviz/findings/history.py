"""One photo through the networks' training: its concepts at each epoch, and its detours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kdviz import dynamics
from kdviz.data.photos import Photo
from kdviz.findings.curves import curves
from kdviz.findings.stacks import Stack, stack
from kdviz.grid import Cells, Floats
from kdviz.study.networks import Network
from kdviz.study.scope import MapSpec
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class History:
    """One network on one photo, frame by frame. Histories shown together share their frames.

    frames: every epoch at which any of the networks was measured.
    epochs: the network's own epoch in each frame: its latest so far, or else its first.
    on, off: the concepts on the object and off it, frames × 16 × 16.
    n_fg, n_bg, rho, distance: one value a frame.
    kept, dropped: of those tried on the object, 16 × 16. As in ρ, epoch 0 does not count.
    first: the index of the frame at which a cell on the object was first learned, or −1.
    """

    name: str
    layer: str
    unit: str
    frames: list[int]
    epochs: list[int]
    on: Cells
    off: Cells
    n_fg: Floats
    n_bg: Floats
    rho: Floats
    distance: Floats
    kept: Cells
    dropped: Cells
    first: NDArray[np.intp]


def histories_of(
    study: Study, maps: MapSpec, layers: Sequence[tuple[Network, str]], photo: Photo, b: float
) -> list[History]:
    """The history of each network that can count this photo at all of its epochs."""
    stacks = [stack(study, maps, network, layer, [photo]) for network, layer in layers]
    stacks = [one for one in stacks if one.complete.all()]
    frames = sorted({checkpoint.epoch or 0 for one in stacks for checkpoint in one.checkpoints})
    return [_history(one, frames, b) for one in stacks]


def _history(one: Stack, frames: list[int], b: float) -> History:
    own = np.array([checkpoint.epoch or 0 for checkpoint in one.checkpoints])
    shown = (np.searchsorted(own, frames, side="right") - 1).clip(0)
    counts, counted = one.count(b), curves(one, b)
    on = counts.on[0, shown]
    tried = [one.convention.in_union(e) and e == f for e, f in zip(own[shown], frames, strict=True)]
    learned = on & np.array(tried)[:, None, None]
    return History(
        one.network.name,
        one.layer,
        one.network.unit,
        frames,
        own[shown].tolist(),
        on,
        counts.off[0, shown],
        counts.n_fg[0, shown],
        counts.n_bg[0, shown],
        counted.rho[0, shown],
        counted.distance[shown],
        kept=on[-1],
        dropped=learned.any(axis=0) & ~on[-1],
        first=dynamics.first_learned(learned),
    )
