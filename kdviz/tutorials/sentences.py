"""What the tutorials say of their results. Every number and every verdict comes from the data."""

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


def of_difference(name: str, student: float, baseline: float, difference: Difference) -> str:
    """Markdown on one metric of a pair."""
    metric = METRICS[name]
    opening = f"**{metric.symbol}, {metric.words}:**"
    if math.isnan(difference.difference):
        return f"{opening} it is undefined at this b, where too few cells are concepts."
    digits = 1 if name.startswith("n_") else 2
    ours, theirs = f"{student:.{digits}f}", f"{baseline:.{digits}f}"
    way = "the same as" if ours == theirs else "above" if student > baseline else "below"
    expected = "higher" if metric.expected > 0 else "lower"
    if math.isnan(difference.low):
        sure = "There are too few photos to say how sure that is."
    elif difference.verdict == "not settled":
        sure = "Other photos could turn the gap round."
    else:
        sure = "The gap is more than the choice of photos explains."
    return (
        f"{opening} the student's {ours} is {way} the baseline's {theirs}, and the paper expects "
        f"it {expected}. {sure} {MEANINGS[difference.verdict]}"
    )


def of_disturbance(disturbance: Disturbance) -> str:
    moved = math.sqrt(disturbance.here) / max(math.hypot(*disturbance.clean), 1e-30)
    opening = (
        f"Noise on these {disturbance.cells} cells moves the feature "
        f"by **{moved:.1%}** of its length."
    )
    if not (disturbance.elsewhere and disturbance.here):
        return f"{opening} Choose at most half of the photo, to compare it with the rest."
    ratio = math.sqrt(disturbance.here / disturbance.elsewhere)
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


def of_step(channel: Normalised, step: int) -> str:
    """On one of batch norm's four equations."""
    return (
        f"This channel has m = {len(channel.x):,} values in the batch, "
        "one for each photo and place. "
        f"Their mean μ is **{channel.mu:.2f}**. The running mean, which eval mode would use, is "
        f"{channel.running_mean:.2f}. A small batch is a noisy guess at it.",
        f"The variance v is **{channel.v:.2f}**, so the values spread "
        f"by ±{channel.v**0.5:.2f}. "
        f"The running variance is {channel.running_var:.2f}.",
        f"Now the mean is {channel.x_hat.mean():z.2f} and the spread "
        f"**±{channel.x_hat.std():.2f}**. "
        "ε guards against dividing by zero. Once it nears v, the spread falls short of 1.",
        f"γ sets the spread, now **±{channel.y.std():.2f}**, and β the mean, now "
        f"**{channel.y.mean():z.2f}**. γ = {channel.v**0.5:.1f} and β = {channel.mu:z.1f} "
        f"would undo the layer. The student learned γ = {channel.gamma:.2f} "
        f"and β = {channel.beta:z.2f}.",
    )[step]


def of_drift(one: Drift) -> str:
    moves = np.abs(np.diff(one.means, axis=0)).sum(axis=0) / one.deviations[-1]
    return (
        f"In the {one.role}, the median channel's running mean travelled "
        f"**{np.median(moves):.1f} times** its final spread."
    )


def of_train_mode(proper: EntropyMap, maps: TrainModeMaps) -> str:
    def apart(one: EntropyMap, other: EntropyMap) -> str:
        noise = math.hypot(one.error, other.error)
        return f"**{rms(one.entropy - other.entropy):.2f} nats**, where noise explains {noise:.2f}"

    return (
        f"Train mode moves the student's map by {apart(proper, maps.alone)}. "
        f"Another batch moves it again, by {apart(maps.alone, maps.in_company)}."
    )
