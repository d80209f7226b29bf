"""Two classes are confused, or one takes the photos of many, where the reference does not err."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import LABELS, Case
from kdviz.findings.diagnosis.effects import Effect
from kdviz.findings.diagnosis.finding import LEAST_CLASS, MOST_BARS, Bars, Check, Finding, Outcome
from kdviz.grid import Cells

SIZE, SIZE_OF_MANY = 0.15, 0.05

Confusion = tuple[int, int]  # the photos' class, and what they are taken for


def confusion_bars(case: Case) -> Bars:
    """The confusions that the network makes more often than its reference, with their photos."""
    answers, ranked = case.answers, [*_excess(case)][:MOST_BARS]
    made = {_label(case, pair): _made(case, pair) for pair in ranked}
    groups = [(label, ours.mean(), theirs.mean()) for label, (ours, theirs) in made.items()]
    photos = {
        _label(case, (a, b)): case.examples(
            (answers.truth == a) & (answers.ours == b) & (answers.theirs != b)
        )
        for a, b in ranked
    }
    bars = case.bars("Photos of the first class that are taken for the second", groups)
    return replace(bars, photos=photos)


def _excess(case: Case) -> dict[Confusion, float]:
    """By what share of the class's photos it makes each confusion more often, largest first."""
    answers = case.answers
    truth, photos = answers.truth.tolist(), np.bincount(answers.truth[answers.judged])
    excess = Counter(zip(truth, answers.ours.tolist(), strict=True))
    excess.subtract(zip(truth, answers.theirs.tolist(), strict=True))
    shares = {(a, b): n / photos[a] for (a, b), n in excess.items() if a not in (b, -1) and n > 0}
    return dict(sorted(shares.items(), key=lambda entry: -entry[1]))


def _made(case: Case, pair: Confusion) -> tuple[Cells, Cells]:
    """For each photo of the class, whether the network makes the confusion, and the reference."""
    own = case.answers.truth == pair[0]
    return case.answers.ours[own] == pair[1], case.answers.theirs[own] == pair[1]


def _run(case: Case) -> Outcome:
    answers = case.answers
    if not (present := np.unique(answers.truth[answers.judged]).tolist()):
        return Outcome(lacks=LABELS)
    shares, bars, tests = _excess(case), confusion_bars(case), len(present) * len(answers.classes)
    ranked = [*shares]
    tested = {
        pair: effects.paired(*_made(case, pair), SIZE, tests, case.dependence)
        for place, pair in enumerate(ranked)
        if shares[pair] > SIZE or place < MOST_BARS
    }
    greedy = dict(_too_often(case, tests, bars, ranked))
    shown = {
        (a, b): effect
        for (a, b), effect in tested.items()
        if effect.is_shown and b not in greedy and not _is_told(case, a, len(present))
    }
    first = [p for p in shown if p[::-1] not in shown or ranked.index(p) < ranked.index(p[::-1])]
    findings = [*greedy.values(), *(_confused(case, pair, shown, bars) for pair in first)]
    usual = effects.paired(*_made(case, (present[0], -1)), SIZE, tests, case.dependence)
    return Outcome(findings, effects.usual_reach(tested.values() or [usual]))


def _is_told(case: Case, c: int, classes: int) -> bool:
    """Whether the class is named at most half as often, so that its own finding says enough."""
    answers = case.answers
    ours, theirs = (own[answers.truth == c] == c for own in (answers.ours, answers.theirs))
    drop = effects.paired(theirs, ours, SIZE, classes, case.dependence)
    return bool(answers.neglected[c]) and drop.is_shown


def _label(case: Case, pair: Confusion) -> str:
    return " → ".join(case.answers.classes[c] for c in pair)


def _confused(case: Case, pair: Confusion, shown: dict[Confusion, Effect], bars: Bars) -> Finding:
    """One finding covers both directions."""
    answers, (name, other) = case.answers, case.names
    first, second = (answers.classes[c] for c in pair)
    evidence, gravity, photos = [], 0.0, np.zeros(len(answers.rows), bool)
    for a, b in (ways := [own for own in (pair, pair[::-1]) if own in shown]):
        own = answers.truth == a
        ours, theirs = own & (answers.ours == b), own & (answers.theirs == b)
        evidence.append(
            f"It takes {ours.sum():,} of {own.sum():,} photos of “{answers.classes[a]}” for "
            f"“{answers.classes[b]}”, where {other} takes {theirs.sum():,}. "
            f"The gap is {shown[a, b].at_least}."
        )
        gravity += shown[a, b].estimate * max(LEAST_CLASS, own.sum() / answers.judged.sum())
        photos |= ours & ~theirs
    sentence = f"{name} takes “{first}” for “{second}”."
    if ways[1:]:
        sentence = f"{name} confuses “{first}” with “{second}”."
        if min(shown[way].estimate for way in ways) > 0.5:
            sentence = f"{name} has “{first}” and “{second}” the wrong way round."
    return Finding(
        "classes-confused",
        f"{first}, {second}",
        sentence,
        " ".join(evidence),
        "Check the labels of these two classes in training, and the order of the outputs. If "
        "they are right, add photos of both, and drop augmentation that hides their difference.",
        gravity,
        bars,
        [_label(case, way) for way in ways],
        case.examples(photos),
        f"Photos on which only {name} makes this mistake",
    )


def _too_often(
    case: Case, tests: int, bars: Bars, ranked: list[Confusion]
) -> Iterator[tuple[int, Finding]]:
    """Find classes that draw photos from many. Their largest source is left out of the test."""
    answers, (name, other) = case.answers, case.names
    for c in np.flatnonzero(answers.named[0] > 1.5 * answers.named[1]).tolist():
        others = answers.judged & (answers.truth != c)
        ours, theirs = others & (answers.ours == c), others & (answers.theirs == c)
        if ours.sum() <= SIZE_OF_MANY * others.sum():
            continue
        rest = others & (answers.truth != np.bincount(answers.truth[ours]).argmax())
        effect = effects.paired(ours[rest], theirs[rest], SIZE_OF_MANY, tests, case.dependence)
        if effect.is_shown:
            label = answers.classes[c]
            finding = Finding(
                "class-too-often-predicted",
                label,
                f"{name} says “{label}” far too often.",
                f"It says so on {ours.sum():,} of {others.sum():,} photos of other classes, and "
                f"{other} on {theirs.sum():,}. Without the class that it errs on most, that is "
                f"{effect.at_least}.",
                f"See whether “{label}” outweighs the other classes in training, or labels photos "
                "that it should not. If neither, see whether its training photos look like these.",
                (ours.sum() - theirs.sum()) / answers.judged.sum(),
                bars,
                [_label(case, pair) for pair in ranked[:MOST_BARS] if pair[1] == c],
                case.examples(ours & ~theirs),
                f"Photos that only {name} takes for “{label}”",
            )
            yield c, finding


CHECK = Check(
    "Are classes confused?",
    f"Over {100 * SIZE:g} points more of one class are taken for another, or "
    f"{100 * SIZE_OF_MANY:g} of many",
    _run,
)
