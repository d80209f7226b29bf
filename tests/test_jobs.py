"""The job queue and its process. Jobs wait on files here, so nothing depends on timing."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from kdviz.errors import ChoiceError, KdvizError
from kdviz.measure.jobs import JobQueue, Kept

# The process imports this file, so it imports nothing slow.


@pytest.fixture
def queue():
    queue = JobQueue(partial(str, "runner"), capacity=2)
    yield queue
    queue.close()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def finished(job):
    until(lambda: job.finished)
    return job


def spin(folder, runner, progress):
    note(folder, "start", runner, progress)
    progress.show("sketch")
    while not (folder / "release").exists():
        progress(0.5)
        time.sleep(0.002)
    return "spun"


def note(folder, word, runner, _):
    with (folder / "log").open("a") as log:
        print(word, file=log)
    print("A factory may print", flush=True)
    return runner


def process_id(*_):
    return os.getpid()


def fail(error, *_):
    raise error


def hang(_, progress):
    progress(0.5)
    time.sleep(600)


def die(*_):
    os._exit(9)


def test_a_map_on_screen_goes_ahead_of_bulk_work_which_then_resumes(queue, tmp_path):
    bulk = queue.submit(partial(spin, tmp_path), bulk=True)
    until(lambda: bulk.progress)
    assert bulk.preview == "sketch" and bulk.showable.is_set()
    assert finished(queue.submit(partial(note, tmp_path, "map"))).result == "runner"
    (tmp_path / "release").touch()
    assert finished(bulk).result == "spun"
    assert (tmp_path / "log").read_text().split() == ["start", "map", "start"]


def test_a_cancelled_job_stops_and_the_queue_is_bounded(queue, tmp_path):
    first, second = queue.submit(partial(spin, tmp_path)), queue.submit(process_id)
    until(lambda: first.progress)
    assert queue.ahead_of(second) == 1
    with pytest.raises(KdvizError, match="Too many"):
        queue.submit(process_id)
    first.cancel()
    assert finished(second).result not in (None, os.getpid()) and not first.finished


def test_the_server_keeps_a_result_and_skips_work_that_is_done(queue):
    kept = []
    job = queue.submit(Kept(process_id, lambda found: kept.append(found) or "kept"))
    assert finished(job).result == "kept" and len(kept) == 1
    assert finished(queue.submit(Kept(die, kept.append, lambda: "known"))).result == "known"


def test_a_failure_is_kept_and_the_process_lives_on(queue):
    before = finished(queue.submit(process_id)).result
    assert "KeyError" in str(finished(queue.submit(partial(fail, KeyError()))).error)
    assert "pickle" in str(finished(queue.submit(lambda *_: 1)).error).lower()
    asked = finished(queue.submit(partial(fail, ChoiceError("Which?", "part", "ab")))).error
    assert (asked.question, asked.setting, asked.options) == ("Which?", "part", ["a", "b"])
    assert finished(queue.submit(process_id)).result == before


def test_a_process_that_dies_fails_its_job_alone(queue):
    dying, next_one = queue.submit(die), queue.submit(process_id)
    assert finished(next_one).result and "ended with code 9" in str(dying.error)


@pytest.mark.parametrize("busy", [False, True])
def test_the_process_ends_with_a_server_that_is_killed(busy):
    """It shares the server's standard error, so `run` returns only once both have ended."""
    server = f"""
from test_jobs import *
job = JobQueue(str).submit(hang if {busy} else process_id)
until(lambda: job.progress or job.result)
os._exit(7)
"""
    command, here = [sys.executable, "-c", server], Path(__file__).parent
    ran = subprocess.run(command, cwd=here, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 7 and "Traceback" not in ran.stderr
