"""The four parts of the Batch norm page."""

import math
import re
from functools import partial

import streamlit as st

from kdviz.figures import tutorials as figures
from kdviz.figures.curves import QUIET
from kdviz.figures.overlays import heat_overlay
from kdviz.palette import SCHEDULE_SCALE
from kdviz.reports.wording import kind_of_maps
from kdviz.study.study import Study
from kdviz.tutorials import jobs, sentences
from kdviz.tutorials.results import Drift, Normalised, Race, TrainModeMaps
from kdviz.ui import address, training, widgets
from kdviz.ui.panel_spec import PanelSpec
from kdviz.ui.selected_photo import StudyPhoto, choose_photo
from kdviz.ui.shell import notices, session, work

EQUATIONS = {
    "1 Mean": r"\mu = \frac1m \sum_i x_i",
    "2 Variance": r"v = \frac1m \sum_i (x_i - \mu)^2",
    "3 Normalise": r"\hat x_i = \frac{x_i - \mu}{\sqrt{v + \varepsilon}}",
    "4 Scale and shift": r"y_i = \gamma\, \hat x_i + \beta",
}
LEARNED = {"gamma": ("γ, scale", 1.0), "beta": ("β, shift", 0.0)}  # with their defaults
REACH, FAR = 3, 1000  # of their sliders, at least and at most
EPSILONS = (1e-5, 1e-3, 0.1, 1.0, 10.0)
BATCHES, SEEDS = (2, 4, 8, 16, 32, 64, 128), 1000
ADVICE = (
    "Set the learning rate to 0.01, and both learn. Set it to 1, and only the one with batch "
    "norm does."
)
RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


def show_steps(demo: Study) -> None:
    student, photos = demo.network("student"), demo.scope().photos.shown
    with st.sidebar:
        layer, channels = _choose_layer(demo)
        channel = widgets.slider("Channel", "channel", 0, 0, channels - 1, st.number_input)
        size = widgets.slider("Batch size, in photos", "photos", 16, 1, len(photos))
        sliders = st.container()
        epsilon = widgets.select(
            "ε, guard", EPSILONS, "epsilon", spell="{:g}".format, widget=st.select_slider
        )
    gamma, beta = (address.number(name, usual, -FAR, FAR) for name, (_, usual) in LEARNED.items())
    st.markdown(
        "As earlier layers learn, what a later layer gets keeps shifting. Batch norm holds each "
        "channel still, and two learned numbers, γ and β, can undo that where it does harm."
    )
    name = widgets.choice(list(EQUATIONS), "equation")
    step, settings = list(EQUATIONS).index(name), (gamma, beta, epsilon)

    def show(normalised: Normalised) -> None:
        chart, words = st.columns([2, 1], gap="medium")
        said = sentences.of_step(normalised, step)
        figure = figures.normalising_figure(normalised, step)
        chart.plotly_chart(figure, key="values", config=QUIET, alt=said)
        words.latex(EQUATIONS[name])
        words.markdown(said)
        undoing = {"gamma": round(normalised.undoing_gamma, 2), "beta": round(normalised.mu, 2)}
        if name == list(EQUATIONS)[-1] and words.button("Undo the layer"):
            address.change(undoing)
            st.rerun()

    compute = partial(jobs.step_through, student, layer, channel, photos[:size], settings)
    shown = work.show_result("batch norm", (layer, channel, size, settings), compute, show)
    advised = (shown.undoing_gamma, shown.mu) if shown else ()
    reach = float(math.ceil(max(map(abs, (REACH, gamma, beta, *advised)))))
    with sliders:
        for parameter, (label, usual) in LEARNED.items():
            widgets.slider(label, parameter, usual, -reach, reach, step=0.01)


