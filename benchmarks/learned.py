"""Whether the test of "learned" says no to untrained networks, and yes to pretrained ones.

    python benchmarks/learned.py DATA [untrained | pretrained] [--seeds N] [--cache FOLDER]

DATA holds `oxford-iiit-pet`, of which 40 photos are taken. The untrained networks are of four
architectures, each as its own library initialises it. Every second one has batch-norm statistics
that were fitted to the other pets. To save time they get 20 of the photos, at 64 px, and rough
maps. The pretrained ones take 160 px, and their scores are printed beside Grad-CAM's. With
`--cache`, a stopped run goes on where it was.

It exits with 1 if more than 1 in 20 untrained networks is said to have learned, or if a pretrained
one is not.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

from kdviz.controls.learned import LearnedTest, learned_test
from kdviz.controls.removal import Reader
from kdviz.controls.scores import MAP_KINDS, SAMPLE_PHOTOS, PhotoScores, object_score
from kdviz.controls.scoring import MappedPhoto, score_photos
from kdviz.data.dataset import ImagesSpec, list_photos, lot
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise, resized
from kdviz.data.photos import Photo
from kdviz.entropy.result import GRAIN, TOLERANCE, Request
from kdviz.entropy.solve import entropy_maps
from kdviz.findings.intervals import mean_interval
from kdviz.grid import Cells, foreground_cells
from kdviz.networks.builtin import small_resnet
from kdviz.networks.devices import choose_device
from kdviz.networks.layers import survey

PHOTOS, FEWER_PHOTOS, SMALL, LARGE = 40, 20, 64, 160
ROUGH = 0.15  # nats
UNTRAINED: dict[str, Callable[[], nn.Module]] = {
    "ResNet-18": partial(timm.create_model, "resnet18"),
    "MobileNetV3": partial(timm.create_model, "mobilenetv3_small_100"),
    "Small ResNet": partial(small_resnet, 6),
    "Small ViT": partial(
        timm.models.VisionTransformer, SMALL, 8, embed_dim=96, depth=3, num_heads=3
    ),
}
PRETRAINED = ("resnet18.a1_in1k", "mobilenetv3_small_100.lamb_in1k")
DEVICE = choose_device()


def prepared(size: int, picture: Image.Image) -> Tensor:
    return torch.from_numpy(normalise(picture, size, IMAGENET_MEAN, IMAGENET_STD)).to(DEVICE)


def scores_of(
    model: nn.Module, photos: list[Photo], size: int, tolerance: float, file: Path
) -> list[PhotoScores]:
    """Map the photos at the feature that feeds the classifier, and run the controls on them."""
    if not file.exists():
        pictures, prepare = [resized(p.picture(), size) for p in photos], partial(prepared, size)
        images = torch.stack(list(map(prepare, pictures)))
        layer = survey(model.eval().to(DEVICE), images[:1])[1]
        request, names = Request(tolerance=tolerance, grain=GRAIN), [p.name for p in photos]
        maps = [m.entropy for m in entropy_maps(model, images, layer, request, DEVICE, names)]
        mapped = list(map(MappedPhoto, names, pictures, maps, maps[1:] + maps[:1]))
        read = Reader(model, layer, False, prepare)
        scores = score_photos(read, request, mapped, pictures[:SAMPLE_PHOTOS])
        file.write_text(json.dumps([one.record() for one in scores]), "utf-8")
    return list(map(PhotoScores.read, json.loads(file.read_text("utf-8"))))


def tested(name: str, scores: list[PhotoScores], foregrounds: list[Cells]) -> LearnedTest:
    test = learned_test(scores, foregrounds)
    assert test
    print(
        f"{name}: rank {test.rank}, lead {test.lead:+.2f} ({test.low:+.2f} to {test.high:+.2f}) "
        f"on {test.photos} photos, {'learned' if test.learned else 'not learned'}",
        flush=True,
    )
    return test


def untrained(pets: list[Photo], foregrounds: list[Cells], seeds: int, cache: Path) -> bool:
    tests, photos, foregrounds = [], pets[:FEWER_PHOTOS], foregrounds[:FEWER_PHOTOS]
    others = torch.stack([prepared(SMALL, photo.picture()) for photo in pets[PHOTOS:]])
    for seed in range(seeds):
        for name, build in UNTRAINED.items():
            torch.manual_seed(seed)
            model = build().to(DEVICE)
            if seed % 2:
                torch.optim.swa_utils.update_bn([others], model)
            scores = scores_of(model, photos, SMALL, ROUGH, cache / f"{name} {seed}.json")
            tests.append(tested(f"{name}, seed {seed}", scores, foregrounds))
    learned = sum(test.learned for test in tests)
    print(
        f"\nOf {len(tests)} untrained networks, {learned} are said to have learned. "
        f"{sum(test.rank == 1 for test in tests)} came first among their shuffled copies, and "
        f"{sum(test.low > 0 for test in tests)} led their fresh ones.\n"
    )
    return 20 * learned <= len(tests)


def pretrained(photos: list[Photo], foregrounds: list[Cells], cache: Path) -> bool:
    learned = []
    for name in PRETRAINED:
        model = timm.create_model(name, pretrained=True)
        scores = scores_of(model, photos, LARGE, TOLERANCE, cache / f"{name}.json")
        learned.append(tested(name, scores, foregrounds).learned)
        values = {
            kind: np.array(
                [
                    (object_score(one.maps[kind].importance, cells), one.maps[kind].class_score)
                    for one, cells in zip(scores, foregrounds, strict=True)
                ]
            )
            for kind in MAP_KINDS
        }
        leads = {f"Lead over {k}": values["entropy"] - values[k] for k in ("grad-cam", "edges")}
        print(f"\nGrad-CAM is at {scores[0].grad_cam_layer}.\n")
        print("| Map | Object | Class |\n|---|---|---|")
        for title, both in [*values.items(), *leads.items()]:
            spans = ("{:.2f} ({:.2f} to {:.2f})".format(*mean_interval(one)) for one in both.T)
            print(f"| {title} | {' | '.join(spans)} |")
        print(flush=True)
    return all(learned)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("only", nargs="?", choices=["untrained", "pretrained"])
    parser.add_argument("--seeds", type=int, default=10, help="for each architecture")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()

    every = ImagesSpec(folder="oxford-iiit-pet", layout="pets", split="all")
    pets = sorted(list_photos(every, options.data).photos, key=lambda photo: lot(photo.name))
    photos = pets[:PHOTOS]
    foregrounds = [foreground_cells(np.asarray(photo.mask())) for photo in photos]
    with TemporaryDirectory() as scratch:
        (cache := options.cache or Path(scratch)).mkdir(parents=True, exist_ok=True)
        met = options.only == "untrained" or pretrained(photos, foregrounds, cache)
        met &= options.only == "pretrained" or untrained(pets, foregrounds, options.seeds, cache)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
