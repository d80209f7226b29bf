"""Nearest neighbours: their memory on many photos, and how often their intervals and gate err.

    python benchmarks/neighbours.py [--photos N] [--width N] [--only memory | errors]

Two small networks with no classes see 50,000 photos, and `kdviz report` then compares them in a
process of its own. It exits with 1 if that takes 2 GB, if an interval misses in more than 8% of
simulations, or if the gate's false claims at the margin pass 5%.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from outputs import timed
from PIL import Image

from kdviz import similarity
from kdviz.findings.likeness import MEASURES
from kdviz.findings.margins import Tally, overall_verdict
from kdviz.findings.neighbours import ACCURACY_DEPENDENCE
from kdviz.grid import Floats

MOST_MEGABYTES, CLASSES, SIDE = 2000, 100, 16
FACTORY = """
from torch import nn

def net(width, kernel):
    layers = nn.Conv2d(3, 4, kernel, padding="same"), nn.Flatten(), nn.Linear(4 * 16 * 16, width)
    return nn.Sequential(*layers, nn.LayerNorm(width))
"""
# The photos, classes, feature's width, distance of a class from the origin, and student's noise.
SIMULATED = (
    (300, 2, 4, 2, 0.7),
    (300, 5, 32, 3.5, 0.5),
    (300, 30, 16, 5, 0.5),
    (60, 3, 32, 3, 0.5),
)
TRIALS = 1000


def write_study(folder: Path, photos: int, width: int) -> None:
    random = np.random.default_rng(0)
    patterns = random.integers(80, 176, (CLASSES, SIDE, SIDE, 3))
    for number in range(photos):
        (place := folder / "photos" / f"{number % CLASSES:03}").mkdir(parents=True, exist_ok=True)
        pixels = patterns[number % CLASSES] + random.integers(-60, 60, (SIDE, SIDE, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(place / f"{number}.bmp")
    (folder / "net.py").write_text(FACTORY, encoding="utf-8")
    lines = ["[images]", 'folder = "photos"', "limit = 10"]
    for role, kernel in (("teacher", 1), ("student", 3)):
        lines += [f"[networks.{role}]", f'role = "{role}"', 'model = "net.py:net"']
        lines += [f"options = {{ width = {width}, kernel = {kernel} }}", 'layers = [":output"]']
        lines += [f"size = {SIDE}", "mean = [0.5, 0.5, 0.5]", "std = [0.2, 0.2, 0.2]"]
    (folder / "study.toml").write_text("\n".join(["format = 2", *lines]), encoding="utf-8")


def memory(photos: int, width: int) -> bool:
    with TemporaryDirectory() as place:
        write_study(Path(place), photos, width)
        measure = ["-m", "kdviz", "measure", place, "--no-maps", "--allow-code"]
        subprocess.run([sys.executable, *measure], check=True, capture_output=True)
        report = Path(place, "report.json")
        _, megabytes = timed("kdviz report", "-m", "kdviz", "report", place, "--out", report)
        (row,) = json.loads(report.read_text("utf-8"))["likeness"]
    print(f"{row['photos']:,} photos, {width} wide: neighbour accuracy {row['neighbour_accuracy']}")
    return bool(megabytes < MOST_MEGABYTES and row["shared_neighbours"] is not None)


def errors(photos: int, classes: int, width: int, distance: float, noise: float) -> bool:
    """Features are normal about their class's mean. The truth is the mean over all trials."""
    random, labels = np.random.default_rng(0), np.arange(photos) % classes
    means = random.normal(size=(classes, width))
    means *= distance / np.linalg.norm(means, axis=1, keepdims=True)
    values: dict[str, list[Floats]] = {"neighbour_accuracy": [], "shared_neighbours": []}
    tallies = []
    for _ in range(TRIALS):
        teacher = means[labels] + random.normal(size=(photos, width))
        student = teacher + random.normal(0, noise, teacher.shape)
        theirs, ours = map(similarity.neighbours, (teacher, student))
        they, we = (labels[nearest[:, 0]] == labels for nearest in (theirs, ours))
        values["neighbour_accuracy"].append(we.astype(float))
        values["shared_neighbours"].append(similarity.shared_neighbours(ours, theirs))
        lost, gained = int((they > we).sum()), int((we > they).sum())
        tallies.append(Tally(photos, lost, gained, ACCURACY_DEPENDENCE))
    misses = []
    for name, trials in values.items():
        truth, spans = np.mean(trials), map(MEASURES[name].of, trials)
        misses.append(np.mean([not span.low <= truth <= span.high for span in spans]))
    drop = float(np.mean([tally.drop for tally in tallies]))
    verdicts = [overall_verdict(tally, drop) for tally in tallies]
    false = [verdicts.count(verdict) / TRIALS for verdict in ("pass", "worse")]
    print(f"| {photos} | {classes} | {' | '.join(f'{rate:.1%}' for rate in (*misses, *false))} |")
    return bool(max(misses) <= 0.08 and max(false) <= 0.05)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=50_000)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--only", choices=["memory", "errors"])
    options, met = parser.parse_args(), []
    if options.only != "memory":
        print("| Photos | Classes | Accuracy missed | Shared missed | False pass | False worse |")
        met += [errors(*setting) for setting in SIMULATED]
    if options.only != "errors":
        met.append(memory(options.photos, options.width))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
