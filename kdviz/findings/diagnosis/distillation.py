"""Distillation added nothing: the student is no closer to the teacher than its baseline is.

To find no difference is not enough. A gain of the stated size must be ruled out.
"""

import math

import numpy as np

from kdviz.dynamics import defined_mean
from kdviz.errors import plural
from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import TEACHER, Case
from kdviz.findings.diagnosis.finding import GENERAL, Bars, Check, Finding, Outcome
from kdviz.findings.likeness import output_order
from kdviz.findings.neighbours import SHARED_DEPENDENCE
from kdviz.findings.vectors import cka_by_photo, kl_by_photo
from kdviz.grid import Floats
from kdviz.study.pairing import likeness_layers

SIZE = 0.25  # of the baseline's distance from the teacher
# With a gain of this much in any, even an unproven one, nothing is claimed.
SOME_CLOSER, SOME_AGREEMENT, SOME_CKA = 0.1, 0.03, 0.05
LEAST_GRAVITY = 0.02


def _run(case: Case) -> Outcome:
    if not (baseline := case.of_baseline):
        return Outcome(lacks="a baseline" if case.is_taught else TEACHER)
    (measure, ours), (other_measure, theirs) = _distances(case), _distances(baseline)
    both = np.isfinite(ours + theirs)
    if measure != other_measure or not both.any() or not (far := float(theirs[both].mean())):
        return Outcome(lacks="outputs that compare with the teacher's, of the baseline too")
    near, dependence = float(ours[both].mean()), SHARED_DEPENDENCE if case.features else 1
    effect = effects.mean((ours - (1 - SIZE) * theirs) / far, 0, 1, dependence)
    likeness = [(label, (of(baseline), of(case))) for label, of in LIKENESS.items()]
    groups = [(label, shares) for label, shares in likeness if not math.isnan(sum(shares))]
    gains = {label: shares[1] - shares[0] for label, shares in groups}
    is_closer = gains.get("Agreement", 0) > SOME_AGREEMENT or gains.get("CKA", 0) > SOME_CKA
    if effect.low is None or is_closer or near < (1 - SOME_CLOSER) * far:
        return Outcome()
    (name, teacher), other = case.names, baseline.network.name
    at_most = math.ceil(100 * (SIZE - effect.low))
    finding = Finding(
        "distillation-added-nothing",
        None,
        f"Distillation added nothing that shows: {name} is no closer to {teacher} than {other} is.",
        f"On {plural(both.sum(), 'photo')} its {measure} is {near:.3g}, and "
        f"that of {other} {far:.3g}. "
        + (f"It is at most {at_most}% closer." if at_most > 0 else "It is shown to be further."),
        "Any other fault can cause this, so mend those first. Then check that the distillation "
        "term reaches the gradient, with its weight and the factor T², and that the teacher is in "
        "eval mode and sees the same photo.",
        # What it lacks beyond its baseline has another cause.
        max(LEAST_GRAVITY, GENERAL * min(case.shortfall, baseline.shortfall)),
        Bars(f"Likeness to {teacher}", [other, name], groups),
    )
    return Outcome([finding])


def _distances(case: Case) -> tuple[str, Floats]:
    """The finest measure that the two networks allow, and each photo's distance by it."""
    if case.features:
        ours, theirs = case.features
        shared = ours.shared_neighbours(theirs, ours.usable & theirs.usable)
        return "share of neighbours that differ", 1 - shared
    results, photos, pair = case.study.results, case.readings.photos, (case.reference, case.network)
    order = output_order(*case.predictions)
    if order is not None and not any(map(results.is_multi_label, pair)):
        targets, logs = (results.log_probabilities(n, n.measured[-1], photos) for n in pair)
        if np.isfinite(kl := kl_by_photo(targets, logs, order)).any():
            return "KL divergence", kl
    differs = np.full(len(photos), np.nan)
    differs[case.answers.rows] = case.answers.ours != case.answers.theirs
    return "disagreement", differs


def _agreement(case: Case) -> float:
    same = case.answers.ours == case.answers.theirs
    return float(same.mean()) if len(same) else math.nan


def _cka(case: Case) -> float:
    if not (layers := likeness_layers(case.study.manifest, *case.names)):
        return math.nan
    photos, pair = case.readings.photos, zip((case.network, case.reference), layers, strict=True)
    ours, theirs = (case.study.results.features(n, n.measured[-1], x, photos) for n, x in pair)
    return float(defined_mean(cka_by_photo(ours, theirs, photos)))


LIKENESS = {"Agreement": _agreement, "CKA": _cka}
CHECK = Check(
    "Did distillation add nothing?",
    f"It is shown not to be {SIZE:.0%} closer to the teacher than its baseline",
    _run,
)
