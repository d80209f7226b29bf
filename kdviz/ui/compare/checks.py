"""Two checks of the maps on screen, run when the user asks."""

from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

from kdviz.concepts import find_concepts, why_undefined
from kdviz.entropy.result import EntropyMap, Progress
from kdviz.errors import KdvizError
from kdviz.figures.overlays import heat_overlay
from kdviz.figures.palette import scale_for
from kdviz.grid import Cells
from kdviz.measure.jobs import Job
from kdviz.ui.selected_photo import Subject, View
from kdviz.ui.shell import notices, work

if TYPE_CHECKING:
    from kdviz.entropy.checks import Noised, Randomised
    from kdviz.measure.runner import ModelRunner


def show_checks(subject: Subject, views: list[View], b: float) -> None:
    """The results go when the photo, the layer, the foreground or b changes."""
    try:
        cells = subject.cells
    except KdvizError:
        cells = None
    maps = {i: measured[0] for i, view in enumerate(views) if (measured := subject.stored(view))}
    question = (subject.key, b, cells is None or cells.tobytes(), *(views[i].map_key for i in maps))
    st.markdown("##### Is a map telling the truth?")
    asked = st.session_state.get("checked") == question
    if not asked:
        st.caption(
            "A map should change when the weights are randomised, "
            "and its concepts should be the cells where noise matters."
        )
        ask = partial(st.session_state.update, checked=question)
        st.button("Run both checks", on_click=ask, disabled=not maps)
    wanted = {
        (i, question): partial(_check, subject, views[i], maps[i], cells, b) for i in maps if asked
    }
    jobs = work.jobs("checks", wanted)

    def draw() -> None:
        for column, ((i, _), job) in zip(st.columns(len(jobs)), jobs.items(), strict=True):
            with column:
                notices.network_heading(views[i].name, views[i].network.spec.role)
                _show(job, subject, maps[i])

    if jobs:
        work.follow(jobs.values(), draw)


def _check(
    subject: Subject,
    view: View,
    own: EntropyMap,
    cells: Cells | None,
    b: float,
    runner: "ModelRunner",
    progress: Progress,
) -> "tuple[Randomised | str, Noised | str]":
    concepts = None
    if cells is not None and not why_undefined(cells):
        found = find_concepts(own.entropy, cells, b)
        concepts = found.foreground | found.background
    return runner.check(view.task(repeat=1), subject.picture, own, concepts, progress)


def _show(job: Job[Any], subject: Subject, own: EntropyMap) -> None:
    if job.error:
        notices.problem(job.error)
        return
    if job.result is None:
        st.progress(job.progress, work.place_in_line(job))
        return
    randomised, noised = job.result
    if isinstance(randomised, str):
        notices.note(randomised)
    else:
        _outcome(
            randomised.passed,
            f"With shuffled weights the map moves by {randomised.distance:.2f} nats, where noise "
            f"alone would move it by {randomised.error:.2f}. "
            f"The two correlate by {randomised.correlation:.2f}.",
        )
        pictures = [
            heat_overlay(subject.picture, m.entropy, scale_for(m.method))
            for m in (own, randomised.map)
        ]
        for column, picture, caption in zip(
            st.columns(2), pictures, ("its weights", "shuffled"), strict=True
        ):
            column.image(picture, caption, width="stretch", alt=f"The entropy map with {caption}")
    if isinstance(noised, str):
        notices.note(noised)
    else:
        _outcome(
            noised.passed,
            f"Noise on its {noised.cells} concept cells moves the feature "
            f"{noised.ratio:.1f} times as "
            "much, in squared distance, as on as many other cells.",
        )


def _outcome(passed: bool, words: str) -> None:
    (notices.note if passed else notices.problem)(
        f"{'✓ Passed.' if passed else '✗ Failed.'} {words}"
    )
