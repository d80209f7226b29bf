"""The Training page's charts and table."""

from collections.abc import Sequence

import streamlit as st

from kdviz.data.photos import Photo
from kdviz.exports import sheets
from kdviz.figures.curves import CHARTS, mean_line
from kdviz.findings.curves import Curves, curves
from kdviz.findings.metrics import METRICS
from kdviz.findings.report import network_row, without_nan
from kdviz.findings.stacks import Stack, side_by_side
from kdviz.study.networks import Network
from kdviz.study.study import Study
from kdviz.ui import notices

QUESTION = "How did the concepts come and go?"


def learners(study: Study) -> list[Network]:
    """The networks that were measured at more than one epoch."""
    return [network for network in study.networks.values() if len(network.measured) > 1]


def show_curves(study: Study, layer: str, b: float, photos: Sequence[Photo]) -> None:
    networks = learners(study)
    stacks = side_by_side(study, networks, layer, photos)
    each = [curves(one, b) for one in stacks]
    shown = len(each[0].photos)
    title = photos[0].name if len(photos) == 1 else f"Mean of {shown} photos"
    notices.heading(title, QUESTION)
    if shown:
        _charts(networks, each)
        _table(study, stacks, b)
    if shown < len(photos):
        notices.note(
            f"{len(photos) - shown} of {len(photos)} photos are left out. Curves need a map at "
            "every epoch, and both object and background cells, which you can mark on Compare."
        )
    for text in dict.fromkeys(text for c in each for text in c.notes):
        notices.note(text)


def _charts(networks: Sequence[Network], each: Sequence[Curves]) -> None:
    lines = [mean_line(n.name, n.spec.role, c) for n, c in zip(networks, each, strict=True)]
    for column, (draw, title, words) in zip(st.columns([1.25, 1, 1]), CHARTS, strict=True):
        column.markdown(f"##### {title}")
        figure = draw(lines, networks[0].unit)
        column.plotly_chart(
            figure, key=title, config={"displayModeBar": False}, alt=f"{title}. {words}"
        )
        column.caption(words)


def _table(study: Study, stacks: Sequence[Stack], b: float) -> None:
    rows = [without_nan(network_row(study, one, b)) for one in stacks]
    notices.table(study, sheets.metrics_sheet("The six metrics", rows, tuple(METRICS), brief=True))
    for text in sheets.lacking(rows):
        notices.aside(text)
