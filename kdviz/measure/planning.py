"""What a study lacks, in an order that loads each checkpoint once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from kdviz.data.dataset import lot
from kdviz.entropy.result import SOLVER_VERSIONS
from kdviz.measure.tasks import (
    ControlTask,
    ForegroundTask,
    MapTask,
    OutputTask,
    Task,
    WeightDistanceTask,
    map_task,
)
from kdviz.study.keys import key
from kdviz.study.model_labels import MODEL_LABELLED
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.outputs import Comparison, comparisons, read_blocks
from kdviz.study.study import Study

OUTDATED = (
    "Some maps were made by another version of the solver. `kdviz measure --refresh` renews them."
)
OUTPUT_BLOCK = 512  # photos that are held at once, and among which CKA compares
CHECKPOINTS_PER_TASK = 8  # each task runs the teacher again, and is lost if it is interrupted
FOREGROUNDS_PER_TASK = 16


@dataclass(frozen=True)
class Plan:
    """Of the `wanted` maps, some are `missing`, and some `outdated`: of another solver version.

    `lacks_distance` is whether a weight distance is not known yet.
    `lost` maps are not among the wanted: they were never measured, and their checkpoint is gone.
    """

    wanted: int
    missing: int
    outdated: int
    lacks_distance: bool
    lost: int

    @property
    def stored(self) -> int:
        return self.wanted - self.missing


def plan(study: Study, noise: bool = False) -> Plan:
    """`noise` adds the maps of the re-measured ρ: each last checkpoint, a seed for every epoch."""
    wanted = missing = outdated = lost = 0
    lacks_distance, current = False, SOLVER_VERSIONS[study.manifest.method]
    for network, checkpoint, after in _visits(study):
        lacks_distance = lacks_distance or _lacks_distance(
            study, WeightDistanceTask(network, checkpoint, after)
        )
        for layer, repeat in _stages(network, checkpoint, noise):
            solvers = study.store.solvers(study.map_key(network, checkpoint, layer, repeat))
            images = study.image_keys(study.counted if repeat else study.listing.photos)
            versions = list(map(solvers.get, images))
            if not checkpoint.is_there:
                lost += 0 if repeat else versions.count(None)
                wanted += len(versions) - versions.count(None)
                continue
            wanted += len(versions)
            missing += versions.count(None)
            outdated += len(versions) - versions.count(None) - versions.count(current)
    return Plan(wanted, missing, outdated, lacks_distance, lost)


def lost_words(count: int) -> str:
    return f"{count:,} maps cannot be measured, because their checkpoints are gone."


def pending_tasks(study: Study, refresh: bool = False, noise: bool = False) -> Iterator[Task]:
    """Tasks are made one at a time, so each skips maps that another process has stored since."""
    for network, checkpoint, after in _visits(study):
        if _lacks_distance(study, distance_task := WeightDistanceTask(network, checkpoint, after)):
            yield distance_task
        for layer, repeat in _stages(network, checkpoint, noise) if checkpoint.is_there else ():
            photos = study.counted if repeat else study.listing.photos
            yield _undone(
                study, map_task(study, network, checkpoint, layer, photos, repeat), refresh
            )


def pending_foregrounds(study: Study) -> list[ForegroundTask]:
    bare = list(filter(study.wants_model_label, study.listing.photos))
    found = study.store.records(MODEL_LABELLED) if bare else {}
    todo = [pair for pair in study.by_image_key(bare).items() if pair[0] not in found]
    starts = range(0, len(todo), FOREGROUNDS_PER_TASK)
    return [ForegroundTask(dict(todo[at : at + FOREGROUNDS_PER_TASK])) for at in starts]


def lacks_outputs(study: Study, comparison: Comparison) -> bool:
    """It fingerprints the photos beyond the sample only if some outputs are stored."""
    if not (done := _with_outputs(study, comparison)):
        return bool(study.photos)
    return not done.issuperset(study.photo_index.unsampled.keys.values())


def pending_outputs(study: Study) -> list[OutputTask]:
    """Blocks of near-equal size, each with some of the checkpoints that lack any of its photos."""
    wanted = {c.kind: c for c in _runnable(study)}
    if not wanted:
        return []
    whole = study.with_all_photos()
    photos = sorted(whole.listing.photos, key=lambda photo: lot(photo.name))
    by_image = list(whole.by_image_key(photos).items())
    done = {kind: _with_outputs(study, c) for kind, c in wanted.items()}
    blocks, tasks = -(-len(by_image) // OUTPUT_BLOCK), []
    for first in range(blocks):
        block = dict(by_image[first::blocks])
        lacking = [c for kind, c in wanted.items() if not done[kind].issuperset(block)]
        for at in range(0, len(lacking), CHECKPOINTS_PER_TASK):
            tasks.append(OutputTask(tuple(lacking[at : at + CHECKPOINTS_PER_TASK]), block))
    return tasks


def can_measure_outputs(study: Study) -> bool:
    """Whether any are missing that can still be had."""
    return any(lacks_outputs(study, c) for c in _runnable(study))


def _runnable(study: Study) -> list[Comparison]:
    """Teachers first. One whose teacher's checkpoint is gone still gets its predictions."""
    every = [c for network in study.networks.values() for c in comparisons(study, network)]
    return [
        c if c.teacher and c.teacher.measured[-1].is_there else c.without_teacher
        for c in sorted(every, key=lambda c: c.teacher is not None)
        if c.checkpoint.is_there
    ]


