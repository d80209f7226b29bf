"""What each step of the lesson shows: one thing to try, and what came of it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import streamlit as st

from kdviz.concepts import find_concepts, why_undefined
from kdviz.data.boxes import Box
from kdviz.data.images import data_url
from kdviz.exports import markup
from kdviz.figures.curves import PEAKS, QUIET, concepts_figure, mean_line, peaks_figure, pooled
from kdviz.figures.tutorials import feature_figure
from kdviz.findings.curves import curves
from kdviz.findings.history import histories_of
from kdviz.findings.interventions import planted_rows
from kdviz.findings.pairs import remeasured_rho
from kdviz.grid import GRID, Cells, Floats
from kdviz.measure.job_process import Work
from kdviz.reports.blocks import Table
from kdviz.reports.parts import parts_opening
from kdviz.study.scope import Scope
from kdviz.tutorials import jobs, sentences
from kdviz.tutorials.evidence import Evidence, object_scores, read_evidence, with_grain
from kdviz.tutorials.results import Disturbance
from kdviz.ui import address, components, widgets
from kdviz.ui.blocks import Page
from kdviz.ui.panel_spec import PanelSpec
from kdviz.ui.panels import BOTH, show_panels
from kdviz.ui.parts import keeps_of
from kdviz.ui.scrubber import show_growth, show_histories
from kdviz.ui.selected_photo import StudyPhoto
from kdviz.ui.shell import notices, session, work

Edges = tuple[int, int, int, int]  # left, top, right and bottom, in cells
USUAL_REGION, USUAL_SIGMA = (6, 6, 10, 10), 0.4


@dataclass(frozen=True)
class Scene:
    subject: StudyPhoto
    scope: Scope
    b: float

    def view(self, name: str = "student") -> PanelSpec:
        network = self.subject.study.network(name)
        return PanelSpec(
            self.subject.study,
            network,
            network.measured[-1],
            network.spec.layers[0],
            self.scope.maps,
        )

    @property
    def evidence(self) -> Evidence:
        study = self.subject.study
        return session.cached(
            study, self.scope, "lesson", None, lambda: read_evidence(study, self.scope)
        )

    def can_count(self) -> bool:
        """Whether the photo's concepts can be counted. If not, a note says why."""
        if reason := why_undefined(self.subject.cells):
            notices.note(f"{reason} Choose another photo, or undo this one's edits on Compare.")
        return not reason


def noise(scene: Scene) -> None:
    edges = address.read("region", _parse_region, USUAL_REGION)
    with st.sidebar:
        sigma = widgets.slider(
            "Strength of the noise, σ", "sigma", USUAL_SIGMA, 0.05, 1.0, step=0.05
        )

    def show(disturbance: Disturbance | None = None) -> None:
        photo, feature = st.columns([1, 1.35], gap="medium")
        with photo:
            noisy = disturbance and data_url(disturbance.picture, "png")
            data = {
                "picture": noisy or scene.subject.preview,
                "label": "The photo with noise on a region. Drag to choose another",
                "foreground": _cells(edges).ravel().tolist(),
            }
            components.mount_editor(data, _take_region)
        if disturbance is None:
            feature.markdown(
                "The network is about to see this photo twice: as it is, and with noise on the "
                "outlined cells. Will its feature move? Make a guess."
            )
            return
        words = sentences.of_disturbance(disturbance)
        feature.markdown(words)
        feature.plotly_chart(feature_figure(disturbance), key="feature", config=QUIET, alt=words)

    work.show_result("lesson", *disturbing(scene, edges, sigma), show, meanwhile=show)


def disturbing(
    scene: Scene, edges: Edges = USUAL_REGION, sigma: float = USUAL_SIGMA
) -> tuple[Hashable, Work[Disturbance]]:
    """The key and the work of the first step's experiment."""
    subject, task = scene.subject, scene.view().task()
    disturb = partial(jobs.disturb, task, subject.photo, _cells(edges), sigma)
    return (task.map_key, subject.key, edges, sigma), disturb


def _cells(edges: Edges) -> Cells:
    left, top, right, bottom = edges
    region = np.zeros((GRID, GRID), dtype=bool)
    region[top:bottom, left:right] = True
    return region


def _parse_region(texts: list[str]) -> Edges:
    left, top, right, bottom = map(int, texts[-1].split("-"))
    if not (left < right <= GRID and top < bottom <= GRID):
        raise ValueError
    return left, top, right, bottom


def _take_region(mark: Box | int) -> None:
    if isinstance(mark, Box):
        edges = [
            *np.floor(GRID * np.array([mark.left, mark.top])),
            *np.ceil(GRID * np.array([mark.right, mark.bottom])),
        ]
    else:
        row, column = divmod(mark, GRID)
        edges = [column - 1, row - 1, column + 2, row + 2]
    address.change({"region": "-".join(str(int(np.clip(edge, 0, GRID))) for edge in edges)})
    st.rerun()


