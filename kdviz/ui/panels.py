"""Maps of one photo side by side. The browser draws them, so b acts during the drag."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import streamlit as st

from kdviz import __version__, palette
from kdviz.concepts import find_concepts, why_undefined
from kdviz.errors import KdvizError
from kdviz.figures.colours import colours_of
from kdviz.figures.components import (
    MOST_B,
    STYLES,
    aspect,
    difference_ramp,
    entropy_ramp,
    ramp,
)
from kdviz.grid import Cells, Floats
from kdviz.measure.jobs import Job
from kdviz.networks.prediction import Prediction
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui import components
from kdviz.ui.evidence import EVIDENCE
from kdviz.ui.panel_spec import Measured, PanelSpec
from kdviz.ui.selected_photo import AlteredPhoto, Shown
from kdviz.ui.shell import notices, session, status, work
from kdviz.ui.subject_parts import SubjectParts

OF_TWO = ("difference", "overlap")  # these set the first of two views against the second
BOTH = "map and concepts"  # of one view, in the lesson
SHOWS = ("concepts", "entropy", "parts", *OF_TWO, *EVIDENCE)


@dataclass(frozen=True)
class Look:
    opacity: float = 0.8
    smooth: bool = False
    outline: bool = True


def show_panels(
    study: Study,
    scope: Scope,
    subject: Shown,
    views: list[PanelSpec],
    show: str = "concepts",
    look: Look | None = None,
    brief: bool = False,
) -> None:
    """Stored maps show at once. The others are asked for, and sharpen in place.

    `brief` panels are for a lesson: they have no symbols, small pictures or downloads, and
    predictions only where an alteration is planted.
    """
    try:
        cells = subject.cells
    except KdvizError as error:
        notices.problem(error)
        cells = None
    missing = [view for view in views if subject.stored(view) is None]
    # Last come the teachers, which tend to be the slowest.
    missing.sort(key=lambda view: view.network.spec.role == "teacher")
    jobs = work.jobs("maps", {(v.map_key, subject.key): subject.measure(v) for v in missing})
    ready = [view for view in views if show in EVIDENCE and view not in missing]
    evidence = work.jobs(
        "evidence", {(show, v.map_key, subject.key): EVIDENCE[show](subject, v) for v in ready}
    )
    parts = SubjectParts(study, scope, subject) if show == "parts" else None
    manifest = study.manifest
    settings = f"{manifest.method} solver, noise seed {manifest.seed}"
    settings += f", {subject.remark} foreground" if subject.remark else ""
    colours = colours_of(manifest)
    uncounted = why_undefined(cells)
    shown: list[Measured | None] = []

    def draw() -> None:
        work.wait_for_sketch(jobs.values())
        shown[:] = [subject.stored(view) for view in views]
        data = {
            "picture": subject.preview,
            "photo": subject.title,
            "credit": subject.credit and f"Photo: {subject.credit}",
            "settings": f"{settings} · kdviz {__version__}",
            "b": session.threshold(study),
            "mostB": MOST_B,
            "foreground": None if cells is None else cells.ravel().tolist(),
            "outlined": f"object, {subject.remark}" if subject.remark else "object",
            "uncounted": uncounted and f"{uncounted} Mark the object to count concepts.",
            "show": show,
            "parts": parts and parts.data(),
            "brief": brief,
            "planted": bool(scope.planted),
            "look": asdict(look or Look()),
            "styles": STYLES,
            "scale": entropy_ramp(manifest.method),
            "differenceScale": difference_ramp(*(colours[view.network.name] for view in views[:2])),
            "camScale": ramp((0, 1), palette.TIME[::-1], "Grad-CAM 0", "its own peak"),
            "panels": [
                _panel(view, measured, subject, cells, jobs.get((view.map_key, subject.key)))
                | {"colour": colours[view.network.name]}
                | _evidence(evidence.get((show, view.map_key, subject.key)))
                for view, measured in zip(views, shown, strict=True)
            ],
        }
        components.mount("panels", data, b=partial(session.take_threshold, study))

    watched: list[Job[Any]] = [*jobs.values(), *evidence.values(), *(parts.jobs if parts else [])]
    work.follow(watched, draw)
    if any(job.error for job in watched):
        st.button(
            "Try again",
            on_click=work.drop,
            args=("maps", "evidence", "parts"),
            icon=":material/refresh:",
        )
    is_old = any(m and m[0].solver != scope.maps.version for m in shown)
    if is_old and status.plan_of(study, scope).outdated:
        status.offer_renewal(study, scope)


def _panel(
    view: PanelSpec,
    measured: Measured | None,
    subject: Shown,
    cells: Cells | None,
    job: Job[Floats] | None,
) -> dict[str, Any]:
    panel: dict[str, Any] = {
        "name": view.name,
        "detail": view.detail,
        "aspect": aspect(view.network),
    }
    if isinstance(subject, AlteredPhoto):
        unaltered = subject.original.stored(view)
        before = unaltered and _said(view, unaltered[1], subject.label)
        panel["before"] = before and f"unaltered: {before}"
        # `kdviz measure` stores its prediction, which need not wait for the map.
        guess = view.study.results.prediction(view.network, view.checkpoint, subject.source)
        panel["prediction"] = _said(view, guess, subject.label)
    if measured:
        entropy_map, said = measured[0], _said(view, measured[1], subject.label)
        panel |= {"error": entropy_map.error, "reached": entropy_map.reached, "prediction": said}
        return panel | _map(entropy_map.entropy, cells)
    if job is None:
        return panel | {"status": "Loading", "progress": 0}
    if job.error:
        return panel | {"status": notices.shareable(job.error), "failed": True}
    if job.preview is not None:
        return panel | _map(job.preview, cells) | {"status": "Sharpening", "progress": job.progress}
    return panel | {"status": work.place_in_line(job), "progress": job.progress}


def _said(view: PanelSpec, guess: Prediction | None, label: str | None) -> str:
    if not (guess and guess.outputs):
        return ""
    said = guess.marked(view.study.class_names(view.network, guess.outputs), label)
    return f"{said} {guess.probability:.0%}"


def _evidence(job: Job[dict[str, Any]] | None) -> dict[str, Any]:
    if job is None:
        return {}
    if job.error:
        return {"evidence": {"status": notices.shareable(job.error), "failed": True}}
    return {"evidence": job.result or {"status": work.place_in_line(job), "progress": 0}}


def _map(entropy: Floats, cells: Cells | None) -> dict[str, Any]:
    depth = None  # H̄ − H for each cell, which the browser compares with b
    if cells is not None and not why_undefined(cells):
        depth = (find_concepts(entropy, cells, 0).threshold - entropy).ravel().tolist()
    return {"entropy": entropy.round(4).ravel().tolist(), "depth": depth}
