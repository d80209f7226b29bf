"""Running a `ControlTask`: some photos' maps are scored, and the maps they are set against."""

from dataclasses import replace
from functools import partial

from kdviz.controls.removal import Reader
from kdviz.controls.scoring import MappedPhoto, score_photos
from kdviz.entropy.result import Progress
from kdviz.measure.models import Models
from kdviz.measure.tasks import ControlTask, read_view, readable
from kdviz.study.results import ResultBatch


def score_controls(
    models: Models, task: ControlTask, batch: ResultBatch, progress: Progress
) -> None:
    network, maps = task.network, task.maps
    views = readable([*dict.fromkeys([*task.own, *task.sample])], read_view, batch)
    pictures = {photo: network.spec.input.squeezed(view) for photo, view in views}
    if not (photos := [photo for photo in task.own if photo in pictures]):
        return
    model, prepare = models.load(network, maps.checkpoint), partial(models.input, network)
    scores = score_photos(
        Reader(model, maps.layer, network.spec.relu, prepare),
        replace(maps.request, progress=progress),
        [MappedPhoto(p.key, pictures[p], task.own[p].entropy, task.other.get(p)) for p in photos],
        [pictures[photo] for photo in task.sample if photo in pictures] or [*pictures.values()],
    )
    for photo, one in zip(photos, scores, strict=True):
        batch.add_controls(maps.map_key, photo.key, task.own[photo].solver, one)
