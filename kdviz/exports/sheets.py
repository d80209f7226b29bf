"""A report's tables, and the paper's, worded and rounded for people to read."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from kdviz.entropy.result import grain_words
from kdviz.files.paths import ROOT
from kdviz.findings.likeness import MEASURES
from kdviz.findings.metrics import METRICS
from kdviz.findings.rows import LikenessRow, MethodRow, NetworkRow, Report
from kdviz.findings.shortcut import TagRow
from kdviz.findings.summaries import Group
from kdviz.findings.verdicts import Difference

ONE_SAMPLE = (
    "One trained pair is one sample. The intervals cover the choice of photos, not the luck of "
    "training: another seed can give another verdict."
)
CONTRAST = (
    "Counts measure contrast within a map: they show where a layer keeps information, "
    "not how much it keeps in all."
)
REMEASURED = (
    "To see how low noise alone takes ρ, kdviz measures the last checkpoint again and again with "
    "new noise, and treats those maps as if they were epochs. That re-measured ρ is a guide, not "
    "a bound."
)
CONTROLS = (
    "Removal is how far the feature moves when a map's top fifth of the cells is painted out, over "
    "how far it moves for the bottom fifth. Chance is 1. Object is the chance that a cell on the "
    "object outranks a background cell as far from the centre. Chance is 0.5. Intervals are 95%, "
    "over photos."
)
OVER_SEEDS = (
    "The intervals of a method cover both the choice of photos and the luck of training. "
    "With few seeds they are wide."
)
PAPER = (
    "Cheng, Rao, Chen and Zhang, "
    "“Explaining Knowledge Distillation by Quantifying the Knowledge”, CVPR 2020"
)
TABLE_2 = ("n_fg", "ratio")


@dataclass(frozen=True)
class Sheet:
    """The first `labels` columns name a row."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int


def number(value: float, signed: bool = False) -> str:
    """Two decimals, or two significant digits for what is smaller than those can show."""
    if math.isnan(value):
        return "–"
    digits = (
        2 if abs(value) >= 0.095 or value == 0 else min(6, 1 - math.floor(math.log10(abs(value))))
    )
    return f"{value:{'+' if signed else ''}.{digits}f}".replace("-", "−")


def interval(row: Difference) -> str:
    if math.isnan(row.low):
        return "no interval"
    return f"{number(row.low, True)} to {number(row.high, True)}"


def percent(value: float, signed: bool = False) -> str:
    return "–" if math.isnan(value) else f"{value:{'+' if signed else ''}.1%}".replace("-", "−")


def with_interval(value: float, low: float, high: float, share: bool = False) -> str:
    text = percent if share else number
    return text(value) + ("" if math.isnan(low) else f" ({text(low)} to {text(high)})")


def sheets(report: Report) -> list[Sheet]:
    """Those that have rows."""
    every = [
        verdicts(report),
        table_2(report),
        table_3(report),
        noise(report),
        seeds(report),
        unpaired(report),
        controls(report),
        likeness(report.likeness),
        methods(report.methods),
    ]
    return [sheet for sheet in every if sheet.rows]


def unpaired(report: Report) -> Sheet:
    """The networks that are in no pair."""
    paired = {(row.network, row.layer) for row in report.pairs}
    alone = [row for row in report.networks if (row.network, row.layer) not in paired]
    return metrics_sheet("Networks", alone, tuple(METRICS))


def verdicts(report: Report) -> Sheet:
    rows = [
        [
            f"{row.pair}, against {row.baseline} at {row.baseline_layer}",
            METRICS[row.metric].symbol,
            "higher" if METRICS[row.metric].expected > 0 else "lower",
            number(row.difference, signed=True),
            interval(row),
            row.verdict,
        ]
        for row in report.differences
    ]
    headings = ["Pair", "Metric", "Expected", "Difference", "95% interval", "Verdict"]
    return Sheet("Student minus baseline", headings, rows, 3)


def table_2(report: Report) -> Sheet:
    return metrics_sheet("Table 2: teacher, student and baseline", report.pairs, TABLE_2)


