"""Work for a `ModelRunner`, as plain data that can be sent to another process."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from PIL import Image

from kdviz.data.inputs import viewed
from kdviz.data.layouts.packings import UndecodableError
from kdviz.data.photos import SHOWN_SIDE, Photo
from kdviz.entropy.result import EntropyMap, Progress, Request, ignore_progress
from kdviz.errors import KdvizError, Problem
from kdviz.files.digests import changed, file_digest
from kdviz.grid import Floats, Singles
from kdviz.parts import Centres
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.results import PartName, ResultBatch, Signature
from kdviz.study.scope import MapSpec

MAPS_PER_CPU_TASK, MAPS_PER_GPU_TASK = 4, 32  # at most so many are lost with a worker


@dataclass(frozen=True)
class MapTask:
    """Maps of one layer of one checkpoint, which are stored under `map_key`."""

    network: Network
    checkpoint: Checkpoint
    layer: str
    request: Request
    map_key: str
    photos: Sequence[Photo]


@dataclass(frozen=True)
class WeightDistanceTask:
    """How the weights moved from `checkpoint` to `after`, and the parameters behind each layer."""

    network: Network
    checkpoint: Checkpoint
    after: Checkpoint | None


@dataclass(frozen=True, eq=False)
class ControlTask:
    """Scores for some photos' maps, and for the maps that they are set against.

    maps: the task that made each photo's `own` map.
    other: for each photo, the same network's map of another one, if the study has one.
    sample: the photos that the network's shuffled copies take their statistics from.
    """

    maps: MapTask
    own: Mapping[Photo, EntropyMap]
    other: Mapping[Photo, Floats]
    sample: Sequence[Photo]

    @property
    def network(self) -> Network:
        return self.maps.network


@dataclass(frozen=True)
class OutputTask:
    """One checkpoint's predictions on some photos.

    vectors: also keep the log-probabilities, and the features of the measured layers.
    pictured: also keep the features of the other `pictured_layers`.
    feature: also keep what a network with no classes puts out.
    fed: the same network with another normalisation or order of channels, to run it as.
    reused: the `whole_key` of each photo whose decoding a later task can use, as it is altered or
        run at several epochs.
    """

    network: Network
    checkpoint: Checkpoint
    photos: Sequence[Photo]
    vectors: bool = False
    pictured: bool = False
    feature: bool = False
    fed: Network | None = None
    reused: frozenset[str] = frozenset()


@dataclass(frozen=True)
class FactoryTask:
    """Whether a factory's network is still that of `earlier`. `imports` are as in a `Signature`."""

    network: Network
    earlier: Signature | None
    imports: dict[str, str]

    @property
    def checkpoint(self) -> Checkpoint:
        return [checkpoint for checkpoint in self.network.series if checkpoint.is_there][-1]


@dataclass(frozen=True)
class CostTask:
    """What these checkpoints cost. They are timed together, so that their times compare."""

    checkpoints: Sequence[tuple[Network, Checkpoint]]


@dataclass(frozen=True)
class ForegroundTask:
    """Model-labelled foregrounds for some photos."""

    photos: Sequence[Photo]


@dataclass(frozen=True)
class PartsTask:
    """The parts of some photos. With no `centres`, those are first found from these photos.

    named: the centres of the parts so far that have a name, each with that name.
    """

    photos: Sequence[Photo]
    centres: Centres | None = None
    named: Sequence[tuple[Singles, PartName]] = ()


Task = (
    MapTask
    | WeightDistanceTask
    | ControlTask
    | OutputTask
    | CostTask
    | FactoryTask
    | ForegroundTask
    | PartsTask
)


def read_whole(photo: Photo, side: int = SHOWN_SIDE) -> Image.Image:
    """The whole picture, if its file still has the photo's digest."""
    if not photo.is_there:
        raise KdvizError(f"{photo.name} is not here, so only what was stored of it shows.")
    if photo.packed and not photo.packed.is_exact:
        raise KdvizError(
            f"The study keeps only a preview of {photo.name}. To measure it, kdviz has to run "
            "the dataset's factory: add --allow-code."
        )
    try:
        picture = photo.whole(side)
    except KdvizError as error:
        if photo.packed:
            raise
        _require_unchanged(photo)
        raise UndecodableError(str(error)) from None
    _require_unchanged(photo)
    return picture


def read_view(photo: Photo, side: int = SHOWN_SIDE) -> Image.Image:
    """The picture that maps are made on, if its file still has the photo's digest."""
    return viewed(read_whole(photo, side), photo.view)


def readable(
    photos: Sequence[Photo],
    read: Callable[[Photo], Image.Image],
    batch: ResultBatch,
    progress: Progress = ignore_progress,
) -> Iterator[tuple[Photo, Image.Image]]:
    """Yield each photo with its picture. One that cannot be read goes to the batch's problems."""
    for done, photo in enumerate(photos):
        progress(done / len(photos))
        try:
            picture = read(photo)
        except KdvizError as error:
            batch.problems.append(Problem("unreadable", "photo", photo.name, str(error)))
        else:
            yield photo, picture


def in_groups(photos: Sequence[Photo], size: int) -> list[Sequence[Photo]]:
    return [photos[at : at + size] for at in range(0, len(photos), size)]


def _require_unchanged(photo: Photo) -> None:
    if not photo.packed and file_digest(photo.path) != photo.digest:
        raise changed(photo.path)


def map_task(
    maps: MapSpec,
    network: Network,
    checkpoint: Checkpoint,
    layer: str,
    photos: Sequence[Photo] = (),
) -> MapTask:
    map_key = maps.key(network, checkpoint, layer)
    return MapTask(network, checkpoint, layer, maps.request(network), map_key, photos)
