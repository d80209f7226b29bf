"""Findings as HTML, for the app and the report alike. `assets/tables.css` styles it."""

import re
from collections.abc import Mapping
from html import escape

from kdviz.exports.sheets import Sheet, interval, number
from kdviz.figures.palette import ROLES, VERDICTS
from kdviz.findings.metrics import METRICS
from kdviz.findings.report import Report, Row

MARKS = {"supported": "✓", "contradicted": "✗", "not settled": "?", "mixed": "◐"}
WORDS = {metric.symbol: metric.words for metric in METRICS.values()}


def symbols(text: str) -> str:
    """Our own text, with N_fg and its like set with subscripts."""
    return re.sub(r"\b([ND])_(fg|bg|mean|std)\b", r"\1<sub>\2</sub>", escape(text))


def table(sheet: Sheet, roles: Mapping[str, str] | None = None) -> str:
    """A label that names one of `roles`' networks takes its role's colour."""

    def heading(text: str) -> str:
        words = WORDS.get(text.removesuffix(" (root)"))
        return f"<th>{symbols(text)}{f'<small>{words}</small>' if words else ''}</th>"

    def cell(column: int, text: str) -> str:
        role = (roles or {}).get(text) if column < sheet.labels else None
        shown = symbols(text) if text in WORDS else escape(text)
        return f'<th style="color: {ROLES[role]}">{shown}</th>' if role else f"<td>{shown}</td>"

    body = "".join(f"<tr>{''.join(map(cell, range(len(row)), row))}</tr>" for row in sheet.rows)
    head = "".join(map(heading, sheet.headings))
    return (
        f'<div class="kdviz-scroll"><table class="kdviz-table" aria-label="{escape(sheet.title)}">'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def hypothesis_cards(report: Report, pair: str) -> str:
    cards = []
    for row in (row for row in report["hypotheses"] if row["pair"] == pair):
        metrics = (
            _metric(one)
            for one in report["differences"]
            if one["pair"] == pair and METRICS[one["metric"]].hypothesis == row["hypothesis"]
        )
        how = f"<p>{symbols(row['how'])}</p>" if row["verdict"] == "mixed" else ""
        cards.append(
            f'<section style="--tone: {VERDICTS[row["verdict"]]}">'
            f"<h3>{row['hypothesis']}. {row['claim']}</h3>"
            f'<div class="verdict">{MARKS[row["verdict"]]} {row["verdict"].capitalize()}</div>'
            f"{how}{''.join(metrics)}</section>"
        )
    return f'<div class="kdviz-cards">{"".join(cards)}</div>'


def _metric(row: Row) -> str:
    """A difference in words, over its interval on a line whose middle is zero."""
    metric = METRICS[row["metric"]]
    bar = ""
    if row["low"] is not None:
        reach = 2.2 * max(abs(row["low"]), abs(row["high"])) or 1
        low, at, high = (50 + 100 * row[key] / reach for key in ("low", "difference", "high"))
        bar = (
            f'<i class="span" style="left: {low:.1f}%; width: {high - low:.1f}%"></i>'
            f'<i class="dot" style="left: {at:.1f}%"></i>'
        )
    side = "higher" if metric.expected > 0 else "lower"
    return (
        f'<div class="metric" style="--tone: {VERDICTS[row["verdict"]]}">'
        f"<div><span><b>{symbols(metric.symbol)}</b> {metric.words}</span>"
        f"<b>{number(row['difference'], signed=True)}</b></div>"
        f'<div class="line {side}" title="The paper expects it {side}">{bar}</div>'
        f"<div><small>{MARKS[row['verdict']]} {row['verdict']}</small>"
        f"<small>{interval(row)}</small></div></div>"
    )


CARDS_LEGEND = (
    "Each line is student minus baseline with its 95% interval, from resampling the photos. "
    "The tick is zero, and the shaded side is the one that the paper expects."
)
