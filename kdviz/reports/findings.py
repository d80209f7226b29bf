"""The Findings page: do the three hypotheses hold here, and how sure is that?"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kdviz.figures.colours import colours_of
from kdviz.figures.controls import CONTROLS_LEGEND, controls_figure
from kdviz.figures.verdicts import SWEEP_LEGEND, sweep_figure
from kdviz.findings.conclusions import Conclusion
from kdviz.findings.controls import trust, trust_row
from kdviz.findings.intervals import Interval
from kdviz.findings.metrics import HYPOTHESES, METRICS
from kdviz.findings.report import Evidence, Report
from kdviz.findings.rows import ControlRow
from kdviz.findings.verdicts import Verdict
from kdviz.reports import tables
from kdviz.reports.alterations import alterations_table, planted_table, swap_section
from kdviz.reports.blocks import (
    BLANK,
    Block,
    Cards,
    Cell,
    Choice,
    Columns,
    Facts,
    Figure,
    Section,
    Sentence,
    Slot,
    Table,
    present,
    table,
    titled,
)
from kdviz.reports.wording import (
    ONE_SAMPLE,
    OVER_SEEDS,
    PAPER,
    count,
    kind_of_maps,
    number,
    percent,
    with_interval,
)
from kdviz.study.manifest import Manifest
from kdviz.study.pairing import by_seed, methods, pairing_problems

FINDINGS_HEADING = "Findings", "Do the three hypotheses hold here, and how sure is that?"
QUESTIONS = {
    1: "Does the student learn more of the object?",
    2: "Does it learn concepts together?",
    3: "Does it take fewer detours?",
}
ANSWERS = {"supported": "Yes", "contradicted": "No, the opposite"}
MOST_ACCURACIES = 6  # in the sentence
CARDS_LEGEND = (
    "Each line is student minus baseline with its 95% interval. "
    "The tick is zero, and the shaded side is the one that the paper expects."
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
LEARNED_ANSWERS = {True: "Yes", False: "No", None: "Not known"}
LEARNED = (
    "The network must be more on the object than all 19 copies of itself with shuffled weights, "
    "and its maps must lead those of 5 freshly initialised copies. The lead's 95% interval covers "
    "those networks as well as the photos."
)
CONTROLS = (
    "Object is the chance that a cell on the object outranks a background cell as far from the "
    "centre. Class is how much further the predicted class's logit falls when a map's top fifth of "
    "the cells is painted out than for its bottom fifth. Removal is how many times further the "
    "feature moves. The entropy map was made from that feature, so removal decides nothing. "
    "Intervals are 95%, over photos."
)


def findings_page(report: Report) -> list[Block]:
    evidence = report.evidence
    manifest, has_maps = evidence.study.manifest, evidence.has_maps
    concluded = [one for one in report.conclusions if one.scope.photos]
    remarks = [*map(str, evidence.problems), *tables.lacking(report.paired or report.networks)]
    remarks += [kind_of_maps(evidence.scope.maps.grain)] if has_maps else []
    summary = _accuracies(manifest, report) | (
        {"Trust": trust(evidence.controls)} if has_maps else {}
    )
    summary |= {} if concluded else {"Verdicts": _why_no_verdicts(evidence)}
    paired = {(row.network, row.layer) for row in report.paired if row.photos}
    alone = [row for row in report.networks if (row.network, row.layer) not in paired]
    compared = [row for row in report.methods if row.metric in METRICS]
    return present(
        Facts(summary),
        Slot("controls"),
        planted_table(report),
        *(Sentence(one.sentence, "warning") for one in pairing_problems(manifest)),
        _for_each(concluded, _verdicts),
        *map(Sentence, dict.fromkeys(remarks)),
        Slot("measuring"),
        Section(
            "How the verdicts move with b",
            present(_for_each(concluded, partial(_sweep, report.b))),
        ),
        titled(tables.methods_table("One method against another", compared, report.scope)),
        swap_section(report),
        _controls(manifest, report),
        titled(_noise(report)),
        Slot("noise") if any(one.comparison.has_epochs for one in concluded) else None,
        titled(tables.metrics_table("Networks that are in no pair", alone, report.scope)),
        _beside_the_paper(report) if concluded else None,
        *(titled(one, folded=True) for one in _every_verdict(concluded, report)),
        titled(_accuracy_table(report), folded=True),
        titled(alterations_table(report), folded=True),
    )


def _accuracies(manifest: Manifest, report: Report) -> dict[str, str]:
    """The accuracy on the study's photos and the one noted in training, each under its name."""
    method_of = {name: method for method, names in methods(manifest).items() for name in names}

    def by_method(accuracies: Mapping[str, float]) -> str:
        groups: dict[str, list[float]] = {}
        for name, accuracy in accuracies.items():
            if not math.isnan(accuracy):
                groups.setdefault(method_of.get(name, name), []).append(accuracy)
        parts = [
            f"{name} {np.mean(own):.0%}"
            + (f" ({len(own)} seeds: {min(own):.0%} to {max(own):.0%})" if own[1:] else "")
            for name, own in groups.items()
        ]
        more = [f"and {len(parts) - MOST_ACCURACIES} more below"] if parts[MOST_ACCURACIES:] else []
        return ", ".join([*parts[:MOST_ACCURACIES], *more])

    rows, alteration = report.evidence.accuracies.values(), report.scope.alteration
    lines = {"Accuracy": "It is not known: that needs photos with classes that the networks know."}
    if any(one.by_neighbours for one in report.evidence.likeness):
        lines["Accuracy"] = "A network with no classes has none. Likeness goes by its neighbours."
    if measured := by_method({row.network: row.accuracy for row in rows}):
        photos = " or ".join(map(count, sorted({row.photos for row in rows if row.photos})))
        altered = f" {alteration.words}" if alteration else ""
        these = "this photo" if photos == "1" else f"these {photos} photos"
        lines["Accuracy"] = f"On {these}{altered}: {measured}."
    if noted := by_method({row.network: row.noted_accuracy for row in rows}):
        lines["In training"] = f"On held-out photos: {noted}."
    return lines


