"""The Diagnosis page: what did the student lose, why, and may it ship?"""

import math
from collections.abc import Iterator, Sequence

from kdviz.dynamics import defined_mean
from kdviz.errors import KdvizError, plural
from kdviz.findings.cost import read_costs, relative_time
from kdviz.findings.diagnosis.case import Case, Readings
from kdviz.findings.diagnosis.checks import Diagnosis, candidates, diagnose, references
from kdviz.findings.diagnosis.confusions import confusion_bars
from kdviz.findings.diagnosis.effects import LEVEL
from kdviz.findings.diagnosis.finding import Finding, Outcome
from kdviz.findings.gate import gate
from kdviz.findings.gate_words import summary
from kdviz.findings.number_scope import NumberScope
from kdviz.reports.blocks import (
    BLANK,
    Block,
    Cell,
    Choice,
    FindingCard,
    Row,
    Section,
    Sentence,
    Slot,
    Table,
    Verdict,
    present,
    table,
    titled,
)
from kdviz.reports.wording import percent
from kdviz.similarity import CLASS_MARGIN, MARGIN
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.pairing import runs_beside
from kdviz.study.privacy import for_others
from kdviz.study.study import Study

DIAGNOSIS_HEADING = "Diagnosis", "What did the student lose, why, and may it ship?"
OF, AGAINST = ("diagnosis.of", "Network"), ("diagnosis.against", "Judged against")
NEEDS_TWO = "This needs photos and two networks, such as a student and its teacher."
MOST_PAIRS = 24  # in a file that holds every choice
ONE_RUN = (
    "A finding is of these two networks. It names what the photos show, and its cause is a guess "
    "to try."
)