def growth(scene: Scene) -> None:
    subject, view = scene.subject, scene.view()
    address.keep("grown")

    def show(sigma: Floats) -> None:
        show_growth(subject, "The map", sigma)
        st.markdown(
            f"After {len(sigma) - 1} steps, the darkest cell bears "
            f"**{sigma[-1].max() / sigma[-1].min():.1f} times** the noise of the brightest."
        )

    grow = partial(jobs.grow, view.task(), subject.photo)
    work.show_result("lesson", (view.map_key, subject.key), grow, show)


def grain(scene: Scene) -> None:
    subject, study = scene.subject, scene.subject.study
    scopes = [study.scope(amount) for amount in (0, study.usual_grain)]
    views = [replace(scene.view(), maps=one.maps, across="grain") for one in scopes]
    photo, maps = st.columns([1, 2.05], gap="small")
    with photo:
        notices.network_heading("The photo with grain", "other")
        seen = with_grain(subject.picture, views[1].network.spec, study.usual_grain)
        st.image(seen, width="stretch", output_format="PNG", alt="The photo with grain")
    with maps:
        show_panels(study, scene.scope, subject, views, "entropy", brief=True)
    read = partial(object_scores, study, network=views[0].network)
    scores = [
        session.cached(study, one, "object scores", None, partial(read, one)) for one in scopes
    ]
    st.markdown(sentences.of_grain(subject.name, *scores))


def threshold(scene: Scene) -> None:
    subject, view = scene.subject, scene.view()
    if not scene.can_count():
        return
    show_panels(subject.study, scene.scope, subject, [view], BOTH, brief=True)
    if (measured := subject.stored(view)) and subject.cells is not None:
        found = find_concepts(measured[0].entropy, subject.cells, scene.b)
        concepts = "concept" if found.n_fg == 1 else "concepts"
        st.markdown(
            f"At b = {scene.b:g} the network has **{found.n_fg}** {concepts} on the animal and "
            f"**{found.n_bg}** off it. The paper takes b = 0.2."
        )


def on_object(scene: Scene) -> None:
    views = [scene.view(name) for name in ("teacher", "student", "baseline")]
    show_panels(scene.subject.study, scene.scope, scene.subject, views, brief=True)
    _tell(scene, 1)


def together(scene: Scene) -> None:
    lines = [
        line
        for role, runs in scene.evidence.runs.items()
        for line in pooled(role, [mean_line(role, role, curves(one, scene.b)) for one in runs])
    ]
    charts = {
        "Concepts on the animal, with a star at the peak": concepts_figure(lines, "epoch"),
        PEAKS[0]: peaks_figure(lines),
    }
    for column, (title, figure) in zip(st.columns(2), charts.items(), strict=True):
        column.markdown(f"**{title}**")
        figure.update_layout(height=255)
        column.plotly_chart(figure, key=title, config=QUIET, alt=title)
    _tell(scene, 2)


def detours(scene: Scene) -> None:
    subject, views = scene.subject, [scene.view(name) for name in ("student", "baseline")]
    player, words = st.columns([2.1, 1], gap="medium")
    with player:
        layers = [(view.network, view.layer) for view in views]
        if histories := histories_of(
            subject.study, scene.scope.maps, layers, subject.photo, scene.b
        ):
            show_histories(subject, histories, brief=True)
        elif scene.can_count():
            notices.note("This photo has no stored map at some epochs. Choose another.")
    with words:
        st.markdown(sentences.of_verdict("rho", scene.evidence.outcome(scene.b)))
        first = scene.evidence.runs["student"][0]
        if np.isfinite(rho := remeasured_rho(subject.study, first, scene.b)):
            st.markdown(
                "Some detours are only the map's own error: measuring one unchanged student "
                f"again and again gives ρ = {rho:.2f}, not 1."
            )


def cheat(scene: Scene) -> None:
    subject, study, scope = scene.subject, scene.subject.study, scene.scope
    with st.container(horizontal=True, vertical_alignment="center"):
        session.choose_planted(study)
        st.html(markup.colour_key(scope, ""))
    show_panels(study, scope, subject, [scene.view(name) for name in study.networks], brief=True)
    read = partial(planted_rows, study, scope, scene.b)
    rows = session.cached(study, scope, "planted", scene.b, read)
    assert scope.alteration
    notices.table(
        study, Table("The tag", *sentences.planted_table(rows, scope.alteration.words), 1)
    )


def parts(scene: Scene) -> None:
    study = scene.subject.study
    session.choose_planted(study)
    keeps = keeps_of(study, scene.scope)
    Page(study, scene.scope, st.sidebar, {}).draw(parts_opening(study, scene.scope, keeps))


def _tell(scene: Scene, hypothesis: int) -> None:
    table = sentences.verdicts_table(hypothesis, scene.evidence.outcome(scene.b))
    notices.table(scene.subject.study, Table(f"Hypothesis {hypothesis}", *table, 1))
