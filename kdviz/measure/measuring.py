"""Computing what a study lacks. Maps are stored as they finish, so work resumes anywhere."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TYPE_CHECKING

from kdviz.measure.planning import (
    missing_controls,
    pending_controls,
    pending_foregrounds,
    pending_outputs,
    pending_tasks,
    plan,
)
from kdviz.measure.tasks import ControlTask, ForegroundTask, MapTask, OutputTask, Task
from kdviz.measure.workers import WorkerPool
from kdviz.study.result_batch import ResultBatch
from kdviz.study.study import Study

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

Report = Callable[[float, int], None]  # gets the work done and the work wanted, in maps


OUTPUTS_PER_MAP = 100  # photos through one network, in the time of one map


@dataclass(frozen=True)
class Wanted:
    """Foregrounds and outputs are always measured. These say what else is.

    refresh: also replace outdated maps. noise: add the maps of the re-measured ρ.
    controls: score the maps, once they are all there.
    """

    maps: bool = True
    refresh: bool = False
    noise: bool = False
    controls: bool = False


@dataclass
class Outcome:
    measured: int = 0
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Measuring:
    """One run of `kdviz measure`. A bad photo or checkpoint is reported, and the rest go on."""

    def __init__(self, study: Study, report: Report, wanted: Wanted) -> None:
        self._study, self._report = study, report
        self._stages: list[Iterator[Task]] = []
        self._wanted = self._done = 0
        for tagged in study.under_every_tag():
            self._add_stages(tagged, wanted)
        self._failed: set[str] = set()
        self._outcome = Outcome(problems=[f"{n}: {why}" for n, why in study.unavailable.items()])

    def _add_stages(self, study: Study, wanted: Wanted) -> None:
        quick: list[Task] = [*pending_foregrounds(study), *pending_outputs(study)]
        self._stages.append(iter(quick))
        self._wanted += sum(map(_size, quick))
        if wanted.maps:
            todo = plan(study, wanted.noise)
            self._stages.append(pending_tasks(study, wanted.refresh, wanted.noise))
            self._wanted += todo.wanted
            self._done += todo.stored - (todo.outdated if wanted.refresh else 0)
        if wanted.controls:
            self._stages.append(pending_controls(study))
            self._wanted += missing_controls(study)

    def on(self, runner: "ModelRunner") -> Outcome:
        for task in self._pieces(chain(*self._stages), runner.group_size):

            def progress(fraction: float, size: int = _size(task)) -> None:
                self._report(min(self._done + fraction * size, self._wanted), self._wanted)

            progress(0)
            self._keep(task, runner.run(task, progress))
        return self._finish()

    def by(self, pool: WorkerPool) -> Outcome:
        """Only this process writes. Few tasks are submitted at a time, so memory stays flat."""
        for stage in self._stages:
            self._submit_all(self._pieces(stage, pool.group_size), pool)
        return self._finish()

    def _submit_all(self, pieces: Iterator[Task], pool: WorkerPool) -> None:
        out: dict[Future[ResultBatch], Task] = {}
        while True:
            for task in islice(pieces, max(0, pool.room() - len(out))):
                out[pool.submit(task)] = task
            if not out:
                return
            self._report(self._done, self._wanted)
            for future in wait(out, timeout=5, return_when=FIRST_COMPLETED).done:
                self._keep(out.pop(future), pool.result(future))

    def _pieces(self, tasks: Iterator[Task], group_size: int) -> Iterator[Task]:
        for task in tasks:
            if isinstance(task, ControlTask) and task.maps.map_key in self._failed:
                self._done += 1
                continue
            if not isinstance(task, MapTask):
                yield task
                continue
            photos = iter(task.photos.items())
            while piece := dict(islice(photos, group_size)):
                if task.map_key in self._failed:
                    self._done += len(piece)
                else:
                    yield replace(task, photos=piece)

    def _keep(self, task: Task, results: ResultBatch) -> None:
        self._study.store.put(results)
        self._done += _size(task)
        self._outcome.measured += len(results.maps)
        self._outcome.problems = list(dict.fromkeys([*self._outcome.problems, *results.problems]))
        self._outcome.warnings = list(dict.fromkeys([*self._outcome.warnings, *results.warnings]))
        if results.failed and isinstance(task, MapTask):
            self._failed.add(task.map_key)
        elif results.failed and isinstance(task, ControlTask):
            self._failed.add(task.maps.map_key)

    def _finish(self) -> Outcome:
        self._report(self._wanted, self._wanted)
        outcome = self._outcome
        outcome.warnings = [
            text for text in outcome.warnings if not text.endswith(tuple(outcome.problems))
        ]
        return self._outcome


def _size(task: Task) -> int:
    """About how many maps' time it takes."""
    if isinstance(task, OutputTask):
        return 1 + len(task.photos) * len(task.comparisons) // OUTPUTS_PER_MAP
    if isinstance(task, MapTask | ForegroundTask):
        return len(task.photos)
    return int(isinstance(task, ControlTask))
