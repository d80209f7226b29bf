"""The four scenes of the Distil page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import streamlit as st
from PIL import Image

from kdviz.data.images import data_url
from kdviz.figures.curves import QUIET
from kdviz.figures.distil import answers_figure, race_figure
from kdviz.figures.overlays import SIDE, heat_overlay
from kdviz.palette import ROLES, SCHEDULE_SCALE
from kdviz.tutorials import jobs
from kdviz.tutorials.distil import sentences
from kdviz.tutorials.distil.fashion import CLASSES, examples, tested_and_pool
from kdviz.tutorials.distil.results import Distilled, Recipe
from kdviz.ui import address, components, widgets
from kdviz.ui.shell import notices, work

PICTURES, TEMPERATURES = (100, 200, 500, 1000, 2000), (1, 2, 4, 10, 20)
LABEL_WEIGHTS = (0, 0.25, 0.5, 0.75, 1)
USUAL = Recipe(pictures=500, seed=0)
WITHOUT_A_CLASS = 1500  # pictures
SEEDS, EARLIER = 1000, 8  # and the races that stay on the chart


@dataclass(frozen=True)
class Scene:
    title: str
    idea: str
    task: str
    show: Callable[[], None]
    equation: str
    symbols: str


def show_teacher() -> None:
    tested, rows = tested_and_pool()[0], examples()

    def take(view: dict[str, Any]) -> None:
        name = CLASSES[int(view["picture"]) % len(CLASSES)]
        address.change({"picture": name, "softened": float(view["temperature"])})

    data = {
        "names": CLASSES,
        "pictures": [data_url(Image.fromarray(tested.pixels[row]), "png") for row in rows],
        "logits": tested.logits[rows].tolist(),
        "chosen": CLASSES.index(address.one("picture", CLASSES, "shirt")),
        "temperature": address.number("softened", USUAL.temperature, 1, max(TEMPERATURES)),
        "hottest": max(TEMPERATURES),
        "colours": ROLES,
    }
    components.mount("temperature", data, view=take)


def show_race() -> None:
    choose = partial(widgets.select, widget=st.select_slider)
    with st.sidebar:
        pictures = choose("Pictures to learn from", PICTURES, "pictures", USUAL.pictures)
        temperature = choose("Temperature", TEMPERATURES, "temperature", USUAL.temperature)
        weight = choose("Weight of the labels", LABEL_WEIGHTS, "labels")
        recipe = Recipe(pictures, _choose_seed(), temperature, weight)
    finished: dict[Recipe, Distilled] = st.session_state.setdefault("races", {})
    earlier = [race for race in finished.values() if race.recipe != recipe][-EARLIER:]

    def show(race: Distilled) -> None:
        said = sentences.of_race(race, earlier)
        st.markdown(said)
        st.plotly_chart(race_figure(race, earlier), key="race", config=QUIET, alt=said)

    if race := _train(recipe, show):
        st.session_state["races"] = {one.recipe: one for one in (*earlier, race)}


def show_omitted() -> None:
    with st.sidebar:
        label = CLASSES.index(widgets.select("The class taken away", CLASSES, "omitted"))
        recipe = Recipe(WITHOUT_A_CLASS, _choose_seed(), omitted=label)

    def show(race: Distilled) -> None:
        st.markdown(said := sentences.of_omitted(race, label))
        picture, chart = st.columns([1, 4.5], vertical_alignment="center")
        picture.image(_example(label), width="stretch", alt=f"One of the class {CLASSES[label]}")
        chart.plotly_chart(answers_figure(race, label), key="answers", config=QUIET, alt=said)

    _train(recipe, show)


def show_copying() -> None:
    with st.sidebar:
        label = CLASSES.index(widgets.select("Picture", CLASSES, "picture", "shirt"))
        recipe = Recipe(USUAL.pictures, _choose_seed(), copies_feature=True)

    def show(race: Distilled | None = None) -> None:
        picture, maps = _example(label), race.maps if race else {}
        first, *columns = st.columns(4)
        with first:
            notices.network_heading(CLASSES[label], "other")
            st.image(picture, width="stretch", alt=f"One of the class {CLASSES[label]}")
        for column, (role, own) in zip(columns, maps.items(), strict=False):
            with column:
                notices.network_heading(role, role)
                overlay = heat_overlay(picture, own[label], SCHEDULE_SCALE)
                st.image(overlay, width="stretch", alt=f"The {role}'s entropy map")
        if race and maps:
            st.markdown(sentences.of_copying(race))

    _train(recipe, show, show)


def _choose_seed() -> int:
    seed = int(address.number("seed", 0, 0, SEEDS - 1))
    st.button(
        "Race again",
        help="With the next seed, which draws other pictures and other initial weights",
        on_click=address.change,
        args=({"seed": (seed + 1) % SEEDS},),
        icon=":material/replay:",
        width="stretch",
    )
    return seed


def _train(
    recipe: Recipe, show: Callable[[Distilled], None], meanwhile: Callable[[], None] = lambda: None
) -> Distilled | None:
    train = partial(jobs.distil, recipe)
    return work.show_result("distil", recipe, train, show, meanwhile, every=work.QUICK_POLL)


@cache
def _example(label: int) -> Image.Image:
    pixels = tested_and_pool()[0].pixels[examples()[label]]
    return Image.fromarray(np.stack([pixels] * 3, axis=-1)).resize(
        (SIDE, SIDE), Image.Resampling.NEAREST
    )


SCENES = {
    "The teacher": Scene(
        "What the teacher knows",
        "A large network, the **teacher**, has learned ten kinds of clothing. For each picture it "
        "gives a probability to every class. A **temperature** evens those out until the small "
        "ones show. They are **soft targets**, and they say more than the label does.",
        "Drag the temperature down to 1, and up to 20. Then click the sneaker: what is it like?",
        show_teacher,
        r"p_i = \frac{e^{z_i / T}}{\sum_j e^{z_j / T}}",
        "z are the network's scores for the classes, and T is the temperature. After Hinton, "
        "Vinyals and Dean, 2015.",
    ),
    "A race": Scene(
        "A student races its baseline",
        "Two small networks train now, from the same weights and on the same pictures. The "
        "**baseline** learns from the labels, and the **student** from the teacher's soft "
        "targets. That is **distillation**. The temperature matters little here.",
        "Race again, to see how much is luck. With 100 pictures both do worse, and the student "
        "still leads. With the labels' weight at 1, the two curves become one.",
        show_race,
        r"L = (1 - \alpha)\, T^2\, \mathrm{KL}(p_\text{teacher} \,\|\, p_\text{student}) "
        r"+ \alpha\, L_\text{labels}",
        "α is the weight of the labels, and both p are at the temperature T. The baseline learns "
        "from the cross-entropy with the labels alone.",
    ),
    "Never seen": Scene(
        "The class that it never saw",
        "Now one class is taken out of the training pictures. The teacher's soft targets still "
        "say how much like it each other picture is, and the student learns from that. We chose "
        "the T-shirt, on which this works best.",
        "Take the dress away instead, and then the trousers. Nothing else is much like trousers, "
        "so the student learns next to none.",
        show_omitted,
        r"L = T^2\, \mathrm{KL}(p_\text{teacher} \,\|\, p_\text{student})",
        f"The student learns from soft targets alone, at T = {USUAL.temperature:g}, on "
        f"{WITHOUT_A_CLASS:,} pictures. After Hinton, Vinyals and Dean, 2015.",
    ),
    "Features": Scene(
        "Copying features",
        "Before it names a picture, each network reduces it to 64 numbers, its **feature**. This "
        "student copies the teacher's feature, as the students of Cheng et al.'s paper do. Each "
        "**map** is bright where the feature depends on the picture. The lesson shows how a map "
        "is made.",
        "Choose other pictures. The teacher's map moves with each. The two small networks "
        "have one layer, and theirs change far less.",
        show_copying,
        r"L = \lVert f_\text{teacher}(x) - f_\text{student}(x) \rVert^2",
        "f is the feature of the picture x. The student's last layer learns from the labels, but "
        "no label reaches its feature. The maps are with grain 0.5, which is our addition.",
    ),
}
