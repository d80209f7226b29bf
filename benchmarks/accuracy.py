"""How far a solver's maps lie from the published schedule's, and how well it knows that.

    python benchmarks/accuracy.py [WORD ...] [--method M] [--seeds N] [--first-seed N] [--remake]

It exits with 1 if any map misses its bound, or if the true error of `fast` in a case is over 1.3
times the stated one. With grain, the stated one may not be that much too high either. The word
`grain` chooses the cases with grain. `--remake` first computes anew the reference maps that kdviz
made itself. Where a case records the error of its reference map, that is taken off in quadrature.
"""

import argparse
import json
import math
import sys

import numpy as np
from cases import Case, cases, hardware

import kdviz
from kdviz.entropy.result import rms
from kdviz.networks.devices import choose_device

BOUNDS = {"fast": 0.06, "reference": 0.03}  # nats RMS
FACTOR = 1.3
GRAIN_BOUND = 0.04


def remake(case: Case) -> None:
    subject = case.load()
    runs = range(case.record["runs"])
    maps = [kdviz.entropy_map(*subject, "reference", 1000 * run, grain=case.grain) for run in runs]
    case.record["error"] = round(math.hypot(*(m.error for m in maps)) / len(maps), 4)
    case.record["entropy"] = np.mean([m.entropy for m in maps], axis=0).round(4).tolist()
    case.path.write_text(json.dumps(case.record) + "\n", encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--method", choices=BOUNDS, default="fast")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=30)  # lower ones served to calibrate
    parser.add_argument("--remake", action="store_true")
    options = parser.parse_args()

    print(hardware(choose_device()))
    print(
        "| Case | Distance | True error | Worst | Stated | Stated / true | Passes |\n"
        + "|---" * 7
        + "|"
    )
    missed = False
    for case in cases(options.words):
        if options.remake and "runs" in case.record:
            remake(case)
        subject, seeds = case.load(), range(options.first_seed, options.first_seed + options.seeds)
        maps = [
            kdviz.entropy_map(*subject, options.method, seed, grain=case.grain) for seed in seeds
        ]
        distances = np.array([rms(m.entropy - case.entropy) for m in maps])
        errors = np.sqrt((distances**2 - case.record.get("error", 0) ** 2).clip(0))
        true, stated = rms(errors), rms(np.array([m.error for m in maps]))
        bound, most = BOUNDS[options.method], FACTOR if case.grain else math.inf
        missed |= errors.max() > (min(bound, GRAIN_BOUND) if case.grain else bound)
        missed |= options.method == "fast" and not 1 / FACTOR <= stated / true <= most
        print(
            f"| {case.name} | {rms(distances):.3f} | {true:.3f} | {errors.max():.3f} "
            f"| {stated:.3f} | {stated / true:.2f} | {np.mean([m.passes for m in maps]):.0f} |",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
