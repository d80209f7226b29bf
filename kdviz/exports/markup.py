"""Findings as HTML, for the app and the report alike. `assets/tables.css` styles it."""

import math
import re
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from kdviz.exports import sheets
from kdviz.figures.palette import ROLES, VERDICTS
from kdviz.findings.likeness import MEASURES
from kdviz.findings.metrics import METRICS
from kdviz.findings.rows import Report

MARKS = {"supported": "✓", "contradicted": "✗", "not settled": "?", "mixed": "◐", "no data": "∅"}
CARDS_LEGEND = (
    "Each line is student minus baseline with its 95% interval, from resampling the photos. "
    "The tick is zero, and the shaded side is the one that the paper expects."
)


def symbols(text: str) -> Markup:
    """The text, escaped, with N_fg and its like set with subscripts."""
    return Markup(re.sub(r"\b([ND])_(fg|bg|mean|std)\b", r"\1<sub>\2</sub>", str(escape(text))))


TEMPLATES = Environment(
    loader=PackageLoader("kdviz.exports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(symbols=symbols, number=sheets.number, interval=sheets.interval)
TEMPLATES.tests.update(nan=math.isnan)
TEMPLATES.globals.update(
    METRICS=METRICS,
    WORDS={metric.symbol: metric.words for metric in METRICS.values()}
    | {
        measure.title: measure.words for measure in MEASURES.values() if measure.title != "Accuracy"
    },
    MARKS=MARKS,
    ROLES=ROLES,
    VERDICTS=VERDICTS,
)


def table(sheet: sheets.Sheet, roles: Mapping[str, str] | None = None) -> Markup:
    """A label that names one of `roles`' networks takes its role's colour."""
    return Markup(TEMPLATES.get_template("table.html").render(sheet=sheet, roles=roles or {}))


def hypothesis_cards(report: Report, pair: str) -> Markup:
    return Markup(TEMPLATES.get_template("cards.html").render(report=report, pair=pair))
