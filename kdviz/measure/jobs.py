"""One bounded queue of jobs, worked one at a time by the process that owns the models."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from kdviz.errors import KdvizError
from kdviz.measure.job_process import Interrupted, JobProcess, Work, failure

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

T = TypeVar("T")

CAPACITY = 64


@dataclass(frozen=True)
class Kept(Generic[T]):
    """Work, with what the server does around it. Only the `work` goes to the process.

    keep: stores what the work returns, and gives the job's result.
    known: gives that result if it has come otherwise while the job waited, and else None.
    """

    work: Work[Any]
    keep: Callable[[Any], T]
    known: Callable[[], T | None] = lambda: None


@dataclass(eq=False)
class Job(Generic[T]):
    """A `bulk` job is interrupted by any other and restarted later, so it must be resumable."""

    work: Work[T] | Kept[T]
    bulk: bool
    progress: float = 0.0
    running: bool = False
    finished: bool = False
    cancelled: bool = False
    preview: T | None = None  # of the result, while it is worked on
    result: T | None = None
    error: KdvizError | None = None
    since: tuple[float, float] | None = None  # the time and progress of this start's first report
    showable: threading.Event = field(default_factory=threading.Event)  # by a preview, or its end

    def cancel(self) -> None:
        """A running job stops at its next batch."""
        self.cancelled = True
        self.showable.set()

    @property
    def active(self) -> bool:
        return not (self.finished or self.cancelled)

    @property
    def seconds_left(self) -> float | None:
        if self.since is None or self.progress <= self.since[1]:
            return None
        began, progress = self.since
        return (time.monotonic() - began) * (1 - self.progress) / (self.progress - progress)


class JobQueue:
    """`make_runner` is called once in the process, and must pickle. `nice` lowers its priority."""

    def __init__(
        self, make_runner: Callable[[], "ModelRunner"], capacity: int = CAPACITY, nice: bool = False
    ) -> None:
        self._process, self._capacity = JobProcess(make_runner, nice), capacity
        self._jobs: list[Job[Any]] = []
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, name="kdviz jobs", daemon=True).start()

    def close(self) -> None:
        """Cancel every job, and end the process."""
        for job in self._line():
            job.cancel()
        self._process.end()

    def submit(self, work: Work[T] | Kept[T], bulk: bool = False) -> Job[T]:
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
        while True:
            with self._changed:
                job = self._changed.wait_for(self._line)[0]
            job.running, job.since = True, None
            try:
                job.result = self._result(job)
            except Interrupted:
                continue
            except KdvizError as error:
                job.error = error.with_traceback(None)  # its frames would keep a photo alive
            except Exception as error:
                logging.getLogger("kdviz").exception("A job failed")
                job.error = failure(error)
            finally:
                job.running = False
            job.finished = True
            job.showable.set()

    def _result(self, job: Job[T]) -> T:
        def go_on(fraction: float) -> bool:
            job.progress = min(1.0, fraction)
            job.since = job.since or (time.monotonic(), fraction)
            return self._line()[:1] == [job]

        def show(preview: T) -> None:
            job.preview = preview
            job.showable.set()

        if not isinstance(job.work, Kept):
            return self._process.run(job.work, go_on, show)
        if (known := job.work.known()) is not None:
            return known
        return job.work.keep(self._process.run(job.work.work, go_on, show))
