"""Whether maps find what a network relies on: the controls' three scores, on real photos.

    python benchmarks/faithfulness.py DATA [NETWORK ...] [--size N] [--slow N] [--cache FOLDER]

DATA holds `oxford-iiit-pet` and `VOC2007`. All pets are taken, and a sample of 100 VOC animals,
each cropped to 1.5 times its box, with the box as foreground. `--slow` limits the published
maps to a sample of so many photos of each set. Maps have a tolerance of 0.06 nats. With `--cache`,
a stopped run goes on where it was.

It exits with 1 unless, for both ResNets on both sets, the map with grain is ahead of Grad-CAM and
of the edges on the object score. No lead is given for removal, which favours the entropy map.

The edges do well on removal too: their bottom fifth is the smoothest part of the photo, which
inpainting restores almost exactly. For ResNet-50, neither a random shift of up to 8 pixels in each
sample nor blurring the map raised that score, so kdviz has no such setting. DINOv2 has no
classifier, so its Grad-CAM explains the nearest of the photos' class centroids.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
from cases import backbone, hardware
from learned import prepared
from PIL import Image
from torch import Tensor, nn

from kdviz.controls.grad_cam import grad_cam
from kdviz.controls.removal import Reader, score_maps
from kdviz.controls.scores import CENTRE_DISTANCE, Scored, object_score
from kdviz.controls.scoring import edges
from kdviz.data.dataset import ImagesSpec, list_photos, lot
from kdviz.data.images import resized
from kdviz.data.photos import Photo
from kdviz.entropy.result import GRAIN, ROUGH, Request
from kdviz.entropy.solve import entropy_maps
from kdviz.errors import NoMapError
from kdviz.findings.intervals import mean_interval
from kdviz.grid import GRID, Floats, foreground_cells
from kdviz.networks.devices import choose_device
from kdviz.networks.layers import tap

LAYERS = {"resnet18": "global_pool", "resnet50": "global_pool", "dinov2": "classifier:input"}
ANIMALS = ("bird", "cat", "cow", "dog", "horse", "sheep")
SETS = {
    "pets": ImagesSpec(folder="oxford-iiit-pet", layout="pets", split="all"),
    "VOC": ImagesSpec(
        folder="VOC2007", layout="voc", split="all", labels=ANIMALS, crop=1.5, limit=100
    ),
}
OURS, RIVALS = "Entropy, grain 0.5", ("Grad-CAM", "Edges")
DEVICE = choose_device()
Prepare = Callable[[Image.Image], Tensor]


def network(name: str, photos: list[Photo], prepare: Prepare) -> nn.Module:
    """DINOv2 has no classes for Grad-CAM to explain, so it gets those of the photos' centroids."""
    if name != "dinov2":
        model: nn.Module = timm.create_model(f"{name}.a1_in1k", pretrained=True)
        return model.eval().to(DEVICE)
    model = backbone("facebook/dinov2-small").to(DEVICE)
    with torch.no_grad():
        output_of = tap(model, LAYERS[name], prepare(photos[0].picture())[None])
        features = torch.cat([output_of(prepare(photo.picture())[None]) for photo in photos])
        labels = np.array([photo.label for photo in photos])
        centroids = torch.stack([features[labels == x].mean(dim=0) for x in np.unique(labels)])
        model.classifier = head = nn.Linear(centroids.shape[1], len(centroids), device=DEVICE)
        head.weight.copy_(nn.functional.normalize(centroids - features.mean(dim=0)))
        head.bias.copy_(-head.weight @ features.mean(dim=0))
    return model


def score_photos(
    name: str, photos: list[Photo], size: int, slow: int, cache: Path
) -> list[dict[str, Scored]]:
    prepare, layer = partial(prepared, size), LAYERS[name]
    model = network(name, photos, prepare)

    def kept(request: Request, picture: Image.Image) -> Floats:
        return -entropy_maps(model, prepare(picture)[None], layer, request, DEVICE)[0].entropy

    def cam(picture: Image.Image) -> Floats:
        return grad_cam(model, prepare(picture))[0]

    published, grainy = Request(tolerance=ROUGH), Request(tolerance=ROUGH, grain=GRAIN)
    random = np.random.default_rng(0).random((len(photos), GRID, GRID))
    results = []
    for number, photo in enumerate(photos):
        picture, file = resized(photo.picture(), size), cache / f"{number}.json"
        known = json.loads(file.read_text("utf-8")) if file.exists() else {}
        scores = {kind: Scored(**values) for kind, values in known.items()}
        makers: dict[str, Callable[[], Floats]] = {
            OURS: partial(kept, grainy, picture),
            "Grad-CAM": partial(cam, picture),
            "Edges": partial(edges, picture),
            "Centre": partial(np.negative, CENTRE_DISTANCE),
            "Entropy, published": partial(kept, published, picture),
            "Random": random[number].copy,
        }
        if number >= slow:
            del makers["Entropy, published"]
        maps = {}
        for kind in makers.keys() - scores.keys():
            with suppress(NoMapError):  # the table counts each row's photos
                maps[kind] = makers[kind]()
        if maps:
            scores |= score_maps(Reader(model, layer, False, prepare), picture, maps)
            cache.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(scores, default=vars), "utf-8")
        results.append({kind: scores[kind] for kind in makers if kind in scores})
    return results


def print_table(photos: list[Photo], results: list[dict[str, Scored]]) -> bool:
    """Print the scores, and tell whether ours leads both rivals on the object."""
    values = {kind: np.full((3, len(photos)), np.nan) for one in results for kind in one}
    for number, (photo, scores) in enumerate(zip(photos, results, strict=True)):
        mask = photo.mask()
        assert mask is not None
        for kind, one in scores.items():
            score = object_score(one.importance, foreground_cells(mask))
            values[kind][:, number] = score, one.class_score, np.log(one.removal)

    def cells(*spans: Iterable[float]) -> str:
        return " | ".join("{:.2f} ({:.2f} to {:.2f})".format(*span) for span in spans)

    print("| Map | Photos | Object | Class | Removal |\n|---|---|---|---|---|")
    for kind, three in values.items():
        on_object, on_class, logs = map(mean_interval, three)
        count = np.isfinite(three[2]).sum()
        print(f"| {kind} | {count} | {cells(on_object, on_class, np.exp(logs))} |")
    leads = {rival: (values[OURS] - values[rival])[:2] for rival in RIVALS}
    for rival, lead in leads.items():
        print(f"| Lead over {rival} | | {cells(*map(mean_interval, lead))} | |", flush=True)
    return all(np.nanmean(lead[0]) > 0 for lead in leads.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("networks", nargs="*", default=list(LAYERS))
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--slow", type=int, default=sys.maxsize)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()

    print(hardware(DEVICE))
    missed = False
    with TemporaryDirectory() as scratch:
        for name in options.networks:
            for title, spec in SETS.items():
                photos = sorted(list_photos(spec, options.data).photos, key=lambda p: lot(p.name))
                cache = (options.cache or Path(scratch)) / f"{name}-{options.size}-{title}"
                results = score_photos(name, photos, options.size, options.slow, cache)
                print(f"\n{name} at {options.size} px, on {len(photos)} photos of {title}\n")
                ahead = print_table(photos, results)
                missed |= not ahead and name != "dinov2"
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
