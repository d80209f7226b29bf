"""How like its teacher a student or a baseline is, photo by photo. None of it needs a mask."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kdviz import similarity
from kdviz.data.classes import places
from kdviz.data.photos import Photo
from kdviz.dynamics import defined_mean
from kdviz.errors import Problem, plural
from kdviz.findings.format_1 import stored_comparison
from kdviz.findings.intervals import Interval, mean_interval, share_interval
from kdviz.findings.neighbours import (
    ACCURACY_DEPENDENCE,
    SHARED_DEPENDENCE,
    ByNeighbours,
    compare_features,
    feature_layers,
    has_no_classes,
)
from kdviz.findings.predictions import Predictions, covered, prediction_problems, read_predictions
from kdviz.findings.vectors import LayerCka, cka_by_photo, kl_by_photo, layer_against_layer
from kdviz.grid import Floats
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.pairing import likeness_layers, teacher_of
from kdviz.study.photo_sets import PhotoSet
from kdviz.study.scope import Scope
from kdviz.study.study import Study

Change = Literal["lost", "gained", "inherited"]


@dataclass(frozen=True)
class Measure:
    """One way of saying how like its teacher a network is.

    dependence: the factor by which photos that vary together widen the variance of the mean.
    is_accuracy: whether it is against the photos' classes, so that higher is better, not closer.
    """

    title: str
    words: str
    interval: Callable[[Floats], Interval]
    bounds: tuple[float, float]
    higher_is_closer: bool = True
    dependence: float = 1
    is_accuracy: bool = False

    @property
    def is_share(self) -> bool:
        return self.interval is share_interval

    def of(self, values: Floats) -> Interval:
        return self.bounded(self.interval(values))

    def bounded(self, span: Interval) -> Interval:
        return Interval(*np.clip(self._widened(span), *self.bounds).tolist())

    def bounded_difference(self, span: Interval) -> Interval:
        low, high = self.bounds
        return Interval(*np.clip(self._widened(span), low - high, high - low).tolist())

    def _widened(self, span: Interval) -> list[float]:
        more = self.dependence**0.5 - 1
        return [end + more * (end - span.mean) if more else end for end in span]


MEASURES = {
    "accuracy": Measure(
        "Accuracy", "photos it gets right", share_interval, (0, 1), is_accuracy=True
    ),
    "neighbour_accuracy": Measure(
        "Neighbour accuracy",
        "photos whose nearest other photo has their class",
        share_interval,
        (0, 1),
        dependence=ACCURACY_DEPENDENCE,
        is_accuracy=True,
    ),
    "agreement": Measure("Agreement", "same top class as the teacher", share_interval, (0, 1)),
    "kl": Measure("KL", "nats from the teacher's probabilities", mean_interval, (0, np.inf), False),
    "cka": Measure("CKA", "likeness of the features, up to 1", mean_interval, (-1, 1)),
    "cosine": Measure("Cosine", "between its feature and the teacher's", mean_interval, (-1, 1)),
    "shared_neighbours": Measure(
        "Shared neighbours",
        "share of a photo's ten nearest that the teacher has too",
        mean_interval,
        (0, 1),
        dependence=SHARED_DEPENDENCE,
    ),
    "map_likeness": Measure("Map likeness", "correlation of the maps", mean_interval, (-1, 1)),
}
CHANGES: dict[Change, str] = {
    "lost": "only the teacher is right",
    "gained": "only the teacher is wrong",
    "inherited": "it repeats the teacher's mistake",
}


@dataclass(frozen=True, eq=False)
class Likeness:
    """One network against its teacher's last checkpoint.

    values: for each of `MEASURES` and for `other_maps`, photos × epochs, NaN where undefined.
        KL and CKA have values on `EARLIER_PHOTOS` photos before the last epoch.
        The two of maps have values on the sample alone. `other_maps` is the correlation with the
        teacher's maps of other photos, which the centre and the architecture give for free.
    changes: for each of `CHANGES`, 1 or 0 for each photo at the last epoch. It is NaN where either
        network cannot be judged and, for `inherited`, where the teacher made no mistake.
    by_neighbours: where either network has no classes. `changes` then go by its predictions.
    """

    network: Network
    teacher: Network
    layers: tuple[str, str] | None
    photos: Sequence[Photo]
    ours: Predictions
    theirs: Predictions
    same_classes: bool
    values: dict[str, Floats]
    changes: dict[Change, Floats]
    layer_cka: LayerCka | None
    by_neighbours: ByNeighbours | None = None

    def curve(self, measure: str) -> Floats:
        """A measure's values, photos × epochs, in which epochs compare with one another."""
        own = self.by_neighbours.curves if self.by_neighbours else {}
        return own.get(measure, self.values[measure])

    @property
    def teacher_neighbour_accuracy(self) -> float:
        own = self.by_neighbours
        return float(defined_mean(own.predictions[1].right[:, -1])) if own else np.nan


