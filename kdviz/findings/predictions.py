"""A network's stored predictions as arrays, and whether each is right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kdviz.data.classes import places
from kdviz.data.photos import Photo
from kdviz.errors import Problem, plural, some
from kdviz.grid import Cells, Floats
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.pairing import teacher_of
from kdviz.study.photo_sets import PhotoSet
from kdviz.study.results import NOT_FINITE, NOT_MEASURED
from kdviz.study.scope import Scope
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Predictions:
    """What one network takes each photo for. The arrays are photos × epochs.

    photos, labels: each photo's name, and its class or None.
    classes: the names of the network's outputs, if they are known. `outputs` is their number.
    output: the index of the likeliest output, or −1 where the photo is not measured.
    probability: of that output.
    right: 1 or 0. It is NaN where not measured, and where the label is a class neither of the
        network nor of its teacher. A class that only the teacher has is wrong.
    not_finite: where the outputs held NaN. Those count as not measured.
    truth: for each photo, the output that is its class, or −1.
    disputed: why it has no `classes`, where the photos speak against their order.
    """

    photos: tuple[str, ...]
    labels: tuple[str | None, ...]
    epochs: tuple[int | None, ...]
    classes: tuple[str, ...] | None
    outputs: int
    output: NDArray[np.int64]
    probability: Floats
    right: Floats
    not_finite: Cells
    truth: NDArray[np.intp]
    disputed: Problem | None = None

    def name(self, output: int) -> str:
        return self.classes[output] if self.classes else f"class {output}"

    def marked(self, photo: int, epoch: int = -1) -> str:
        """The predicted class, after a tick or a cross where it can be judged."""
        if not self.outputs or (output := self.output[photo, epoch]) < 0:
            return ""
        return {1: "✓ ", 0: "✗ "}.get(self.right[photo, epoch], "") + self.name(output)


def covered(study: Study, scope: Scope) -> PhotoSet:
    """All the photos, once any outputs are stored. Until then, the sample.

    So a large dataset is not read file by file merely to show that nothing is measured.
    """
    return scope.all_photos if study.results.cover_all_photos() else scope.photos


def read_predictions(
    study: Study, network: Network, photos: Sequence[Photo], checkpoints: Sequence[Checkpoint]
) -> Predictions:
    stored = [study.results.predictions(network, checkpoint, photos) for checkpoint in checkpoints]
    output = np.stack([one.output for one in stored], axis=1)
    not_finite, outputs = output == NOT_FINITE, max(one.outputs for one in stored)
    output[not_finite] = NOT_MEASURED
    classes, labels = study.class_names(network, outputs), tuple(photo.label for photo in photos)
    truth = places(labels, classes or ())
    first = {name: place for place, name in reversed(list(enumerate(classes or ())))}
    said = np.array([*(first[name] for name in classes or ()), -1])  # two outputs can share a name
    right = (said[output if classes else -1] == said[truth][:, None]) & (truth >= 0)[:, None]
    known = truth >= 0
    teacher = study.networks.get(teacher_of(study.manifest, network.name) or "")
    if teacher and known.any() and not known.all():
        taught = study.results.predictions(teacher, teacher.measured[-1], photos).outputs
        known |= places(labels, study.class_names(teacher, taught) or ()) >= 0
    return Predictions(
        tuple(photo.name for photo in photos),
        labels,
        tuple(checkpoint.epoch for checkpoint in checkpoints),
        tuple(classes) if classes else None,
        outputs,
        output,
        np.stack([one.probability for one in stored], axis=1),
        np.where((output >= 0) & known[:, None], right, np.nan),
        not_finite,
        truth,
        found.problem(network.name) if (found := study.dispute(network)) else None,
    )


def prediction_problems(name: str, one: Predictions) -> Iterator[Problem]:
    """The outputs of a network's last checkpoint that are not finite, and the classes it lacks."""
    if count := int(one.not_finite[:, -1].sum()):
        sentence = (
            f"The outputs of {name} are not finite on "
            f"{plural(count, 'photo, which is', 'photos, which are')} not scored."
        )
        yield Problem("not finite", "checkpoint", name, sentence)
    if one.disputed:
        yield one.disputed
        return
    lacking = (one.truth < 0) & (one.output[:, -1] >= 0) & (one.outputs > 0)
    is_wrong = np.isfinite(one.right[:, -1])
    for rows, words, fate in (
        (is_wrong, ("photo counts", "photos count"), "as wrong"),
        (~is_wrong, ("photo is", "photos are"), "left out of its accuracy"),
    ):
        if labels := [one.labels[row] for row in np.flatnonzero(lacking & rows) if one.labels[row]]:
            sentence = (
                f"{name} has no output for {some(dict.fromkeys(labels))}, so "
                f"{plural(len(labels), *words)} {fate}. "
                "The names of its outputs are `classes` in study.toml."
            )
            yield Problem("unmatched", "network", name, sentence)
