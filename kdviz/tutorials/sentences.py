"""What the lessons say of their results. Every number and every verdict comes from the data."""

import math

import numpy as np

from kdviz.entropy.result import EntropyMap, rms
from kdviz.findings.metrics import METRICS
from kdviz.findings.verdicts import Difference
from kdviz.tutorials.results import Disturbance, Drift, Normalised, Race, Runner, TrainModeMaps

SAME = 1.25  # the ratio within which two distortions are called alike
LEARNED = 0.9  # accuracy

MEANINGS = {
    "supported": "That supports the paper.",
    "contradicted": "That goes against the paper.",
    "not settled": "That leaves it open.",
}


def of_difference(name: str, student: float, baseline: float, found: Difference) -> str:
    """Markdown on one metric of a pair."""
    metric = METRICS[name]
    opening = f"**{metric.symbol}, {metric.words}:**"
    if math.isnan(found.difference):
        return f"{opening} it is undefined at this b, where too few cells are concepts."
    digits = 1 if name.startswith("n_") else 2
    ours, theirs = f"{student:.{digits}f}", f"{baseline:.{digits}f}"
    way = "the same as" if ours == theirs else "above" if student > baseline else "below"
    expected = "higher" if metric.expected > 0 else "lower"
    if math.isnan(found.low):
        sure = "There are too few photos to say how sure that is."
    elif found.verdict == "not settled":
        sure = "Other photos could turn the gap round."
    else:
        sure = "The gap is more than the choice of photos explains."
    return (
        f"{opening} the student's {ours} is {way} the baseline's {theirs}, and the paper expects "
        f"it {expected}. {sure} {MEANINGS[found.verdict]}"
    )


def of_disturbance(found: Disturbance) -> str:
    moved = math.sqrt(found.here) / max(math.hypot(*found.clean), 1e-30)
    opening = (
        f"Noise on these {found.cells} cells moves the feature by **{moved:.1%}** of its length."
    )
    if not (found.elsewhere and found.here):
        return f"{opening} Choose at most half of the photo, to compare it with the rest."
    ratio = math.sqrt(found.here / found.elsewhere)
    if ratio > SAME:
        meaning = "The network keeps more of what is here."
    elif ratio < 1 / SAME:
        meaning = "The network discards more of what is here."
    else:
        meaning = "This region matters about as much as the rest."
    return f"{opening} That is **{ratio:.1f} times** as far as on as many other cells. {meaning}"


def of_race(race: Race) -> str:
    return f"**With batch norm** {_standing(race.normed)} **Without**, {_standing(race.plain)}"


def _standing(runner: Runner) -> str:
    if runner.diverged:
        return "its weights blew up: the steps were too long."
    now = (
        f"it is right on {runner.accuracy[-1]:.0%} of unseen points after {runner.steps[-1]} steps"
    )
    passed = [s for s, a in zip(runner.steps, runner.accuracy, strict=True) if a >= LEARNED]
    return f"{now}, and first reached {LEARNED:.0%} at step {passed[0]}." if passed else f"{now}."


def of_step(found: Normalised, step: int) -> str:
    """On one of batch norm's four equations."""
    return (
        f"This channel has m = {len(found.x):,} values in the batch, one for each photo and place. "
        f"Their mean μ is **{found.mu:.2f}**. The running mean, which eval mode would use, is "
        f"{found.running_mean:.2f}. A small batch is a noisy guess at it.",
        f"The variance v is **{found.v:.2f}**, so the values spread by ±{found.v**0.5:.2f}. "
        f"The running variance is {found.running_var:.2f}.",
        f"Now the mean is {found.x_hat.mean():z.2f} and the spread **±{found.x_hat.std():.2f}**. "
        "ε guards against dividing by zero. Once it nears v, the spread falls short of 1.",
        f"γ sets the spread, now **±{found.y.std():.2f}**, and β the mean, now "
        f"**{found.y.mean():z.2f}**. γ = {found.v**0.5:.1f} and β = {found.mu:z.1f} would undo the "
        f"layer. The student learned γ = {found.gamma:.2f} and β = {found.beta:z.2f}.",
    )[step]


def of_drift(one: Drift) -> str:
    moves = np.abs(np.diff(one.means, axis=0)).sum(axis=0) / one.deviations[-1]
    return (
        f"In the {one.role}, the median channel's running mean travelled "
        f"**{np.median(moves):.1f} times** its final spread."
    )


def of_train_mode(proper: EntropyMap, found: TrainModeMaps) -> str:
    def apart(one: EntropyMap, other: EntropyMap) -> str:
        noise = math.hypot(one.error, other.error)
        return f"**{rms(one.entropy - other.entropy):.2f} nats**, where noise explains {noise:.2f}"

    return (
        f"Train mode moves the student's map by {apart(proper, found.alone)}. "
        f"Another batch moves it again, by {apart(found.alone, found.in_company)}."
    )
