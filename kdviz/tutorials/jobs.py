"""The live experiments as work for the job process. Only running one imports PyTorch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kdviz.data.photos import Photo
from kdviz.files.paths import DEMO
from kdviz.grid import Cells, Floats
from kdviz.measure.job_process import Reporter
from kdviz.measure.tasks import MapTask, map_task, read_view
from kdviz.study.networks import Network
from kdviz.study.study import Study
from kdviz.tutorials.distil.results import STEPS, Distilled, Recipe
from kdviz.tutorials.results import Disturbance, Drift, Normalised, Race, TrainModeMaps

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner


def warm_up(runner: "ModelRunner", progress: Reporter) -> None:
    """Take a few training steps and make one map, since the first of each loads much of PyTorch."""
    from kdviz.tutorials.distil.training import Pair

    next(Pair(Recipe(100, 0)).train())
    demo = Study(DEMO)
    student, scope = demo.network("student"), demo.scope()
    task, photo = map_task(scope.maps, student, *student.controlled), scope.photos.shown[0]
    runner.map_of(task, read_view(photo), photo.key, progress)


def distil(recipe: Recipe, _: "ModelRunner", progress: Reporter) -> Distilled:
    from kdviz.tutorials.distil.copying import mapped
    from kdviz.tutorials.distil.training import Pair

    pair = Pair(recipe)
    for standing in pair.train():
        progress.show(standing)
        progress(standing.steps[-1] / STEPS)
    return mapped(pair, standing) if recipe.copies_feature else standing


def disturb(
    task: MapTask,
    photo: Photo,
    region: Cells,
    sigma: float,
    runner: "ModelRunner",
    progress: Reporter,
) -> Disturbance:
    from kdviz.tutorials.noise import disturb

    return disturb(runner, task, read_view(photo), region, sigma, progress)


def grow(task: MapTask, photo: Photo, runner: "ModelRunner", progress: Reporter) -> Floats:
    from kdviz.tutorials.noise import grow

    return grow(runner, task, read_view(photo), photo.key, progress)


def step_through(
    network: Network,
    layer: str,
    channel: int,
    photos: Sequence[Photo],
    settings: tuple[float, float, float],
    runner: "ModelRunner",
    _: Reporter,
) -> Normalised:
    """`settings` are γ, β and ε."""
    from kdviz.tutorials.normalising import step_through

    pictures = [photo.picture() for photo in photos]
    return step_through(runner, network, layer, channel, pictures, *settings)


def race(
    rate: float, batch: int, before_relu: bool, seed: int, _: "ModelRunner", progress: Reporter
) -> Race:
    from kdviz.tutorials.race import race

    for standing in race(rate, batch, before_relu, seed):
        progress.show(standing)
        progress(standing.normed.steps[-1] / standing.last_step)
    return standing


def drift(
    networks: Sequence[Network], layer: str, runner: "ModelRunner", progress: Reporter
) -> list[Drift]:
    from kdviz.tutorials.normalising import drift

    return drift(runner, networks, layer, progress)


def train_mode_maps(
    task: MapTask, photo: Photo, other: Photo, runner: "ModelRunner", progress: Reporter
) -> TrainModeMaps:
    from kdviz.tutorials.normalising import train_mode_maps

    return train_mode_maps(runner, task, read_view(photo), other.picture(), progress)
