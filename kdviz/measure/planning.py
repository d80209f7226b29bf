"""What a study lacks, found from its results, in an order that loads each checkpoint once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise, zip_longest

from kdviz.controls.scores import SAMPLE_PHOTOS
from kdviz.data.photos import Photo
from kdviz.errors import plural
from kdviz.files.access import relative
from kdviz.files.digests import file_digest
from kdviz.measure.tasks import (
    ControlTask,
    CostTask,
    FactoryTask,
    ForegroundTask,
    OutputTask,
    PartsTask,
    Task,
    WeightDistanceTask,
    in_groups,
    map_task,
)
from kdviz.networks.factories import imported_neighbours
from kdviz.study.altered import altered_photos, altered_sample, keep_backgrounds, to_measure
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.other_inputs import other_inputs
from kdviz.study.outputs import EARLIER_PHOTOS, PICTURED_PHOTOS, pictured_layers
from kdviz.study.pairing import teacher_of
from kdviz.study.results import output_source
from kdviz.study.scope import MapSpec, Scope
from kdviz.study.study import Study

OUTDATED = (
    "Some maps were made by another version of the solver. `kdviz measure --refresh` renews them."
)
OUTPUTS_PER_TASK = 512  # photos
FOREGROUNDS_PER_TASK = PARTS_PER_TASK = 16
CLUSTERED = 128  # photos that parts are found from, so that memory stays flat
CONTROLS_PER_TASK = 64  # photos. Each task makes the network's untrained copies again


@dataclass(frozen=True)
class Plan:
    """Of the `wanted` maps, some are `missing`, and some `outdated`: of another solver version.

    None counts as outdated while it is of the same version as maps that cannot be renewed, since
    only so do they compare.
    `lacks_distance` is whether a weight distance is not known yet.
    `lost` maps are not among the wanted: their checkpoint or photo went before they were measured.
    """

    wanted: int
    missing: int
    outdated: int
    lacks_distance: bool
    lost: int

    @property
    def stored(self) -> int:
        return self.wanted - self.missing


def plan(study: Study, scope: Scope, noise: bool = False) -> Plan:
    """`noise` adds the maps of the re-measured ρ: each last checkpoint, a seed for every epoch."""
    wanted = missing = outdated = lost = 0
    lacks_distance, current = False, scope.maps.version
    lasting, renewable = set[int](), set[int]()  # the versions of the stored maps
    for visit in _visits(study):
        lacks_distance = lacks_distance or _lacks_distance(study, visit)
        is_there = visit.checkpoint.is_there
        for maps, layer, photos in _wanted_maps(scope, visit, noise):
            stored = study.results.versions(maps.key(visit.network, visit.checkpoint, layer))
            possible = [stored.get(photo.key) for photo in photos if is_there and photo.is_there]
            fixed = [stored.get(photo.key) for photo in photos if not (is_there and photo.is_there)]
            lost += fixed.count(None) if maps == scope.maps else 0
            wanted += len(possible) + len(fixed) - fixed.count(None)
            lasting.update(filter(None, fixed))
            renewable.update(filter(None, possible))
            missing += possible.count(None)
            outdated += len(possible) - possible.count(None) - possible.count(current)
    return Plan(wanted, missing, 0 if lasting == renewable else outdated, lacks_distance, lost)


def lost_words(count: int) -> str:
    reason = "its checkpoint or photo is" if count == 1 else "their checkpoints or photos are"
    return f"{plural(count, 'map')} cannot be measured, because {reason} gone."


def pending_maps(
    study: Study, scope: Scope, refresh: bool = False, noise: bool = False
) -> Iterator[Task]:
    """Tasks are made one at a time, so each skips maps that another process has stored since."""
    current = scope.maps.version
    for visit in _visits(study):
        if _lacks_distance(study, visit):
            yield visit
        network, checkpoint = visit.network, visit.checkpoint
        for maps, layer, photos in _wanted_maps(scope, visit, noise) if checkpoint.is_there else ():
            stored = study.results.versions(maps.key(network, checkpoint, layer))
            done = {image for image, version in stored.items() if version == current or not refresh}
            todo = [photo for photo in photos if photo.is_there and photo.key not in done]
            yield map_task(maps, network, checkpoint, layer, todo)


def pending_foregrounds(study: Study, scope: Scope) -> list[ForegroundTask]:
    todo = study.foregrounds.unlabelled(scope.photos.listed)
    return [ForegroundTask(some) for some in in_groups(todo, FOREGROUNDS_PER_TASK)]


def finding_parts(study: Study) -> PartsTask:
    """The task that finds the parts, from a random sample of the photos as in training."""
    photos = (photo for photo in study.scopes()[0].photos if photo.is_there)
    task = PartsTask(sorted(photos, key=lambda photo: photo.key)[:CLUSTERED])
    if (before := study.results.centres()) is None:
        return task
    names = study.results.part_names(before)
    return replace(task, named=[(before.directions[part], names[part]) for part in names])


def without_parts(study: Study, anew: bool = False) -> list[Photo]:
    """The photos that are still to be given their parts, in every scope."""
    centres = None if anew else study.results.centres()
    given = study.results.having_parts(centres) if centres else set()
    photos = {p.key: p for scope in study.scopes() for p in scope.photos if p.is_there}
    return [photo for image, photo in photos.items() if image not in given]


def pending_parts(study: Study) -> Iterator[PartsTask]:
    if centres := study.results.centres():
        for some in in_groups(without_parts(study), PARTS_PER_TASK):
            yield PartsTask(some, centres)


def factory_checks(study: Study) -> Iterator[FactoryTask]:
    for network in study.networks.values():
        if network.factory_key and network.model.path and any(c.is_there for c in network.series):
            neighbours = (
                imported_neighbours(network.model.path) if network.model.path.exists() else []
            )
            imports = {relative(path, study.folder): file_digest(path) for path in neighbours}
            yield FactoryTask(network, study.results.signature(network.factory_key), imports)


def pending_outputs(study: Study, scope: Scope, alterations: bool = False) -> Iterator[OutputTask]:
    """The checkpoints that are judged come first, and each one's tasks follow one another.

    `alterations` adds the altered photos at each last checkpoint, and stores their backgrounds. It
    also adds each student's `other_inputs`.
    """
    results, unreadable, altered = study.results, study.results.unreadable(), []
    runs = _with_outputs(study)
    if alterations and runs:
        keep_backgrounds(study, chosen := altered_photos(study, scope.all_photos))
        altered = to_measure(study, chosen)
    teachers = {name: teacher_of(study.manifest, name) for name in study.networks}
    has_epochs = len(runs) > len({network.name for network, _, _ in runs})
    altered_sources = {photo.source.whole_key for photo in altered}

    def reused(some: Sequence[Photo]) -> frozenset[str]:
        keys = frozenset(photo.source.whole_key for photo in some)
        return keys if has_epochs else keys & altered_sources

    for network, checkpoint, is_judged in runs:
        photos = scope.all_photos.shuffled

        def lacking(some: Sequence[Photo], layers: Sequence[str | None]) -> set[str]:
            sources = (output_source(network, checkpoint, layer) for layer in layers)  # noqa: B023
            keys = {photo.whole_key for photo in some}
            return set().union(*(keys - results.with_vectors(source) for source in sources))

        own, shapes = network.spec.layers, results.layers(network)
        vectors = lacking(photos if is_judged else photos[:EARLIER_PHOTOS], [None, *own])
        pictured: set[str] = set()
        is_compared = teachers[network.name] or network.name in teachers.values()
        if is_compared and checkpoint == network.measured[-1]:
            others = [layer for layer in pictured_layers(network, shapes) if layer not in own]
            pictured = lacking(photos[:PICTURED_PHOTOS], others if shapes else [None])
        predicted, groups = results.predicted(network, checkpoint), defaultdict(list)
        for photo in photos:
            image = photo.whole_key
            needs = image in vectors, image in pictured
            if (
                photo.is_there
                and image not in unreadable
                and (any(needs) or image not in predicted)
            ):
                groups[needs].append(photo)
        for (with_vectors, is_pictured), group in groups.items():
            for some in in_groups(group, OUTPUTS_PER_TASK):
                yield OutputTask(
                    network, checkpoint, some, with_vectors, is_pictured, reused=reused(some)
                )
        if checkpoint == network.measured[-1]:
            todo = [photo for photo in altered if photo.whole_key not in predicted]
            for some in in_groups(todo, OUTPUTS_PER_TASK):
                yield OutputTask(network, checkpoint, some, feature=True, reused=reused(some))
            yield from _with_other_inputs(study, scope, network) if alterations else ()


def _with_other_inputs(study: Study, scope: Scope, network: Network) -> Iterator[OutputTask]:
    last, unreadable = network.measured[-1], study.results.unreadable()
    photos = [photo for photo in altered_sample(scope.all_photos) if photo.is_there]
    for one in other_inputs(network):
        done = study.results.predicted(one.network, last) | unreadable.keys()
        if todo := [photo for photo in photos if photo.whole_key not in done]:
            reused = frozenset(photo.source.whole_key for photo in todo)
            yield OutputTask(network, last, todo, fed=one.network, reused=reused)


def pending_training_outputs(study: Study) -> Iterator[OutputTask]:
    """The last checkpoints on the training photos. A teacher's probabilities are its targets."""
    unreadable = study.results.unreadable()
    photos = [photo for photo in study.index.list_training() if photo.whole_key not in unreadable]
    for network in study.networks.values() if photos else ():
        is_teacher, last = network.spec.role == "teacher", network.measured[-1]
        done = study.results.predicted(network, last)
        done &= study.results.with_vectors(output_source(network, last)) if is_teacher else done
        if last.is_there and (todo := [photo for photo in photos if photo.whole_key not in done]):
            yield OutputTask(network, last, todo, is_teacher)


