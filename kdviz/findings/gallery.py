"""Every photo under each network's last checkpoint, to filter and to sort."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kdviz.concepts import background_entropy, is_concept
from kdviz.data.photos import Photo
from kdviz.findings.stacks import countable, read_foregrounds, read_maps
from kdviz.grid import Cells, Floats, Singles
from kdviz.study.networks import Network
from kdviz.study.study import Study

Order = Literal["name", "λ", "N_fg", "gap"]
Outcome = Literal["any", "right", "wrong"]


@dataclass(frozen=True, eq=False)
class Gallery:
    """Arrays are photos × networks, at each network's first layer.

    said: its prediction in words. right: 1 or 0, and NaN where there is no class or prediction.
    pair: the columns of the first student that has a baseline, and of that baseline.
    """

    networks: list[Network]
    photos: list[Photo]
    entropy: Singles
    foreground: Cells
    said: list[list[str]]
    right: Floats
    pair: tuple[int, int] | None

    @property
    def unmeasured(self) -> int:
        return int(np.isnan(self.entropy[..., 0, 0]).sum())


@dataclass(frozen=True, eq=False)
class Tally:
    """A gallery's concepts at one b. The counts are NaN where they are undefined."""

    on: Cells
    off: Cells
    n_fg: Floats
    ratio: Floats


def read_gallery(study: Study) -> Gallery:
    networks, photos = list(study.networks.values()), study.listing.photos
    map_keys = [study.map_key(n, n.measured[-1], n.spec.layers[0]) for n in networks]
    said = [[""] * len(networks) for _ in photos]
    right = np.full((len(photos), len(networks)), np.nan)
    for column, network in enumerate(networks):
        guesses = study.store.predictions(network.input_key(network.measured[-1]))
        names = {n: study.class_names(network, n) for n in {g.outputs for g in guesses.values()}}
        for row, (photo, image) in enumerate(zip(photos, study.image_keys(photos), strict=True)):
            if guess := guesses.get(image):
                said[row][column] = guess.marked(names[guess.outputs], photo.label)
                right[row, column] = guess.is_right(names[guess.outputs], photo.label)
    columns = {name: column for column, name in enumerate(study.networks)}
    pairs = (
        (column, columns[baseline])
        for name, column in columns.items()
        if networks[column].spec.role == "student"
        and (baseline := study.manifest.partner(name, "baseline")) in columns
    )
    entropy, foreground = read_maps(study, map_keys, photos)[0], read_foregrounds(study, photos)[0]
    return Gallery(networks, photos, entropy, foreground, said, right, next(pairs, None))


def tally(gallery: Gallery, b: float) -> Tally:
    entropy, on_object = gallery.entropy.astype(np.float64), gallery.foreground[:, None]
    concepts = is_concept(entropy, background_entropy(entropy, ~on_object), b)
    known = countable(gallery.foreground)[:, None] & np.isfinite(entropy[..., 0, 0])
    on, off = concepts & on_object, concepts & ~on_object
    n_fg, total = np.where(known, on.sum(axis=(2, 3)), np.nan), concepts.sum(axis=(2, 3))
    return Tally(on, off, n_fg, np.where(total > 0, n_fg / np.maximum(total, 1), np.nan))


def gaps(gallery: Gallery, counted: Tally) -> Floats:
    """The student's N_fg minus its baseline's."""
    assert gallery.pair
    return np.asarray(counted.n_fg[:, gallery.pair[0]] - counted.n_fg[:, gallery.pair[1]])


def arranged(
    gallery: Gallery,
    counted: Tally,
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
