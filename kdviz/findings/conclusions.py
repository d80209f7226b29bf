"""What a report comes to, in words: how accurate the networks are, and the verdicts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kdviz.findings.metrics import HYPOTHESES, METRICS
from kdviz.findings.rows import MethodRow, Report
from kdviz.findings.verdicts import Difference, Verdict, hypothesis
from kdviz.study.manifest import Manifest
from kdviz.study.pairing import methods, partner

QUESTIONS = {
    1: "Does the student learn more of the object?",
    2: "Does it learn concepts together?",
    3: "Does it take fewer detours?",
}
ANSWERS = {
    "supported": "Yes",
    "contradicted": "No, the opposite",
    "not settled": "Not settled",
    "mixed": "Mixed",
    "no data": "No data",
}
MOST_ACCURACIES = 6
UNTRUSTED = (
    "In {} of the {} pairs, a network's maps do not clearly beat an untrained network's, so the "
    "verdicts may say little about what was learned."
)


@dataclass(frozen=True)
class Conclusion:
    """The verdicts on one trained pair, or with `seeds` above 1 on two methods.

    pairs: the names of the trained pairs behind it.
    hypotheses: each one's verdict, and in words how its metrics came out.
    """

    name: str
    pairs: Sequence[str]
    seeds: int
    photos: int
    differences: Mapping[str, Difference]
    hypotheses: Mapping[int, tuple[Verdict, str]]
    warning: str | None = None


def conclusions(manifest: Manifest, report: Report) -> list[Conclusion]:
    """Each method of students against its baselines, and then each pair."""
    runs, pooled = methods(manifest), []
    for method, students in runs.items():
        baselines = {partner(manifest, name, "baseline") for name in students}
        against = next((m for m, names in runs.items() if set(names) == baselines), None)
        rows = [row for row in report.methods if (row.method, row.against) == (method, against)]
        own = [row for row in report.hypotheses if row.student in students]
        pairs, warned = [row.pair for row in own], {row.student for row in own if row.warning}
        warning = UNTRUSTED.format(len(warned), len(students)) if warned else None
        if one := _of_methods(rows, [*dict.fromkeys(pairs)], warning):
            pooled.append(one)
    return [
        *pooled,
        *(of_pair(report, pair) for pair in dict.fromkeys(r.pair for r in report.hypotheses)),
    ]


def of_pair(report: Report, pair: str) -> Conclusion:
    differences = {row.metric: row for row in report.differences if row.pair == pair}
    rows = [row for row in report.hypotheses if row.pair == pair]
    hypotheses = {row.hypothesis: (row.verdict, row.how) for row in rows}
    return Conclusion(
        pair, [pair], 1, differences["n_fg"].photos, differences, hypotheses, rows[0].warning
    )


def _of_methods(
    rows: Sequence[MethodRow], pairs: Sequence[str], warning: str | None = None
) -> Conclusion | None:
    """`rows` are of students minus baselines. None if they have no maps to count."""
    differences = pooled_differences(rows)
    if all(one.verdict == "no data" for one in differences.values()):
        return None
    hypotheses = {number: hypothesis(number, differences) for number in HYPOTHESES}
    first = rows[0]
    name = f"{first.method}, all {first.seeds} seeds"
    return Conclusion(name, pairs, first.seeds, first.photos, differences, hypotheses, warning)


def pooled_differences(rows: Sequence[MethodRow]) -> dict[str, Difference]:
    return {row.metric: _as_difference(row) for row in rows if row.metric in METRICS}


def _as_difference(row: MethodRow) -> Difference:
    verdict: Verdict = "no data" if row.verdict == "no data" else "not settled"
    if row.verdict in ("higher", "lower"):
        verdict = (
            "supported" if row.difference * METRICS[row.metric].expected > 0 else "contradicted"
        )
    return Difference(row.difference, row.low, row.high, verdict)


def verdict_words(conclusion: Conclusion) -> str:
    """Each hypothesis as a question with its answer."""

    def answer(number: int, verdict: Verdict) -> str:
        own = {
            d.verdict for m, d in conclusion.differences.items() if METRICS[m].hypothesis == number
        }
        if verdict == "mixed" and own == {"supported", "not settled"}:
            return "In part"
        return ANSWERS[verdict]

    return " ".join(
        f"{QUESTIONS[number]} {answer(number, verdict)}."
        for number, (verdict, _) in conclusion.hypotheses.items()
    )


def accuracy_words(manifest: Manifest, report: Report) -> str:
    """The runs of a method are given as their mean and range."""
    method_of = {name: method for method, names in methods(manifest).items() for name in names}
    known = {row.network: row.accuracy for row in report.networks if not math.isnan(row.accuracy)}
    groups: dict[str, list[float]] = {}
    for name, accuracy in known.items():
        groups.setdefault(method_of.get(name, name), []).append(accuracy)
    if not groups:
        return "It is not known: that needs photos with classes that the networks know."
    parts = [
        f"{name} {np.mean(own):.0%}"
        + (f" ({min(own):.0%} to {max(own):.0%} over {len(own)} seeds)" if own[1:] else "")
        for name, own in groups.items()
    ]
    more = f", and {len(parts) - MOST_ACCURACIES} more below" if parts[MOST_ACCURACIES:] else ""
    return f"Right answers: {', '.join(parts[:MOST_ACCURACIES])}{more}."
