"""A class is never or seldom predicted."""

from dataclasses import replace

import numpy as np

from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import Case
from kdviz.findings.diagnosis.finding import (
    LEAST_CLASS,
    MOST_BARS,
    Check,
    Example,
    Finding,
    Outcome,
)

SIZE = 0.15
SELDOM = 0.75  # of the times that the reference names the class, at most
MERGED = 0.8  # of a class's photos. If so many go to one other, the two may have had one label


def _run(case: Case) -> Outcome:
    """Where photos have no classes, the reference's answers stand in for them."""
    answers, (name, other) = case.answers, case.names
    truth = answers.wanted
    if not len(present := np.unique(truth[truth >= 0]).tolist()):
        return Outcome(lacks="outputs of both networks, for the same classes")
    said = {c: (answers.ours[truth == c] == c, answers.theirs[truth == c] == c) for c in present}
    drops = {
        c: effects.paired(theirs, ours, SIZE, len(present), case.dependence)
        for c, (ours, theirs) in said.items()
    }
    worst = sorted(present, key=lambda c: -drops[c].estimate)[:MOST_BARS]
    groups = ((answers.classes[c], said[c][0].mean(), said[c][1].mean()) for c in worst)

    def lost(c: int) -> list[Example]:
        return case.examples((truth == c) & (answers.theirs == c) & (answers.ours != c))

    photos, findings = {answers.classes[c]: lost(c) for c in worst}, []
    bars = replace(case.bars("Photos of each class that are recognised", groups), photos=photos)
    is_seldom = answers.named[0] <= SELDOM * answers.named[1]
    for c in (c for c in present if drops[c].is_shown and is_seldom[c]):
        label, (ours, theirs), is_never = answers.classes[c], said[c], not answers.named[0][c]
        instead = np.bincount(answers.ours[(truth == c) & (answers.ours != c)])
        other_label = answers.classes[int(instead.argmax())]
        remedy = (
            f"Count the training photos of “{label}”, after every filter and sampler. Add some, "
            "or draw them more often."
        )
        if instead.max() > MERGED * len(ours):
            remedy += f" If there are enough, see whether they are labelled “{other_label}”."
        findings.append(
            Finding(
                "class-never-predicted" if is_never else "class-seldom-predicted",
                label,
                f"{name} never says “{label}”."
                if is_never
                else f"{name} says “{label}” too seldom.",
                f"Of {len(ours):,} such photos it recognises {ours.sum():,}, where {other} "
                f"recognises {theirs.sum():,}. The drop is {drops[c].at_least}. It takes "
                f"{instead.max():,} for “{other_label}”.",
                remedy,
                drops[c].estimate * max(LEAST_CLASS, len(ours) / (truth >= 0).sum()),
                bars,
                [label],
                lost(c),
                f"Photos of “{label}” that only {other} recognises",
            )
        )
    return Outcome(findings, effects.usual_reach(drops.values()))


CHECK = Check(
    "Is a class never or seldom predicted?",
    f"It is named at most {SELDOM:.0%} as often, and over {100 * SIZE:g} points fewer of its "
    "photos are recognised",
    _run,
)
