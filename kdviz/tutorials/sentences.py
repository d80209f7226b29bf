"""What the tutorials say of their results. Every number and every verdict comes from the data."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kdviz.dynamics import defined_mean
from kdviz.entropy.result import EntropyMap, rms
from kdviz.errors import plural
from kdviz.findings.interventions import PlantedRow
from kdviz.findings.metrics import METRICS
from kdviz.tutorials.evidence import Outcome
from kdviz.tutorials.results import Disturbance, Drift, Normalised, Race, Runner, TrainModeMaps

SAME = 1.25  # the ratio within which two distortions are called alike
LEARNED = 0.9  # accuracy

MEANINGS = {
    "supported": "✓ supported",
    "contradicted": "✗ contradicted",
    "not settled": "? not settled: it could be chance",
    "no data": "undefined at this b",
    "withheld": "withheld: these maps do not compare",
}
PLAIN = {
    "n_fg": "Concepts on the animal",
    "n_bg": "Concepts off it",
    "ratio": "Share on the animal",
    "d_mean": "Weight distance at a photo's peak",
    "d_std": "Its variance among photos",
    "rho": "ρ",
}


def verdicts_table(hypothesis: int, outcome: Outcome) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows of the table of one hypothesis's metrics."""
    rows = [
        [
            PLAIN[name],
            *(_rounded(name, means[name]) for means in (outcome.students, outcome.baselines)),
            "student higher" if metric.expected > 0 else "student lower",
            MEANINGS[outcome.verdicts[name]],
        ]
        for name, metric in METRICS.items()
        if metric.hypothesis == hypothesis
    ]
    headings = [_scope(outcome), "Student", "Baseline", "The paper expects", "Verdict"]
    return headings, rows


def of_verdict(name: str, outcome: Outcome) -> str:
    ours, theirs = (_rounded(name, means[name]) for means in (outcome.students, outcome.baselines))
    expected = "higher" if METRICS[name].expected > 0 else "lower"
    return (
        f"{_scope(outcome)}, {PLAIN[name]} ends at **{ours}** for the student and **{theirs}** for "
        f"the baseline. The paper expects the student's {expected}.\n\n"
        f"**{MEANINGS[outcome.verdicts[name]]}**"
    )


def _scope(outcome: Outcome) -> str:
    runs = f" and {outcome.seeds} training runs" if outcome.seeds > 1 else ""
    return f"Over {plural(outcome.photos, 'photo')}{runs}"


def _rounded(name: str, value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.{1 if name.startswith('n_') else 2}f}"


def of_grain(photo: str, published: Mapping[str, float], grainy: Mapping[str, float]) -> str:
    """Compare the object scores without grain and with it. Both are given by photo."""
    before, after = (float(defined_mean(list(scores.values()))) for scores in (published, grainy))
    here = ""
    if math.isfinite(published[photo] + grainy[photo]):
        here = f"On this photo **{published[photo]:.0%}** and **{grainy[photo]:.0%}**. "
    return (
        "How often is a cell on the animal brighter than a background cell as far from the centre, "
        f"without grain and with it? {here}On all {len(grainy)} photos **{before:.0%}** and "
        f"**{after:.0%}**. "
        "Guessing gives 50%."
    )


def planted_table(rows: Sequence[PlantedRow], words: str) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows of the tag's table, with a column for each network."""
    return [f"Over {plural(rows[0].photos, 'photo')}", *(row.network for row in rows)], [
        [f"Correct answers {words}", *(f"{row.accuracy:.0%}" for row in rows)],
        ["Concepts on the animal", *(f"{row.n_fg:.0f}" for row in rows)],
        [
            "Cells of that tag that are concepts",
            *("–" if np.isnan(row.on_planted) else f"{row.on_planted:.0%}" for row in rows),
        ],
    ]


def of_disturbance(disturbance: Disturbance) -> str:
    moved = math.sqrt(disturbance.here) / max(math.hypot(*disturbance.clean), 1e-30)
    region = "this cell" if disturbance.cells == 1 else f"these {disturbance.cells} cells"
    opening = f"Noise on {region} moves the feature by {moved:.1%} of its length."
    if not (disturbance.elsewhere and disturbance.here):
        return f"{opening} Choose at most half of the photo, to compare it with the rest."
    ratio = math.sqrt(disturbance.here / disturbance.elsewhere)
    if ratio > SAME:
        meaning = "The network keeps more of what is here."
    elif ratio < 1 / SAME:
        meaning = "The network discards more of what is here."
    else:
        meaning = "This region matters about as much as the rest."
    return (
        f"{opening} That is **{ratio:.1f} times** as far as noise on "
        f"{plural(disturbance.cells, 'other cell')}. **{meaning}**"
    )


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
    """Say what one of batch norm's four equations gives for this channel."""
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
        f"**{channel.y.mean():z.2f}**. γ = √(v + ε) = {channel.undoing_gamma:.2f} and "
        f"β = μ = {channel.mu:z.2f} would undo the layer. "
        f"The student learned γ = {channel.gamma:.2f} "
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
