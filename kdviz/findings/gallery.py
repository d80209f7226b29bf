"""Every photo under each network's last checkpoint, to filter and to sort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kdviz.concepts import ConceptCounts
from kdviz.data.photos import Photo
from kdviz.findings.likeness import Change, Likeness
from kdviz.findings.predictions import read_predictions
from kdviz.findings.stacks import read_foregrounds
from kdviz.grid import Cells, Floats, Singles
from kdviz.study.networks import Network
from kdviz.study.pairing import NetworkLayer, layers_beside, pairings
from kdviz.study.scope import MapSpec
from kdviz.study.study import Study

Order = Literal["name", "λ", "N_fg", "gap", "KL", "map likeness"]
PredictionFilter = Literal["any", "right", "wrong"]


@dataclass(frozen=True, eq=False)
class Gallery:
    """Arrays are photos × networks, and `layers` says at which layer each network is shown.

    predictions: in words.
    right: 1 or 0, and NaN where there is no class or prediction.
    pairs: the columns of each student and its baseline, where they are shown at matching layers.
    """

    networks: list[Network]
    layers: list[str]
    photos: list[Photo]
    entropy: Singles
    foreground: Cells
    predictions: list[list[str]]
    right: Floats
    pairs: list[tuple[int, int]]

    def unmeasured(self, columns: list[int]) -> int:
        mapped = [column for column in columns if self.layers[column]]
        return int(np.isnan(self.entropy[:, mapped, 0, 0]).sum())


def read_gallery(study: Study, maps: MapSpec, layer: str, photos: list[Photo]) -> Gallery:
    """A network that has no layer to match the chosen one is shown at its own first, if any."""
    networks = list(study.networks.values())
    matched = layers_beside(study.manifest, list(study.networks), layer)
    layers = [
        matched.get(network.name, next(iter(network.spec.layers), "")) for network in networks
    ]
    shown = list(zip(networks, layers, strict=True))
    map_keys = [maps.key(network, network.measured[-1], own) for network, own in shown]
    guesses = [read_predictions(study, n, photos, n.measured[-1:]) for n in networks]
    predictions = [[one.marked(row) for one in guesses] for row in range(len(photos))]
    right = np.concatenate([one.right for one in guesses], axis=1)
    columns = {NetworkLayer(network.name, own): at for at, (network, own) in enumerate(shown)}
    pairs = (
        (columns[pairing.student], columns[pairing.baseline])
        for pairing in pairings(study.manifest)
        if pairing.student in columns and pairing.baseline and pairing.baseline in columns
    )
    entropy, foreground = (
        study.results.maps(map_keys, photos).entropy,
        read_foregrounds(study, photos)[0],
    )
    return Gallery(networks, layers, photos, entropy, foreground, predictions, right, list(pairs))


@dataclass(frozen=True, eq=False)
class Lead:
    """What filters and orders go by: the one network shown, or of several the first student.

    gap: its N_fg minus its baseline's, or if it is in no pair that of the chosen seed's first.
    against_teacher: its `Likeness.changes` and values, by name. All arrays have one value a photo.
    """

    column: int
    gap: Floats | None
    against_teacher: dict[str, Floats]


def lead_of(
    gallery: Gallery,
    counted: ConceptCounts,
    columns: list[int],
    likeness: Sequence[Likeness],
    of_seed: Sequence[str] = (),
) -> Lead:
    """`of_seed` names the networks of the chosen training seed."""
    students = (c for c in columns if gallery.networks[c].spec.role == "student")
    column = next(students, columns[0])
    pairs = sorted(gallery.pairs, key=lambda p: gallery.networks[p[0]].name not in of_seed)
    pair = next((p for p in pairs if column in p), next(iter(pairs), None))
    gap = counted.n_fg[:, pair[0]] - counted.n_fg[:, pair[1]] if pair else None
    return Lead(column, gap, against_teacher(likeness, gallery.networks[column], gallery.photos))


def against_teacher(
    likeness: Sequence[Likeness], network: Network, photos: Sequence[Photo]
) -> dict[str, Floats]:
    """Its changes, KL and map likeness on each of these photos. Empty if it has no teacher."""
    if not (one := next((one for one in likeness if one.network == network), None)):
        return {}
    places = {photo.name: row for row, photo in enumerate(one.photos)}
    rows = [places.get(photo.name, -1) for photo in photos]
    last = {"KL": one.values["kl"][:, -1], "map likeness": one.values["map_likeness"][:, -1]}
    if one.by_neighbours:
        del last["KL"]
    if not (network.spec.layers and one.teacher.spec.layers):
        del last["map likeness"]
    return {name: np.append(v, np.nan)[rows] for name, v in (*one.changes.items(), *last.items())}


def kept_rows(
    gallery: Gallery,
    columns: list[int],
    lead: Lead,
    labels: list[str],
    outcome: PredictionFilter,
    change: Change | None,
) -> Cells:
    """No `labels` means any class. Of several networks, `right` needs all and `wrong` any."""
    right = gallery.right[:, columns]
    keep = np.array([not labels or photo.label in labels for photo in gallery.photos], dtype=bool)
    if outcome == "right":
        keep &= (right == 1).any(axis=1) & ~(right == 0).any(axis=1)
    elif outcome == "wrong":
        keep &= (right == 0).any(axis=1)
    if change:
        keep &= lead.against_teacher[change] == 1
    return keep


def sort_values(counted: ConceptCounts, lead: Lead, order: Order) -> Floats:
    if order == "gap":
        assert lead.gap is not None
        return np.abs(lead.gap)
    if order == "name":
        return -np.arange(len(counted.n_fg), dtype=float)
    if order in ("λ", "N_fg"):
        return (counted.ratio if order == "λ" else counted.n_fg)[:, lead.column]
    return lead.against_teacher[order]


def arranged(values: Floats, keep: Cells, reverse: bool = False) -> NDArray[np.intp]:
    """The rows to show, highest first and undefined last."""
    rows = np.argsort(values if reverse else -values, kind="stable")
    return np.asarray(rows[keep[rows]])
