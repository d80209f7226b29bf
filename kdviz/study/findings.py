"""The paper's six metrics for each network, and for each student beside its baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kdviz import dynamics
from kdviz.data.photos import Photo
from kdviz.grid import Cells
from kdviz.study.curves import Curves, curves, defined_mean
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study


@dataclass(frozen=True)
class Metrics:
    """N_fg, N_bg, λ and ρ at the last epoch, and D_mean and D_std, over `photos` photos.

    A photo with no concept is left out of λ, and one that never had a foreground concept out of ρ.
    """

    n_fg: float
    n_bg: float
    ratio: float
    d_mean: float
    d_std: float
    rho: float
    photos: int
    without_ratio: int
    without_rho: int


def metrics(c: Curves) -> Metrics:
    counted, whole = np.isfinite(c.n_fg[:, -1]), complete(c) & (len(c.epochs) > 1)
    peaks = c.distance[[dynamics.peak(row) for row in c.n_fg[whole]]]
    return Metrics(
        n_fg=float(defined_mean(c.n_fg)[-1]),
        n_bg=float(defined_mean(c.n_bg)[-1]),
        ratio=float(defined_mean(c.ratio)[-1]),
        d_mean=dynamics.d_mean(peaks) if whole.any() else math.nan,
        d_std=dynamics.d_std(peaks) if whole.any() else math.nan,
        rho=float(defined_mean(c.rho)[-1]),
        photos=int(counted.sum()),
        without_ratio=int(np.isnan(c.ratio[counted, -1]).sum()),
        without_rho=int(np.isnan(c.rho[whole, -1]).sum()),
    )


def complete(c: Curves) -> Cells:
    """For each photo, whether it has a count at every epoch."""
    return np.asarray(np.isfinite(c.n_fg).all(axis=1))


def pairs(study: Study) -> list[tuple[Network, Network]]:
    """Each student with its baseline."""
    return [
        (student, study.networks[baseline])
        for name, student in study.networks.items()
        if student.spec.role == "student"
        and (baseline := study.manifest.partner(name, "baseline")) in study.networks
        and baseline is not None
    ]


def matching_layer(network: Network, other: Network, layer: str) -> str:
    """The layer of `network` that stands beside `layer` of `other`: by name, or else by place."""
    layers = network.spec.layers
    return (
        layer if layer in layers else layers[min(other.spec.layers.index(layer), len(layers) - 1)]
    )


def side_by_side(
    study: Study, networks: Sequence[Network], layer: str, b: float, photos: Sequence[Photo]
) -> list[Curves]:
    """The networks' curves on the same photos and, since ρ falls with their number, epochs.

    `layer` is one of the first network's.
    """
    shared = set.intersection(*({(n.unit, c.epoch) for c in n.measured} for n in networks))

    def checkpoints(network: Network) -> list[Checkpoint]:
        return [c for c in network.measured if len(shared) < 2 or (network.unit, c.epoch) in shared]

    each = [
        curves(study, n, matching_layer(n, networks[0], layer), b, photos, checkpoints(n))
        for n in networks
    ]
    notes = []
    if len({(n.unit, *(c.epoch for c in n.measured)) for n in networks}) > 1:
        notes.append(
            "The networks are compared on the epochs that they share."
            if len(shared) > 1
            else "The networks were saved at different epochs, so their ρ and peaks do not compare."
        )
    rows = np.logical_and.reduce([complete(c) for c in each])
    return [
        replace(
            c,
            photos=tuple(name for name, kept in zip(c.photos, rows, strict=True) if kept),
            n_fg=c.n_fg[rows],
            n_bg=c.n_bg[rows],
            ratio=c.ratio[rows],
            rho=c.rho[rows],
            notes=(*c.notes, *notes),
        )
        for c in each
    ]
