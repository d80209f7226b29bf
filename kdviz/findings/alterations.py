"""What a network makes of altered photos, beside what it makes of them as they are."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kdviz import similarity
from kdviz.data.alterations import Alteration
from kdviz.data.photos import Photo
from kdviz.dynamics import defined_mean
from kdviz.findings.intervals import UNKNOWN, Interval
from kdviz.findings.likeness import output_order
from kdviz.findings.margins import Tally, lower_bound
from kdviz.findings.neighbours import ACCURACY_DEPENDENCE, Features, has_no_classes
from kdviz.findings.predictions import Predictions, covered, read_predictions
from kdviz.grid import Floats
from kdviz.networks.names import OUTPUT_LAYER
from kdviz.study.altered import AlteredPhotos, altered_photos
from kdviz.study.networks import Network
from kdviz.study.pairing import teacher_of
from kdviz.study.results import NOT_MEASURED
from kdviz.study.scope import Scope
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Altered:
    """One network's last checkpoint under one alteration. All of a study's have the same photos.

    photos: as they are. altered_photos: the same, whose `picture()` shows the alteration.
    before, after: the predictions on each, with one epoch. A network with no classes takes a
        photo for the class of the nearest other unaltered one.
    cosine: for such a network alone, between each photo's two features.
    """

    alteration: Alteration
    photos: list[Photo]
    altered_photos: list[Photo]
    before: Predictions
    after: Predictions
    cosine: Floats | None = None

    @property
    def changes(self) -> Floats:
        """For each photo, 1 if it becomes right, −1 if wrong, and NaN if it is not judged."""
        return np.asarray(self.after.right[:, 0] - self.before.right[:, 0])

    @property
    def tally(self) -> Tally:
        changes = self.changes
        counts = (int(one.sum()) for one in (np.isfinite(changes), changes < 0, changes > 0))
        photos, lost, gained = counts
        return Tally(photos, lost, gained, 1 if self.cosine is None else ACCURACY_DEPENDENCE)

    @property
    def change(self) -> Interval:
        """The change in accuracy, with the gate's exact 95% interval for paired photos."""
        if not (tally := self.tally).photos:
            return UNKNOWN
        back = tally.reversed
        return Interval(back.drop, lower_bound(back, 0.025), -lower_bound(tally, 0.025))


@dataclass(frozen=True)
class AlterationRow:
    """One network under one alteration, on the photos that are measured with it and without.

    agreement: with its teacher, on the altered photos.
    unchanged: the share of photos on which its own answer stays the same.
    """

    network: str
    alteration: str
    photos: int
    accuracy: float
    agreement: float
    change: float
    change_low: float
    change_high: float
    unaltered_accuracy: float
    unchanged: float
    cosine: float


def read_alterations(study: Study, scope: Scope, network: Network) -> list[Altered]:
    """Read each alteration that has been measured for the network, on any of its photos."""
    return _read(study, altered_photos(study, covered(study, scope)), network)


def alteration_rows(study: Study, scope: Scope) -> list[AlterationRow]:
    altered, rows = altered_photos(study, covered(study, scope)), []
    every = {name: _read(study, altered, network) for name, network in study.networks.items()}
    for name, own in every.items():
        taught = {t.alteration: t for t in every.get(teacher_of(study.manifest, name) or "", ())}
        rows += [_row(name, one, taught.get(one.alteration)) for one in own]
    return rows


def _row(network: str, one: Altered, teacher: Altered | None) -> AlterationRow:
    before, after, judged = one.before.output[:, 0], one.after.output[:, 0], one.changes
    both = (before >= 0) & (after >= 0) if one.cosine is None else np.isfinite(one.cosine)
    agreement = math.nan
    is_of_classes = teacher and one.cosine is None and teacher.cosine is None
    if teacher and is_of_classes and (order := output_order(one.after, teacher.after)) is not None:
        theirs = teacher.after.output[:, 0]
        agreement = _mean((after == order[theirs])[both & (theirs >= 0)])
    return AlterationRow(
        network,
        one.alteration.name,
        int(both.sum()),
        _mean(one.after.right[np.isfinite(judged), 0]),
        agreement,
        *one.change,
        _mean(one.before.right[np.isfinite(judged), 0]),
        _mean((before == after)[(before >= 0) & (after >= 0)]),
        math.nan if one.cosine is None else float(defined_mean(one.cosine)),
    )


def _mean(values: NDArray[np.generic]) -> float:
    return float(values.astype(float).mean()) if len(values) else math.nan


def _read(study: Study, altered: AlteredPhotos, network: Network) -> list[Altered]:
    """All the predictions are read at once, since each read goes through all that are stored."""
    sample, sets = altered.sample, altered.by_alteration
    photos = [*sample, *(photo for own in sets.values() for photo in own.values())]
    said = read_predictions(study, network, photos, network.measured[-1:])
    every, start = [], len(sample)
    for alteration, own in sets.items():
        rows, later = np.array(list(own)), start + np.arange(len(own))
        start += len(own)
        if (said.output[later] >= 0).any():
            pair = _of_photos(said, rows), _of_photos(said, later)
            every.append(Altered(alteration, [sample[row] for row in own], [*own.values()], *pair))
    return list(_by_neighbours(study, network, sample, every)) if has_no_classes(said) else every


def _by_neighbours(
    study: Study, network: Network, sample: Sequence[Photo], every: Sequence[Altered]
) -> Iterator[Altered]:
    def features(photos: Sequence[Photo]) -> Features:
        return Features(study.results, network, network.measured[-1], OUTPUT_LAYER, photos)

    plain, place = features(sample), {photo.name: row for row, photo in enumerate(sample)}
    said = plain.predictions(plain.usable)
    known = said.output[:, 0] >= 0
    classes = np.searchsorted(said.classes or (), [photo.label or "" for photo in sample])
    for one in every:
        rows = np.array([place[photo.name] for photo in one.photos])
        before, own = _of_photos(said, rows), features(one.altered_photos)
        usable = own.usable & plain.usable[rows]
        output, cosine = np.full(len(rows), NOT_MEASURED), np.full(len(rows), np.nan)
        if usable.any():
            unaltered = plain.of(np.isin(np.arange(len(sample)), rows[usable]))
            cosine[usable] = similarity.cosine(own.of(usable), unaltered)
        if (asked := usable & known[rows]).any():
            itself = np.cumsum(known)[rows[asked]] - 1
            nearest = similarity.nearest_other(own.of(asked), plain.of(known), itself)
            output[asked] = classes[known][nearest]
        right = np.where((output >= 0) & (before.truth >= 0), output == before.truth, np.nan)
        after = replace(
            before, output=output[:, None], right=right[:, None], not_finite=own.not_finite[:, None]
        )
        yield replace(one, before=before, after=after, cosine=cosine)


def _of_photos(said: Predictions, rows: NDArray[np.intp]) -> Predictions:
    return replace(
        said,
        photos=tuple(said.photos[row] for row in rows),
        labels=tuple(said.labels[row] for row in rows),
        output=said.output[rows],
        probability=said.probability[rows],
        right=said.right[rows],
        not_finite=said.not_finite[rows],
        truth=said.truth[rows],
    )
