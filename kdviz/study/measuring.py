"""Computing what a study lacks. Each map is stored as it is finished, so work resumes anywhere."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kdviz.data.photos import Photo
from kdviz.entropy.result import SOLVER_VERSIONS, Progress
from kdviz.errors import KdvizError, NoMapError
from kdviz.study.distances import distances
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study

if TYPE_CHECKING:
    from kdviz.study.bench import Bench

OUTDATED = (
    "Some maps were made by another version of the solver. `kdviz measure --refresh` renews them."
)


@dataclass(frozen=True)
class Task:
    network: Network
    checkpoint: Checkpoint
    layer: str
    photo: Photo
    repeat: int = 0


@dataclass(frozen=True)
class Plan:
    """Of the `wanted` maps, those `missing` and those `outdated`, made by another solver version.

    `unmoved` are the networks whose weight distance is not known yet.
    """

    wanted: int
    missing: list[Task]
    outdated: list[Task]
    unmoved: list[Network]

    @property
    def stored(self) -> int:
        return self.wanted - len(self.missing)


@dataclass
class Outcome:
    measured: int = 0
    problems: list[str] = field(default_factory=list)


def plan(study: Study, noise: bool = False) -> Plan:
    """Last checkpoints come first, so that the comparison shows before the curves fill in.

    `noise` adds the maps of the re-measured ρ: each last checkpoint, with a seed for every epoch.
    """
    wanted, missing, outdated = 0, [], []
    networks = study.networks.values()
    stages = [(n, n.measured[-1], 0) for n in networks]
    stages += [(n, checkpoint, 0) for n in networks for checkpoint in n.measured[:-1]]
    if noise:
        stages += [(n, n.measured[-1], r) for n in networks for r in range(1, len(n.measured))]
    for network, checkpoint, repeat in stages:
        for layer in network.spec.layers:
            solvers = study.store.solvers(study.source(network, checkpoint, layer, repeat))
            for photo in study.counted if repeat else study.photos.values():
                wanted += 1
                solver = solvers.get(study.image_key(photo))
                if solver is None:
                    missing.append(Task(network, checkpoint, layer, photo, repeat))
                elif solver != SOLVER_VERSIONS[study.manifest.method]:
                    outdated.append(Task(network, checkpoint, layer, photo, repeat))
    unmoved = [
        network
        for network in study.networks.values()
        if len(network.measured) > 1
        and any(
            math.isnan(distances(study, network, layer).values[0]) for layer in network.spec.layers
        )
    ]
    return Plan(wanted, missing, outdated, unmoved)


def measure_one(study: Study, bench: "Bench", task: Task, progress: Progress) -> bool:
    """Store the task's map and prediction. False if another task or process just did."""
    network, checkpoint, layer = task.network, task.checkpoint, task.layer
    source = study.source(network, checkpoint, layer, task.repeat)
    stored = study.map(source, task.photo)
    if stored and stored.solver == SOLVER_VERSIONS[stored.method]:
        return False
    picture, image = task.photo.picture(), study.image_key(task.photo)
    result, prediction = bench.measure(
        study, network, checkpoint, layer, picture, progress, task.repeat
    )
    study.store.put_prediction(network.input_key(checkpoint), image, prediction)
    study.store.put_map(source, image, result)
    return True


def measure(
    study: Study,
    bench: "Bench",
    report: Callable[[float, int], None],
    refresh: bool = False,
    noise: bool = False,
) -> Outcome:
    """A bad photo or checkpoint is reported, and the rest go on.

    `report` gets the maps done and the maps wanted. `refresh` also replaces outdated maps.
    """
    outcome = Outcome(problems=[f"{name}: {why}" for name, why in study.unavailable.items()])
    todo = plan(study, noise)
    tasks = todo.missing + todo.outdated * refresh
    done = todo.wanted - len(tasks)

    def progress(fraction: float) -> None:
        report(done + fraction, todo.wanted)

    def note(problem: str) -> None:
        if problem not in outcome.problems:
            outcome.problems.append(problem)

    for network in todo.unmoved:
        try:
            bench.measure_movement(study, network, lambda _: progress(0))
        except KdvizError as error:
            note(f"{network.name}: {error}")
    broken: set[object] = set()
    for task in tasks:
        stage = (task.network.name, task.checkpoint, task.layer)
        if not broken & {stage, task.photo}:
            try:
                task.photo.picture()
            except KdvizError as error:
                broken.add(task.photo)
                note(str(error))
        if not broken & {stage, task.photo}:
            try:
                outcome.measured += measure_one(study, bench, task, progress)
            except NoMapError as error:
                note(f"{task.network.name}, {task.photo.name}: {error}")
            except KdvizError as error:
                broken.add(stage)
                note(f"{task.network.name}: {error}")
        done += 1
        progress(0)
    return outcome
