"""Findings as HTML, for the app and the report alike. `assets/tables.css` styles it."""

import math
import re
import sys
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from kdviz import __version__
from kdviz.exports import sheets
from kdviz.files.paths import ROOT
from kdviz.findings.conclusions import Conclusion, accuracy_words, verdict_words
from kdviz.findings.likeness import MEASURES
from kdviz.findings.metrics import HYPOTHESES, METRICS
from kdviz.findings.rows import Report
from kdviz.palette import ROLES, VERDICTS
from kdviz.study.manifest import Manifest
from kdviz.study.pairing import methods
from kdviz.study.study import Study

MARKS = {"supported": "✓", "contradicted": "✗", "not settled": "?", "mixed": "◐", "no data": "∅"}
NO_PAIR = "There are none: they need a student and its baseline."
CARDS_LEGEND = (
    "Each line is student minus baseline with its 95% interval. "
    "The tick is zero, and the shaded side is the one that the paper expects."
)
MADE_WITH = f"Made with kdviz {__version__}, after {sheets.PAPER}."


def symbols(text: str) -> Markup:
    """The text, escaped, with N_fg and its like set with subscripts."""
    return Markup(re.sub(r"\b([ND])_(fg|bg|mean|std)\b", r"\1<sub>\2</sub>", str(escape(text))))


def emphasised(text: str) -> Markup:
    """As `symbols`, with **bold** words. The name of a role takes its colour."""

    def bold(words: re.Match[str]) -> str:
        return f'<b style="color: {ROLES.get(words[1].lower(), "inherit")}">{words[1]}</b>'

    return Markup(re.sub(r"\*\*(.+?)\*\*", bold, symbols(text)))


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
    HYPOTHESES=HYPOTHESES,
    WORDS={metric.symbol: metric.words for metric in METRICS.values()}
    | {
        measure.title: measure.words for measure in MEASURES.values() if measure.title != "Accuracy"
    },
    MARKS=MARKS,
    ROLES=ROLES,
    VERDICTS=VERDICTS,
    sheets=sheets,
    markup=sys.modules[__name__],
)


def macros(template: str) -> Any:
    return TEMPLATES.get_template(template).module


def stylesheet(name: str) -> str:
    return (ROOT / "assets" / name).read_text("utf-8")


def roles_of(study: Study) -> dict[str, str]:
    """The role of each network and each method, and the roles themselves, for their colours."""
    manifest = study.manifest
    roles = {role: role for role in ROLES} | {n.name: n.spec.role for n in study.networks.values()}
    return roles | {m: manifest.networks[runs[0]].role for m, runs in methods(manifest).items()}


def gallery_lead(study: Study, has_foreground: bool) -> str:
    """Who the study's networks are, and what their pictures show. It is for `emphasised`."""
    roles = {network.spec.role for network in study.networks.values()}
    sentences = {
        "The **teacher** taught the **student**.": {"teacher", "student"} <= roles,
        "The **baseline** learned from labels alone.": "baseline" in roles,
        "Marked parts are **concepts**: what each relies on.": has_foreground,
        "Bright parts are what each relies on.": not has_foreground,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def table(sheet: sheets.Sheet, roles: Mapping[str, str] | None = None) -> Markup:
    """A label that names one of `roles`' networks takes its role's colour."""
    return Markup(TEMPLATES.get_template("table.html").render(sheet=sheet, roles=roles or {}))


def hypothesis_cards(conclusion: Conclusion) -> Markup:
    return Markup(TEMPLATES.get_template("cards.html").render(conclusion=conclusion))


def summary(manifest: Manifest, report: Report, conclusion: Conclusion | None) -> Markup:
    """The three things that findings open with."""
    lines = {
        "Accuracy": accuracy_words(manifest, report),
        "Trust": report.trust,
        "Verdicts": verdict_words(conclusion) if conclusion else NO_PAIR,
    }
    return Markup(TEMPLATES.get_template("summary.html").render(lines=lines))
