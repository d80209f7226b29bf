"""It was trained with another normalisation or order of channels: it does better with that."""

from dataclasses import replace

import numpy as np

from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import Answers, Case
from kdviz.findings.diagnosis.finding import Bars, Check, Finding, Outcome
from kdviz.findings.predictions import Predictions, covered, read_predictions
from kdviz.grid import Floats
from kdviz.study.altered import altered_sample
from kdviz.study.other_inputs import other_inputs

SIZE = 0.01
STATED = "The study's"


def _run(case: Case) -> Outcome:
    """Where photos have no classes, the reference's answers stand in for them."""
    study, network, (name, other) = case.study, case.network, case.names
    if case.features or not (others := other_inputs(network)):
        return Outcome(lacks="a student with classes")
    photos = altered_sample(covered(study, case.readings.scope))
    ours, theirs = (
        read_predictions(study, one, photos, one.measured[-1:]) for one in (network, case.reference)
    )
    before, tested = _right(ours, theirs), {}
    for one in others:
        said = study.results.predictions(one.network, network.measured[-1], photos).output
        after = _right(replace(ours, output=said[:, None]), theirs)
        if (both := np.isfinite(before + after)).any():
            effect = effects.paired(after[both] == 1, before[both] == 1, SIZE, len(others))
            tested[one.name] = one, effect, np.where(both, after, np.nan)
    if not tested:
        return Outcome(lacks="outputs with other inputs, which `kdviz measure` adds")
    reach = effects.usual_reach(effect for _, effect, _ in tested.values())
    ranked = sorted(tested.values(), key=lambda own: -own[1].estimate)
    best, effect, after = ranked[0]
    if not effect.is_shown:
        return Outcome(reach=reach)
    # Two normalisations can serve equally well, and then the photos cannot tell which it had.
    likely = [
        one
        for one, gain, right in ranked
        if gain.is_shown and not effects.paired(after == 1, right == 1, 0, len(others)).is_shown
    ]
    after = after[np.isfinite(after)]
    has_classes, usual = (theirs.truth >= 0).any(), after.mean() - effect.estimate
    shares = [(STATED, [usual]), *((n, [np.nanmean(own[2])]) for n, own in tested.items())]
    measure = "Accuracy" if has_classes else f"Agreement with {other}"
    finding = Finding(
        "trained-on-other-input",
        ", ".join(one.name for one in likely),
        f"{name} seems to have been trained with {', or with '.join(o.words for o in likely)}.",
        f"Fed with {best.words}, it {'is right' if has_classes else f'agrees with {other}'} on "
        f"{after.mean():.0%} of {len(after):,} photos, and on {usual:.0%} as the study feeds it. "
        f"It gains {effect.at_least}. Its other findings may all follow from this.",
        f"If you meant that, set {best.settings} for it in study.toml, measure again, and feed it "
        "so where it ships. If not, mend the transform of its training photos.",
        1,  # every photo is fed wrongly
        Bars(f"{measure} by input", [name], shares),
        [one.name for one in likely],
    )
    return Outcome([finding], reach)


def _right(ours: Predictions, theirs: Predictions) -> Floats:
    """For each photo, 1 or 0, or NaN where it is not judged."""
    answers, right = Answers.of(ours, theirs), np.full(len(ours.photos), np.nan)
    judged = answers.wanted >= 0
    right[answers.rows[judged]] = (answers.ours == answers.wanted)[judged]
    return right


CHECK = Check(
    "Was it trained with another normalisation, or on BGR?",
    f"It gains over {100 * SIZE:g} point when it is fed so",
    _run,
)
