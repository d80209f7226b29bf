"""Computing what a study lacks. Maps are stored as they finish, so work resumes anywhere."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count, islice
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from kdviz.errors import KdvizError, Problem
from kdviz.files.access import WRITE_REMEDY, confined
from kdviz.measure import planning
from kdviz.measure.tasks import (
    ControlTask,
    FactoryTask,
    ForegroundTask,
    MapTask,
    OutputTask,
    PartsTask,
    Task,
    in_groups,
)
from kdviz.measure.workers import WorkerPool
from kdviz.study.results import ResultBatch
from kdviz.study.scope import Scope
from kdviz.study.study import Study

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

OnProgress = Callable[[float, int], None]  # gets the work done and the work wanted, in maps

OUTPUTS_PER_MAP = 100  # photos through one network, in the time of one map


@dataclass(frozen=True)
class Wanted:
    """Foregrounds and outputs are always measured. These say what else is.

    grain: of the maps, if not the study's own. refresh: also replace outdated maps.
    noise: add the maps of the re-measured ρ. controls: score the maps, once they are all there.
    alterations: run the last checkpoints on altered photos.
    parts: find them, unless the study has them. new_parts: find them anew. Otherwise photos that
    get maps are given the parts that are there.
    """

    maps: bool = True
    refresh: bool = False
    noise: bool = False
    controls: bool = False
    grain: float | None = None
    alterations: bool = True
    parts: bool = False
    new_parts: bool = False


@dataclass
class Tally:
    """The number of maps that a run has measured, and the problems that it has met."""

    maps: int = 0
    problems: list[Problem] = field(default_factory=list)

    @property
    def failures(self) -> list[Problem]:
        """The problems that fail the run. A photo that is only left out of the outputs does not."""
        return [problem for problem in self.problems if problem.kind != "left out"]

    def add(self, problems: Iterable[Problem]) -> None:
        """Each sentence is kept once, as a failure if it ever is one."""
        every = sorted([*self.problems, *problems], key=lambda problem: problem.kind != "left out")
        self.problems = list({problem.sentence: problem for problem in every}.values())


class Measuring:
    """One run of `kdviz measure`. A bad photo or checkpoint is reported, and the rest go on.

    A second run on the same study and grain waits for the first, and then does what is left.
    `on_wait` is called when it begins to.
    """

    def __init__(
        self,
        study: Study,
        report: OnProgress,
        wanted: Wanted,
        on_wait: Callable[[], None] = lambda: None,
    ) -> None:
        self._study, self._report, self._asked, self._on_wait = study, report, wanted, on_wait
        self._wanted = self._done = 0
        self._failed: set[str] = set()  # the keys of work that cannot succeed
        self._checked: set[str] = set()  # the names of factories' networks
        self._is_stale = False
        self._tally = Tally()

    def on(self, runner: "ModelRunner") -> Tally:
        with self._turn():
            for task in self._pieces(chain.from_iterable(self._stages()), runner.group_size):

                def progress(fraction: float, size: int = _size(task)) -> None:
                    self._tell(self._done + fraction * size)

                progress(0)
                self._keep(task, runner.run(task, progress))
        return self._finish()

    def by(self, pool: WorkerPool) -> Tally:
        """Measure on workers, a few tasks at a time. Only this process stores results."""
        with self._turn():
            for stage in self._stages():
                self._submit_all(self._pieces(stage, pool.group_size), pool)
        return self._finish()

    def _tell(self, done: float) -> None:
        """Report progress. While factories are checked no work is counted yet, which is 0%."""
        self._report(min(done, self._wanted), self._wanted or 1)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        folder = self._study.writable
        grain = self._study.scope(self._asked.grain).maps.grain
        lock = FileLock(confined(folder / f".measuring-{grain:g}.lock", folder), mode=0o666)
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

    def _stages(self) -> Iterator[Iterable[Task]]:
        """Yield the tasks in stages, each of which must end before the next begins."""
        while True:
            self._wanted, self._done, self._is_stale = 0, 0, False
            checks = planning.factory_checks(self._study)
            unchecked = [task for task in checks if task.network.name not in self._checked]
            scopes = self._study.scopes(self._asked.grain)
            for stage in chain([unchecked], self._planned(scopes)):
                yield stage
                if self._is_stale:
                    break
            else:
                return
            self._study = self._study.reopened()  # with the networks as they have proved to be

    def _planned(self, scopes: list[Scope]) -> Iterator[Iterable[Task]]:
        """All the work is counted before any is begun, so that the progress only rises."""
        study, asked, stages = self._study, self._asked, list[Iterable[Task]]()
        for scope in scopes:
            alters = asked.alterations and scope == study.scope(asked.grain)
            foregrounds = planning.pending_foregrounds(study, scope)
            outputs = list(planning.pending_outputs(study, scope, alters))
            self._wanted += sum(map(_size, foregrounds)) + sum(map(_size, outputs))
            # New foregrounds allow more alterations, so those are planned again when they are due.
            later = planning.pending_outputs(study, scope, alters) if foregrounds else outputs
            stages += [foregrounds, later]
            if scope == scopes[0]:  # the timing has a stage to itself, so no worker disturbs it
                training = list(planning.pending_training_outputs(study))
                self._wanted += sum(map(_size, training))
                stages += [training, planning.pending_cost(study)]
            if asked.maps:
                todo = planning.plan(study, scope, asked.noise)
                self._wanted += todo.wanted
                self._done += todo.stored - (todo.outdated if asked.refresh else 0)
                stages.append(planning.pending_maps(study, scope, asked.refresh, asked.noise))
            if asked.controls:
                self._wanted += planning.missing_controls(study, scope)
                stages.append(planning.pending_controls(study, scope))
        has_parts = study.results.centres() is not None
        finds = asked.new_parts or (asked.parts and not has_parts)
        if finds or (has_parts and (asked.parts or asked.maps)):
            self._wanted += len(planning.without_parts(study, finds))
            stages += [[planning.finding_parts(study)] * finds, planning.pending_parts(study)]
        yield from stages

    def _submit_all(self, pieces: Iterator[Task], pool: WorkerPool) -> None:
        out: dict[Future[ResultBatch], Task] = {}
        while True:
            for task in islice(pieces, max(0, pool.room() - len(out))):
                out[pool.submit(task)] = task
            if not out:
                return
            self._tell(self._done)
            for future in wait(out, timeout=5, return_when=FIRST_COMPLETED).done:
                self._keep(out.pop(future), pool.result(future))

    def _pieces(self, tasks: Iterable[Task], group_size: int) -> Iterator[Task]:
        """The tasks, with maps in groups, and without those that are bound to fail."""
        for task in tasks:
            pieces: Iterable[Task] = [task]
            if isinstance(task, MapTask):
                pieces = [replace(task, photos=some) for some in in_groups(task.photos, group_size)]
            for piece in pieces:
                if _failure_key(piece) in self._failed:
                    self._done += _size(piece)
                else:
                    yield piece

    def _keep(self, task: Task, batch: ResultBatch) -> None:
        if isinstance(task, MapTask) and batch.maps:
            batch.add_grain(task.request.grain)
        self._study.results.put(batch)
        self._done = min(self._done + _size(task), self._wanted)
        self._is_stale |= batch.changes_networks
        self._tally.maps += batch.maps
        self._tally.add(batch.problems)
        if batch.failed and (name := _failure_key(task)):
            self._failed.add(name)
        elif isinstance(task, FactoryTask) and not batch.failed:
            self._checked.add(task.network.name)

    def _finish(self) -> Tally:
        for scope in self._study.scopes():
            self._study.foregrounds.read(scope.photos.listed)  # so that cells outlive the photos
        self._report(self._wanted, self._wanted)
        self._tally.add(self._study.problems)
        return self._tally


def _failure_key(task: Task) -> str | None:
    """The key of a group of tasks that all fail if one does."""
    if isinstance(task, OutputTask):
        return task.network.input_key(task.checkpoint)
    if isinstance(task, PartsTask):
        return "parts"
    if isinstance(task, ControlTask):
        return task.maps.map_key
    return task.map_key if isinstance(task, MapTask) else None


def _size(task: Task) -> int:
    """About how many maps' time it takes."""
    if isinstance(task, OutputTask):
        return 1 + len(task.photos) // OUTPUTS_PER_MAP
    if isinstance(task, MapTask | ForegroundTask | PartsTask):
        return len(task.photos)
    return len(task.own) if isinstance(task, ControlTask) else 0
