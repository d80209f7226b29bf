"""The work that the app sends to its job process. Importing this needs no PyTorch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from kdviz.data.inputs import viewed
from kdviz.data.layouts import snapshot
from kdviz.data.layouts.factory import Factory
from kdviz.data.photos import Photo
from kdviz.data.regions import Mask
from kdviz.entropy.result import EntropyMap, ignore_progress
from kdviz.measure.job_process import Reporter, Work
from kdviz.measure.measuring import Measuring, Tally, Wanted
from kdviz.measure.tasks import MapTask, OutputTask, read_view
from kdviz.networks.names import ModelName
from kdviz.networks.prediction import Prediction
from kdviz.parts import Centres, PhotoParts
from kdviz.study import authoring
from kdviz.study.manifest import Role
from kdviz.study.networks import Network
from kdviz.study.parsing import Settings
from kdviz.study.results import ResultBatch
from kdviz.study.study import Study

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

Source = Photo | Image.Image  # a study's photo is decoded in the process, and an upload is sent


@dataclass(frozen=True, eq=False)
class Mapped:
    """A new map, with what else was found out on the way.

    of_network: its layers and classes, which say nothing of the picture.
    of_photo: what a study stores of its own photo. prediction: of an upload.
    """

    map: EntropyMap
    of_network: ResultBatch
    of_photo: ResultBatch = field(default_factory=ResultBatch)
    prediction: Prediction | None = None


def make_runner(device: str | None, allowed: Sequence[ModelName], shared: bool) -> "ModelRunner":
    """A `shared` app leaves one core to those who browse."""
    import torch

    from kdviz.measure.runner import ModelRunner

    if shared:
        torch.set_num_threads(max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) - 1)))
    return ModelRunner(device, allowed)


def picture_of(source: Source, network: Network) -> Image.Image:
    """The picture that maps are made on. It is altered at the network's size, as for outputs."""
    side = network.spec.input.shorter_side
    return read_view(source, side) if isinstance(source, Photo) else source


def map_photo(
    task: MapTask, photo: Photo, predict: bool, runner: "ModelRunner", progress: Reporter
) -> Mapped:
    mapped = _map(task, picture_of(photo, task.network), photo.key, runner, progress)
    outputs = OutputTask(task.network, task.checkpoint, [photo])
    batch = runner.run(outputs, ignore_progress) if predict else ResultBatch()
    batch.add_map(task.map_key, photo.key, mapped.map, runner.device.type)
    return replace(mapped, of_photo=batch)


def map_upload(
    task: MapTask,
    whole: Image.Image,
    picture: Image.Image,
    noise_key: str,
    runner: "ModelRunner",
    progress: Reporter,
) -> Mapped:
    mapped = _map(task, picture, noise_key, runner, progress)
    return replace(mapped, prediction=runner.predict(task.network, task.checkpoint, whole))


def map_altered_upload(
    task: MapTask, photo: Photo, runner: "ModelRunner", progress: Reporter
) -> Mapped:
    whole = photo.whole(task.network.spec.input.shorter_side)
    return map_upload(task, whole, viewed(whole, photo.view), photo.key, runner, progress)


def find_object(picture: Image.Image, runner: "ModelRunner", _: Reporter) -> Mask:
    return runner.foreground(picture)


def give_parts(centres: Centres, source: Source, runner: "ModelRunner", _: Reporter) -> PhotoParts:
    picture = read_view(source) if isinstance(source, Photo) else source
    return centres.parts_of(runner.descriptors(picture))


def examine(
    settings: Settings,
    places: Sequence[Path],
    role: Role,
    photos: authoring.Photos | None,
    teachers: Sequence[authoring.Candidate],
    runner: "ModelRunner",
    _: Reporter,
) -> authoring.Candidate:
    """Load a network for the Study page, which may name only the factories that are allowed."""
    if settings.model:
        ModelName.parse(settings.model).require_allowed(runner.allowed)
    return authoring.examine(settings, places, role, photos, teachers=teachers)


def measure_study(folder: Path, wanted: Wanted) -> Work[Tally]:
    """The work of `kdviz measure`, which plans and stores by itself."""
    return partial(_measure_study, folder, wanted, set(snapshot.allowed))


def _measure_study(
    folder: Path, wanted: Wanted, datasets: set[Factory], runner: "ModelRunner", progress: Reporter
) -> Tally:
    snapshot.allowed.update(datasets)
    run = Measuring(Study(folder), lambda done, total: progress(done / max(total, 1)), wanted)
    return run.on(runner)


def _map(
    task: MapTask, picture: Image.Image, noise_key: str, runner: "ModelRunner", progress: Reporter
) -> Mapped:
    request = replace(task.request, preview=lambda maps: progress.show(maps[0].astype(float)))
    entropy_map = runner.map_of(replace(task, request=request), picture, noise_key, progress)
    runner.describe(task.network, task.checkpoint, batch := ResultBatch())
    return Mapped(entropy_map, batch)
