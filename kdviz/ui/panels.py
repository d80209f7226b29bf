"""The networks side by side on one photo. The browser draws them, so b acts during the drag."""

from functools import partial
from typing import Any

import streamlit as st

from kdviz.concepts import find_concepts, why_undefined
from kdviz.entropy.result import SOLVER_VERSIONS
from kdviz.errors import KdvizError
from kdviz.figures import palette
from kdviz.grid import Cells
from kdviz.study.jobs import Job
from kdviz.study.study import Study
from kdviz.ui import components, notices, session, status
from kdviz.ui.subjects import Measured, Subject, View

POLL = 0.6  # seconds


def show_panels(study: Study, subject: Subject, views: list[View]) -> None:
    """Stored maps show at once. The others are asked for, and fill in as they finish."""
    try:
        cells = subject.cells
    except KdvizError as error:
        notices.problem(error)
        cells = None
    missing = [view for view in views if subject.stored(view) is None]
    # Last come the teachers, which tend to be the slowest.
    missing.sort(key=lambda view: view.network.spec.role == "teacher")
    jobs = session.jobs(
        "maps", {(v.source, subject.key): partial(subject.measure, v) for v in missing}
    )
    kept, discarded = palette.scale_for(study.manifest.method)
    waiting = any(job.active for job in jobs.values())

    @st.fragment(run_every=POLL if waiting else None)
    def draw() -> None:
        if waiting and not any(job.active for job in jobs.values()):
            st.rerun()
        data = {
            "picture": subject.preview,
            "photo": subject.name,
            "b": session.threshold(study),
            "mostB": session.MOST_B,
            "foreground": None if cells is None else cells.ravel().tolist(),
            "undefined": why_undefined(cells),
            "scale": {"kept": kept, "discarded": discarded, "stops": palette.HEAT},
            "colours": {"on": palette.FOREGROUND, "off": palette.BACKGROUND},
            "panels": [_panel(v, subject, cells, jobs.get((v.source, subject.key))) for v in views],
        }
        components.mount("panels", data=data, on_b_change=_take_threshold)

    draw()
    if any(job.error for job in jobs.values()):
        st.button(
            "Try again", on_click=session.drop_jobs, args=("maps",), icon=":material/refresh:"
        )
    shown = [measured[0] for view in views if (measured := subject.stored(view))]
    if any(found.solver != SOLVER_VERSIONS[found.method] for found in shown):
        status.offer_renewal(study)


def _take_threshold() -> None:
    if (b := st.session_state["panels"].get("b")) is not None:
        session.set_threshold(b)


def _panel(
    view: View, subject: Subject, cells: Cells | None, job: Job[None] | None
) -> dict[str, Any]:
    network, epoch = view.network, view.checkpoint.epoch
    when = f"{network.unit} {epoch} · " if epoch is not None else ""
    panel = {
        "name": network.name,
        "colour": palette.ROLES[network.spec.role],
        "detail": f"{when}{view.layer}",
    }
    if measured := subject.stored(view):
        return panel | _result(view, measured, subject.label, cells)
    if job is None or job.running or (job.finished and not job.error):
        progress = job.progress if job else 0
        return panel | {
            "status": "Computing the map" if progress else "Loading",
            "progress": progress,
        }
    if job.error:
        return panel | {"status": str(job.error), "failed": True}
    return panel | {"status": f"Waiting, {session.queue().ahead_of(job)} ahead", "progress": 0}


def _result(
    view: View, measured: Measured, label: str | None, cells: Cells | None
) -> dict[str, Any]:
    found, guess = measured
    depth = None  # H̄ − H for each cell, which the browser compares with b
    if cells is not None and not why_undefined(cells):
        depth = (find_concepts(found.entropy, cells, 0).threshold - found.entropy).ravel().tolist()
    classes = view.study.class_names(view.network, guess.outputs)
    colours = palette.heat(found.entropy.ravel(), palette.scale_for(found.method))
    predicted = guess.name(classes)
    return {
        "entropy": found.entropy.round(3).ravel().tolist(),
        "heat": [f"#{bytes(colour).hex()}" for colour in colours],
        "depth": depth,
        "error": found.error,
        "reached": found.reached,
        "prediction": f"{predicted} {guess.probability:.0%}",
        "right": predicted == label if label in (classes or ()) else None,
    }