def _accuracy_table(report: Report) -> Table:
    rows = (
        {"Network": row.network, **tables.epoch_cell(report.scope, row.epoch)}
        | {"Photos": count(row.photos or None), "Accuracy": percent(row.accuracy)}
        | {"Noted in training": percent(row.noted_accuracy)}
        for row in report.evidence.accuracies.values()
    )
    return table("Each network's accuracy", rows, 3, report.scope.of_outputs)


def _why_no_verdicts(evidence: Evidence) -> str:
    if not evidence.pairs:
        return "There are none: they need a student and its baseline."
    reason = evidence.pairs[0].why_no_photos
    if evidence.has_maps or (reason and reason.kind != "not measured"):
        return f"There are none. {reason}"
    command = evidence.study.measure_command(evidence.scope)
    return f"There are none yet: they need maps, which {command} computes."


def _for_each(concluded: Sequence[Conclusion], part: Callable[[Conclusion], list[Block]]) -> Choice:
    """The choice of a conclusion. A file leaves out the pairs that a verdict over seeds covers."""
    options = {one.name: part(one) for one in concluded}
    leading = [Section(one.name, options[one.name]) for one in concluded if one.comparison.leads]
    return Choice("pair", "Student", options, leading if leading[1:] else None)


def _verdicts(one: Conclusion) -> list[Block]:
    def answer(hypothesis: int, verdict: Verdict) -> str:
        own = {d.verdict for m, d in one.differences.items() if METRICS[m].hypothesis == hypothesis}
        in_part = verdict == "mixed" and own == {"supported", "not settled"}
        return "In part" if in_part else ANSWERS.get(verdict, verdict.capitalize())

    answers = (
        f"{QUESTIONS[n]} {answer(n, verdict)}." for n, (verdict, _) in one.hypotheses.items()
    )
    return present(
        Facts({"Verdicts": " ".join(answers)}),
        Sentence(one.warning or "", "warning"),
        Sentence(one.note or "", "note"),
        Cards(one, f"{CARDS_LEGEND} {OVER_SEEDS if one.seeds > 1 else ONE_SAMPLE}"),
    )


def _sweep(b: float, one: Conclusion) -> list[Block]:
    scope, sweep = replace(one.scope, b=None), one.comparison.sweep
    return [Figure(f"sweep {one.name}", lambda: sweep_figure(sweep(b), b), scope, SWEEP_LEGEND)]


