"""Asking the server's one queue for work, and drawing while it is done."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, partial
from typing import Any, TypeVar

import streamlit as st

from kdviz.errors import KdvizError
from kdviz.measure.job_process import Work
from kdviz.measure.jobs import Job, JobQueue, Kept
from kdviz.measure.on_demand import make_runner
from kdviz.networks.names import ModelName
from kdviz.ui.shell import notices
from kdviz.ui.shell.launch import Launch

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

LEAST_SHOWN = 0.04  # of a progress bar, which looks broken when it is empty
POLL, QUICK_POLL = 0.5, 0.2  # seconds. The second is for work that is watched as it goes
PATIENCE = 0.8  # seconds for which a page waits, rather than flash a progress bar

_prepared: dict[Hashable, Job[Any]] = {}


def allowed_factories() -> list[ModelName]:
    return [ModelName.parse(text) for text in Launch.current().factories]


@cache
def queue() -> JobQueue:
    """The job queue, which the server makes when it starts and closes when it ends."""
    launch = Launch.current()
    runner = partial(make_runner, launch.device, allowed_factories(), launch.share)
    return JobQueue(runner, nice=launch.share)


def prepare(key: Hashable, work: Work[T]) -> None:
    """Do this work now. Every visitor who later wants `key` gets its result without a wait."""
    _prepared[key] = queue().submit(work)


def jobs(group: str, wanted: Mapping[K, Work[T] | Kept[T]]) -> dict[K, Job[T]]:
    """This visitor's jobs for what is on screen now. Those of the view before are cancelled."""
    held: dict[Any, Job[T]] = st.session_state.setdefault("jobs", {}).setdefault(group, {})
    for superseded in held.keys() - wanted.keys():
        held.pop(superseded).cancel()
    for key, work in wanted.items():
        if key in _prepared and _prepared[key].result is not None:
            held.setdefault(key, _prepared[key])
        elif key not in held:
            try:
                held[key] = queue().submit(work)
            except KdvizError as error:
                held[key] = Job(work, bulk=False, finished=True, error=error.with_traceback(None))
    return held


def drop(*groups: str) -> None:
    for group in groups:
        jobs(group, {})


def turn_to(page: str) -> None:
    """Cancel the unfinished work of the page before, which would keep this page's waiting."""
    if st.session_state.get("last page", page) != page:
        for held in st.session_state.get("jobs", {}).values():
            for key in [key for key, job in held.items() if job.active]:
                held.pop(key).cancel()
    st.session_state["last page"] = page


def follow(watched: Iterable[Job[Any]], draw: Callable[[], None], every: float = POLL) -> None:
    """Draw again and again while any job is active, and then run the whole page once more.

    This is a fragment: a control in it that the page around depends on must call `st.rerun`.
    """
    active = [job for job in watched if job.active]

    @st.fragment(run_every=every if active else None)
    @notices.show_user_errors()
    def fragment() -> None:
        if active and not any(job.active for job in active):
            st.rerun()
        draw()

    fragment()


def wait_for_sketch(watched: Iterable[Job[Any]]) -> None:
    """Wait for the first preview of the job whose turn it is, which a poll would show late."""
    for job in watched:
        if job.active and not queue().ahead_of(job):
            job.showable.wait(POLL)
            return


def place_in_line(job: Job[Any]) -> str:
    if job.running or job.finished or not (ahead := queue().ahead_of(job)):
        return "Computing" if job.progress else "Loading"
    return f"Waiting, {ahead} ahead"


def show_result(
    group: str,
    key: Hashable,
    work: Work[T],
    show: Callable[[T], None],
    meanwhile: Callable[[], None] = lambda: None,
    every: float = POLL,
) -> T | None:
    """Show one job's result, and before it its previews, of the same type, or else `meanwhile`."""
    job = jobs(group, {key: work})[key]
    job.showable.wait(PATIENCE if job.active else 0)

    def draw() -> None:
        if job.error:
            notices.problem(job.error)
            if st.button("Try again", on_click=drop, args=(group,)):
                st.rerun()
        elif (latest := job.preview if job.result is None else job.result) is not None:
            show(latest)
        else:
            meanwhile()
        if job.active:
            st.progress(max(job.progress, LEAST_SHOWN), place_in_line(job))

    follow([job], draw, every)
    return job.result
