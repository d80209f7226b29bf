"""The blocks about altered photos: who suffers under which, and the swap beside λ."""

from dataclasses import replace

from kdviz.errors import plural
from kdviz.findings.alterations import AlterationRow
from kdviz.findings.intervals import Interval
from kdviz.findings.interventions import swap_outcomes, swaps
from kdviz.findings.report import Report
from kdviz.reports.blocks import BLANK, Cell, Section, Sentence, Table, present, table
from kdviz.reports.wording import count, number, percent, with_interval

SWAP = (
    "The paper reads a higher λ as going more by the object. This test of that is kdviz's own: "
    "each object is set on the background of a photo of another class. The changes are of "
    "accuracy, with 95% intervals over photos. Cutting and pasting costs some accuracy by itself, "
    "and a network that is seldom right has little to lose."
)
ALTERED = (
    "Each network is at its last checkpoint. Agreement is with its teacher, on the altered photos. "
    "A network with no classes takes a photo for the class of the nearest unaltered one. Intervals "
    "are 95%, over photos, and are not corrected for being many."
)


def swap_section(report: Report) -> Section:
    rows = (
        {"Network": one.concepts.network, "Layer": one.concepts.layer}
        | {"λ": (number(one.concepts.ratio), plural(one.concepts.photos, "photo"))}
        | {"Accuracy": (percent(own.unaltered_accuracy), plural(own.photos, "photo"))}
        | {"Background swapped": _change(own), "Object painted out": _change(one.painted_out)}
        for one in swaps(report.networks, report.evidence.alterations)
        for own in [one.swapped]
    )
    title = "Does a higher λ mean less need of the background?"
    outcomes = swap_outcomes(report.pairs, report.evidence.alterations)
    return Section(
        title,
        present(Sentence(_told(outcomes), "plain"), table(title, rows, 2, report.scope, SWAP)),
    )


def planted_table(report: Report) -> Table | None:
    """Accuracy under each planted alteration, and the concepts under the chosen one."""
    if not (report.planted and (chosen := report.scope.alteration)):
        return None
    every = report.evidence.study.index.planted.values()
    accuracy = {(row.network, row.alteration): percent(row.accuracy) for row in report.planted}
    rows = (
        {"Network": row.network}
        | {f"Accuracy {one.words}": accuracy[row.network, one.name] for one in every}
        | {f"Cells of the {chosen.name} that are concepts": percent(row.on_planted)}
        | {f"N_fg {chosen.words}": number(row.n_fg)}
        for row in report.planted
        if row.alteration == chosen.name
    )
    photos = report.planted[0].photos
    scope = replace(report.scope, photos=photos, alteration=None, convention="paper")
    return table("The tag", rows, 1, scope)


def alterations_table(report: Report) -> Table:
    rows = (
        {"Network": row.network, "Alteration": row.alteration, "Photos": count(row.photos)}
        | {"Accuracy": percent(row.accuracy), "Change": _change(row)}
        | {"Same answer": percent(row.unchanged), "Agreement": percent(row.agreement)}
        | {"Cosine with the unaltered": number(row.cosine)}
        for row in report.evidence.alterations
    )
    scope = report.scope.of_outputs
    return table("Accuracy on altered photos", rows, 3, scope, ALTERED)


def _change(row: AlterationRow | None) -> Cell:
    if row is None:
        return BLANK
    return with_interval(Interval(row.change, row.change_low, row.change_high), True, verdict="")


def _told(outcomes: list[int]) -> str:
    """Say in how many pairs the higher λ loses less, and that this count is no test."""
    if not outcomes:
        return ""
    if len(outcomes) == 1:
        loses = {1: "less", -1: "more", 0: "just as much"}[outcomes[0]]
        return (
            f"Of student and baseline, the one with the higher λ loses {loses} on other "
            "backgrounds. One pair settles nothing."
        )
    less, more, same = map(outcomes.count, (1, -1, 0))
    return (
        f"Of student and baseline, the one with the higher λ loses less on other backgrounds in "
        f"{less} of {len(outcomes)} pairs, more in {more}, and just as much in {same}. "
        "That is a count, and no test."
    )