def table_3(report: Report) -> Sheet:
    rows = [row for row in report.pairs if row.role != "teacher"]
    return metrics_sheet("Table 3: student and baseline", rows, tuple(METRICS))


def noise(report: Report) -> Sheet:
    rows = [
        [row.layer, row.network, number(row.rho), number(row.remeasured_rho)]
        for row in report.pairs
        if not math.isnan(row.remeasured_rho)
    ]
    return Sheet(
        "How much of a detour is noise", ["Layer", "Network", "ρ", "Re-measured ρ"], rows, 2
    )


def seeds(report: Report) -> Sheet:
    rows = [
        [
            f"{row.students} at {row.layer}",
            METRICS[row.metric].symbol,
            f"{number(row.mean, True)} ± {number(row.deviation)}",
            f"{number(row.lowest, True)} to {number(row.highest, True)}",
            f"{row.as_expected} of {row.seeds}",
        ]
        for row in report.seeds
    ]
    headings = ["Students", "Metric", "Mean ± deviation", "Range", "Seeds as expected"]
    return Sheet("Student minus baseline, over training seeds", headings, rows, 2)


def controls(report: Report) -> Sheet:
    rows = [
        [
            row.network,
            row.layer,
            row.map,
            str(row.photos),
            with_interval(row.removal, row.removal_low, row.removal_high),
            with_interval(row.object, row.object_low, row.object_high),
            row.entropy_is or "",
        ]
        for row in report.controls
    ]
    headings = ["Network", "Layer", "Map", "Photos", "Removal", "Object", "The entropy map is"]
    return Sheet("Controls", headings, rows, 3)


def value_and_interval(cell: str) -> tuple[str, str] | None:
    """The two parts of what `with_interval` wrote, for a table to set one above the other."""
    match = re.fullmatch(r"(\S+) \((\S+ to \S+)\)", cell)
    return (match[1], match[2]) if match else None


def likeness(rows: Sequence[LikenessRow]) -> Sheet:
    def cells(row: LikenessRow) -> list[str]:
        values = vars(row)
        return [
            row.network,
            row.teacher,
            f"{row.layer}, {row.teacher_layer}" if row.layer else "–",
            f"{row.photos:,}",
            *(
                with_interval(values[n], values[f"{n}_low"], values[f"{n}_high"], measure.is_share)
                for n, measure in MEASURES.items()
            ),
            number(row.other_maps),
            *("–" if math.isnan(count) else f"{count:,}" for count in (row.lost, row.gained)),
            percent(row.shared_mistakes),
        ]

    headings = ["Network", "Teacher", "Layers", "Photos", *(m.title for m in MEASURES.values())]
    headings += ["Other photos' maps", "Lost", "Gained", "Shared mistakes"]
    return Sheet("Likeness to the teacher", headings, list(map(cells, rows)), 3)


def likeness_summary(groups: Sequence[Group]) -> Sheet:
    """A row for each method, and for each network that is no repeat."""
    rows = [
        [
            group.name,
            str(len(group.runs)),
            *(with_interval(*group.last[name], m.is_share) for name, m in MEASURES.items()),
            number(group.last["other_maps"].mean),
        ]
        for group in groups
    ]
    headings = ["", "Runs", *(m.title for m in MEASURES.values()), "Other photos' maps"]
    return Sheet("Likeness at the last epoch", headings, rows, 1)


def methods(rows: Sequence[MethodRow]) -> Sheet:
    def cells(row: MethodRow) -> list[str]:
        measure = MEASURES.get(row.metric)
        text = percent if measure and measure.is_share else number
        return [
            f"{row.method} minus {row.against}",
            measure.title if measure else METRICS[row.metric].symbol,
            text(row.difference, True),
            "–" if math.isnan(row.low) else f"{text(row.low, True)} to {text(row.high, True)}",
            row.verdict,
        ]

    headings = ["Methods", "Metric", "Difference", "95% interval", "Verdict"]
    return Sheet("Methods, over seeds and photos", headings, list(map(cells, rows)), 2)