def show_race(_: Study) -> None:
    with st.sidebar:
        rate = widgets.select("Learning rate", RATES, "rate", 0.1, widget=st.select_slider)
        batch = widgets.select("Batch size", BATCHES, "batch", 64, widget=st.select_slider)
        places = ("before the ReLU", "after the ReLU")
        place = widgets.select("Batch norm goes", places, "place", widget=widgets.radio)
        seed = widgets.slider("Seed of weights and data", "seed", 0, 0, SEEDS - 1, st.number_input)
        again = ({"seed": (seed + 1) % SEEDS},)
        st.button(
            "Race again",
            help="With the next seed",
            on_click=address.change,
            args=again,
            width="stretch",
        )
    notices.lead(
        "One small network learns to tell two spirals apart, twice: same weights, same batches.",
        task=ADVICE,
    )

    def show(standing: Race) -> None:
        said = sentences.of_race(standing)
        charts = {
            "The race": figures.race_figure(standing),
            "With batch norm": figures.field_figure(standing, standing.normed),
            "Without": figures.field_figure(standing, standing.plain),
        }
        for column, (title, figure) in zip(st.columns([1.3, 1, 1]), charts.items(), strict=True):
            column.markdown(f"##### {title}")
            column.plotly_chart(figure, key=title, config=QUIET, alt=f"{title}. {said}")
        st.markdown(said)

    compute = partial(jobs.race, rate, batch, place.startswith("before"), seed)
    work.show_result("batch norm", (rate, batch, place, seed), compute, show)


def show_drift(demo: Study) -> None:
    with st.sidebar:
        layer, _ = _choose_layer(demo)
    st.markdown(
        "Training also keeps a running mean and variance of each channel, for eval mode to use. "
        "They drift without being learned, which is why the **weight distance** leaves them out."
    )

    def show(drifts: list[Drift]) -> None:
        parts = {
            "Running mean": [one.means for one in drifts],
            "Root of the running variance": [one.deviations for one in drifts],
        }
        for column, (title, values) in zip(st.columns(2), parts.items(), strict=True):
            with column:
                words = "The line is the median channel. The band holds the middle 80% of them."
                training.show_chart(figures.drift_figure(drifts, values, title), title, words)
        st.markdown(" ".join(map(sentences.of_drift, drifts)))

    compute = partial(jobs.drift, [demo.network(name) for name in ("student", "baseline")], layer)
    work.show_result("batch norm", layer, compute, show)


def show_train_mode(demo: Study) -> None:
    scope = session.scope(demo)
    with st.sidebar:
        photo = choose_photo(demo, scope)
        others = [one.name for one in scope.photos.shown if one != photo]
        other = scope.photos.named[widgets.select("Shares a batch with", others, "beside")]
        session.choose_grain(demo.folder)
    student, subject = demo.network("student"), StudyPhoto(demo, photo)
    view = PanelSpec(demo, student, student.measured[-1], student.spec.layers[0], scope.maps)
    st.markdown(
        "In train mode each image is normalised by whatever shares its batch, so a map would say "
        "as much about the batch as about the photo. kdviz always measures in **eval mode**."
    )

    def show(in_train_mode: TrainModeMaps) -> None:
        proper = demo.results.map(view.map_key, photo)
        assert proper
        maps = {
            "Eval mode": proper,
            "Train mode, with its noisy copies": in_train_mode.alone,
            f"Train mode, with the {other.name}": in_train_mode.in_company,
        }
        for column, (title, m) in zip(st.columns(3), maps.items(), strict=True):
            column.markdown(f"**{title}**")
            picture = heat_overlay(subject.picture, m.entropy, SCHEDULE_SCALE)
            column.image(picture, width="stretch", alt=f"The student's entropy map. {title}")
        st.markdown(sentences.of_train_mode(proper, in_train_mode))
        st.caption(
            "Bright cells are kept, from {} nats, and dark ones discarded, to {}.".format(
                *SCHEDULE_SCALE
            )
        )

    compute = partial(jobs.train_mode_maps, view.task(), subject.photo, other)
    work.show_result("batch norm", (view.map_key, photo, other), compute, show)
    notices.aside(kind_of_maps(scope.maps.grain))
    notices.aside(f"Photo: {photo.credit}")


def _choose_layer(demo: Study) -> tuple[str, int]:
    """One of the batch norm layers that the student learns, and its channels."""
    shapes = demo.results.layers(demo.network("student"))
    names = [name for name in shapes if re.fullmatch(r"block\d\.bn\d", name)]
    layer = widgets.select("Layer of the demo's student", names, "norm")
    return layer, shapes[layer][0]


PARTS = {
    "Four steps": show_steps,
    "A race": show_race,
    "Drift": show_drift,
    "Train mode": show_train_mode,
}