def read_likeness(study: Study, scope: Scope, every_epoch: bool = False) -> list[Likeness]:
    """Each student and baseline that has a teacher, set against it."""
    photos, every = covered(study, scope), []
    for network in study.networks.values():
        if teacher := study.networks.get(teacher_of(study.manifest, network.name) or ""):
            checkpoints = network.measured[0 if every_epoch else -1 :]
            every.append(likeness_of(study, scope, photos, network, checkpoints, teacher))
    return every


def likeness_of(
    study: Study,
    scope: Scope,
    photo_set: PhotoSet,
    network: Network,
    checkpoints: Sequence[Checkpoint],
    teacher: Network,
) -> Likeness:
    """Any two networks of a study can be compared so, from what is stored of each."""
    results, photos, taught = study.results, photo_set.counted, teacher.measured[-1]
    layers = likeness_layers(study.manifest, network.name, teacher.name)
    ours = read_predictions(study, network, photos, checkpoints)
    theirs = read_predictions(study, teacher, photos, [taught])
    order = output_order(ours, theirs)
    values = {name: np.full(ours.output.shape, np.nan) for name in (*MEASURES, "other_maps")}
    values["accuracy"] = ours.right

    if order is not None:
        measured = (ours.output >= 0) & (theirs.output >= 0)
        values["agreement"] = np.where(measured, ours.output == order[theirs.output], np.nan)
    if order is not None and not any(map(results.is_multi_label, (network, teacher))):
        targets = results.log_probabilities(teacher, taught, photos)
        for column, checkpoint in enumerate(checkpoints):
            logs = results.log_probabilities(network, checkpoint, photos)
            values["kl"][:, column] = kl_by_photo(targets, logs, order)
    matched, by_neighbours = layers, None
    put_out = feature_layers(study, (network, teacher), (ours, theirs))
    if put_out and all(put_out):
        by_neighbours = compare_features(results, photo_set, network, checkpoints, teacher, put_out)
        layers, values = matched or put_out, values | by_neighbours.values
    if layers:
        targets = results.features(teacher, taught, layers[1], photos)
        for column, checkpoint in enumerate(checkpoints):
            features = results.features(network, checkpoint, layers[0], photos)
            values["cka"][:, column] = cka_by_photo(features, targets, photos)
    if matched:
        sampled = [row for row, photo in enumerate(photos) if photo.name in scope.photos.named]
        keys = [scope.maps.key(teacher, taught, matched[1])]
        keys += [scope.maps.key(network, checkpoint, matched[0]) for checkpoint in checkpoints]
        stored = results.maps(keys, [photos[row] for row in sampled])
        unlike = stored.flagged | (stored.version != stored.version[:, :1])
        maps = np.where(unlike[..., None, None], np.nan, stored.entropy).swapaxes(0, 1)
        for column, own in enumerate(maps[1:]):
            same, others = similarity.map_correlations(own, maps[0])
            values["map_likeness"][sampled, column] = same
            values["other_maps"][sampled, column] = others

    pictured = layer_against_layer(results, network, teacher, photo_set)
    for column, checkpoint in enumerate(checkpoints):
        is_unknown = np.isnan(
            values["kl"][:, column] if order is not None else values["cka"][:, column]
        ).all()
        listed = photo_set.listed
        if is_unknown and (
            old := stored_comparison(study, network, checkpoint, teacher, layers, listed)
        ):
            rows = [bool(photo.label) or len(photos) == len(listed) for photo in listed]
            values["kl"][:, column] = np.nan if order is None else old.kl[rows]
            values["cka"][:, column] = similarity.cka(*old.hsic[:, rows])
            pictured = pictured or (old.layer_cka and LayerCka(*old.layer_cka))
    is_disputed = bool(ours.disputed or theirs.disputed)
    same_classes = order is not None or is_disputed or not (ours.outputs and theirs.outputs)
    changes = _changes(*(by_neighbours.predictions if by_neighbours else (ours, theirs)))
    return Likeness(
        network,
        teacher,
        layers,
        photos,
        ours,
        theirs,
        same_classes,
        values,
        changes,
        pictured,
        by_neighbours,
    )


def output_order(ours: Predictions, theirs: Predictions) -> NDArray[np.intp] | None:
    """For each of their outputs, the index of ours for the same class. None if the classes differ.

    Networks with as many outputs are taken to have the same classes, unless both name theirs.
    """
    if not ours.outputs or ours.outputs != theirs.outputs or ours.disputed or theirs.disputed:
        return None
    if ours.classes is None or theirs.classes is None:
        return np.arange(ours.outputs)
    order = places(theirs.classes, ours.classes)
    return order if len(set(order.tolist()) - {-1}) == ours.outputs else None


def _changes(ours: Predictions, theirs: Predictions) -> dict[Change, Floats]:
    we, they = ours.right[:, -1], theirs.right[:, -1]
    as_ours = np.append(places(theirs.classes or (), ours.classes or ()), -1)
    same = ours.output[:, -1] == as_ours[theirs.output[:, -1] if theirs.classes else -1]
    return {
        "lost": they * (1 - we),
        "gained": we * (1 - they),
        "inherited": np.where((they == 0) & np.isfinite(we), same, np.nan),
    }


