"""What `kdviz measure --parts` costs: its time against one pass of DINOv2, and its peak memory.

    python benchmarks/part_cost.py CUB_200_2011

Time is the processor's, on 24 and 128 birds. Clustering has its largest share up to 128 photos. The
pass gets the pictures as tensors, one at a time or 16, whichever is quicker.

Memory is measured on 500 and 5,000 random photos, each time in a new process. There DINOv2 is cut
to its last block, which leaves every descriptor's size as it is and saves a quarter of an hour.

It exits with 1 if parts take over 1.5 passes, or 5,000 photos over 1.1 times the memory of 500.
"""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import torch
from synthetic import write_study

from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise
from kdviz.measure.measuring import Measuring, Wanted
from kdviz.measure.planning import without_parts
from kdviz.measure.runner import ModelRunner
from kdviz.networks.dino import SIDE
from kdviz.study.study import Study

MOST_PASSES, MOST_GROWTH = 1.5, 1.1


def measure(folder: Path, runner: ModelRunner, parts: bool) -> None:
    study, wanted = Study(folder), Wanted(maps=False, alterations=False, parts=parts)
    runner.allowed = [network.model for network in study.networks.values()]
    tally = Measuring(study, lambda *_: None, wanted).on(runner)
    assert not tally.failures and not (parts and without_parts(study)), tally.failures


def seconds(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def passes(folder: Path, birds: Path, photos: int, runner: ModelRunner) -> float:
    manifest = write_study(folder, 0, ["teacher"], 1) / "study.toml"
    images = f'folder = "{birds.resolve().as_posix()}"\nlimit = {photos}'
    manifest.write_text(manifest.read_text("utf-8").replace('folder = "photos"', images), "utf-8")
    measure(folder, runner, parts=False)
    pictures = (photo.picture() for photo in Study(folder).scope().photos)
    each = [normalise(picture, SIDE, IMAGENET_MEAN, IMAGENET_STD) for picture in pictures]
    tensors, model = torch.from_numpy(np.stack(each)), runner.dino._model

    def one_pass(batch: int) -> float:
        with torch.no_grad():
            return seconds(lambda: [model(some) for some in tensors.split(batch)])

    alone = min(one_pass(1), one_pass(16))
    taken = seconds(lambda: measure(folder, runner, parts=True))
    print(
        f"{len(each)} photos: parts {taken:.1f} s, a pass {alone:.1f} s, {taken / alone:.2f} times"
    )
    return taken / alone


def peak_megabytes(folder: Path, photos: int) -> float:
    runner = ModelRunner("cpu")
    del runner.dino._model.blocks[:-1]
    measure(write_study(folder, photos, ["teacher"], 1), runner, parts=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{photos:,} photos: {peak:,.0f} MB at the peak", flush=True)
    return peak


if __name__ == "__main__":
    with TemporaryDirectory() as place:
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # before this one has grown
            few, many = pool.map(peak_megabytes, [Path(place, n) for n in "ab"], (500, 5000))
        runner, birds = ModelRunner("cpu"), Path(sys.argv[1])
        slowest = max(passes(Path(place, str(n)), birds, n, runner) for n in (24, 128))
    sys.exit(slowest > MOST_PASSES or many > MOST_GROWTH * few)
