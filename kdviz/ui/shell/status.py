"""Measuring a whole study from the app: start, progress and cancel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import streamlit as st

from kdviz.errors import plural
from kdviz.measure.jobs import Job
from kdviz.measure.measuring import Tally, Wanted
from kdviz.measure.on_demand import measure_study
from kdviz.measure.planning import Plan, can_measure_outputs, pending_foregrounds, plan
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui.shell import notices, session, work


@st.cache_resource(show_spinner=False)
def _bulk_jobs() -> dict[Path, Job[Tally]]:
    """The measuring jobs by study. The server holds them, so they outlive a closed browser."""
    return {}


@st.cache_resource(show_spinner=False)
def _wanted() -> dict[Path, Wanted]:
    """What each of the bulk jobs was started for."""
    return {}


def is_measuring(folder: Path) -> bool:
    job = _bulk_jobs().get(folder)
    return job is not None and job.active


def start_measuring(folder: Path, wanted: Wanted) -> None:
    if earlier := _bulk_jobs().get(folder):
        earlier.cancel()
    _wanted()[folder] = wanted
    _bulk_jobs()[folder] = work.queue().submit(measure_study(folder, wanted), bulk=True)


def restart_measuring(folder: Path, has_new_grain: bool) -> None:
    """If the study is being measured, go on with it as it is now."""
    if is_measuring(folder):
        wanted = _wanted()[folder]
        start_measuring(folder, replace(wanted, grain=None) if has_new_grain else wanted)


def measuring_progress(folder: Path, place: str) -> None:
    @st.fragment(run_every=1)
    def watch() -> None:
        job = _bulk_jobs()[folder]
        if not job.active:
            st.rerun()
        left = job.seconds_left if job.running else None
        time = "" if left is None else f", about {_duration(left)} left"
        st.progress(max(job.progress, work.LEAST_SHOWN), f"Measuring: {job.progress:.0%}{time}")
        st.button("Cancel", key=f"cancel {place}", on_click=job.cancel, icon=":material/stop:")

    if is_measuring(folder):
        watch()


def plan_of(study: Study, scope: Scope, noise: bool = False) -> Plan:
    return session.cached(study, scope, f"plan {noise}", None, lambda: plan(study, scope, noise))


def may_measure(study: Study) -> bool:
    return not (session.sharing() or is_measuring(study.folder))


def starter(study: Study, scope: Scope, **more: bool) -> Callable[[], None]:
    """A button's callback, which measures this kind of map. `more` are fields of `Wanted`."""
    return partial(start_measuring, study.folder, Wanted(grain=scope.maps.grain, **more))


def offer_measuring(study: Study, scope: Scope) -> None:
    """Buttons for what is missing or outdated, and what went wrong the last time."""
    if not may_measure(study):
        return
    todo = plan_of(study, scope)
    if job := _bulk_jobs().get(study.folder):
        for problem in [job.error] if job.error else (job.result or Tally()).problems:
            notices.problem(problem)
    if todo.missing or todo.lacks_distance:
        label = (
            f"Measure {plural(todo.missing, 'map')}" if todo.missing else "Measure weight distance"
        )
        st.button(label, type="primary", on_click=starter(study, scope))
    elif rest := session.cached(
        study, scope, "unmeasured", None, lambda: _unmeasured(study, scope)
    ):
        st.button(f"Measure {rest}", type="primary", on_click=starter(study, scope))
    if todo.outdated:
        offer_renewal(study, scope)


def offer_renewal(study: Study, scope: Scope) -> None:
    notices.note("Some maps were made by another version of the solver, and may differ slightly.")
    if may_measure(study):
        st.button("Measure them again", on_click=starter(study, scope, refresh=True))


def _unmeasured(study: Study, scope: Scope) -> str | None:
    if pending_foregrounds(study, scope):
        return "the model-labelled foregrounds"
    return "the outputs on all photos" if can_measure_outputs(study, scope) else None


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
