"""Running a checkpoint on photos, and on the fixed picture that tells if a factory has changed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from kdviz.data.alterations import Cutout
from kdviz.data.images import sides
from kdviz.data.inputs import InputSpec
from kdviz.data.layouts.packings import UndecodableError
from kdviz.data.photos import Photo
from kdviz.entropy.batches import CPU_PIXELS, GPU_BATCH, free_memory
from kdviz.entropy.result import Progress
from kdviz.errors import KdvizError, Problem, without_folders
from kdviz.files.digests import key
from kdviz.measure.models import Models
from kdviz.measure.tasks import FactoryTask, OutputTask, in_groups, read_whole
from kdviz.networks.devices import full_precision, within_memory
from kdviz.networks.names import OUTPUT_LAYER
from kdviz.networks.outputs import BatchOutputs, outputs_of
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.outputs import pictured_layers
from kdviz.study.results import ResultBatch, Signature, output_source

LARGEST_CPU_BATCH = 32
BYTES_A_PIXEL = 2000  # of a GPU's memory: about four times VGG-16's two widest activations
HELD_PIXELS = 500 * 256 * 384  # about 200 MB
LATEST_PHOTOS = 32
SIGNATURE_VALUES = 256  # of the log-probabilities, and of each feature


class Shrunk(NamedTuple):
    """A photo as `InputSpec.shrunk` gives it, and the `size` that it had."""

    picture: Image.Image
    size: tuple[int, int]


class FittedPictures:
    """Photos at a network's input size.

    Those that a task calls `reused` are held, shrunk, up to `HELD_PIXELS`. Within a task the latest
    are held too, for one photo's alterations.
    """

    def __init__(self) -> None:
        self._held: dict[tuple[str, InputSpec], Shrunk] = {}
        self._pixels = 0

    def clear(self) -> None:
        self._held, self._pixels = {}, 0

    def read(
        self, task: OutputTask, batch: ResultBatch, size: int, threads: int
    ) -> Iterator[list[tuple[Photo, Image.Image]]]:
        """Give the task's photos in batches, each decoded while the one before it is in use.

        A photo that cannot be read goes to the `batch`'s problems.
        """
        spec = task.network.spec.input
        shrunk = lru_cache(LATEST_PHOTOS)(partial(self._shrunk, spec, task.reused))

        @lru_cache(LATEST_PHOTOS)
        def cut(cutout: Cutout) -> tuple[Image.Image, Image.Image]:
            picture = shrunk(cutout.photo).picture.convert("RGB")
            return picture, cutout.on(picture)

        def fitted(photo: Photo) -> Image.Image | KdvizError:
            """A photo's own fault is returned. One of the input's is raised, and ends the task."""
            try:
                source = shrunk(photo.source)
                altered = photo.altered(source.picture, cut)
            except KdvizError as error:
                return error
            return spec.fitted(altered, source.size)

        groups = in_groups(task.photos, size)
        with ThreadPoolExecutor(threads) as pool:
            started = ([(p, pool.submit(fitted, p)) for p in some] for some in groups)
            for decoding, _ in pairwise(chain(started, [[]])):
                readable = []
                for photo, future in decoding:
                    if isinstance(picture := future.result(), KdvizError):
                        _note_unreadable(photo, picture, batch)
                    else:
                        readable.append((photo, picture))
                if readable:
                    yield readable

    def _shrunk(self, spec: InputSpec, reused: frozenset[str], photo: Photo) -> Shrunk:
        if (held := self._held.get((photo.whole_key, spec))) is None:
            whole = read_whole(photo)
            held = Shrunk(spec.shrunk(whole), whole.size)
            if photo.whole_key in reused and self._pixels < HELD_PIXELS:
                self._held[photo.whole_key, spec] = held
                self._pixels += math.prod(held.picture.size)
        return held


def _note_unreadable(photo: Photo, error: KdvizError, batch: ResultBatch) -> None:
    """A file that cannot be decoded is noted for the photo itself, and not for its alterations."""
    if not isinstance(error, UndecodableError):
        batch.problems.append(Problem("failed", "photo", photo.name, str(error)))
    elif photo.source is photo:
        batch.add_unreadable(photo, without_folders(str(error)))
        batch.problems.append(Problem("left out", "photo", photo.name, str(error)))


def batch_size(spec: InputSpec, device: torch.device) -> int:
    """Choose how many photos run at once. A batch that is still too large is split as it runs."""
    pixels, free = math.prod(sides(spec.size)), free_memory(device)
    if free is None:
        return max(1, min(LARGEST_CPU_BATCH, CPU_PIXELS // pixels))
    return max(1, min(GPU_BATCH, free // (BYTES_A_PIXEL * pixels)))


def normalised(
    pictures: Iterable[Image.Image], spec: InputSpec, device: torch.device
) -> torch.Tensor:
    """Do what `InputSpec.normalised` does for a whole batch, which goes to the device as bytes."""
    pixels = torch.from_numpy(np.stack([np.atleast_3d(np.asarray(one)) for one in pictures]))
    pixels = pixels.to(device).permute(0, 3, 1, 2)
    values = (pixels.flip(1) if spec.channels == "BGR" else pixels).contiguous().float()
    mean, std = (values.new_tensor(numbers)[:, None, None] for numbers in (spec.mean, spec.std))
    return values.div_(255).sub_(mean).div_(std)


def measure_outputs(
    models: Models,
    pictures: FittedPictures,
    task: OutputTask,
    batch: ResultBatch,
    progress: Progress,
) -> None:
    network, checkpoint, spec = task.network, task.checkpoint, task.network.spec
    fed, images = task.fed or network, list[str]()

    def batches() -> Iterator[torch.Tensor]:
        device = models.device
        threads = 1 if device.type == "cpu" else torch.get_num_threads()
        for some in pictures.read(task, batch, batch_size(spec.input, device), threads):
            progress(len(images) / len(task.photos))
            images.extend(photo.whole_key for photo, _ in some)
            yield normalised((one for _, one in some), fed.spec.input, device)

    every = pictured_layers(network, models.shapes(network, checkpoint))
    layers = [x for x in every if (task.vectors if x in spec.layers else task.pictured)]
    parts = run(models, network, checkpoint, batches(), layers)
    models.describe(network, checkpoint, batch)
    if not parts:
        return
    logs = np.concatenate([part.log_probabilities for part in parts])
    batch.add_predictions(fed, checkpoint, images, logs)
    if parts[0].independent:
        batch.add_independent(network)
    if task.vectors:
        batch.add_vectors(output_source(network, checkpoint), images, logs)
    if (task.vectors or task.feature) and not logs.shape[1] and OUTPUT_LAYER not in layers:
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
