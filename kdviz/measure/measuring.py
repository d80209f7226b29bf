"""Computing what a study lacks. Maps are stored as they finish, so work resumes anywhere."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count, islice
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from kdviz.errors import KdvizError
from kdviz.files.access import WRITE_REMEDY, confined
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
from kdviz.study.keys import UNUSABLE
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
    """One run of `kdviz measure`. A bad photo or checkpoint is reported, and the rest go on.

    A second run on the same study and grain waits for the first, and then does what is left.
    `on_wait` is called when it begins to.
    """

    def __init__(
        self,
        study: Study,
        report: Report,
        wanted: Wanted,
        on_wait: Callable[[], None] = lambda: None,
    ) -> None:
        self._study, self._report, self._asked, self._on_wait = study, report, wanted, on_wait
        self._wanted = self._done = 0
        self._failed: set[str] = set()
        self._left_out_more = False
        self._outcome = Outcome(problems=study.problems)

    def on(self, runner: "ModelRunner") -> Outcome:
        with self._turn():
            for task in self._pieces(chain.from_iterable(self._stages()), runner.group_size):

                def progress(fraction: float, size: int = _size(task)) -> None:
                    self._report(min(self._done + fraction * size, self._wanted), self._wanted)

                progress(0)
                self._keep(task, runner.run(task, progress))
        return self._finish()

    def by(self, pool: WorkerPool) -> Outcome:
        """Only this process writes. Few tasks are submitted at a time, so memory stays flat."""
        with self._turn():
            for stage in self._stages():
                self._submit_all(self._pieces(stage, pool.group_size), pool)
        return self._finish()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        folder = self._study.writable
        lock = FileLock(
            confined(folder / f".measuring-{self._study.grain:g}.lock", folder), mode=0o666
        )
        try:
            for attempt in count():
                with suppress(Timeout):
                    lock.acquire(timeout=0.2)
                    break
                if not attempt:
                    self._on_wait()
                self._report(0, 1)  # at which the app's queue can put another job first
        except OSError as error:
            raise KdvizError(
                f"Cannot write in {folder}: {error.strerror}. {WRITE_REMEDY}"
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _stages(self) -> Iterator[Iterator[Task]]:
        """Each must be finished before the next is begun."""
        while True:
            self._wanted, self._done, self._left_out_more = 0, 0, False
            for stage in [
                s for study in self._study.under_every_tag() for s in self._planned(study)
            ]:
                yield stage
                if self._left_out_more:
                    break
            else:
                return
            self._study = self._study.reopened()  # without the checkpoints that proved unusable
            self._outcome.problems += self._study.problems

    def _planned(self, study: Study) -> Iterator[Iterator[Task]]:
        quick: list[Task] = [*pending_foregrounds(study), *pending_outputs(study)]
        self._wanted += sum(map(_size, quick))
        yield iter(quick)
        if self._asked.maps:
            todo = plan(study, self._asked.noise)
            self._wanted += todo.wanted
            self._done += todo.stored - (todo.outdated if self._asked.refresh else 0)
            yield pending_tasks(study, self._asked.refresh, self._asked.noise)
        if self._asked.controls:
            self._wanted += missing_controls(study)
            yield pending_controls(study)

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
        self._left_out_more |= any(kind == UNUSABLE for kind, _ in results.records)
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
        outcome.problems = list(dict.fromkeys(outcome.problems))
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
