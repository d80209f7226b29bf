"""Running a `ControlTask`: a photo's map is scored, and the maps that it is set against."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from torch import nn

from kdviz.controls.grad_cam import grad_cam
from kdviz.controls.pictures import edges
from kdviz.controls.removal import scored
from kdviz.controls.scores import CENTRE_DISTANCE
from kdviz.controls.untrained import untrained
from kdviz.data.images import resized
from kdviz.entropy.result import ROUGH, Progress
from kdviz.entropy.solve import entropy_maps
from kdviz.errors import KdvizError, NoMapError, Problem
from kdviz.measure.models import Models
from kdviz.measure.tasks import ControlTask, read_view
from kdviz.networks.devices import full_precision, within_memory
from kdviz.study.results import ResultBatch


def score_controls(
    models: Models, task: ControlTask, batch: ResultBatch, progress: Progress
) -> None:
    network, maps, photo = task.network, task.maps, task.photo
    model, prepare = models.load(network, maps.checkpoint), partial(models.input, network)
    try:
        picture = resized(read_view(photo), network.spec.size)
    except KdvizError as error:
        batch.problems.append(Problem("unreadable", "photo", photo.name, str(error)))
        return
    importances = {
        "entropy": -task.own.entropy,
        "edges": edges(picture),
        "centre": -CENTRE_DISTANCE,
    }
    if task.other:
        importances["other photo"] = -task.other.entropy
    with within_memory(models.device), full_precision(models.device):
        # A map that cannot be had has no score, and the report counts each row's photos.
        with suppress(NoMapError):
            importances["grad-cam"] = grad_cam(model, prepare(picture))
        with suppress(NoMapError):
            rough = replace(maps.request, tolerance=ROUGH, progress=progress)
            control, images = _untrained(model, rough.seed), prepare(picture)[None]
            (unlearned,) = entropy_maps(
                control, images, maps.layer, rough, models.device, [photo.key]
            )
            importances["untrained"] = -unlearned.entropy
        scores = scored(model, maps.layer, network.spec.relu, prepare, picture, importances)
    batch.add_controls(maps.map_key, photo.key, task.own.solver, scores)


@lru_cache(maxsize=1)
def _untrained(model: nn.Module, seed: int) -> nn.Module:
    """Only the latest is kept, since the controls go through one network at a time."""
    return untrained(model, seed)
