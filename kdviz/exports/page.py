"""The HTML report: one file with its figures, tables and settings, which needs no network."""

from dataclasses import dataclass

import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from kdviz.data.images import size_words
from kdviz.exports import markup, sheets
from kdviz.exports.photos import photo_table
from kdviz.figures.controls import CONTROLS_LEGEND, controls_figure
from kdviz.figures.curves import CHARTS, mean_line
from kdviz.figures.verdicts import SWEEP_LEGEND, sweep_figure
from kdviz.findings.conclusions import Conclusion, conclusions, of_pair
from kdviz.findings.curves import curves
from kdviz.findings.pairs import Pair, pairs
from kdviz.findings.rows import Report
from kdviz.study.study import Study


@dataclass(frozen=True)
class _Section:
    """One pair's verdicts and, if it has photos to count, its figures."""

    pair: Pair
    conclusion: Conclusion
    sweep: Markup | None
    charts: list[tuple[str, Markup, str]]


def page(study: Study, report: Report) -> str:
    images, report = study.manifest.images, report.without_folders()
    given = images.model_dump(exclude={"folder", "added"}, exclude_none=True) if images else {}
    roles, concluded = markup.roles_of(study), conclusions(study.manifest, report)
    sections = [_section(pair, report) for pair in pairs(study, report.convention)]
    has_charts = report.controls or any(section.sweep for section in sections)
    return markup.TEMPLATES.get_template("report.html").render(
        report=report,
        summary=markup.summary(study.manifest, report, next(iter(concluded), None)),
        photos=photo_table(study, report.b),
        pooled=[one for one in concluded if one.seeds > 1],
        sections=sections,
        roles=roles,
        controls=_chart(controls_figure(report.controls, roles)) if report.controls else None,
        CONTROLS_LEGEND=CONTROLS_LEGEND,
        settings=_settings(study),
        images=", ".join([f"{len(study.photos)} photos", *(f"{k}: {v}" for k, v in given.items())]),
        styles=markup.stylesheet("tables.css") + markup.stylesheet("report.css"),
        plotly=get_plotlyjs() if has_charts else None,  # which takes 5 MB
        SWEEP_LEGEND=SWEEP_LEGEND,
    )


def _section(pair: Pair, report: Report) -> _Section:
    b, unit, conclusion = report.b, pair.student.network.unit, of_pair(report, pair.name)
    if not pair.student.photos:
        return _Section(pair, conclusion, None, [])
    learners = [one for one in (pair.student, pair.baseline) if len(one.checkpoints) > 1]
    lines = [mean_line(one.network.name, one.network.spec.role, curves(one, b)) for one in learners]
    charts = [(title, _chart(draw(lines, unit)), words) for draw, title, words in CHARTS if lines]
    return _Section(pair, conclusion, _chart(sweep_figure(pair.sweep(b), b)), charts)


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