def diagnosis_choices(study: Study) -> list[Block]:
    """The page for each student, against as many of its references as one file can hold."""
    readings, every = Readings(study, study.scope()), candidates(study)
    judged = [one for one in every if one.spec.role in ("student", "other")] or every[:1]
    if not (judged and readings.photos):
        return [Sentence(NEEDS_TWO, "note")]

    def against(network: Network) -> list[Block]:
        others = references(study, network)[: max(1, MOST_PAIRS // len(judged))]
        pages = {other.name: diagnosis_page(diagnose(readings, network, other)) for other in others}
        return [Choice(*AGAINST, pages)]

    return [Choice(*OF, {network.name: against(network) for network in judged})]


def diagnosis_section(every: Sequence[Diagnosis]) -> Section:
    """The students of the first training seed in a row, for a file that cannot switch."""
    shown = [
        one
        for one in every
        if len(one.case.answers.rows) and one.case.names[0] in runs_beside(one.case.study.manifest)
    ]
    blocks = [block for one in shown for block in diagnosis_page(one, with_cost=one is shown[-1])]
    return Section(DIAGNOSIS_HEADING[1], blocks)


def diagnosis_page(one: Diagnosis, with_cost: bool = True) -> list[Block]:
    case, kinds = one.case, dict[str, list[Finding]]()
    for finding in one.findings:
        kinds.setdefault(finding.kind, []).append(finding)
    return present(
        _verdict(case),
        *(Sentence(text, "warning") for text in _other_checkpoints(case)),
        Slot("measuring"),
        *(FindingCard(place, own) for place, own in enumerate(kinds.values(), 1)),
        Sentence(f"{_scope(case).sentence} {ONE_RUN}") if kinds else _nothing(one),
        _confusions(one),
        titled(checked) if (checked := _checked(one)).rows and not kinds else None,
        titled(cost_table(case.readings, case.reference, case.network)) if with_cost else None,
        titled(checked, folded=True) if kinds else None,
    )


def _confusions(one: Diagnosis) -> Section | None:
    """The commonest confusions, unless a finding shows them."""
    bars = confusion_bars(one.case)
    if not bars.groups or any(f.bars and f.bars.title == bars.title for f in one.findings):
        return None
    name, other = one.case.names
    words = f"{name} makes these more often than {other}. Any one of them can be chance."
    return Section("Its commonest confusions", [bars, Sentence(words)])


def _scope(case: Case) -> NumberScope:
    scope = NumberScope(unit=case.network.unit, photos=len(case.answers.rows))
    return scope.of_two(case.network, case.reference).at(case.network.measured[-1:])


def _verdict(case: Case) -> Verdict:
    """Where the gate cannot judge, its reason stands in the verdict's stead."""
    study = case.study
    try:
        result = gate(study, *case.names, MARGIN, CLASS_MARGIN)
    except KdvizError as error:
        reason = for_others(error, study.folder, study.manifest)
        return Verdict(None, "The gate cannot judge these two.", [reason])
    headline, *lines = summary(result)
    return Verdict(result.verdict, headline, lines)


def _other_checkpoints(case: Case) -> Iterator[str]:
    for network in (case.network, case.reference):
        if isinstance(network.newest, Checkpoint) and network.newest != network.measured[-1]:
            yield (
                f"The gate judges the newest checkpoint of {network.name}, but the findings are "
                f'of {network.unit} {network.measured[-1].epoch}. Add "last" to its `epochs`.'
            )


def _nothing(one: Diagnosis) -> Sentence:
    ran = {check: own for check, own in one.outcomes.items() if not own.lacks}
    if not (ran and len(one.case.answers.rows)):
        lacks = next(own.lacks for own in one.outcomes.values() if own.lacks)
        return Sentence(f"Nothing could be checked. That needs {lacks}.", "note")
    words = f"No finding: {len(ran)} of {len(one.outcomes)} checks could run, and found nothing."
    if reaches := sorted(own.reach for own in ran.values() if own.reach <= 1):
        ends = " to ".join(dict.fromkeys(f"{100 * r:.0f}" for r in (reaches[0], reaches[-1])))
        words += (
            f" These {len(one.case.answers.rows):,} photos would show a fault of about {ends} "
            "points, by its kind. A smaller one can be missed."
        )
    else:
        words += " These photos are too few to show any but a total failure."
    return Sentence(words, "note")


def _checked(one: Diagnosis) -> Table:
    def result(outcome: Outcome) -> Cell:
        if outcome.lacks:
            return f"Not checked. It needs {outcome.lacks}"
        return f"Found: {len(outcome.findings)}" if outcome.findings else "Not found"

    def reach(outcome: Outcome) -> str:
        if math.isnan(outcome.reach):
            return BLANK
        return (
            plural(round(100 * outcome.reach), "point") if outcome.reach <= 1 else "too few photos"
        )

    rows = (
        {
            "Check": check.question,
            "Result": result(own),
            "A finding needs": check.needs,
            "These photos would show": reach(own),
        }
        for check, own in one.outcomes.items()
    )
    words = (
        f"Each check has a chance of at most {LEVEL:.0%} of a false finding, however many classes "
        "or alterations it tests. The last column is about the effect that it finds four times in "
        "five. These checks are kdviz's own, and no part of the paper."
    )
    return table("What was checked", rows, 1, words=words)


def cost_table(
    readings: Readings, reference: Network, *first: Network, alone: bool = False
) -> Table:
    """What each network costs, and that as a multiple of the reference's.

    The `first` follow the reference. The others come last, unless those are to stand `alone`.
    """
    study, costs = readings.study, read_costs(readings.study)
    every: Sequence[Network] = [reference, *first, *([] if alone else study.networks.values())]
    networks = {network.name: network for network in every if network.name in costs}
    base = costs.get(reference.name)

    def row(network: Network) -> Row:
        cost, is_base = costs[network.name], network is reference
        counts = {
            "Parameters": (cost.parameters, base.parameters if base else None, ""),
            "Size": (cost.bytes, base.bytes if base else None, "B"),
            "FLOPs": (cost.flops, base.flops if base else None, ""),
        }
        time = relative_time(cost, base)
        return {
            "Network": network.name,
            "Accuracy": percent(float(defined_mean(readings.predictions(network).right[:, 0]))),
            **{
                heading: _amount(own, None if is_base else other, unit)
                for heading, (own, other, unit) in counts.items()
            },
            "Time": BLANK if time is None else _times(time),
        }

    words = (
        f"FLOPs and time are for one photo, and multiples are of {reference.name}'s. Times compare "
        f"only within one run on one device{f', here {base.device}' if base else ''}."
    )
    scope = NumberScope(photos=len(readings.photos))
    return table("What it costs", map(row, networks.values()), 1, scope, words)


def _amount(value: int | None, other: int | None, unit: str) -> Cell:
    if value is None:
        return BLANK
    power = min(4, (len(f"{float(f'{value:.3g}'):.0f}") - 1) // 3)
    words = f"{value / 1000**power:.3g} {' kMGT'[power].strip()}{unit}".strip()
    return (words, _times(value / other)) if other else words


def _times(ratio: float) -> str:
    return f"× {ratio:.2g}" if ratio < 9.5 else f"× {ratio:,.0f}"
