"""False alarms and power, by simulation: of `kdviz gate`, and of intervals over seeds and photos.

    python benchmarks/simulations.py

It exits with 1 if the gate's false alarms pass 5%, or an interval's pass 8%.
"""

import sys

import numpy as np

from kdviz.cli.gate import CLASS_MARGIN, MARGIN
from kdviz.findings.gate import judge
from kdviz.findings.methods import method_difference

CLASSES, ACCURACY, SWAPPED = 10, 0.7, 0.06


def gate_rate(photos: int, drop: float, classes: int, trials: int) -> float:
    """How often the gate says "worse", if the accuracy in so many `classes` is lower by `drop`.

    The reference is right on 70%. Besides the drop, 6% of all photos are lost and 6% are gained.
    """
    random, index = np.random.default_rng(0), np.arange(photos) % CLASSES
    losing, labels = (SWAPPED + drop * (index < classes)) / ACCURACY, index.astype(str)
    failures = 0
    for _ in range(trials):
        reference, chance = random.random(photos) < ACCURACY, random.random(photos)
        candidate = np.where(reference, chance >= losing, chance < SWAPPED / (1 - ACCURACY))
        failures += judge(reference, candidate, labels, MARGIN, CLASS_MARGIN).verdict == "worse"
    return failures / trials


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
        span = method_difference(ours, theirs, paired)
        claims += span.low > 0 or span.high < 0
    return claims / trials


def main() -> int:
    changes = {
        "No drop": (0, 0),
        "2 points": (0.02, CLASSES),
        "5 points": (0.05, CLASSES),
        "16 points": (0.16, CLASSES),
        "30 points in one class": (0.3, 1),
    }
    print(f"| Photos | {' | '.join(changes)} |\n" + "|---" * 6 + "|")
    missed = False
    for photos in (100, 300, 1000, 3000):
        rates = [gate_rate(photos, *change, trials=1000) for change in changes.values()]
        missed |= rates[0] > 0.05
        print(f"| {photos:,} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)

    effects = {"Neither": (0, 0), "Seeds": (1, 0), "Photos": (0, 1), "Both": (0.25, 0.7)}
    print(f"\n| Seeds | {' | '.join(effects)} |\n" + "|---" * 5 + "|")
    for seeds in (2, 3, 5):
        for paired in (True, False):
            rates = [claim_rate(seeds, *sizes, paired, 2000) for sizes in effects.values()]
            missed |= max(rates) > 0.08
            name = f"{seeds}, {'the same' if paired else 'not the same'}"
            print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
