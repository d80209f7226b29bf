"""The site's Findings and Likeness: finished HTML, and the charts that it has places for.

Intervals need every photo and the bootstrap, so they are worked out here and not in the browser.
"""

from typing import Any

import plotly.graph_objects as go

from kdviz.exports import markup, sheets
from kdviz.figures import likeness as figures
from kdviz.figures.controls import CONTROLS_LEGEND, controls_figure
from kdviz.figures.verdicts import SWEEP_LEGEND, sweep_figure
from kdviz.findings import summaries
from kdviz.findings.conclusions import Conclusion, conclusions
from kdviz.findings.likeness import by_class, likeness_notes, read_likeness
from kdviz.findings.methods import likeness_rows, method_pairs
from kdviz.findings.report import Evidence, report
from kdviz.findings.shortcut import tag_rows
from kdviz.study.pairing import runs_beside
from kdviz.study.study import Study

THRESHOLDS = tuple(round(0.05 * step, 2) for step in range(1, 11))  # values of b
Charts = dict[str, dict[str, Any]]


def findings_of(evidence: Evidence) -> tuple[list[dict[str, Any]], Charts]:
    """For each stored b: what opens the page for each conclusion, and the tables below that."""
    study, roles = evidence.study, markup.roles_of(evidence.study)
    parts = markup.macros("site/findings.html")
    pairs = {pair.name: pair for pair in evidence.pairs}
    charts: Charts = {}
    pages = []
    for b in sorted({*THRESHOLDS, study.manifest.b}):
        tables = report(evidence, b).without_folders()
        tags = study.tag and sheets.tags(tag_rows(study, b), len(study.counted))
        openings = []
        concluded: list[Conclusion | None] = [*conclusions(study.manifest, tables)]
        for conclusion in concluded or [None]:
            pair = conclusion and pairs[conclusion.pairs[0]]
            names = runs_beside(study.manifest, pair.student.network.name if pair else "")
            controls, sweep = f"controls {names}", f"sweep {pair and pair.name}"
            scores = [row for row in tables.controls if row.network in names]
            if scores and controls not in charts:
                charts[controls] = _chart(controls_figure(scores, roles))
            if pair and pair.student.photos and sweep not in charts:
                charts[sweep] = _chart(sweep_figure(pair.sweep(b), b))
            html = parts.opening(
                markup.summary(study.manifest, tables, conclusion),
                tags and markup.table(tags, roles),
                conclusion,
                pair,
                tables,
                controls in charts and (controls, CONTROLS_LEGEND),
                sweep in charts and (sweep, SWEEP_LEGEND),
            )
            openings.append({"name": conclusion.name if conclusion else "", "html": html})
        pages.append({"b": b, "openings": openings, "tables": parts.tables(tables, roles)})
    return pages, charts


def likeness_of(study: Study) -> tuple[dict[str, Any] | None, Charts]:
    """The page's opening, and a closer look at each run. None if no network has a teacher."""
    if not (every := read_likeness(study, every_epoch=True)):
        return None, {}
    groups, parts = summaries.groups(study, every), markup.macros("site/likeness.html")
    charts, runs = {"measures": _chart(figures.measures_figure(groups))}, []
    for group in groups:
        classes, rows = f"classes {group.name}", by_class(group.runs)
        if shown := rows[: figures.MOST_CLASSES]:
            charts[classes] = _chart(figures.classes_figure(shown))
            charts[classes]["labels"] = [row.label for row in shown]
        for one in group.runs:
            name, layers = one.network.name, f"layers {one.network.name}"
            if one.layer_cka:
                charts[layers] = _chart(
                    figures.layers_figure(one.layer_cka, name, one.teacher.name)
                )
            html = parts.closer(group, one, rows, classes, layers, figures, summaries)
            runs.append({"group": group.name, "network": name, "html": html})
    compared = [row for pair in method_pairs(study) for row in likeness_rows(pair, every)]
    notes = [*dict.fromkeys(likeness_notes(every)), summaries.coverage_words(study, groups)]
    opening = parts.opening(groups, compared, notes, markup.roles_of(study), figures, summaries)
    return {"opening": opening, "runs": runs}, charts


def _chart(figure: go.Figure) -> dict[str, Any]:
    """The page gives it the colours of the visitor's theme."""
    return dict(figure.update_layout(template=None).to_plotly_json())
