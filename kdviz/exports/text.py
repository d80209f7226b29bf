"""A report's blocks as plain text, for a terminal or a file."""

import io
import re
from collections.abc import Iterator, Sequence

import rich.table
from rich.console import Console

from kdviz.findings.metrics import HYPOTHESES, METRICS
from kdviz.findings.report import Report
from kdviz.reports.blocks import (
    Block,
    Cards,
    Cell,
    Facts,
    FindingCard,
    Sentence,
    Table,
    Verdict,
    caption,
    walk,
)
from kdviz.reports.part_blocks import PartCards
from kdviz.reports.whole import whole_report
from kdviz.reports.wording import settings_line


def as_text(report: Report) -> str:
    console = Console(
        file=(text := io.StringIO()), width=400, markup=False, emoji=False, color_system=None
    )
    console.print(f"{report.evidence.study.title}: {settings_line(report)}\n")
    for part in _parts(whole_report(report, report.evidence.likeness)):
        console.print(part)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" +\n", "\n", text.getvalue()))


def _parts(blocks: Sequence[Block]) -> Iterator[str | rich.table.Table]:
    """The words and tables. Each symbol is explained under the first table that has it."""
    unexplained = {metric.symbol: metric.words for metric in METRICS.values()}
    for block in walk(blocks):
        match block:
            case Sentence():
                yield f"Warning: {block.text}" if block.tone == "warning" else block.text
            case Facts():
                yield from (f"{term}. {words}" for term, words in block.lines.items())
            case Cards(conclusion=one):
                for number, (verdict, how) in one.hypotheses.items():
                    yield f"{one.name}. {HYPOTHESES[number]}: {verdict}. {how}"
                yield f"{one.scope.sentence}\n"
            case Verdict():
                yield f"\nGate: {block.verdict or 'no verdict'}. {block.headline} {block.lines[0]}"
            case FindingCard():
                for own in block.findings:
                    yield f"{block.place}. {own.sentence} {own.evidence}\n   Try next: {own.remedy}"
            case PartCards():
                yield f"\n{block.sentence}"
            case Table() if block.scope:
                table = rich.table.Table(*block.headings, box=None, pad_edge=False)
                for column in table.columns[block.labels :]:
                    column.justify = "right"
                for row in block.rows:
                    table.add_row(*map(_cell, row))
                new = [f"{h}: {unexplained.pop(h)}." for h in block.headings if h in unexplained]
                yield from (f"\n{block.title}", table, " ".join([caption(block), *new]) + "\n")


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    return "\n".join(cell) if cell[2:] else f"{cell[0]} ({cell[1]})"
