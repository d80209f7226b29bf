"""Tables that several pages draw: networks' metrics, methods against methods, and the paper's."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from kdviz.errors import listed
from kdviz.files.paths import ROOT
from kdviz.findings.intervals import Interval
from kdviz.findings.likeness import MEASURES
from kdviz.findings.metrics import METRICS
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.rows import MethodRow, NetworkRow
from kdviz.findings.verdicts import Difference
from kdviz.reports.blocks import BLANK, Cell, Table, table
from kdviz.reports.wording import OVER_SEEDS, count, number, with_interval

TABLE_2 = ("n_fg", "ratio")  # its metrics
MOST_REASONS = 3  # in a caption
CORRECTED = (
    "The verdicts are corrected for being several, so one can be not settled though its interval "
    "leaves out zero."
)


def metrics_table(
    title: str,
    rows: Sequence[NetworkRow],
    scope: NumberScope,
    metrics: Sequence[str] = tuple(METRICS),
) -> Table:
    """A row for each network. A teacher or a baseline that is in several pairs stands once."""

    def cells(row: NetworkRow) -> dict[str, str]:
        own = {"Network": row.network, "Layer": row.layer, **epoch_cell(scope, row.epochs[-1])}
        own |= {"Photos": count(row.photos)}
        for name in metrics:
            value = getattr(row, name)
            root = "" if name != "d_std" or math.isnan(value) else f" ({number(math.sqrt(value))})"
            own[METRICS[name].symbol + " (root)" * (name == "d_std")] = number(value) + root
        return own

    return table(title, {str(own): own for own in map(cells, rows)}.values(), 4, scope)


def epoch_cell(scope: NumberScope, epoch: int | None) -> dict[str, str]:
    return {scope.unit.capitalize(): count(epoch)}


def lacking(rows: Sequence[NetworkRow]) -> Iterator[str]:
    """A sentence for each network whose metrics leave photos out."""
    for row in rows:
        counts = {"λ": row.without_ratio, "ρ": row.without_rho, "peak": row.without_peak}
        if parts := [f"no {name} on {photos}" for name, photos in counts.items() if photos]:
            whose = f"{row.network} at {row.layer}"
            yield f"For lack of concepts, {whose} has {listed(parts)} of the photos."


def methods_table(title: str, rows: Sequence[MethodRow], scope: NumberScope) -> Table:
    """A row for each two methods and each layer, and a column for each metric."""
    titles = {n: m.symbol for n, m in METRICS.items()} | {n: m.title for n, m in MEASURES.items()}
    cells: dict[object, dict[str, Cell]] = {}
    for row in rows:
        labels: dict[str, Cell] = {
            "Methods": f"{row.method} minus {row.against}",
            "Seeds": " and ".join(map(str, dict.fromkeys([row.seeds, row.against_seeds]))),
            "Layer": row.layer or BLANK,
            **epoch_cell(scope, row.epoch),
        }
        is_share = row.metric in MEASURES and MEASURES[row.metric].is_share
        own = cells.setdefault((row.method, row.against, row.layer), labels)
        own[titles[row.metric]] = difference_cell(row, is_share)
    scope, fewer = with_photos(scope, [(titles[row.metric], row.photos) for row in rows])
    return table(title, cells.values(), 4, scope, f"{fewer}{reasons(rows)} {OVER_SEEDS}")


def difference_cell(one: Difference | MethodRow, is_share: bool = False) -> Cell:
    return with_interval(Interval(one.difference, one.low, one.high), is_share, one.verdict)


def reasons(differences: Iterable[Difference | MethodRow]) -> str:
    """Words on the intervals, and on any verdict that is not the one that its interval suggests."""
    having = [one for one in differences if one.reason]
    withheld = [*dict.fromkeys(str(one.reason) for one in having if one.verdict == "withheld")]
    corrected = [CORRECTED] * any(one.verdict != "withheld" for one in having)
    return " ".join(["Intervals are 95%.", *corrected, *withheld[:MOST_REASONS]])


def with_photos(scope: NumberScope, counts: Sequence[tuple[str, int]]) -> tuple[NumberScope, str]:
    """The scope on the most photos that any column has, and words for the columns with fewer."""
    most = max((photos for _, photos in counts), default=0)
    fewer: dict[str, set[int]] = {}
    for title, photos in counts:
        fewer.setdefault(title, set()).update([photos] if photos else [])
    words = [
        f"{title} is on {' or '.join(map(count, sorted(own)))} of them. "
        for title, own in fewer.items()
        if own - {most}
    ]
    return replace(scope, photos=most), "".join(words)


@cache
def paper_rows(which: int) -> list[dict[str, str]]:
    path = ROOT / "assets" / "paper" / f"table{which}.csv"
    with path.open(encoding="utf-8", newline="") as file:
        return [row | {"ratio": row["lambda"]} for row in csv.DictReader(file)]


def paper_table(which: int, **only: str) -> Table:
    """One of the paper's tables. `only` picks one dataset or network, whose column then goes."""
    labels = [label for label in ("dataset", "network", "layer", "role") if label not in only]
    headings = {label: label.capitalize() for label in labels}
    headings |= {name: METRICS[name].symbol for name in (TABLE_2 if which == 2 else METRICS)}
    chosen = (row for row in paper_rows(which) if only.items() <= row.items())
    rows = ({heading: row[key] for key, heading in headings.items()} for row in chosen)
    return table(f"The paper's Table {which}", rows, len(labels))
