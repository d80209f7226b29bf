"""Work for a `ModelRunner`, as plain data that can be sent to another process."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from kdviz.data.photos import Photo
from kdviz.entropy.result import TOLERANCE, EntropyMap, Request
from kdviz.errors import KdvizError
from kdviz.study.keys import file_digest, image_key
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.outputs import Comparison
from kdviz.study.study import Study

MAPS_PER_CPU_TASK, MAPS_PER_GPU_TASK = 4, 32  # at most so many are lost with a worker


@dataclass(frozen=True)
class MapTask:
    """Maps of one layer of one checkpoint.

    They are stored under `map_key` and each photo's key.
    """

    network: Network
    checkpoint: Checkpoint
    layer: str
    request: Request
    map_key: str
    photos: dict[str, Photo]


@dataclass(frozen=True)
class WeightDistanceTask:
    """How the weights moved from `checkpoint` to `after`, and the parameters behind each layer."""

    network: Network
    checkpoint: Checkpoint
    after: Checkpoint | None


@dataclass(frozen=True, eq=False)
class ControlTask:
    """Scores for one photo's map `own`, and for the maps that it is set against.

    maps: the task that made `own`. image: the photo's key.
    other: the same network's map of another photo, if the study has one.
    """

    maps: MapTask
    image: str
    photo: Photo
    own: EntropyMap
    other: EntropyMap | None

    @property
    def network(self) -> Network:
        return self.maps.network


@dataclass(frozen=True)
class OutputTask:
    """Predictions for a block of photos, by their keys, and their likeness to the teacher's."""

    comparisons: tuple[Comparison, ...]
    photos: dict[str, Photo]


@dataclass(frozen=True)
class ForegroundTask:
    """Model-labelled foregrounds for some photos, by their keys."""

    photos: dict[str, Photo]


Task = MapTask | WeightDistanceTask | ControlTask | OutputTask | ForegroundTask


class PhotoChangedError(KdvizError):
    """The file is no longer the one that the task was planned for."""


def read_photo(image: str, photo: Photo) -> Image.Image:
    """The picture whose key is `image`."""
    picture = photo.picture()
    if image_key(file_digest(photo.path), photo) != image:
        raise PhotoChangedError(f"{photo.path} changed while it was in use. Measure again.")
    return picture


def map_task(
    study: Study,
    network: Network,
    checkpoint: Checkpoint,
    layer: str,
    photos: Sequence[Photo] = (),
    repeat: int = 0,
    tolerance: float = TOLERANCE,
) -> MapTask:
    map_key = study.map_key(network, checkpoint, layer, repeat, tolerance)
    request = study.request(network, repeat, tolerance)
    return MapTask(network, checkpoint, layer, request, map_key, study.by_image_key(photos))
