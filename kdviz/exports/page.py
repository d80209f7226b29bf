"""The HTML report: one file with its figures, tables and settings, which needs no network."""

from dataclasses import dataclass

import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from kdviz import __version__
from kdviz.data.images import data_url, size_words
from kdviz.data.photos import Photo
from kdviz.exports import markup, sheets
from kdviz.figures.controls import CONTROLS_LEGEND, controls_figure
from kdviz.figures.curves import CHARTS, mean_line
from kdviz.figures.overlays import concept_overlay
from kdviz.figures.verdicts import SWEEP_LEGEND, sweep_figure
from kdviz.files.paths import ROOT
from kdviz.findings.conclusions import Conclusion, conclusions, of_pair
from kdviz.findings.curves import curves
from kdviz.findings.pairs import Pair, pairs
from kdviz.findings.rows import Report
from kdviz.findings.stacks import Stack
from kdviz.study.study import Study

SHOWN_PHOTOS = 6


@dataclass(frozen=True)
class _Section:
    """One pair's figures. `photos` are the first by name, so none is chosen for how it looks."""

    pair: Pair
    conclusion: Conclusion
    sweep: Markup
    charts: list[tuple[str, Markup, str]]
    photos: tuple[Photo, ...]
    overlays: list[tuple[Stack, list[str]]]


def page(study: Study, report: Report) -> str:
    styles = ((ROOT / "assets" / name).read_text("utf-8") for name in ("tables.css", "report.css"))
    images = study.manifest.images
    given = images.model_dump(exclude={"folder", "added"}, exclude_none=True) if images else {}
    roles = {name: network.spec.role for name, network in study.networks.items()}
    concluded = conclusions(study.manifest, report)
    return markup.TEMPLATES.get_template("report.html").render(
        report=report,
        summary=markup.summary(study.manifest, report, next(iter(concluded), None)),
        pooled=[one for one in concluded if one.seeds > 1],
        sections=[_section(pair, report) for pair in pairs(study, report.convention)],
        roles=roles,
        controls=_chart(controls_figure(report.controls, roles)) if report.controls else None,
        CONTROLS_LEGEND=CONTROLS_LEGEND,
        settings=_settings(study),
        images=", ".join([f"{len(study.photos)} photos", *(f"{k}: {v}" for k, v in given.items())]),
        styles="".join(styles),
        plotly=get_plotlyjs(),
        version=__version__,
        sheets=sheets,
        markup=markup,
        SWEEP_LEGEND=SWEEP_LEGEND,
    )


def _section(pair: Pair, report: Report) -> _Section:
    b = report.b
    photos, unit = pair.student.photos[:SHOWN_PHOTOS], pair.student.network.unit
    learners = [one for one in (pair.student, pair.baseline) if len(one.checkpoints) > 1]
    lines = [mean_line(one.network.name, one.network.spec.role, curves(one, b)) for one in learners]
    charts = [(title, _chart(draw(lines, unit)), words) for draw, title, words in CHARTS if lines]
    stacks = filter(None, (pair.teacher, pair.student, pair.baseline))
    overlays = [(one, _overlays(one, photos, b)) for one in stacks]
    sweep = _chart(sweep_figure(pair.sweep(b), b))
    return _Section(pair, of_pair(report, pair.name), sweep, charts, photos, overlays)


def _overlays(one: Stack, photos: tuple[Photo, ...], b: float) -> list[str]:
    counts = one.count(b)
    pictures = (
        concept_overlay(photo.picture(), counts.on[row, -1], counts.off[row, -1])
        for row, photo in enumerate(photos)
    )
    return [data_url(picture.reduce(2), "jpeg") for picture in pictures]


def _settings(study: Study) -> sheets.Sheet:
    rows = [
        [
            name,
            network.model.path.name if network.model.path else network.spec.model,
            ", ".join(network.spec.layers) + (" with ReLU" if network.spec.relu else ""),
            "{}, {}, mean {}, std {}".format(
                size_words(network.spec.size), network.spec.channels, *network.spec.normalisation
            ),
            f"{network.spec.entropy_weight:g}",
            ", ".join(str(c.epoch) for c in network.measured if c.epoch is not None) or "–",
        ]
        for name, network in study.networks.items()
    ]
    return sheets.Sheet("Settings", ["Network", "Model", "Layers", "Input", "κ", "Epochs"], rows, 1)


def _chart(figure: go.Figure) -> Markup:
    figure.update_layout(template="plotly_white")
    return Markup(
        figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False})
    )
