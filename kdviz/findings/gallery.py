"""Every photo under each network's last checkpoint, to filter and to sort."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kdviz.concepts import ConceptCounts
from kdviz.data.photos import Photo
from kdviz.findings.pairing import NetworkLayer, layers_beside, pairings
from kdviz.findings.stacks import read_foregrounds, read_maps
from kdviz.grid import Cells, Floats, Singles
from kdviz.study.networks import Network
from kdviz.study.study import Study

Order = Literal["name", "λ", "N_fg", "gap"]
Outcome = Literal["any", "right", "wrong"]


@dataclass(frozen=True, eq=False)
class Gallery:
    """Arrays are photos × networks, and `layers` says at which layer each network is shown.

    predictions: in words.
    right: 1 or 0, and NaN where there is no class or prediction.
    pair: the columns of the first student and baseline that are shown at matching layers.
    """

    networks: list[Network]
    layers: list[str]
    photos: list[Photo]
    entropy: Singles
    foreground: Cells
    predictions: list[list[str]]
    right: Floats
    pair: tuple[int, int] | None

    @property
    def unmeasured(self) -> int:
        return int(np.isnan(self.entropy[..., 0, 0]).sum())


def read_gallery(study: Study, layer: str) -> Gallery:
    """A network that has no layer to match the chosen one is shown at its own first."""
    networks, photos = list(study.networks.values()), study.listing.photos
    matched = layers_beside(study.manifest, list(study.networks), layer)
    layers = [matched.get(network.name, network.spec.layers[0]) for network in networks]
    shown = list(zip(networks, layers, strict=True))
    map_keys = [study.map_key(network, network.measured[-1], own) for network, own in shown]
    predictions = [[""] * len(networks) for _ in photos]
    right = np.full((len(photos), len(networks)), np.nan)
    for column, network in enumerate(networks):
        guesses = study.store.predictions(network.input_key(network.measured[-1]))
        names = {n: study.class_names(network, n) for n in {g.outputs for g in guesses.values()}}
        for row, (photo, image) in enumerate(zip(photos, study.image_keys(photos), strict=True)):
            if guess := guesses.get(image):
                predictions[row][column] = guess.marked(names[guess.outputs], photo.label)
                right[row, column] = guess.is_right(names[guess.outputs], photo.label)
    columns = {NetworkLayer(network.name, own): at for at, (network, own) in enumerate(shown)}
    pairs = (
        (columns[pairing.student], columns[pairing.baseline])
        for pairing in pairings(study.manifest)
        if pairing.student in columns and pairing.baseline and pairing.baseline in columns
    )
    entropy, foreground = read_maps(study, map_keys, photos)[0], read_foregrounds(study, photos)[0]
    return Gallery(
        networks, layers, photos, entropy, foreground, predictions, right, next(pairs, None)
    )


def gaps(gallery: Gallery, counted: ConceptCounts) -> Floats:
    """The student's N_fg minus its baseline's."""
    assert gallery.pair
    return np.asarray(counted.n_fg[:, gallery.pair[0]] - counted.n_fg[:, gallery.pair[1]])


def arranged(
    gallery: Gallery,
    counted: ConceptCounts,
    columns: list[int],
    labels: list[str],
    outcome: Outcome,
    order: Order,
    reverse: bool = False,
) -> NDArray[np.intp]:
    """The rows to show, highest first and undefined last. No `labels` means any class.

    Of several networks, `right` needs all and `wrong` any, and λ and N_fg are the student's.
    """
    right = gallery.right[:, columns]
    keep = np.array([not labels or photo.label in labels for photo in gallery.photos], dtype=bool)
    if outcome == "right":
        keep &= (right == 1).any(axis=1) & ~(right == 0).any(axis=1)
    elif outcome == "wrong":
        keep &= (right == 0).any(axis=1)
    lead = gallery.pair[0] if gallery.pair and len(columns) > 1 else columns[0]
    if order == "gap":
        values = np.abs(gaps(gallery, counted))
    elif order == "name":
        values = -np.arange(len(keep), dtype=float)
    else:
        values = (counted.ratio if order == "λ" else counted.n_fg)[:, lead]
    rows = np.argsort(values if reverse else -values, kind="stable")
    return np.asarray(rows[keep[rows]])