def likeness_row(one: Likeness) -> dict[str, Any]:
    """A network's last checkpoint against its teacher's, with 95% intervals over photos.

    `lost` and `gained` are numbers of photos. `shared_mistakes` is a share of `teacher_mistakes`.
    """
    last = {name: values[:, -1] for name, values in one.values.items()}
    spans = {name: measure.of(last[name]) for name, measure in MEASURES.items()}
    spans["other_maps"] = MEASURES["map_likeness"].of(last["other_maps"])
    spans["shared_mistakes"] = share_interval(one.changes["inherited"])
    judged = int(np.isfinite(one.changes["lost"]).sum())
    for change in ("lost", "gained"):
        share, low, high = share_interval(one.changes[change])
        count = round(share * judged) if judged else share
        spans[change] = Interval(count, min(count, low * judged), max(count, high * judged))
    columns = {
        f"{name}{end}": value
        for name, span in spans.items()
        for end, value in zip(("", "_low", "_high"), span, strict=True)
    }
    layer, teacher_layer = one.layers or (None, None)
    return {
        "network": one.network.name,
        "role": one.network.spec.role,
        "teacher": one.teacher.name,
        "epoch": one.ours.epochs[-1],
        "layer": layer,
        "teacher_layer": teacher_layer,
        "photos": int((one.ours.output[:, -1] >= 0).sum()),
        "map_photos": int(np.isfinite(last["map_likeness"]).sum()),
        "teacher_accuracy": float(defined_mean(one.theirs.right[:, -1])),
        "teacher_neighbour_accuracy": one.teacher_neighbour_accuracy,
        "teacher_mistakes": int(np.isfinite(one.changes["inherited"]).sum()),
        **columns,
    }


@dataclass(frozen=True)
class ClassChange:
    """Of one class's `photos`, how many were lost, gained and inherited."""

    label: str
    photos: int
    lost: int
    gained: int
    inherited: int


def by_class(one: Likeness) -> list[ClassChange]:
    """A network's changes in each class. The classes that suffered most come first."""
    labels, index = np.unique([label or "" for label in one.ours.labels], return_inverse=True)
    kinds = np.isfinite(one.changes["lost"]), *(one.changes[change] == 1 for change in CHANGES)
    counts = (np.bincount(index[kind], minlength=len(labels)).tolist() for kind in kinds)
    rows = (row for row in map(ClassChange, labels.tolist(), *counts) if row.photos)
    return sorted(rows, key=lambda row: (row.gained - row.lost, -row.lost))


def likeness_problems(every: Sequence[Likeness]) -> list[Problem]:
    """Why any measure is withheld or incomplete."""
    problems = []
    for one in every:
        name, teacher = one.network.name, one.teacher.name
        if not one.same_classes:
            sentence = (
                f"{name} and {teacher} have different classes ({one.ours.outputs:,} and "
                f"{one.theirs.outputs:,}), so agreement and KL are undefined."
            )
            problems.append(Problem("not comparable", "network", name, sentence))
        problems += _feature_problems(one)
        for who, own in ((name, one.ours), (teacher, one.theirs)):
            if ((own.output[:, -1] < 0) & ~own.not_finite[:, -1]).any():
                sentence = (
                    "Some outputs are not measured, so likeness is incomplete. `kdviz measure` "
                    "adds them, if the checkpoints and photos are still there."
                )
                problems.append(Problem("not measured", "study", "", sentence))
            problems += prediction_problems(who, own)
    return list(dict.fromkeys(problems))


def _feature_problems(one: Likeness) -> Iterator[Problem]:
    """Why two networks are compared by their features alone, or not by those at all."""
    name, teacher = names = one.network.name, one.teacher.name
    if without := [*compress(names, map(has_no_classes, (one.ours, one.theirs)))]:
        sentence = (
            f"{' and '.join(without)} {'have' if without[1:] else 'has'} no classes, so there is "
            "no agreement and no KL."
        )
        if np.isfinite(one.changes["lost"]).any():
            sentence += " A photo is lost or gained by the class of its nearest other photo."
        yield Problem("remark", "network", without[0], sentence)
    if one.by_neighbours:
        for who, own in zip(names, one.by_neighbours.predictions, strict=True):
            if count := int(own.not_finite.sum()):
                photos = plural(count, "photo, which is", "photos, which are")
                sentence = f"The feature of {who} is not finite on {photos} not scored."
                yield Problem("not finite", "checkpoint", who, sentence)
    if one.layers is None:
        sentence = f"No layer of {name} matches one of {teacher}, so it has no CKA or map likeness."
        for network in (n for n in (one.network, one.teacher) if not n.spec.layers):
            sentence = (
                f"{network.name} is an exported network, which gives only its outputs. So there is "
                "no CKA and no map likeness."
            )
        yield Problem("unmatched", "network", name, sentence)
