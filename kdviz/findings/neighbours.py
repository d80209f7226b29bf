"""Networks with no classes, compared by their features' cosine and nearest neighbours."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kdviz import similarity
from kdviz.data.photos import Photo
from kdviz.findings.predictions import Predictions
from kdviz.grid import Cells, Floats, Singles
from kdviz.networks.names import OUTPUT_LAYER
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.outputs import EARLIER_PHOTOS
from kdviz.study.pairing import likeness_layers
from kdviz.study.photo_sets import PhotoSet
from kdviz.study.results import NOT_MEASURED, Results, Vectors
from kdviz.study.study import Study

# Neighbours are often each other's, so photos vary together. These are the factors by which the
# variance of a mean exceeds that of independent photos. `benchmarks/neighbours.py` checks them.
ACCURACY_DEPENDENCE, SHARED_DEPENDENCE = 2.0, 3.0
SEARCHES_KEPT = 32  # A search of 50,000 photos takes many seconds, and its result 4 MB.

_searches: dict[bytes, NDArray[np.intp]] = {}


def has_no_classes(predictions: Predictions) -> bool:
    return not predictions.outputs and bool((predictions.output >= 0).any())


def feature_layers(
    study: Study, pair: tuple[Network, Network], predictions: Sequence[Predictions]
) -> tuple[str, str] | None:
    """Where two networks have their features, or None if both have classes.

    That is what a network puts out or, if that is classes, its measured layer. The name is empty
    for an exported classifier, which has neither.
    """
    if not any(map(has_no_classes, predictions)):
        return None
    matched = likeness_layers(study.manifest, pair[0].name, pair[1].name) or ("", "")
    ours, theirs = (
        OUTPUT_LAYER if has_no_classes(own) else layer or next(iter(network.spec.layers), "")
        for network, own, layer in zip(pair, predictions, matched, strict=True)
    )
    return ours, theirs


class Features:
    """One checkpoint's feature of each photo. `usable` ones are stored, and finite."""

    def __init__(
        self,
        results: Results,
        network: Network,
        checkpoint: Checkpoint,
        layer: str,
        photos: Sequence[Photo],
    ) -> None:
        self.photos, self.epoch = photos, checkpoint.epoch
        self._stored: Vectors = results.features(network, checkpoint, layer, photos)
        known = self._stored.known & (self._stored.width > 0)
        self.not_finite = np.zeros_like(known)
        self.not_finite[known] = ~np.isfinite(self.of(known)).all(axis=1)
        self.usable: Cells = known & ~self.not_finite

    def cosine(self, other: "Features", among: Cells) -> Floats:
        """The cosine of each photo's two features. All are NaN if the widths differ."""
        values = np.full(len(self.photos), np.nan)
        if self._stored.width == other._stored.width:
            values[among] = similarity.cosine(self.of(among), other.of(among))
        return values

    def shared_neighbours(self, other: "Features", among: Cells) -> Floats:
        """The share of neighbours in common. It needs over twice as many photos as neighbours."""
        values = np.full(len(self.photos), np.nan)
        if among.sum() > 2 * similarity.NEIGHBOURS:
            values[among] = similarity.shared_neighbours(self._search(among), other._search(among))
        return values

    def predictions(self, among: Cells) -> Predictions:
        """Take each photo for the class of its nearest other photo among these.

        A photo that is alone in its class is not judged, and has no `truth`.
        """
        labels = tuple(photo.label for photo in self.photos)
        among = among & np.array([bool(label) for label in labels], dtype=bool)
        classes, truth = np.unique([label or "" for label in labels], return_inverse=True)
        output = np.full(len(labels), NOT_MEASURED)
        if among.sum() > 1:
            output[among] = truth[among][self._search(among)[:, 0]]
        others = np.bincount(truth[among], minlength=len(classes))[truth] - among
        truth = np.where(others > 0, truth, -1)
        return Predictions(
            photos=tuple(photo.name for photo in self.photos),
            labels=labels,
            epochs=(self.epoch,),
            classes=tuple(classes.tolist()),
            outputs=len(classes),
            output=output[:, None],
            probability=np.full((len(labels), 1), np.nan),
            right=np.where((output >= 0) & (truth >= 0), output == truth, np.nan)[:, None],
            not_finite=self.not_finite[:, None],
            truth=truth,
        )

    def of(self, photos: Cells) -> Singles:
        """The features of the chosen photos, as photos × width."""
        return self._stored.take(np.flatnonzero(photos))

    def _search(self, among: Cells) -> NDArray[np.intp]:
        """Find each photo's neighbours. Students and pages repeat searches, so they are cached."""
        features = self.of(among)
        digest = hashlib.sha1(features.data).digest() + repr(features.shape).encode()
        if (nearest := _searches.get(digest)) is None:
            if len(_searches) >= SEARCHES_KEPT:
                _searches.clear()
            nearest = _searches[digest] = similarity.neighbours(features)
        return nearest


@dataclass(frozen=True, eq=False)
class ByNeighbours:
    """A network's feature against its teacher's. The arrays are photos × epochs, by measure.

    A photo's neighbours depend on the other photos. So the last epoch's `values` are among all of
    them, and the `curves` are among the sample that every epoch has.

    predictions: the network's at its last epoch, and the teacher's.
    """

    values: dict[str, Floats]
    curves: dict[str, Floats]
    predictions: tuple[Predictions, Predictions]


def compare_features(
    results: Results,
    photo_set: PhotoSet,
    network: Network,
    checkpoints: Sequence[Checkpoint],
    teacher: Network,
    layers: tuple[str, str],
) -> ByNeighbours:
    """Set each checkpoint against the teacher's last. `layers` are theirs, in that order."""
    photos, sample = photo_set.counted, {p.name for p in photo_set.shuffled[:EARLIER_PHOTOS]}
    sampled = np.array([photo.name in sample for photo in photos], dtype=bool)
    theirs = Features(results, teacher, teacher.measured[-1], layers[1], photos)

    def measures(ours: Features, among: Cells) -> dict[str, Floats]:
        among = among & ours.usable & theirs.usable
        return {
            "cosine": ours.cosine(theirs, among),
            "shared_neighbours": ours.shared_neighbours(theirs, among),
            "neighbour_accuracy": ours.predictions(among).right[:, 0],
        }

    by_epoch = []
    for checkpoint in checkpoints:
        ours = Features(results, network, checkpoint, layers[0], photos)
        by_epoch.append(measures(ours, sampled))
    both = ours.usable & theirs.usable
    last = measures(ours, both)
    values = {m: np.stack([one[m] for one in (*by_epoch[:-1], last)], axis=1) for m in last}
    curves = {m: np.stack([one[m] for one in by_epoch], axis=1) for m in last if by_epoch[1:]}
    return ByNeighbours(values, curves, (ours.predictions(both), theirs.predictions(both)))
