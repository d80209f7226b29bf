"""Altered photos beside the maps: do a network's concepts say what it goes by?

The paper reads a high λ as going by the object. Swapping the background tests that directly.
Where an alteration is planted in a few cells, the maps can be asked about those.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kdviz.concepts import count_concepts
from kdviz.data.alterations import PAINTED_OUT, SWAPPED
from kdviz.dynamics import defined_mean
from kdviz.findings.alterations import AlterationRow
from kdviz.findings.gallery import read_gallery
from kdviz.findings.rows import NetworkRow
from kdviz.study.pairing import layer_choices
from kdviz.study.scope import Scope
from kdviz.study.study import Study


@dataclass(frozen=True)
class Swap:
    """One layer's concepts, beside its network's loss on other backgrounds and with no object."""

    concepts: NetworkRow
    swapped: AlterationRow
    painted_out: AlterationRow | None


def swaps(networks: Sequence[NetworkRow], rows: Sequence[AlterationRow]) -> list[Swap]:
    """One for each layer that has a λ, of each network whose accuracy is known under the swap."""
    judged = {(r.network, r.alteration): r for r in rows if not math.isnan(r.change)}
    return [
        Swap(one, swapped, judged.get((one.network, PAINTED_OUT.name)))
        for one in networks
        if (swapped := judged.get((one.network, SWAPPED.name))) and not math.isnan(one.ratio)
    ]


def swap_outcomes(
    pairs: Mapping[str, Sequence[NetworkRow]], rows: Sequence[AlterationRow]
) -> list[int]:
    """For each student and its baseline, whether the one with the higher λ loses less in the swap.

    That is 1 if it does, −1 if it loses more, and 0 for a tie.
    """
    outcomes = []
    for networks in pairs.values():
        if len(two := swaps([one for one in networks if one.role != "teacher"], rows)) == 2:
            ratio = two[0].concepts.ratio - two[1].concepts.ratio
            outcomes.append(int(np.sign(ratio * (two[0].swapped.change - two[1].swapped.change))))
    return outcomes


@dataclass(frozen=True)
class PlantedRow:
    """One network's last checkpoint, on the photos that count, under a planted alteration.

    on_planted: the share of the cells that the alteration paints that are concepts.
    """

    network: str
    alteration: str
    photos: int
    accuracy: float
    on_planted: float
    n_fg: float


def planted_rows(study: Study, scope: Scope, b: float) -> list[PlantedRow]:
    if not ((alteration := scope.alteration) and study.networks):
        return []
    layer = next(iter(layer_choices(study.manifest, list(study.networks))), "")
    gallery = read_gallery(study, scope.maps, layer, scope.photos.counted)
    counts = count_concepts(gallery.entropy, gallery.foreground, b)
    shares = np.full_like(counts.n_fg, np.nan)
    for row, photo in enumerate(gallery.photos):
        if (cells := alteration.cells(photo)) is not None:
            shares[row] = (counts.on[row] | counts.off[row])[:, cells].mean(axis=1)
    shares[np.isnan(counts.n_fg)] = np.nan
    means = np.transpose([defined_mean(one) for one in (gallery.right, shares, counts.n_fg)])
    rows = zip(study.networks, means.tolist(), strict=True)
    return [PlantedRow(name, alteration.name, len(gallery.photos), *own) for name, own in rows]
