"""Which of DINOv2's features give the best parts. No network of a study takes part in this.

    python benchmarks/part_features.py oxford-iiit-pet CUB_200_2011

The parts of 48 pets, of 48 birds and of the cheating demo's photos are scored, and averaged:

Recurs: the share of the photos that a part's cells are spread over, by the inverse Simpson index.
Object: the balanced accuracy of telling object from background by the part. Birds have no masks.
Steady: the share of cells that keep their part when the photo is mirrored and moved down.
Tag: the best IoU of a part with the demo's tag.

A cluster that follows position recurs in every photo, so a row counts only if it is steady. It
exits with 1 if such a row of 16 parts is clearly ahead of kdviz's, in the sum of the first two.

kdviz takes the keys of block 12, without their trend with position, and makes 16 parts. Those score
0.58, 0.91 and 0.76. With the trend they are less steady, at 0.59, and the tokens of block 11 are as
good. Fewer parts recur more, but with 8 the demo's tag has none of its own.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from kdviz.data.dataset import ImagesSpec, list_photos, lot
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise, resized
from kdviz.data.photos import Photo
from kdviz.data.tags import Tagged
from kdviz.files.paths import SHORTCUT
from kdviz.grid import GRID, Cells, Floats, Singles, cell_means
from kdviz.networks.architectures import from_timm
from kdviz.networks.dino import MODEL, SIDE
from kdviz.parts import PARTS, PLACES, cluster
from kdviz.study.study import Study

PHOTOS, BLOCKS, MOVED = 48, (6, 9, 11, 12), 3  # the last in cells
LEAST_STEADY, CLEARLY = 0.7, 0.02
OURS = "keys 12", "a plane", PARTS

Features = dict[str, Singles]


@torch.no_grad()
def features(model: Any, pictures: Sequence[Image.Image]) -> Features:
    """Give each block's keys and tokens, as pictures × 256 × width."""
    images = np.stack([normalise(one, SIDE, IMAGENET_MEAN, IMAGENET_STD) for one in pictures])
    tokens, found = model._pos_embed(model.patch_embed(torch.from_numpy(images))), {}
    for number, block in enumerate(model.blocks, start=1):
        before, tokens = tokens, block(tokens)
        if number in BLOCKS:
            found[f"keys {number}"] = block.attn.qkv(block.norm1(before)).chunk(3, dim=-1)[1]
            found[f"tokens {number}"] = model.norm(tokens)
    return {name: own[:, 1:].contiguous().numpy() for name, own in found.items()}


def moved(picture: Image.Image) -> Image.Image:
    above = (MOVED * SIDE // GRID, 0), (0, 0), (0, 0)
    return Image.fromarray(np.pad(np.asarray(picture)[:, ::-1], above, "reflect")[:SIDE])


@dataclass(frozen=True, eq=False)
class Sample:
    """The features of some photos and of their `moved` copies, with their object and tag cells."""

    plain: Features
    moved: Features
    objects: Cells | None
    tags: Cells | None

    @classmethod
    def of(cls, model: Any, every: Sequence[Photo], has_masks: bool = True) -> "Sample":
        photos = sorted(every, key=lambda photo: lot(photo.name))[:PHOTOS]
        pictures = [resized(photo.picture(), SIDE) for photo in photos]
        masks = [cell_means(mask) >= 0.5 for p in photos if (mask := p.mask()) is not None]
        tags = [a.tag(p) for p in photos for a in p.alterations if isinstance(a, Tagged)]
        return cls(
            features(model, pictures),
            features(model, list(map(moved, pictures))),
            np.stack(masks) if has_masks else None,
            np.stack([tag.cells() for tag in tags if tag]) if tags else None,
        )

    def scores(self, noise: Features, feature: str, position: str, count: int) -> Floats:
        plain, other = _without(position, self.plain[feature], self.moved[feature], noise[feature])
        centres = cluster(plain, count)
        numbers, again = (
            (a @ centres.T).argmax(-1).reshape(-1, GRID, GRID) for a in (plain, other)
        )
        members = numbers == np.arange(count)[:, None, None, None]

        def within(cells: Cells) -> Floats:
            return np.asarray((members & cells).sum(axis=(1, 2, 3)), dtype=float)

        sizes, split, overlap = members.sum(axis=(2, 3)), np.nan, np.nan
        recurs = np.mean(sizes.sum(axis=1) ** 2 / (sizes**2).sum(axis=1).clip(1)) / len(numbers)
        if self.objects is not None:
            split = np.maximum(*(within(c) / c.sum() for c in (self.objects, ~self.objects))).sum()
        if self.tags is not None:
            overlap = np.max(within(self.tags) / (members | self.tags).sum(axis=(1, 2, 3)))
        steady = np.mean(numbers[:, :-MOVED, ::-1] == again[:, MOVED:])
        return np.array([recurs, split / 2, steady, overlap])


def _without(position: str, plain: Singles, other: Singles, noise: Singles) -> list[Singles]:
    """Take the mean out of both, and position in one of four ways."""
    if position == "directions":  # the eight in which the cells of pure noise differ most
        directions = np.linalg.svd(noise.mean(axis=0) - noise.mean(axis=(0, 1)))[2][:8]
        plain, other = (own - own @ directions.T @ directions for own in (plain, other))
    trend = plain.mean(axis=0)
    if position == "a plane":
        trend = PLACES @ np.linalg.lstsq(PLACES, trend, rcond=None)[0]
    elif position != "each cell's mean":
        trend = trend.mean(axis=0)
    return [plain - trend, other - trend]


def choices(names: Sequence[str]) -> Iterator[tuple[str, str, int]]:
    yield from product(names, ("no", "a plane", "each cell's mean", "directions"), [PARTS])
    yield from ((OURS[0], OURS[1], count) for count in (8, 12, 24, 32))


def main(pets: str, birds: str) -> bool:
    model = from_timm(MODEL, True, {"img_size": SIDE}).eval()
    pixels = np.random.default_rng(0).integers(0, 256, (2, SIDE, SIDE, 3), np.uint8)
    noise = features(model, list(map(Image.fromarray, pixels)))
    samples = [
        Sample.of(model, list_photos(ImagesSpec(folder=pets, split="all"), Path()).photos),
        Sample.of(model, list_photos(ImagesSpec(folder=birds, crop=1.2), Path()).photos, False),
        Sample.of(model, Study(SHORTCUT).scope().photos.listed),
    ]
    print("| Feature | Position taken out | Parts | Recurs | Object | Steady | Tag |")
    rows = {}
    for choice in choices(list(noise)):
        rows[choice] = np.nanmean([one.scores(noise, *choice) for one in samples], axis=0)
        print("", *choice, *(f"{score:.2f}" for score in rows[choice]), "", sep=" | ", flush=True)
    rivals = [row for choice, row in rows.items() if choice[2] == PARTS and row[2] >= LEAST_STEADY]
    return all(row[:2].sum() < rows[OURS][:2].sum() + CLEARLY for row in rivals)


if __name__ == "__main__":
    sys.exit(int(not main(*sys.argv[1:])))
