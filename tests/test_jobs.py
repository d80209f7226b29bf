"""The job queue. Its jobs wait on events here, so nothing depends on timing."""

import threading
import time

import pytest

from kdviz import KdvizError
from kdviz.measure.jobs import JobQueue


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def spinning(release, log):
    def work(runner, progress):
        log.append("start")
        while not release.wait(0.002):
            progress(0.5)
        return "spun"

    return work


def test_a_map_on_screen_goes_ahead_of_bulk_work_which_then_resumes():
    queue, release, log = JobQueue(lambda: "bench"), threading.Event(), []
    bulk = queue.submit(spinning(release, log), bulk=True)
    until(lambda: bulk.progress)
    urgent = queue.submit(lambda runner, _: log.append(runner))
    until(lambda: len(log) == 3)
    assert urgent.finished and bulk.active and log == ["start", "bench", "start"]
    release.set()
    until(lambda: bulk.finished)
    assert bulk.result == "spun"


def test_a_cancelled_job_stops_and_the_queue_is_bounded():
    queue, never, log = JobQueue(lambda: "bench", capacity=2), threading.Event(), []
    first, second = queue.submit(spinning(never, log)), queue.submit(lambda *_: 7)
    assert queue.ahead_of(second) == 1
    with pytest.raises(KdvizError, match="Too many"):
        queue.submit(lambda *_: 0)
    first.cancel()
    until(lambda: second.finished)
    assert second.result == 7 and not first.finished


def test_a_failure_is_kept_and_the_worker_lives_on():
    queue = JobQueue(lambda: "bench")
    failing, next_one = queue.submit(lambda *_: 1 / 0), queue.submit(lambda *_: 1)
    until(lambda: next_one.finished)
    assert "ZeroDivisionError" in str(failing.error) and next_one.result == 1
