"""One bounded queue of jobs, worked by one thread that owns the models and the device."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from kdviz.errors import KdvizError

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

T = TypeVar("T")
Work = Callable[["ModelRunner", "Reporter"], T]

CAPACITY = 64


class _Interrupted(BaseException):
    """Unwinds a job from its progress report."""


@dataclass(eq=False)
class Job(Generic[T]):
    """A `bulk` job is interrupted by any other and restarted later, so it must be resumable."""

    work: Work[T]
    bulk: bool
    progress: float = 0.0
    running: bool = False
    finished: bool = False
    cancelled: bool = False
    preview: T | None = None  # of the result, while it is worked on
    result: T | None = None
    error: KdvizError | None = None
    since: tuple[float, float] | None = None  # the time and progress of this start's first report

    def cancel(self) -> None:
        """A running job stops at its next batch."""
        self.cancelled = True

    @property
    def active(self) -> bool:
        return not (self.finished or self.cancelled)

    @property
    def seconds_left(self) -> float | None:
        if self.since is None or self.progress <= self.since[1]:
            return None
        began, progress = self.since
        return (time.monotonic() - began) * (1 - self.progress) / (self.progress - progress)


@dataclass(frozen=True)
class Reporter:
    """What a job's work is given: call it with the fraction done, and `show` it previews."""

    job: Job[Any]
    is_first: Callable[[], bool]

    def __call__(self, fraction: float) -> None:
        self.job.progress = min(1.0, fraction)
        self.job.since = self.job.since or (time.monotonic(), fraction)
        if not self.is_first():
            raise _Interrupted

    def show(self, preview: object) -> None:
        self.job.preview = preview


class JobQueue:
    def __init__(self, make_runner: Callable[[], "ModelRunner"], capacity: int = CAPACITY) -> None:
        self._make_runner, self._capacity = make_runner, capacity
        self._jobs: list[Job[Any]] = []
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, name="kdviz jobs", daemon=True).start()

    def submit(self, work: Work[T], bulk: bool = False) -> Job[T]:
        with self._changed:
            self._jobs = self._line()
            if len(self._jobs) >= self._capacity:
                raise KdvizError("Too many maps are waiting to be computed. Try again shortly.")
            self._jobs.append(job := Job(work, bulk))
            self._changed.notify()
        return job

    def ahead_of(self, job: Job[Any]) -> int:
        line = self._line()
        return line.index(job) if job in line else 0

    def _line(self) -> list[Job[Any]]:
        return sorted((job for job in self._jobs if job.active), key=lambda job: job.bulk)

    def _serve(self) -> None:
        runner = None
        while True:
            with self._changed:
                job = self._changed.wait_for(self._line)[0]
            job.running, job.since = True, None
            try:
                runner = runner or self._make_runner()
                job.result = job.work(runner, self._reporter(job))
            except _Interrupted:
                continue
            except KdvizError as error:
                job.error = error.with_traceback(None)  # its frames would keep a network alive
            except Exception as error:
                logging.getLogger("kdviz").exception("A job failed")
                job.error = KdvizError(f"The computation failed: {type(error).__name__}: {error}")
            finally:
                job.running = False
            job.finished = True

    def _reporter(self, job: Job[Any]) -> Reporter:
        return Reporter(job, lambda: self._line()[:1] == [job])
