"""The teacher has little to teach: it is no better than the baseline, or nearly one-hot."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import TEACHER, Case
from kdviz.findings.diagnosis.finding import Bars, Check, Finding, Outcome

LEAD = 0.02  # in accuracy over the baseline, which is ruled out
SOFT = 0.02  # of the probability outside the top class, which is ruled out
TEMPERATURES = (1, 2, 4, 8, 16)
MOST_PHOTOS = 2000
LEAST_GRAVITY = 0.02


def _run(case: Case) -> Outcome:
    if not case.is_taught:
        return Outcome(lacks=TEACHER)
    return Outcome([*_no_better(case), *_one_hot(case)])


def _no_better(case: Case) -> Iterator[Finding]:
    if not ((baseline := case.of_baseline) and baseline.answers.judged.any()):
        return
    (ours, theirs), (other, teacher) = baseline.answers.right, baseline.names
    effect = effects.paired(ours, theirs, -LEAD, 2, baseline.dependence)
    if effect.low is not None:
        bound = f"leads by at most {-100 * effect.low:.1f}" if effect.low < 0 else "is behind by "
        bound += f"at least {100 * effect.low:.1f}" * (effect.low >= 0)
        yield Finding(
            "teacher-no-better",
            None,
            f"{teacher} has little to teach: it is no better than {other}.",
            f"On {len(ours):,} photos it gets {theirs.mean():.1%} right, and {other} "
            f"{ours.mean():.1%}. It {bound} points.",
            "Check the teacher's input size and normalisation. If they are right, fine-tune it on "
            "these classes, or take a stronger one.",
            LEAST_GRAVITY + max(0, effect.estimate),
            baseline.bars("Accuracy", [("These photos", ours.mean(), theirs.mean())]),
        )


def _one_hot(case: Case) -> Iterator[Finding]:
    """A student's targets are of the training photos, so those are read where there are any.

    Nothing is said of a student that keeps up with its teacher and has no baseline to beat.
    """
    teacher, results = case.reference, case.study.results
    if case.features or results.is_multi_label(teacher) or not (case.is_behind or case.of_baseline):
        return
    held_out = case.readings.photos[:: 1 + len(case.readings.photos) // MOST_PHOTOS]
    for which, photos in (("training photos", case.study.index.training()), ("photos", held_out)):  # noqa: B007
        if (stored := results.log_probabilities(teacher, teacher.measured[-1], photos)).known.any():
            break
    if stored.width < 2:
        return
    logs = stored.take(np.flatnonzero(stored.known)).astype(float)
    logs = logs[np.isfinite(logs.max(axis=1))]
    outside = {t: 1 - softmax(logs / t, axis=1).max(axis=1) for t in TEMPERATURES}
    effect = effects.mean(-outside[1], -SOFT, 2, step=0.5)
    if effect.low is not None:
        groups = [(f"T = {t}", [float(own.mean())]) for t, own in outside.items()]
        yield Finding(
            "targets-one-hot",
            None,
            f"The targets of {teacher.name} are nearly one-hot: at T = 1 they say little more "
            "than labels.",
            f"On {len(logs):,} {which} it gives the other classes {-effect.estimate:.2%} of the "
            f"probability, and at most {-effect.low:.1%}.",
            "If you distil at a low temperature, try a few higher ones. The chart shows what the "
            "targets carry at each, not which trains best. Stronger augmentation softens them too.",
            LEAST_GRAVITY,
            Bars("Probability outside the top class", [teacher.name], groups),
            ["T = 1"],
        )


CHECK = Check(
    "Has the teacher little to teach?",
    f"It is shown not to lead the baseline by {100 * LEAD:g} points, or to give other classes "
    f"under {SOFT:.0%}",
    _run,
)