def pending_cost(study: Study) -> list[CostTask]:
    """If any network is new, all are timed again: only times of one run compare."""
    every = [
        (network, network.measured[-1])
        for network in study.networks.values()
        if network.measured[-1].is_there
    ]
    stored = [study.results.cost(*one) for one in every]
    is_whole = None not in stored and len({cost.timing for cost in stored if cost}) < 2
    return [] if is_whole else [CostTask(every)]


def can_measure_outputs(study: Study, scope: Scope) -> bool:
    """Whether missing outputs can be had. Until any are stored, only the sample is read."""
    if not study.results.cover_all_photos():
        return bool(_with_outputs(study) and scope.photos)
    return next(pending_outputs(study, scope), None) is not None


def missing_controls(study: Study, scope: Scope) -> int:
    """Count the photos that are still to be scored, over all the networks."""
    images = {photo.key for photo in scope.photos.counted if photo.is_there}
    map_keys = (scope.maps.key(network, *network.controlled) for network in _loadable(study))
    return sum(len(images - _scored(study, map_key)) for map_key in map_keys)


def pending_controls(study: Study, scope: Scope) -> Iterator[ControlTask]:
    """Give tasks for the photos that have their map and no scores, or only outdated ones.

    A photo's "other photo" is the next in an order that has nothing to do with names or classes.
    """
    counted = set(scope.photos.counted)
    photos = [photo for photo in scope.photos.shuffled if photo in counted]
    sample = [photo for photo in photos if photo.is_there][:SAMPLE_PHOTOS]
    for network in _loadable(study):
        task = map_task(scope.maps, network, *network.controlled)
        scored = _scored(study, task.map_key)
        maps = {p: own for p in photos if (own := study.results.map(task.map_key, p))}
        mapped = list(maps)
        others = dict(zip(mapped, mapped[1:] + mapped[:1], strict=True))
        todo = [photo for photo in mapped if photo.is_there and photo.key not in scored]
        for block in in_groups(todo, CONTROLS_PER_TASK):
            elsewhere = {p: maps[others[p]].entropy for p in block if others[p] != p}
            yield ControlTask(task, {photo: maps[photo] for photo in block}, elsewhere, sample)


