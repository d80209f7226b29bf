"""Tables that several pages draw: networks' metrics, methods against methods, and the paper's."""

import csv
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from kdviz.files.paths import ROOT
from kdviz.findings.intervals import Interval
from kdviz.findings.likeness import MEASURES
from kdviz.findings.metrics import METRICS
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.rows import MethodRow, NetworkRow
from kdviz.reports.blocks import BLANK, Cell, Table
from kdviz.reports.wording import OVER_SEEDS, count, number, with_interval

TABLE_2 = ("n_fg", "ratio")  # its metrics


def metrics_table(
    title: str,
    rows: Sequence[NetworkRow],
    scope: NumberScope | None = None,
    metrics: Sequence[str] = tuple(METRICS),
) -> Table:
    """A row for each network. A teacher or a baseline that is in several pairs stands once."""

    def cell(row: NetworkRow, metric: str) -> str:
        value = getattr(row, metric)
        has_root = metric == "d_std" and not math.isnan(value)
        return number(value) + (f" ({number(math.sqrt(value))})" if has_root else "")

    def cells(row: NetworkRow) -> tuple[str, ...]:
        labels = row.network, row.layer, count(row.epochs[-1]), count(row.photos)
        return (*labels, *(cell(row, metric) for metric in metrics))

    symbols = ["D_std (root)" if name == "d_std" else METRICS[name].symbol for name in metrics]
    headings = ["Network", "Layer", (scope or NumberScope()).unit.capitalize(), "Photos", *symbols]
    return Table(title, headings, list(dict.fromkeys(map(cells, rows))), 4, scope)


def lacking(rows: Sequence[NetworkRow]) -> list[str]:
    """A sentence for each network whose metrics leave photos out."""
    return [
        f"For lack of concepts, {row.network} at {row.layer} has no λ on "
        f"{row.without_ratio} photos, no ρ on {row.without_rho} and no peak on {row.without_peak}."
        for row in rows
        if row.without_ratio or row.without_rho or row.without_peak
    ]


def methods_table(title: str, rows: Sequence[MethodRow], scope: NumberScope) -> Table:
    """A row for each two methods and each layer, and a column for each metric."""

    def cell(row: MethodRow) -> Cell:
        is_share = row.metric in MEASURES and MEASURES[row.metric].is_share
        return with_interval(Interval(row.difference, row.low, row.high), is_share, row.verdict)

    cells: dict[tuple[str, ...], dict[str, Cell]] = {}
    for row in rows:
        seeds = " and ".join(map(str, dict.fromkeys([row.seeds, row.against_seeds])))
        labels = f"{row.method} minus {row.against}", seeds, row.layer or BLANK, count(row.epoch)
        cells.setdefault(labels, {})[row.metric] = cell(row)
    names = {
        row.metric: MEASURES[row.metric].title
        if row.metric in MEASURES
        else METRICS[row.metric].symbol
        for row in rows
    }
    headings = ["Methods", "Seeds", "Layer", scope.unit.capitalize(), *names.values()]
    body = [[*labels, *(own[metric] for metric in names)] for labels, own in cells.items()]
    reasons = dict.fromkeys(row.reason for row in rows if row.reason)
    scope, words = with_photos(scope, [(names[row.metric], row.photos) for row in rows])
    return Table(title, headings, body, 4, scope, words + " ".join([*reasons, OVER_SEEDS]))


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
def paper_rows(table: int) -> list[dict[str, str]]:
    path = ROOT / "assets" / "paper" / f"table{table}.csv"
    with path.open(encoding="utf-8", newline="") as file:
        return [row | {"ratio": row["lambda"]} for row in csv.DictReader(file)]


def paper_table(table: int, **only: str) -> Table:
    """One of the paper's tables. `only` picks one dataset or network, whose column then goes."""
    names = TABLE_2 if table == 2 else tuple(METRICS)
    labels = [label for label in ("dataset", "network", "layer", "role") if label not in only]
    chosen = (row for row in paper_rows(table) if only.items() <= row.items())
    rows = [[row[key] for key in (*labels, *names)] for row in chosen]
    headings = [*map(str.capitalize, labels), *(METRICS[name].symbol for name in names)]
    return Table(f"The paper's Table {table}", headings, rows, len(labels))