def _every_verdict(concluded: Sequence[Conclusion], report: Report) -> list[Table]:
    """Two tables with a row for each conclusion: of the hypotheses, and of their metrics."""
    verdicts, differences = [], []
    for one in concluded:
        labels = {"Students": one.scope.runs, "Layer": str(one.scope.layer)}
        labels |= tables.epoch_cell(one.scope, one.scope.epoch)
        labels |= {"Photos": count(one.scope.photos)}
        verdicts.append(labels | {f"Hypothesis {n}": v for n, (v, _) in one.hypotheses.items()})
        spans = {
            METRICS[name].symbol: tables.difference_cell(d) for name, d in one.differences.items()
        }
        differences.append({**labels, **spans})
    claims = " ".join(f"{n}. {claim}." for n, claim in HYPOTHESES.items())
    reasons = tables.reasons(d for one in concluded for d in one.differences.values())
    return [
        table("Every verdict", verdicts, 4, report.scope, claims),
        table("Student minus baseline", differences, 4, report.scope, f"{reasons} {ONE_SAMPLE}"),
    ]


def _controls(manifest: Manifest, report: Report) -> Section:
    """The figure has the networks of the chosen training seed, and the table has all."""
    colours = colours_of(manifest)
    scope = replace(report.scope, b=None, convention="paper")

    def figure(seed: str, names: Sequence[str]) -> list[Block]:
        if not (rows := [row for row in report.controls if row.network in names]):
            return [Sentence(f"No network of training seed {seed} is scored.", "note")]
        photos = max(row.photos for row in rows)
        own = replace(scope, runs=seed and f"training seed {seed}", photos=photos)
        draw = partial(controls_figure, rows, colours)
        return [Figure(f"controls {seed}", draw, own, f"{CONTROLS_LEGEND} {CONTROLS}")]

    def kind(row: ControlRow) -> Cell:
        if row.map != "grad-cam":
            return row.map
        return "grad-cam of kdviz 0.1" if row.outdated else (row.map, f"at {row.grad_cam_layer}")

    answers = (
        {"Network": row.network, "Learned": LEARNED_ANSWERS[row.learned], "Why": row.reason}
        | {"Photos": count(row.photos or None), "Place of 20": count(row.rank)}
        | {"Lead on the object": with_interval(Interval(row.lead, row.low, row.high))}
        for row in map(trust_row, report.evidence.controls)
    )
    body = (
        {"Network": row.network, "Layer": row.layer, "Map": kind(row), "Photos": count(row.photos)}
        | {"Object": with_interval(Interval(row.object, row.object_low, row.object_high))}
        | {"Class": with_interval(Interval(row.class_, row.class_low, row.class_high))}
        | {"Removal": with_interval(Interval(row.removal, row.removal_low, row.removal_high))}
        | {"The entropy map is": row.entropy_is or BLANK}
        for row in report.controls
    )
    seeds = by_seed(manifest) or {"": list(manifest.networks)}
    blocks: list[Block] = [
        table("Do the maps show what was learned?", answers, 1, scope, LEARNED),
        Choice("run", "Training seed", {seed: figure(seed, own) for seed, own in seeds.items()}),
        titled(table("The controls' scores", body, 4, scope, CONTROLS), folded=True),
    ]
    return Section("Can these maps be trusted?", blocks if report.controls else [])


def _noise(report: Report) -> Table:
    rows = (
        {"Network": row.network, "Layer": row.layer, "Photos": count(row.photos)}
        | {"ρ": number(row.rho), "Re-measured ρ": number(row.remeasured_rho)}
        for row in report.paired
        if not math.isnan(row.remeasured_rho)
    )
    return table("How much of a detour is noise", rows, 3, report.scope, REMEASURED)


def _beside_the_paper(report: Report) -> Section:
    """The study's Tables 2 and 3, and the paper's own for a dataset and a network to choose."""
    learners = [row for row in report.paired if row.role != "teacher"]
    third = titled(tables.metrics_table("Table 3: student and baseline", learners, report.scope))
    title = "Table 2: teacher, student and baseline"
    second = titled(tables.metrics_table(title, report.paired, report.scope, tables.TABLE_2))
    datasets, networks = (
        [*dict.fromkeys(row[key] for row in tables.paper_rows(3))] for key in ("dataset", "network")
    )

    def of_dataset(name: str) -> list[Block]:
        options = {n: [titled(tables.paper_table(3, dataset=name, network=n))] for n in networks}
        choice = Choice("network", "The paper's network", options, usual=networks[2], inline=True)
        return [choice, Columns(present(second, titled(tables.paper_table(2, dataset=name))))]

    whole = [second, *(titled(tables.paper_table(which), folded=True) for which in (3, 2))]
    options = {name: of_dataset(name) for name in datasets}
    choice = Choice("dataset", "The paper's dataset", options, whole, inline=True)
    source = Sentence(f"{CONTRAST} The paper's figures are from {PAPER}.")
    return Section("This study, beside the paper", [third, choice, source])
