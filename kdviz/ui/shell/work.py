"""Asking the server's one queue for work, and drawing while it is done."""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import streamlit as st

from kdviz.errors import KdvizError
from kdviz.measure.jobs import Job, JobQueue, Work
from kdviz.networks.names import ModelName
from kdviz.ui.shell import notices
from kdviz.ui.shell.launch import Launch

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

LEAST_SHOWN = 0.04  # of a progress bar, which looks broken when it is empty
POLL = 0.5  # seconds
PATIENCE = 0.8  # seconds for which a page waits, rather than flash a progress bar


def allowed_factories() -> list[ModelName]:
    return [ModelName.parse(text) for text in Launch.current().factories]


@st.cache_resource(show_spinner=False)
def queue() -> JobQueue:
    def make_runner() -> "ModelRunner":
        import torch

        from kdviz.measure.runner import ModelRunner

        if Launch.current().share:  # one core is left for those who browse
            torch.set_num_threads(max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) - 1)))
        return ModelRunner(Launch.current().device, allowed_factories())

    return JobQueue(make_runner)


def jobs(group: str, wanted: Mapping[K, Work[T]]) -> dict[K, Job[T]]:
    """This visitor's jobs for what is on screen now. Those of the view before are cancelled."""
    held: dict[Any, Job[T]] = st.session_state.setdefault("jobs", {}).setdefault(group, {})
    for superseded in held.keys() - wanted.keys():
        held.pop(superseded).cancel()
    for key, work in wanted.items():
        if key not in held:
            try:
                held[key] = queue().submit(work)
            except KdvizError as error:
                held[key] = Job(work, bulk=False, finished=True, error=error.with_traceback(None))
    return held


def drop(*groups: str) -> None:
    for group in groups:
        jobs(group, {})


def turn_to(page: str) -> None:
    """Unfinished work for another page would only keep this one's waiting."""
    if st.session_state.get("last page", page) != page:
        for held in st.session_state.get("jobs", {}).values():
            for key in [key for key, job in held.items() if job.active]:
                held.pop(key).cancel()
    st.session_state["last page"] = page


def follow(watched: Iterable[Job[Any]], draw: Callable[[], None]) -> None:
    """Draw again and again while any job is active, and then run the whole page once more.

    This is a fragment: a control in it that the page around depends on must call `st.rerun`.
    """
    active = [job for job in watched if job.active]

    @st.fragment(run_every=POLL if active else None)
    @notices.show_user_errors()
    def fragment() -> None:
        if active and not any(job.active for job in active):
            st.rerun()
        draw()

    fragment()


def place_in_line(job: Job[Any]) -> str:
    if job.running or job.finished:
        return "Computing" if job.progress else "Loading"
    return f"Waiting, {queue().ahead_of(job)} ahead"


def show_result(group: str, key: Hashable, work: Work[T], show: Callable[[T], None]) -> T | None:
    """Show the result of one job, and until then its previews, which are of the same type."""
    job = jobs(group, {key: work})[key]
    until = time.monotonic() + PATIENCE
    while job.active and job.preview is None and time.monotonic() < until:
        time.sleep(0.02)

    def draw() -> None:
        if job.error:
            notices.problem(job.error)
            if st.button("Try again", on_click=drop, args=(group,)):
                st.rerun()
        elif (latest := job.preview if job.result is None else job.result) is not None:
            show(latest)
        if job.active:
            st.progress(max(job.progress, LEAST_SHOWN), place_in_line(job))

    follow([job], draw)
    return job.result
