"""The HTML report: one file with its figures, tables and settings, which needs no network."""

from collections.abc import Iterator
from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from kdviz import __version__
from kdviz.concepts import find_concepts
from kdviz.data.images import data_url
from kdviz.exports import markup, sheets
from kdviz.figures.curves import CHARTS, mean_line
from kdviz.figures.overlays import concept_overlay
from kdviz.figures.palette import ROLES
from kdviz.figures.verdicts import SWEEP_LEGEND, sweep_figure
from kdviz.files.paths import ROOT
from kdviz.findings.curves import curves
from kdviz.findings.pairs import Pair, pairs
from kdviz.findings.report import Report
from kdviz.study.study import Study

SHOWN_PHOTOS = 6


def page(study: Study, report: Report) -> str:
    styles = "".join(
        (ROOT / "assets" / name).read_text("utf-8") for name in ("tables.css", "report.css")
    )
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(study.title)}</title><style>{styles}</style>"
        f"<script>{get_plotlyjs()}</script></head>"
        f"<body>{''.join(_body(study, report))}</body></html>"
    )


def _body(study: Study, report: Report) -> Iterator[str]:
    yield f"<h1>{escape(study.title)}</h1>{_aside(sheets.settings_line(report))}"
    for pair in pairs(study, report["convention"]):
        yield f"<h2>{escape(pair.name)}, against {escape(pair.baseline.network.name)}</h2>"
        yield markup.hypothesis_cards(report, pair.name)
        yield _aside(f"{markup.CARDS_LEGEND} {sheets.ONE_SAMPLE}")
        if pair.student.photos:
            yield from _figures(pair, report["b"])
            yield from _overlays(pair, report["b"])
    roles = {name: network.spec.role for name, network in study.networks.items()}
    for sheet in sheets.sheets(report):
        yield f"<h2>{sheet.title}</h2>{markup.table(sheet, roles)}"
    explained = [sheets.CONTRAST, *[sheets.REMEASURED] * bool(sheets.noise(report).rows)]
    yield "".join(map(_aside, [*explained, *sheets.remarks(report)]))
    for sheet in map(sheets.paper_table, (2, 3)):
        yield f"<details><summary>{sheet.title}</summary>{markup.table(sheet)}</details>"
    yield f"<h2>Settings</h2>{markup.table(_settings(study), roles)}"
    if images := study.manifest.images:
        given = images.model_dump(exclude={"folder"}, exclude_none=True)
        yield _aside(
            ", ".join([f"{len(study.photos)} photos", *(f"{k}: {v}" for k, v in given.items())])
        )
    yield _aside(f"Made with kdviz {__version__}, after {sheets.PAPER}.")


def _figures(pair: Pair, b: float) -> Iterator[str]:
    yield f"<h3>How the verdicts move with b</h3>{_chart(sweep_figure(pair.sweep(b), b))}"
    yield _aside(SWEEP_LEGEND)
    learners = [one for one in (pair.student, pair.baseline) if len(one.checkpoints) > 1]
    lines = [mean_line(one.network.name, one.network.spec.role, curves(one, b)) for one in learners]
    charts = (
        f"<div><h3>{title}</h3>"
        f"{_chart(draw(lines, pair.student.network.unit))}{_aside(words)}</div>"
        for draw, title, words in CHARTS
        if lines
    )
    yield f'<div class="charts">{"".join(charts)}</div>'


def _overlays(pair: Pair, b: float) -> Iterator[str]:
    """The first few photos by name, so that none is chosen for how it looks."""
    photos = pair.student.photos[:SHOWN_PHOTOS]
    yield f"<h3>Concepts on the first {len(photos)} photos</h3><table class='overlays'>"
    for one in filter(None, (pair.teacher, pair.student, pair.baseline)):
        name = escape(one.network.name)
        yield f'<tr><th style="color: {ROLES[one.network.spec.role]}">{name}</th>'
        for row, photo in enumerate(photos):
            concepts = find_concepts(one.entropy[row, -1], one.foreground[row], b)
            picture = data_url(concept_overlay(photo.picture(), concepts).reduce(2), "jpeg")
            yield f'<td><img src="{picture}" alt="{name} on {escape(photo.name)}"></td>'
        yield "</tr>"
    yield "</table>"
    yield _aside(
        "Framed cells are concepts by each photo's own background, hatched if off the object."
    )
    yield "".join(_aside(f"{photo.name}: {photo.credit}") for photo in photos if photo.credit)


def _settings(study: Study) -> sheets.Sheet:
    rows = [
        [
            name,
            network.model.path.name if network.model.path else network.spec.model,
            ", ".join(network.spec.layers) + " with ReLU" * network.spec.relu,
            f"{network.spec.size} px, mean {network.spec.mean}, std {network.spec.std}",
            f"{network.spec.entropy_weight:g}",
            ", ".join(str(c.epoch) for c in network.measured if c.epoch is not None) or "–",
        ]
        for name, network in study.networks.items()
    ]
    return sheets.Sheet("Settings", ["Network", "Model", "Layers", "Input", "κ", "Epochs"], rows, 1)


def _chart(figure: go.Figure) -> str:
    figure.update_layout(template="plotly_white")
    return str(
        figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False})
    )


def _aside(text: str) -> str:
    return f'<p class="kdviz-aside">{escape(text)}</p>'
