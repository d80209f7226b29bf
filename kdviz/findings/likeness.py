"""How like its teacher a student or a baseline is, photo by photo. None of it needs a mask."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kdviz import similarity
from kdviz.data.photos import Photo
from kdviz.dynamics import defined_mean
from kdviz.errors import some
from kdviz.findings.intervals import Interval, mean_interval, share_interval
from kdviz.findings.predictions import Predictions, covered, read_predictions
from kdviz.findings.rows import LikenessRow
from kdviz.findings.stacks import read_maps
from kdviz.grid import Floats
from kdviz.study.networks import Network
from kdviz.study.outputs import Block, Comparison, comparisons, output_order, read_blocks
from kdviz.study.study import Study

Change = Literal["lost", "gained", "inherited"]


@dataclass(frozen=True)
class Measure:
    """`higher_is_closer` also holds for accuracy, where it means better."""

    title: str
    words: str
    interval: Callable[[Floats], Interval]
    bounds: tuple[float, float]
    higher_is_closer: bool = True

    @property
    def is_share(self) -> bool:
        return self.interval is share_interval

    def of(self, values: Floats) -> Interval:
        return self.bounded(self.interval(values))

    def bounded(self, span: Interval) -> Interval:
        return Interval(*np.clip(span, *self.bounds).tolist())

    def bounded_difference(self, span: Interval) -> Interval:
        low, high = self.bounds
        return Interval(*np.clip(span, low - high, high - low).tolist())


MEASURES = {
    "accuracy": Measure("Accuracy", "photos it gets right", share_interval, (0, 1)),
    "agreement": Measure("Agreement", "same top class as the teacher", share_interval, (0, 1)),
    "kl": Measure("KL", "nats from the teacher's probabilities", mean_interval, (0, np.inf), False),
    "cka": Measure("CKA", "likeness of the features, up to 1", mean_interval, (-1, 1)),
    "map_likeness": Measure("Map likeness", "correlation of the maps", mean_interval, (-1, 1)),
}
CHANGES: dict[Change, str] = {
    "lost": "only the teacher is right",
    "gained": "only the teacher is wrong",
    "inherited": "it repeats the teacher's mistake",
}


@dataclass(frozen=True, eq=False)
class LayerCka:
    """`values` is the network's layers × the teacher's, each from the input on."""

    layers: list[str]
    teacher_layers: list[str]
    values: Floats


@dataclass(frozen=True, eq=False)
class Likeness:
    """One network against its teacher's last checkpoint.

    values: for each of `MEASURES` and for `other_maps`, photos × epochs, NaN where undefined.
        The two of maps have values on the sample alone. `other_maps` is the correlation with the
        teacher's maps of other photos, which the centre and the architecture give for free.
    changes: for each of `CHANGES`, 1 or 0 for each photo at the last epoch. It is NaN where either
        network cannot be judged and, for `inherited`, where the teacher made no mistake.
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


def read_likeness(study: Study, every_epoch: bool = False) -> list[Likeness]:
    """Of each student and baseline that has a teacher."""
    whole = covered(study)
    teachers: dict[str, Predictions] = {}
    every = []
    for network in study.networks.values():
        steps = comparisons(study, network)[0 if every_epoch else -1 :]
        if teacher := steps[-1].teacher:
            if teacher.name not in teachers:
                last = teacher.measured[-1:]
                teachers[teacher.name] = read_predictions(whole, teacher, whole.counted, last)
            every.append(_likeness(study, whole, steps, teacher, teachers[teacher.name]))
    return every


def _likeness(
    study: Study, whole: Study, steps: list[Comparison], teacher: Network, theirs: Predictions
) -> Likeness:
    network, photos = steps[-1].network, whole.counted
    ours = read_predictions(whole, network, photos, [c.checkpoint for c in steps])
    order = output_order(ours.classes, theirs.classes, ours.outputs, theirs.outputs)
    values = {name: np.full(ours.output.shape, np.nan) for name in (*MEASURES, "other_maps")}
    values["accuracy"] = ours.right
    if order:
        measured = (ours.output >= 0) & (theirs.output >= 0)
        agreed = ours.output == np.array(order)[theirs.output]
        values["agreement"] = np.where(measured, agreed, np.nan)

    images, blocks = whole.image_keys(photos), []
    for column, c in enumerate(steps):
        blocks = read_blocks(study, c)
        kl, *hsic = _by_photo(blocks, images)
        values["kl"][:, column] = kl if order else np.nan
        values["cka"][:, column] = similarity.cka(*hsic)
    if layers := steps[-1].layers:
        sampled = [row for row, photo in enumerate(photos) if photo.name in study.photos]
        keys = [study.map_key(teacher, teacher.measured[-1], layers[1])]
        keys += [study.map_key(network, c.checkpoint, layers[0]) for c in steps]
        taught, *maps = read_maps(study, keys, [photos[row] for row in sampled])[0].swapaxes(0, 1)
        for column, own in enumerate(maps):
            correlations = similarity.map_correlations(own, taught)
            values["map_likeness"][sampled, column], values["other_maps"][sampled, column] = (
                correlations
            )
    changes, pictured = _changes(ours, theirs), _layer_cka(blocks, set(images))
    same = order is not None or not (ours.outputs and theirs.outputs)
    return Likeness(network, teacher, layers, photos, ours, theirs, same, values, changes, pictured)


