"""The Training page's charts and table."""

import math
from collections.abc import Sequence

import streamlit as st

from kdviz.data.photos import Photo
from kdviz.figures.curves import Line, concepts_figure, distance_figure, rho_figure
from kdviz.study.curves import Curves, defined_mean
from kdviz.study.findings import metrics, side_by_side
from kdviz.study.networks import Network
from kdviz.study.study import Study
from kdviz.ui import notices, session

CHARTS = (
    (concepts_figure, "Concepts on the object", "A star marks the peak. A fall after it means that concepts were dropped."),
    (distance_figure, "Weight distance", "The length of the path that the weights took, in units of their initial norm."),
    (rho_figure, "Detours", "Of the object's concepts tried so far, the share still held. 1 means no detour."),
)  # fmt: skip
HEADINGS = (
    "N<sub>fg</sub><small>concepts on the object</small>",
    "N<sub>bg</sub><small>concepts off it</small>",
    "λ<small>share on the object</small>",
    "D<sub>mean</sub><small>distance at the peak</small>",
    "D<sub>std</sub><small>its variance (and root)</small>",
    "ρ<small>share kept to the end</small>",
)


def learners(study: Study) -> list[Network]:
    """The networks that were measured at more than one epoch."""
    return [network for network in study.networks.values() if len(network.measured) > 1]


def choose_threshold(study: Study) -> float:
    b = session.threshold(study)
    st.session_state["b slider"] = min(b, session.MOST_B)
    st.slider(
        "Concept threshold b, in nats",
        0.0,
        session.MOST_B,
        step=0.01,
        key="b slider",
        on_change=lambda: session.set_threshold(st.session_state["b slider"]),
        help="A cell is a concept when its entropy is more than b below the background's mean.",
    )
    return b


def show_curves(study: Study, layer: str, b: float, photos: Sequence[Photo]) -> None:
    networks = learners(study)
    each = side_by_side(study, networks, layer, b, photos)
    shown = len(each[0].photos)
    if shown:
        _charts(networks, each)
        _table(networks, each)
    if shown < len(photos):
        notices.note(
            f"{len(photos) - shown} of {len(photos)} photos are left out. Curves need a map at every "
            "epoch, and both object and background cells, which you can mark on the Compare page."
        )
    for text in dict.fromkeys(text for curves in each for text in curves.notes):
        notices.note(text)


def _charts(networks: Sequence[Network], each: Sequence[Curves]) -> None:
    lines = [
        Line(
            network.name,
            network.spec.role,
            c.epochs,
            defined_mean(c.n_fg),
            defined_mean(c.rho),
            c.distance,
            c.all_epochs,
            c.all_distances,
        )
        for network, c in zip(networks, each, strict=True)
    ]
    for column, (draw, title, words) in zip(st.columns([1.25, 1, 1]), CHARTS, strict=True):
        column.markdown(f"##### {title}")
        figure = draw(lines, networks[0].unit)
        column.plotly_chart(
            figure, key=title, config={"displayModeBar": False}, alt=f"{title}. {words}"
        )
        column.caption(words)


def _table(networks: Sequence[Network], each: Sequence[Curves]) -> None:
    def number(value: float, digits: int) -> str:
        return "–" if math.isnan(value) else f"{value:.{digits}f}"

    rows, left_out = [], []
    for network, m in zip(networks, map(metrics, each), strict=True):
        spread = (
            f"{m.d_std:.2f} ({math.sqrt(m.d_std):.2f})" if m.photos > 1 and m.d_std >= 0 else "–"
        )
        counts = [number(m.n_fg, 1), number(m.n_bg, 1), number(m.ratio, 2)]
        rows.append(
            (
                network.name,
                network.spec.role,
                [*counts, number(m.d_mean, 2), spread, number(m.rho, 2)],
            )
        )
        if m.without_ratio or m.without_rho:
            left_out.append(
                f"For lack of concepts, {network.name} has no λ on {m.without_ratio} of the photos "
                f"and no ρ on {m.without_rho}."
            )
    notices.networks_table(HEADINGS, rows)
    for text in left_out:
        notices.aside(text)