def tags(rows: Sequence[TagRow], photos: int) -> Sheet:
    def whole(share: float) -> str:
        return "–" if math.isnan(share) else f"{share:.0%}"

    body = [
        [row.network, *map(whole, (*row.accuracy.values(), row.on_tag)), number(row.n_fg)]
        for row in rows
    ]
    headings = [
        f"On {photos} photos",
        "Correct with the right tag",
        "with a wrong tag",
        "with no tag",
    ]
    return Sheet("The tag", [*headings, "Tag cells that are concepts", "N_fg"], body, 1)


@cache
def paper_rows(table: int) -> list[dict[str, str]]:
    with (ROOT / "assets" / "paper" / f"table{table}.csv").open(
        encoding="utf-8", newline=""
    ) as file:
        return [row | {"ratio": row["lambda"]} for row in csv.DictReader(file)]


def paper_table(table: int, **only: str) -> Sheet:
    """`only` picks the rows of one dataset or network, whose column then goes."""
    names = TABLE_2 if table == 2 else tuple(METRICS)
    labels = [label for label in ("dataset", "network", "layer", "role") if label not in only]
    chosen = (row for row in paper_rows(table) if only.items() <= row.items())
    rows = [[row[key] for key in (*labels, *names)] for row in chosen]
    headings = [*map(str.capitalize, labels), *(METRICS[name].symbol for name in names)]
    return Sheet(f"The paper's Table {table}", headings, rows, len(labels))


def metrics_sheet(
    title: str, rows: Sequence[NetworkRow], names: Sequence[str], brief: bool = False
) -> Sheet:
    """A `brief` one has no photos and no accuracy."""

    def cell(row: NetworkRow, name: str) -> str:
        value = getattr(row, name)
        has_root = name == "d_std" and not math.isnan(value)
        return number(value) + (f" ({number(math.sqrt(value))})" if has_root else "")

    body = [
        [
            row.layer,
            row.network,
            str(row.photos),
            percent(row.accuracy),
            *(cell(row, name) for name in names),
        ]
        for row in rows
    ]
    symbols = ["D_std (root)" if name == "d_std" else METRICS[name].symbol for name in names]
    if brief:
        return Sheet(title, ["Network", "Layer", *symbols], [[r[1], r[0], *r[4:]] for r in body], 2)
    return Sheet(title, ["Layer", "Network", "Photos", "Accuracy", *symbols], body, 2)


def lacking(rows: Sequence[NetworkRow]) -> list[str]:
    return [
        f"For lack of concepts, {row.network} at {row.layer} has no λ on "
        f"{row.without_ratio} photos, no ρ on {row.without_rho} and no peak on {row.without_peak}."
        for row in rows
        if row.without_ratio or row.without_rho or row.without_peak
    ]


def remarks(report: Report) -> list[str]:
    """What a reader of the tables should know."""
    texts = [*report.notes, *lacking(report.pairs or report.networks)]
    return list(dict.fromkeys([*texts, kind_of_maps(report.grain)]))


def warnings(report: Report) -> list[str]:
    """Of the pairs whose maps do not beat an untrained network's."""
    return list(dict.fromkeys(row.warning for row in report.hypotheses if row.warning))


def seeds_caveat(groups: Sequence[Group]) -> str:
    return OVER_SEEDS if any(group.runs[1:] for group in groups) else ONE_SAMPLE


def kind_of_maps(grain: float) -> str:
    if not grain:
        return "The maps are as published: measured on the clean photo."
    return (
        f"The maps are with grain {grain:g}: measured on the photo with strong noise added, so "
        "that smooth backdrops stop counting as kept. Grain is kdviz's addition, and no part of "
        "the paper."
    )


def settings_line(report: Report) -> str:
    return (
        f"b = {report.b:g} nats, {report.convention.name} convention, "
        f"{report.method} method, maps {grain_words(report.grain)}, noise seed {report.seed}"
    )