def _scored(study: Study, map_key: str) -> set[str]:
    return {image for image, one in study.results.controls(map_key).items() if not one.outdated}


def _loadable(study: Study) -> list[Network]:
    return [network for network in study.mapped.values() if network.measured[-1].is_there]


def _with_outputs(study: Study) -> list[tuple[Network, Checkpoint, bool]]:
    """The checkpoints that can be run, each with whether it is judged. Those come first."""
    judged, earlier = [], []
    for network in study.networks.values():
        last = [c for c in (network.measured[-1], network.newest) if isinstance(c, Checkpoint)]
        judged += [(network, checkpoint, True) for checkpoint in dict.fromkeys(last)]
        earlier += [(network, checkpoint, False) for checkpoint in network.measured[-2::-1]]
    return [entry for entry in (*judged, *earlier) if entry[1].is_there]


def _visits(study: Study) -> Iterator[WeightDistanceTask]:
    """Each checkpoint with the one after it, last first: the comparison shows before the curves.

    Runs are interleaved in twos. With more, the runner would have unloaded the later checkpoint
    by the time that the weight distance needs it.
    """
    runs = [network for network in study.mapped.values() if len(network.measured) > 1]
    for network in study.mapped.values():
        if len(network.measured) == 1:
            yield WeightDistanceTask(network, network.measured[0], None)
    for first in range(0, len(runs), 2):
        abreast = zip_longest(*map(_backwards, runs[first : first + 2]))
        yield from filter(None, chain.from_iterable(abreast))


def _backwards(network: Network) -> Sequence[WeightDistanceTask]:
    after = dict(pairwise(network.steps or network.series))
    return [WeightDistanceTask(network, c, after.get(c)) for c in reversed(network.series)]


def _wanted_maps(
    scope: Scope, visit: WeightDistanceTask, noise: bool
) -> list[tuple[MapSpec, str, list[Photo]]]:
    """The kinds of map, the layers and the photos that are wanted of a visit's checkpoint."""
    network, photos = visit.network, scope.photos
    again = noise and visit.checkpoint == network.measured[-1]
    repeats = len(network.measured) if again else int(visit.checkpoint in network.measured)
    return [
        (scope.maps.repeat(repeat), layer, photos.counted if repeat else photos.listed)
        for repeat in range(repeats)
        for layer in network.spec.layers
    ]


def _lacks_distance(study: Study, task: WeightDistanceTask) -> bool:
    network, results = task.network, study.results
    if not all(c.is_there for c in (task.checkpoint, task.after) if c):
        return False
    if task.after:
        return results.movement(task.checkpoint.weights, task.after.weights) is None
    layers = network.spec.layers if len(network.measured) > 1 else ()
    return any(results.parameters(network, layer) is None for layer in layers)
