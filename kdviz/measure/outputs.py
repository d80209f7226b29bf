"""Running a checkpoint on photos, and on the fixed picture that tells if a factory has changed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from PIL import Image

from kdviz.data.images import sides
from kdviz.data.inputs import InputSpec
from kdviz.data.photos import Photo
from kdviz.entropy.result import Progress
from kdviz.errors import KdvizError, Problem, without_folders
from kdviz.files.digests import key
from kdviz.measure.models import Models
from kdviz.measure.tasks import FactoryTask, OutputTask, UndecodableError, read_whole
from kdviz.networks.devices import full_precision, within_memory
from kdviz.networks.names import OUTPUT_LAYER
from kdviz.networks.outputs import BatchOutputs, outputs_of
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.outputs import pictured_layers
from kdviz.study.results import ResultBatch, Signature, output_source

BATCH_PIXELS, LARGEST_BATCH = 4 * 224**2, 32
HELD_PIXELS = 640 * 224**2  # about 130 MB
SIGNATURE_VALUES = 256  # of the log-probabilities, and of each feature


class FittedPictures:
    """Photos at a network's input size. The first are held, so epochs share the decoding."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, InputSpec], Image.Image] = {}
        self._pixels = 0

    def clear(self) -> None:
        self._held, self._pixels = {}, 0

    def read(self, task: OutputTask, batch: ResultBatch) -> Iterator[tuple[Photo, Image.Image]]:
        """Those of the task's photos that can be read. The others go to the batch's problems."""
        spec = task.network.spec.input
        for photo in task.photos:
            if (fitted := self._held.get((photo.whole_key, spec))) is None:
                try:
                    whole = read_whole(photo)
                except UndecodableError as error:
                    batch.add_unreadable(photo, without_folders(str(error)))
                    batch.problems.append(Problem("left out", "photo", photo.name, str(error)))
                    continue
                except KdvizError as error:
                    batch.problems.append(Problem("failed", "photo", photo.name, str(error)))
                    continue
                fitted = spec.fitted(whole)
                if self._pixels < HELD_PIXELS:
                    self._held[photo.whole_key, spec] = fitted
                    self._pixels += math.prod(fitted.size)
            yield photo, fitted


def measure_outputs(
    models: Models,
    pictures: FittedPictures,
    task: OutputTask,
    batch: ResultBatch,
    progress: Progress,
) -> None:
    network, checkpoint, spec = task.network, task.checkpoint, task.network.spec
    size = max(1, min(LARGEST_BATCH, BATCH_PIXELS // math.prod(sides(spec.size))))
    images: list[str] = []

    def batches() -> Iterator[torch.Tensor]:
        readable = pictures.read(task, batch)
        while some := list(islice(readable, size)):
            progress(len(images) / len(task.photos))
            images.extend(photo.whole_key for photo, _ in some)
            yield torch.from_numpy(np.stack([spec.input.normalised(one) for _, one in some]))

    every = pictured_layers(network, models.shapes(network, checkpoint))
    layers = [x for x in every if (task.vectors if x in spec.layers else task.pictured)]
    parts = run(models, network, checkpoint, batches(), layers)
    models.describe(network, checkpoint, batch)
    if not parts:
        return
    logs = np.concatenate([part.log_probabilities for part in parts])
    batch.add_predictions(network, checkpoint, images, logs)
    if parts[0].independent:
        batch.add_independent(network)
    if task.vectors:
        batch.add_vectors(output_source(network, checkpoint), images, logs)
    if task.vectors and not logs.shape[1] and OUTPUT_LAYER not in layers:
        layers.append(OUTPUT_LAYER)
    for layer in layers:  # one that gives no feature is stored with no width, as measured
        own = [part.features[layer] for part in parts if layer in part.features]
        features = np.concatenate(own) if len(own) == len(parts) else logs[:, :0]
        batch.add_vectors(output_source(network, checkpoint, layer), images, features)


def check_factory(models: Models, task: FactoryTask, batch: ResultBatch) -> None:
    """Store the network's signature, under a new version if its outputs are no longer the same."""
    network, spec = task.network, task.network.spec
    earlier = task.earlier or Signature("", task.imports, {})
    if not network.model.is_allowed(models.allowed):
        return

    def name(checkpoint: Checkpoint) -> str:
        return key(checkpoint.weights, spec.input.key_parts, spec.layers, spec.relu)

    def outputs(checkpoint: Checkpoint) -> list[float]:
        models.unload(network, checkpoint)
        (one,) = run(models, network, checkpoint, [models.trial(network)], spec.layers)
        rows = [
            row[0, :SIGNATURE_VALUES] for row in (one.log_probabilities, *one.features.values())
        ]
        return list(np.nan_to_num(np.concatenate(rows)).tolist())

    signed = [c for c in network.series if c.is_there and name(c) in earlier.outputs][-1:]
    now = {name(c): outputs(c) for c in dict.fromkeys([*signed, task.checkpoint])}
    is_same = earlier.imports == task.imports
    for checkpoint in signed:
        is_same = _are_close(earlier.outputs[name(checkpoint)], now[name(checkpoint)])
    signature = Signature(key(now), task.imports, now)
    if is_same:
        signature = Signature(earlier.version, task.imports, now | earlier.outputs)
    if signature != task.earlier:
        assert network.factory_key
        batch.add_signature(network.factory_key, signature)


def run(
    models: Models,
    network: Network,
    checkpoint: Checkpoint,
    batches: Iterable[torch.Tensor],
    layers: Sequence[str] = (),
) -> list[BatchOutputs]:
    """Every output that kdviz stores or shows comes from here."""
    model, spec, device = models.load(network, checkpoint), network.spec, models.device
    relus = {layer: spec.relu and layer in spec.layers for layer in layers}
    with within_memory(device), full_precision(device):
        return list(outputs_of(model, (images.to(device) for images in batches), relus))


def _are_close(before: list[float], now: list[float]) -> bool:
    """Whether they differ by no more than another device's rounding."""
    allowed = 1e-3 * np.abs(before).max(initial=0)
    return len(before) == len(now) and bool(np.allclose(before, now, rtol=0, atol=allowed))
