"""The CPU time of measuring altered photos, against that of the networks' bare passes.

    python benchmarks/alterations.py [--photos N] [--size N] [--teacher NAME] [--student NAME]

A study of masked 500 × 375 JPEG files has its outputs stored. Then its alterations are measured:
planned, read, altered, run and stored. The bare side makes as many passes over one ready batch,
half of them before and half after. Both sides include the passes with the student's other inputs.
It exits with 1 if kdviz takes more than 1.3 times as long.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image, ImageDraw
from torchvision import models

from kdviz.measure.measuring import Measuring, Wanted
from kdviz.measure.outputs import batch_size
from kdviz.measure.planning import pending_outputs
from kdviz.measure.runner import ModelRunner
from kdviz.study.study import Study

SLOWEST, PHOTO = 1.3, (500, 375)


def write_study(folder: Path, photos: int, size: int, networks: dict[str, str]) -> None:
    random = np.random.default_rng(0)
    for number in range(photos):
        (place := folder / "photos" / f"{number % 5}").mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (48, 64, 3), np.uint8))
        coarse.resize(PHOTO).save(place / f"{number}.jpg")
        ImageDraw.Draw(mask := Image.new("1", PHOTO)).ellipse((100 + number % 99, 60, 400, 300), 1)
        mask.save(place / f"{number}_mask.png")
    lines = ["format = 2", "[images]", 'folder = "photos"']
    for role, name in networks.items():
        torch.save(models.get_model(name).state_dict(), folder / f"{role}.pt")
        lines += [f"[networks.{role}]", f'role = "{role}"', f'model = "torchvision:{name}"']
        lines += [f'checkpoints = "{role}.pt"', 'layers = ["avgpool"]', f"size = {size}"]
        lines += ["fit = 0.875", "mean = [0.5, 0.5, 0.5]", "std = [0.25, 0.25, 0.25]"]
    (folder / "study.toml").write_text("\n".join(lines), encoding="utf-8")


def bare_seconds(study: Study, runner: ModelRunner, counts: Counter[str]) -> float:
    began = time.process_time()
    for network in study.networks.values():
        passes = counts[network.name]
        model = runner.load(network, network.measured[-1]).eval()
        size = batch_size(network.spec.input, runner.device)
        images = torch.randn(size, *runner.trial(network).shape[1:])
        with torch.no_grad():
            for done in range(0, passes, size):
                model(images[: passes - done])
    return time.process_time() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=40)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--teacher", default="resnet18")
    parser.add_argument("--student", default="mobilenet_v3_small")
    options = parser.parse_args()
    with TemporaryDirectory() as place:
        networks = {"teacher": options.teacher, "student": options.student}
        write_study(Path(place), options.photos, options.size, networks)
        study, runner = Study(Path(place)), ModelRunner("cpu")
        Measuring(study, lambda *_: None, Wanted(maps=False, alterations=False)).on(runner)
        tasks = pending_outputs(study, study.scope(), True)
        passes = [task.network.name for task in tasks for _ in task.photos]
        bare = bare_seconds(study, runner, Counter(passes[::2]))
        runner = ModelRunner("cpu")  # which holds no decoded photo
        bare_seconds(study, runner, Counter())  # loads the networks
        began = time.process_time()
        tally = Measuring(Study(Path(place)), lambda *_: None, Wanted(maps=False)).on(runner)
        ours = time.process_time() - began
        assert not tally.problems and not any(pending_outputs(study, study.scope(), True))
        bare += bare_seconds(study, runner, Counter(passes[1::2]))
    print(f"{len(passes):,} passes: {ours:.1f} s, and {bare:.1f} s bare")
    print(f"kdviz takes {ours / bare:.2f} times as long")
    return int(ours / bare > SLOWEST)


if __name__ == "__main__":
    sys.exit(main())