def _with_outputs(study: Study, comparison: Comparison) -> set[str]:
    return {image for block in read_blocks(study, comparison) for image in block.images}


def missing_controls(study: Study) -> int:
    """How many photos are still to be scored, summed over the networks."""
    images = set(study.image_keys(study.counted))
    return sum(len(images - study.controls(n).keys()) for n in _loadable(study))


def pending_controls(study: Study) -> Iterator[ControlTask]:
    """A task for each photo that has its map and no scores.

    Its "other photo" is the next in an order that has nothing to do with names or classes.
    """
    photos = sorted(study.counted, key=lambda photo: lot(photo.name))
    by_image = study.by_image_key(photos)
    for network in _loadable(study):
        task, scored = map_task(study, network, *network.controlled), study.controls(network)
        maps = {i: own for i in by_image if (own := study.store.map(task.map_key, i))}
        images = list(maps)
        for image, other in zip(images, images[1:] + images[:1], strict=True):
            if image not in scored:
                elsewhere = None if other == image else maps[other]
                yield ControlTask(task, image, by_image[image], maps[image], elsewhere)


def _loadable(study: Study) -> list[Network]:
    return [network for network in study.networks.values() if network.measured[-1].is_there]


def _undone(study: Study, task: MapTask, refresh: bool) -> MapTask:
    """The task without the photos that have their map."""
    solvers, current = study.store.solvers(task.map_key), SOLVER_VERSIONS[task.request.method]
    done = {image for image, solver in solvers.items() if solver == current or not refresh}
    return replace(task, photos={i: p for i, p in task.photos.items() if i not in done})


def _visits(study: Study) -> Iterator[tuple[Network, Checkpoint, Checkpoint | None]]:
    """Each checkpoint with the one after it, last first: the comparison shows before the curves.

    Runs are interleaved in twos. With more, the runner would have unloaded the later checkpoint
    by the time that the weight distance needs it.
    """
    runs = [network for network in study.networks.values() if len(network.measured) > 1]
    for network in study.networks.values():
        if len(network.measured) == 1:
            yield network, network.measured[0], None
    for first in range(0, len(runs), 2):
        abreast = zip_longest(*map(_backwards, runs[first : first + 2]))
        yield from filter(None, chain.from_iterable(abreast))


def _backwards(network: Network) -> Sequence[tuple[Network, Checkpoint, Checkpoint | None]]:
    afters = [*network.series[1:], None]
    return [(network, *both) for both in zip(network.series, afters, strict=True)][::-1]


def _stages(network: Network, checkpoint: Checkpoint, noise: bool) -> list[tuple[str, int]]:
    """The layers and repeats wanted of a checkpoint."""
    again = noise and checkpoint == network.measured[-1]
    repeats = len(network.measured) if again else int(checkpoint in network.measured)
    return [(layer, repeat) for repeat in range(repeats) for layer in network.spec.layers]


def _lacks_distance(study: Study, distance_task: WeightDistanceTask) -> bool:
    network, store = distance_task.network, study.store
    if not all(c.is_there for c in (distance_task.checkpoint, distance_task.after) if c):
        return False
    if distance_task.after:
        return store.movement(distance_task.checkpoint.weights, distance_task.after.weights) is None
    layers = network.spec.layers if len(network.measured) > 1 else ()
    return any(store.record("w", key(network.architecture, layer)) is None for layer in layers)
