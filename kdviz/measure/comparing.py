"""Running an `OutputTask`: each photo is decoded once, and each teacher runs once."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from kdviz import similarity
from kdviz.data.images import InputSize, resized
from kdviz.entropy.result import Progress
from kdviz.errors import KdvizError
from kdviz.grid import Floats
from kdviz.measure.outputs import Outputs, outputs_of
from kdviz.measure.tasks import OutputTask, PhotoChangedError, read_photo
from kdviz.networks.devices import full_precision, within_memory
from kdviz.networks.layers import spaced_layers
from kdviz.networks.prediction import fitting_names
from kdviz.study.keys import key
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.outputs import Block, Comparison, output_order
from kdviz.study.result_batch import ResultBatch

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

PICTURED_LAYERS = 5  # of each network, besides the measured ones


class _Unusable(Exception):
    """A checkpoint of the comparison at hand cannot be run."""


class BlockComparer:
    """What cannot be read or loaded is a warning: the maps do not depend on it."""

    def __init__(self, runner: "ModelRunner", task: OutputTask, results: ResultBatch) -> None:
        self._runner, self._task, self._results = runner, task, results
        self._teachers = {c.teacher.name: c.teacher for c in task.comparisons if c.teacher}
        self._teacher_outputs: dict[str, Outputs] = {}
        self._unusable: set[str] = set()
        self._unreadable: list[str] = []
        self._pictures: dict[str, dict[InputSize, Image.Image]] = {}  # by image key and size

    def run(self, progress: Progress) -> None:
        self._heartbeat = partial(progress, 0)
        self._decode()
        for done, comparison in enumerate(self._task.comparisons):
            self._heartbeat = partial(progress, done / len(self._task.comparisons))
            with suppress(_Unusable):
                self._compare(comparison)

    def _decode(self) -> None:
        networks = [*self._teachers.values(), *(c.network for c in self._task.comparisons)]
        sizes = {network.spec.size for network in networks}
        for image, photo in self._task.photos.items():
            self._heartbeat()
            try:
                picture = read_photo(image, photo)
                self._pictures[image] = {size: resized(picture, size) for size in sizes}
            except KdvizError as error:
                self._results.warnings.append(f"Outputs are missing. {error}")
                if not isinstance(error, PhotoChangedError):
                    self._unreadable.append(image)

    def _compare(self, c: Comparison) -> None:
        if unread := self._unreadable:
            self._results.records[c.kind, key(*unread)] = asdict(Block(unread))
        if not (images := list(self._pictures)):
            return
        block = Block(images)
        ours = self._outputs(c.network, c.checkpoint, pictured=c.is_last and bool(c.teacher))
        if c.teacher:
            theirs = self._outputs(c.teacher, c.teacher.measured[-1], pictured=True)
            block = Block(images, self._kl(c, c.teacher, ours, theirs), *_cka(c, ours, theirs))
        self._results.records[c.kind, key(*images)] = asdict(block)

    def _outputs(self, network: Network, checkpoint: Checkpoint, pictured: bool) -> Outputs:
        """A teacher's are kept. A checkpoint that fails is reported under its own name, once."""
        identity = network.input_key(checkpoint)
        is_teacher = network.name in self._teachers and checkpoint == network.measured[-1]
        if identity in self._unusable:
            raise _Unusable
        if is_teacher and network.name in self._teacher_outputs:
            return self._teacher_outputs[network.name]
        try:
            with within_memory(self._runner.device), full_precision(self._runner.device):
                outputs = self._run(network, checkpoint, pictured or is_teacher)
        except KdvizError as error:
            self._results.warnings.append(f"Outputs are missing. {network.name}: {error}")
            self._results.note(error)
            self._unusable.add(identity)
            raise _Unusable from None
        predicted = [(identity, image) for image in self._pictures]
        self._results.predictions |= dict(zip(predicted, outputs.predictions, strict=True))
        if is_teacher:
            self._teacher_outputs[network.name] = outputs
        return outputs

    def _run(self, network: Network, checkpoint: Checkpoint, pictured: bool) -> Outputs:
        spec, model = network.spec, self._runner.load(network, checkpoint)
        self._results.records |= (records := self._runner.records(network, checkpoint))
        self._results.warnings += self._runner.warnings(network, checkpoint)
        shapes = records["layers", key(network.architecture, spec.size)]
        assert isinstance(shapes, dict)
        more = spaced_layers(shapes, PICTURED_LAYERS) if pictured else []
        in_order = [x for x in dict.fromkeys([*shapes, *spec.layers]) if x in (*more, *spec.layers)]
        return outputs_of(
            model,
            [sizes[spec.size] for sizes in self._pictures.values()],
            partial(self._runner.input, network),
            {layer: spec.relu and layer in spec.layers for layer in in_order},
            self._heartbeat,
        )

    def _kl(
        self, c: Comparison, teacher: Network, ours: Outputs, theirs: Outputs
    ) -> list[float | None] | None:
        """Where only the classes' names differ, it is stored too, since those can be corrected."""

        def names(network: Network, outputs: int) -> Sequence[str] | None:
            own = self._results.records.get(("classes", key(network.architecture, outputs)))
            lists = network.spec.classes, c.classes, own if isinstance(own, list) else None
            return fitting_names(outputs, *lists)

        n, m = ours.log_probabilities.shape[1], theirs.log_probabilities.shape[1]
        if n != m or ours.independent or theirs.independent:
            return None
        order = output_order(names(c.network, n), names(teacher, m), n, m) or list(range(n))
        return _plain(similarity.kl(theirs.log_probabilities, ours.log_probabilities[:, order]))


Table = list[list[float | None]]


def _cka(
    c: Comparison, ours: Outputs, theirs: Outputs
) -> tuple[Table | None, list[list[str]] | None, Table | None]:
    """A block's `hsic`, `layers` and `layer_cka`."""
    hsic = None
    if c.layers and c.layers[0] in ours.grams and c.layers[1] in theirs.grams:
        hsic = list(map(_plain, ours.hsics(c.layers[0], theirs, c.layers[1])))
    if not (c.is_last and ours.grams and theirs.grams):
        return hsic, None, None
    table = [
        _plain(np.array([similarity.cka(*ours.hsics(x, theirs, y)).mean() for y in theirs.grams]))
        for x in ours.grams
    ]
    return hsic, [list(ours.grams), list(theirs.grams)], table


def _plain(values: Floats) -> list[float | None]:
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values.tolist()]
