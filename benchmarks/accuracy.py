"""How far a method's maps lie from the published schedule's, and how well it knows that.

    python benchmarks/accuracy.py [WORD ...] [--method fast] [--seeds 3] [--remake]

It exits with 1 if any map misses its bound. `--remake` first computes anew the reference maps that
kdviz made itself.
"""

import argparse
import json
import sys

import numpy as np
from cases import Case, cases, hardware

import kdviz
from kdviz.entropy.schedule import rms
from kdviz.networks.devices import choose_device

BOUNDS = {"fast": 0.06, "reference": 0.03}  # nats RMS
FIRST_SEED = 1  # the reference maps take theirs from 0 up in steps of 1,000


def remake(case: Case) -> None:
    subject = case.load()
    maps = [
        kdviz.entropy_map(*subject, "reference", 1000 * run).entropy
        for run in range(case.record["runs"])
    ]
    case.record["entropy"] = np.mean(maps, axis=0).round(4).tolist()
    case.path.write_text(json.dumps(case.record) + "\n", encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--method", choices=BOUNDS, default="fast")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--remake", action="store_true")
    options = parser.parse_args()

    print(hardware(choose_device()))
    print("| Case | Mean error | Worst | Stated | Passes |\n|---|---|---|---|---|")
    worst = 0.0
    for case in cases(options.words):
        if options.remake and "runs" in case.record:
            remake(case)
        subject = case.load()
        maps = [kdviz.entropy_map(*subject, options.method, seed) for seed in range(FIRST_SEED, FIRST_SEED + options.seeds)]
        errors = [rms(m.entropy - case.entropy) for m in maps]
        worst = max(worst, *errors)
        print(
            f"| {case.path.stem} | {np.mean(errors):.3f} | {max(errors):.3f} "
            f"| {np.mean([m.error for m in maps]):.3f} | {np.mean([m.passes for m in maps]):.0f} |",
            flush=True,
        )
    return int(worst > BOUNDS[options.method])


if __name__ == "__main__":
    sys.exit(main())
