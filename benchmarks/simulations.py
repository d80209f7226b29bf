"""False claims and power, by simulation: of `kdviz gate`, the intervals and the six verdicts.

    python benchmarks/simulations.py [gate | intervals | verdicts]

It exits with 1 if a false claim of the gate passes 5%, or one of the others passes 8%.
"""

import sys
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from scipy.stats import binom

from kdviz.findings.margins import Tally, is_within, verdict
from kdviz.findings.metrics import METRICS
from kdviz.findings.verdicts import method_difference, of_methods, of_networks
from kdviz.grid import Floats
from kdviz.similarity import CLASS_MARGIN, MARGIN

PHOTOS, CLASSES, GAINED = (30, 100, 300, 1000, 3000), (2, 10, 100), (0, 0.02, 0.06, 0.2)
DISTANCES = np.array([0, 0.3, 0.6, 1.1, 1.6, 2.2, 2.9, 3.5, 3.9, 4.0])
EFFECTS = {"Neither": (0, 0), "Seeds": (1, 0), "Photos": (0, 1), "Both": (0.25, 0.7)}


def gate_rates(
    photos: int, drops: Sequence[float], gained: float, margin: float, trials: int
) -> dict[str, float]:
    """Return how often the gate gives each verdict, where each class has one of these true drops.

    Besides its drop, a class gains the share `gained` of its photos, and loses as many.
    """
    size, chances = photos // len(drops), [[gained + d, gained, 1 - 2 * gained - d] for d in drops]
    drawn = np.random.default_rng(0).multinomial(size, chances, (trials, len(drops)))
    said = Counter(
        verdict([Tally(size, lost, won) for lost, won, _ in classes], margin, CLASS_MARGIN)
        for classes in drawn.tolist()
    )
    return {one: said[one] / trials for one in ("pass", "worse")}


def false_pass(photos: int, margin: float, gained: float) -> float:
    """Return the chance that a drop of just the margin is found to be within it.

    This is summed over all counts and not drawn, since it comes too close to 5% for draws to tell.
    The classes can only stop a pass, so it bounds the whole gate's false passes.
    """
    chance = 0.0
    for won in range(photos + 1):
        if (weight := binom.pmf(won, photos, gained)) > 1e-7:
            tallies = [Tally(photos, lost, won) for lost in range(photos - won + 1)]
            passing = bisect(tallies, False, key=lambda tally: not is_within(tally, margin))
            chance += weight * binom.cdf(
                passing - 1, photos - won, (gained + margin) / (1 - gained)
            )
    return chance


def claim_rate(seeds: int, by_seed: float, by_photo: float, paired: bool, trials: int) -> float:
    """How often two equal methods are told apart on 50 photos.

    Each value is the sum of normal effects: of its photo and, of size `by_photo`, its photo and
    method; of its run, of size `by_seed`; and a residual of size 1.
    """
    random, claims = np.random.default_rng(0), 0
    for _ in range(trials):
        ours, theirs = (
            random.normal(size=50)
            + random.normal(0, by_photo, (2, 1, 50))
            + random.normal(0, by_seed, (2, seeds, 1))
            + random.normal(size=(2, seeds, 50))
        )
        span = method_difference(ours, theirs, paired).interval
        claims += span.low > 0 or span.high < 0
    return claims / trials


def simulated_run(random: np.random.Generator, ease: Floats, by_seed: float) -> dict[str, Floats]:
    """Draw a network's six values on each photo, from counts of concepts that grow with its `ease`.

    `by_seed` is the spread, in logarithms, of the factors that this run has on all photos.
    """
    photos, own = len(ease), np.exp(random.normal(0, by_seed, 4))
    n_fg, n_bg = (
        random.poisson(mean * ease * random.gamma(8, 1 / 8, photos)).astype(float)
        for mean in (30 * own[0], 12 * own[1])
    )
    peaks = own[2] * DISTANCES[random.poisson(30 * ease[:, None], (photos, 10)).argmax(axis=1)]
    with np.errstate(invalid="ignore"):
        ratio, rho = (n_fg / (n_fg + rest) for rest in (n_bg, random.poisson(25 * own[3], photos)))
    return dict(zip(METRICS, (n_fg, n_bg, ratio, peaks, peaks, rho), strict=True))


def any_claim_rates(photos: int, seeds: int, by_seed: float, trials: int) -> tuple[float, float]:
    """Return how often any of six intervals, and any of six verdicts, tells two equals apart."""
    random, claims = np.random.default_rng(0), np.zeros(2)
    for _ in range(trials):
        ease = random.gamma(6, 1 / 6, photos)
        ours, theirs = ([simulated_run(random, ease, by_seed) for _ in range(seeds)] for _ in "ab")
        six = (
            of_methods(ours, theirs, True, {}) if seeds > 1 else of_networks(ours[0], theirs[0], {})
        )
        claims[0] += any(one.low > 0 or one.high < 0 for one in six.values())
        claims[1] += any(one.verdict != "not settled" for one in six.values())
    return claims[0] / trials, claims[1] / trials


def table(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")


def row(name: str, rates: Iterable[float]) -> None:
    print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


def gate() -> bool:
    """Each false rate is the highest over the numbers of classes and the shares gained."""
    worst, false = 0.0, ((MARGIN, MARGIN), (0.1, 0.1), (0.08, 0.1))
    table(
        "Photos",
        *(f"Worse: {100 * drop:g} points, margin {100 * margin:g}" for drop, margin in false),
        *(f"Pass: {100 * margin:g} points, margin {100 * margin:g}" for margin in (MARGIN, 0.1)),
    )
    for photos in PHOTOS:
        cases = [(c, gained) for c, gained in product(CLASSES, GAINED) if c <= photos]
        rates = [
            max(gate_rates(photos, [drop] * c, g, margin, 10_000)["worse"] for c, g in cases)
            for drop, margin in false
        ]
        rates += [max(false_pass(photos, margin, g) for g in GAINED) for margin in (MARGIN, 0.1)]
        worst = max(worst, *rates)
        row(f"{photos:,}", rates)

    changes = {
        "Pass: no drop": ([0.0] * 10, "pass"),
        "Worse: 5 points": ([0.05] * 10, "worse"),
        "Worse: 16 points": ([0.16] * 10, "worse"),
        "Worse: 30 points in one class": ([0.3] + [0] * 9, "worse"),
    }
    table("Photos", *changes)
    for photos in (*PHOTOS[1:], 10_000):
        power = (gate_rates(photos, d, 0.06, MARGIN, 1000)[said] for d, said in changes.values())
        row(f"{photos:,}", power)
    return worst <= 0.05


def intervals() -> bool:
    worst = 0.0
    table("Seeds", *EFFECTS)
    for seeds, paired in product((2, 3, 5), (True, False)):
        rates = [claim_rate(seeds, *sizes, paired, 2000) for sizes in EFFECTS.values()]
        worst = max(worst, *rates)
        row(f"{seeds}, {'the same' if paired else 'not the same'}", rates)
    return worst <= 0.08


def verdicts() -> bool:
    """These are on 20 photos, the demo's number. Where there are several seeds, they differ."""
    worst = 0.0
    table("Seeds", "Any of six intervals", "Any of six verdicts")
    for seeds in (1, 2, 3, 5):
        rates = any_claim_rates(20, seeds, 0.1 * (seeds > 1), 1000)
        worst = max(worst, rates[1])
        row(str(seeds), rates)
    return worst <= 0.08


if __name__ == "__main__":
    parts = {"gate": gate, "intervals": intervals, "verdicts": verdicts}
    held = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(held))
