"""The six steps of the lesson. Each says an idea, offers one thing to try, and tells what came."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from kdviz.concepts import find_concepts
from kdviz.data.images import data_url
from kdviz.entropy.result import Progress
from kdviz.figures.curves import CHARTS, PEAKS, mean_line, peaks_figure
from kdviz.figures.tutorials import feature_figure
from kdviz.findings.curves import curves
from kdviz.findings.history import histories_of
from kdviz.findings.metrics import METRICS, metrics
from kdviz.findings.pairs import Pair, remeasured_rho
from kdviz.grid import GRID, Floats
from kdviz.tutorials import sentences
from kdviz.tutorials.results import Disturbance
from kdviz.ui import components, training
from kdviz.ui.panels import show_panels
from kdviz.ui.scrubber import show_growth, show_histories
from kdviz.ui.selected_photo import StudyPhoto, View
from kdviz.ui.shell import work

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

USUAL_REGION = (5, 5, 11, 11)  # left, top, right and bottom, in cells


@dataclass(frozen=True)
class Scene:
    subject: StudyPhoto
    pair: Pair
    b: float

    def views(self, with_teacher: bool = False) -> list[View]:
        stacks = [
            self.pair.teacher if with_teacher else None,
            self.pair.student,
            self.pair.baseline,
        ]
        study = self.subject.study
        return [View(study, s.network, s.checkpoints[-1], s.layer) for s in stacks if s]


@dataclass(frozen=True)
class Step:
    title: str
    idea: str
    task: str
    show: Callable[[Scene], None]
    equation: str
    symbols: str


def _noise(scene: Scene) -> None:
    left, top, right, bottom = edges = _region()
    region = np.zeros((GRID, GRID), dtype=bool)
    region[top:bottom, left:right] = True
    subject, task = scene.subject, scene.views()[0].task()
    sigma = st.slider("Noise σ", 0.05, 1.0, 0.4, 0.05, key="sigma", bind="query-params", width=420)

    def disturb(runner: "ModelRunner", progress: Progress) -> Disturbance:
        from kdviz.tutorials.noise import disturb

        return disturb(runner, task, subject.picture, region, sigma, progress)

    def show(disturbance: Disturbance) -> None:
        photo, feature = st.columns([1, 2], gap="medium")
        with photo:
            data = {
                "picture": data_url(disturbance.picture, "png"),
                "label": "The photo with noise on a region. Drag to choose another",
                "foreground": region.ravel().tolist(),
            }
            components.mount(
                "editor", data=data, on_box_change=_take_box, on_cell_change=_take_cell
            )
        words = sentences.of_disturbance(disturbance)
        feature.plotly_chart(
            feature_figure(disturbance), key="feature", config=training.QUIET, alt=words
        )
        feature.markdown(words)

    work.show_result("lesson", (task.map_key, subject.key, edges, sigma), disturb, show)


def _region() -> tuple[int, ...]:
    typed = st.query_params.get("region", "").split("-")
    edges = tuple(int(edge) for edge in typed if edge.isdecimal() and len(edge) < 3)
    valid = len(edges) == 4 and edges[0] < edges[2] <= GRID and edges[1] < edges[3] <= GRID
    return edges if valid else USUAL_REGION


def _take_box() -> None:
    if box := st.session_state["editor"].get("box"):
        edges = GRID * np.array(box)
        _set_region(*np.floor(edges[:2]), *np.ceil(edges[2:]))


def _take_cell() -> None:
    if (cell := st.session_state["editor"].get("cell")) is not None:
        row, column = divmod(int(cell), GRID)
        _set_region(column - 1, row - 1, column + 2, row + 2)


def _set_region(*edges: float) -> None:
    st.query_params["region"] = "-".join(str(int(np.clip(edge, 0, GRID))) for edge in edges)
    st.rerun()


def _growth(scene: Scene) -> None:
    subject, view = scene.subject, scene.views()[0]

    def grow(runner: "ModelRunner", progress: Progress) -> Floats:
        from kdviz.tutorials.noise import grow

        return grow(runner, view.task(), subject.picture, subject.key, progress)

    def show(sigma: Floats) -> None:
        show_growth(subject, view.name, sigma)
        st.markdown(
            f"After {len(sigma) - 1} steps, the cell that matters least bears "
            f"**{sigma[-1].max() / sigma[-1].min():.1f} times** the noise of the one that matters "
            "most."
        )

    work.show_result("lesson", (view.map_key, subject.key), grow, show)


def _threshold(scene: Scene) -> None:
    subject, views = scene.subject, scene.views(with_teacher=True)
    show_panels(subject.study, subject, views)
    if (measured := subject.stored(views[-2])) and subject.cells is not None:
        now, twice = (
            find_concepts(measured[0].entropy, subject.cells, k * scene.b) for k in (1, 2)
        )
        st.markdown(
            f"At b = {scene.b:g} the student has **{now.n_fg + now.n_bg}** concepts on this photo, "
            f"and at twice that it has **{twice.n_fg + twice.n_bg}**. The paper takes b = 0.2."
        )


def _object(scene: Scene) -> None:
    pictures, verdicts = st.columns([1.5, 1], gap="medium")
    with pictures:
        show_panels(scene.subject.study, scene.subject, scene.views())
    with verdicts:
        _tell(scene, 1)


def _together(scene: Scene) -> None:
    stacks = scene.pair.student, scene.pair.baseline
    lines = [mean_line(s.network.name, s.network.spec.role, curves(s, scene.b)) for s in stacks]
    (draw, *about), (rise, peaks) = CHARTS[0], st.columns(2)
    _tell(scene, 2)
    with rise:
        training.show_chart(draw(lines, stacks[0].network.unit).update_layout(height=250), *about)
    with peaks:
        training.show_chart(peaks_figure(lines).update_layout(height=250), *PEAKS)


def _detours(scene: Scene) -> None:
    subject, student = scene.subject, scene.pair.student
    _tell(scene, 3)
    if np.isfinite(noise := remeasured_rho(subject.study, student, scene.b)):
        st.caption(f"Measuring one unchanged student again and again gives ρ = {noise:.2f}, not 1.")
    layers = [(one.network, one.layer) for one in (student, scene.pair.baseline)]
    show_histories(subject, histories_of(subject.study, layers, subject.photo, scene.b))


def _tell(scene: Scene, hypothesis: int) -> None:
    pair = scene.pair
    ours, theirs = (vars(metrics(curves(s, scene.b))) for s in (pair.student, pair.baseline))
    lines = [
        sentences.of_difference(name, ours[name], theirs[name], difference)
        for name, difference in pair.differences(scene.b).items()
        if METRICS[name].hypothesis == hypothesis
    ]
    opening = f"Over the demo's {len(pair.student.photos)} photos, with one trained pair:"
    st.markdown(("\n- " if len(lines) > 1 else " ").join([opening, *lines]))


STEPS = {
    "Noise": Step(
        "What does a network keep?",
        "A network boils a photo down to a few numbers, its **feature**. If noise on a region "
        "leaves them still, the network has discarded what was there. If they move, it kept it.",
        "Drag a box over the animal, and then over the background.",
        _noise,
        r"D(\sigma) = \mathbb{E}\,\lVert f(x + \sigma\varepsilon) - f(x) \rVert^2",
        "x is the photo, f the feature, ε standard normal noise, and σ its size in each cell.",
    ),
    "A map": Step(
        "Let the noise grow wherever it can",
        "Every cell starts with the same small noise σ. Step by step it grows where the feature "
        "does not mind, and is held back where it does. The logarithm of σ is the cell's "
        "**entropy**.",
        "Press Play. Cells that stay bright are the ones that the network keeps.",
        _growth,
        r"\min_\sigma\; \frac{D(\sigma)}{\delta^2} - \kappa\,\overline{H}, \qquad "
        r"H_i = \ln \sigma_i + \tfrac12 \ln 2\pi e",
        "δ² is D at the start, and κ weighs entropy against it. The descent stops at a mean of "
        "−2.8 nats, so a map shows where information is kept, not how much.",
    ),
    "Concepts": Step(
        "Count what stands out",
        "A cell far below the background's entropy is a **concept**. It has no name and needs no "
        "label, and entropy means the same in every network, so counts can be compared.",
        "Drag b, under the pictures, and watch which concepts last.",
        _threshold,
        r"\text{cell } i \text{ is a concept} \iff \bar H - H_i > b",
        "H̄ is the mean entropy of the background's cells, and b the threshold in nats.",
    ),
    "The object": Step(
        "Hypothesis 1: a student learns more of the object",
        "The **student** learned to copy the teacher's feature. The **baseline** is the same "
        "network, taught by labels alone. The paper expects the student to look at the animal.",
        "Choose other photos in the sidebar. Does the student win on each?",
        _object,
        r"\lambda = \frac{N_\text{fg}}{N_\text{fg} + N_\text{bg}}",
        "N_fg and N_bg count the concepts on the object and off it. λ is averaged over photos.",
    ),
    "Together": Step(
        "Hypothesis 2: it learns them together",
        "Labels, the paper argues, teach concepts one after another, while a teacher shows them "
        "all at once. Then a student's concepts would peak early, and at one time for all photos.",
        "Move b in the sidebar. Do the peaks stay where they are?",
        _together,
        r"d_m = \sum_{k=1}^{m} \frac{\lVert w_k - w_{k-1} \rVert}{\lVert w_0 \rVert}, \qquad "
        r"D_\text{mean} = \mathbb{E}\, d_{\hat m}, \qquad "
        r"D_\text{std} = \operatorname{Var}\, d_{\hat m}",
        "d is the weight distance, a clock that runs as fast as the weights w move. "
        "m̂ is the epoch at which a photo's N_fg peaks.",
    ),
    "Detours": Step(
        "Hypothesis 3: it takes fewer detours",
        "A bird classifier may try the branch, and drop it later. The paper calls that a "
        "**detour**, and expects a teacher to point past it.",
        "Play through the epochs, and follow one cell as it comes and goes.",
        _detours,
        r"\rho = \frac{|S_M|}{|S_1 \cup \dots \cup S_M|}",
        "S_j is the set of concepts on the object at epoch j, and M the last epoch.",
    ),
}