def _by_photo(blocks: list[Block], images: list[str]) -> Floats:
    """KL and the three HSICs, as 4 × images. A later block overrules an earlier."""
    values, rows = np.full((4, len(images) + 1), np.nan), {i: row for row, i in enumerate(images)}
    for block in blocks:
        places = [rows.get(image, -1) for image in block.images]  # the last column takes the rest
        if block.kl:
            values[0, places] = np.array(block.kl, dtype=float)
        if block.hsic:
            values[1:, places] = np.array(block.hsic, dtype=float)
    return values[:, [rows[image] for image in images]]


def _layer_cka(blocks: list[Block], images: set[str]) -> LayerCka | None:
    """The mean over the newest blocks that cover these images."""
    newest: list[Block] = []
    for block in reversed(blocks):
        fits = not newest or block.layers == newest[0].layers
        if block.layers and fits and not images.isdisjoint(block.images):
            newest.append(block)
            images = images.difference(block.images)
    if not (newest and newest[0].layers):
        return None
    values = defined_mean(np.array([block.layer_cka for block in newest], dtype=float))
    return LayerCka(newest[0].layers[0], newest[0].layers[1], values)


def _changes(ours: Predictions, theirs: Predictions) -> dict[Change, Floats]:
    we, they = ours.right[:, -1], theirs.right[:, -1]
    answers = zip(ours.output[:, -1].tolist(), theirs.output[:, -1].tolist(), strict=True)
    same = np.array([ours.name(a) == theirs.name(b) for a, b in answers], dtype=bool)
    return {
        "lost": they * (1 - we),
        "gained": we * (1 - they),
        "inherited": np.where((they == 0) & np.isfinite(we), same, np.nan),
    }


def likeness_row(one: Likeness) -> LikenessRow:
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
    return LikenessRow(
        network=one.network.name,
        role=one.network.spec.role,
        teacher=one.teacher.name,
        layer=layer,
        teacher_layer=teacher_layer,
        photos=int((one.ours.output[:, -1] >= 0).sum()),
        map_photos=int(np.isfinite(last["map_likeness"]).sum()),
        teacher_accuracy=float(defined_mean(one.theirs.right[:, -1])),
        teacher_mistakes=int(np.isfinite(one.changes["inherited"]).sum()),
        **columns,
    )


@dataclass(frozen=True)
class ClassChange:
    """Of one class's `photos`, how many were lost, gained and inherited: a mean over runs."""

    label: str
    photos: int
    lost: float
    gained: float
    inherited: float


def by_class(runs: Sequence[Likeness]) -> list[ClassChange]:
    """The classes that suffered most come first."""
    labels, index = np.unique([label or "" for label in runs[0].ours.labels], return_inverse=True)

    def summed(values: Floats) -> list[float]:
        return list(np.bincount(index, np.nan_to_num(values), len(labels)).tolist())

    judged = summed(np.isfinite(runs[0].changes["lost"]).astype(float))
    counts = [summed(np.mean([one.changes[c] for one in runs], axis=0)) for c in CHANGES]
    rows = [
        ClassChange(label, int(photos), *changed)
        for label, photos, *changed in zip(labels.tolist(), judged, *counts, strict=True)
        if photos
    ]
    return sorted(rows, key=lambda row: (row.gained - row.lost, -row.lost))


def likeness_notes(every: Sequence[Likeness]) -> Iterator[str]:
    unjudged: dict[int, dict[str, None]] = {}  # the networks that leave out so many photos
    for one in every:
        name, teacher, last = one.network.name, one.teacher.name, one.ours.output[:, -1]
        if not one.same_classes:
            yield (
                f"{name} and {teacher} have different classes ({one.ours.outputs:,} and "
                f"{one.theirs.outputs:,}), so agreement and KL are undefined."
            )
        if one.layers is None:
            yield f"No layer of {name} matches one of {teacher}, so it has no CKA or map likeness."
        if (last < 0).any() or (one.same_classes and np.isnan(one.values["kl"][:, -1]).all()):
            yield (
                "Some outputs are not measured, so likeness is incomplete. `kdviz measure` adds "
                "them, if the checkpoints are still there."
            )
        for who, predictions in ((name, one.ours), (teacher, one.theirs)):
            labelled = np.array(list(map(bool, predictions.labels)), dtype=bool)
            measured = labelled & (predictions.output[:, -1] >= 0)
            if count := int(np.isnan(predictions.right[measured, -1]).sum()):
                unjudged.setdefault(count, {})[who] = None
    for count, names in unjudged.items():
        yield (
            f"Accuracy leaves out {count:,} photos for {some(names)}: their classes are not among "
            "the names of the outputs, which are `classes` in study.toml."
        )
