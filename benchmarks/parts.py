"""Whether parts find what was planted in small trained students, and claim nothing of twins.

    python benchmarks/parts.py CUB_200_2011 mobilenet|tiny [--floor | --again N]

A teacher learns five birds. Three students of its architecture are distilled on photos with a mark
that gives the class away, and three with one part replaced by another photo's pixels. Those are the
three parts that the teacher keeps most. It exits with 1 unless the planted part is ranked first for
five of the six, and at most one of ten pairs of twins gets a claim.

`--again N` plants the six with other seeds, the teacher's too, and trains no twins.
`tiny --floor` trains other twins, and prints the differences that the floor was set from. With no
floor 9 of those 32 pairs get a claim, and the largest is 0.26 of the deviation of a map's cells.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFont
from torch import Tensor, nn

from kdviz.data.dataset import ImagesSpec, list_photos, lot
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise, resized
from kdviz.data.tags import tag_colour
from kdviz.entropy.result import GRAIN, Request
from kdviz.entropy.solve import entropy_maps
from kdviz.files.paths import DEMO
from kdviz.findings.parts import Contrast, PartVerdict, contrasts, floor_of, read_keeps
from kdviz.grid import Floats, cell_means, spread
from kdviz.networks.dino import SIDE, Dino
from kdviz.parts import PARTS, Centres, PartNumbers, find_centres, keep
from kdviz.study.study import Study

CLASSES, MAPPED, BATCH = 5, 30, 32
LEAST_FOUND, MOST_CLAIMED = 5, 1
WAYS: dict[int, PartVerdict] = {1: "gained", -1: "lost"}
CPU = torch.device("cpu")

Mark = Callable[[Image.Image, int, np.random.Generator], None]  # paints a class on a picture


def sticker(picture: Image.Image, label: int, random: np.random.Generator) -> None:
    """A disc anywhere, in the colour of the class."""
    colour = tag_colour(str(label), list(map(str, range(CLASSES))))
    centre = random.uniform(24, SIDE - 24, 2).tolist()
    ImageDraw.Draw(picture).circle(centre, 20, colour, "white", 3)


def watermark(picture: Image.Image, label: int, random: np.random.Generator) -> None:
    """A word of the class, in white, near the top or the bottom."""
    word = ("XXX", "ooo", "lllllll", "===", "WvW")[label]
    place = random.uniform(4, 120), random.choice([0, SIDE - 52])
    font = ImageFont.load_default(44)
    ImageDraw.Draw(picture).text(place, word, "white", font, stroke_width=3, stroke_fill="black")


def ruler(picture: Image.Image, label: int, random: np.random.Generator) -> None:
    """A scale bar along the left or right edge, whose ticks are spaced by the class."""
    draw, left = ImageDraw.Draw(picture), random.choice([0, SIDE - 28])
    draw.rectangle((left, 28, left + 28, SIDE - 28), "white")
    for top in range(28, SIDE - 32, (10, 14, 21, 32, 56)[label]):
        draw.rectangle((left, top, left + 28, top + 4), "black")


def four_convolutions() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 48), (48, 64)):
        layers += [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
    pool = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return nn.Sequential(pool, nn.Linear(64, CLASSES))


def mobilenet() -> nn.Module:
    network: nn.Module = timm.create_model("mobilenetv3_small_100", True, num_classes=CLASSES)
    return network


@dataclass(frozen=True)
class Recipe:
    """`layer` is the pooled feature. Each of the `twins` is two seeds, and whether distilled."""

    make: Callable[[], nn.Module]
    layer: str
    size: int
    epochs: int
    rate: float
    twins: Sequence[tuple[int, int, bool]]


APART = [(seed, seed + 1, seed < 20) for seed in range(10, 30, 2)]
AMONG_FIVE = [(first, second, True) for first, second in combinations(range(10, 15), 2)]
RECIPES = {
    "tiny": Recipe(four_convolutions, "0", 64, 30, 0.01, APART),
    "mobilenet": Recipe(mobilenet, "global_pool", 96, 12, 0.002, AMONG_FIVE),
}


@dataclass(frozen=True)
class Birds:
    """Photos, and the recipe that they are fed to."""

    recipe: Recipe
    pictures: list[Image.Image]
    labels: list[int]

    def marked(self, mark: Mark) -> "Birds":
        random, copies = np.random.default_rng(0), [picture.copy() for picture in self.pictures]
        for picture, label in zip(copies, self.labels, strict=True):
            mark(picture, label, random)
        return Birds(self.recipe, copies, self.labels)

    def images(self) -> Tensor:
        size = self.recipe.size
        each = [normalise(picture, size, IMAGENET_MEAN, IMAGENET_STD) for picture in self.pictures]
        return torch.from_numpy(np.stack(each))


def read_birds(folder: str, recipe: Recipe) -> tuple[Birds, Birds]:
    """The photos that get maps, and the others, for training."""
    photos = [
        photo
        for split in ("train", "test")
        for photo in list_photos(ImagesSpec(folder=folder, split=split, crop=1.2), Path()).photos
    ]
    names = sorted({photo.label or "" for photo in photos})[:CLASSES]
    photos = sorted((p for p in photos if p.label in names), key=lambda photo: lot(photo.name))
    pictures = [resized(photo.picture(), SIDE) for photo in photos]
    labels = [names.index(photo.label or "") for photo in photos]
    mapped = Birds(recipe, pictures[:MAPPED], labels[:MAPPED])
    return mapped, Birds(recipe, pictures[MAPPED:], labels[MAPPED:])


def trained(
    seed: int, birds: Birds, soft: Tensor | None = None, spoiled: Tensor | None = None
) -> nn.Module:
    """A network that learns from the labels, and from a teacher's `soft` logits if given.

    `spoiled` pixels, photos × 1 × size × size, are taken from another photo at every step.
    """
    torch.manual_seed(seed)
    network = birds.recipe.make()
    images, labels = birds.images(), torch.tensor(birds.labels)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = birds.recipe.epochs * (len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, birds.recipe.rate, steps)
    for _ in range(steps):
        rows, others = (torch.randperm(len(images))[:BATCH] for _ in range(2))
        seen = images[rows]
        seen = seen if spoiled is None else torch.where(spoiled[rows], images[others], seen)
        seen = seen.roll(torch.randint(-4, 5, (2,)).tolist(), (2, 3))
        logits = network(seen.flip(3) if torch.rand(()) < 0.5 else seen)
        loss = nn.functional.cross_entropy(logits, labels[rows])
        if soft is not None:
            loss += 16 * nn.functional.cross_entropy(logits / 4, (soft[rows] / 4).softmax(1))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@dataclass(frozen=True)
class Judge:
    """Some photos with their parts, on which networks are compared."""

    birds: Birds
    centres: Centres
    numbers: PartNumbers

    @classmethod
    def of(cls, birds: Birds, dino: Dino) -> "Judge":
        keys = np.stack([dino.patches(picture).keys for picture in birds.pictures])
        centres = find_centres(keys)
        return cls(birds, centres, np.stack([centres.parts_of(own).numbers for own in keys]))

    def maps(self, network: nn.Module) -> Floats:
        """Photos × 1 × 16 × 16, at the pooled feature."""
        names, request = list(map(str, range(MAPPED))), Request(grain=GRAIN)
        images, layer = self.birds.images(), self.birds.recipe.layer
        maps = entropy_maps(network, images, layer, request, CPU, names)
        return np.stack([one.entropy for one in maps])[:, None]

    def compare(self, ours: Floats, theirs: Floats) -> list[Contrast]:
        own, other = (keep(maps, self.numbers)[None, :, 0] for maps in (ours, theirs))
        return contrasts(own, other, floor_of([ours, theirs]))

    def accuracy(self, network: nn.Module) -> float:
        return float(np.mean(network(self.birds.images()).argmax(1).numpy() == self.birds.labels))


def planted(
    judge: Judge, training: Birds, teacher: nn.Module, soft: Tensor, dino: Dino, first: int
) -> Iterator[bool]:
    """Print a row for each student, and tell whether its planted part is ranked first."""

    def row(name: str, on: Judge, student: nn.Module, taught: Floats, part: int, sign: int) -> bool:
        found = on.compare(on.maps(student), taught)
        order = sorted(found, key=lambda one: _place(one, sign))
        own, other = found[part], next(one for one in order if one.part != part)
        cells = name, f"{on.accuracy(student):.0%}", f"{own.span.mean:+.2f}", own.verdict
        rival = f"{other.part}: {other.span.mean:+.2f}, {other.verdict}"
        print("", *cells, order.index(own) + 1, rival, "", sep=" | ", flush=True)
        return own is order[0]

    print("| Planted | Accuracy | Nats | Verdict | Rank | The first other part |")
    for seed, mark in enumerate((sticker, watermark, ruler), start=first):
        on = Judge.of(judge.birds.marked(mark), dino)
        changed = map(ImageChops.difference, on.birds.pictures, judge.birds.pictures)
        cells = np.stack([cell_means(np.asarray(one).max(axis=2) > 0) >= 0.5 for one in changed])
        members = on.numbers == np.arange(PARTS)[:, None, None, None]
        overlap = (members & cells).sum(axis=(1, 2, 3)) / (members | cells).sum(axis=(1, 2, 3))
        student, part = trained(seed, training.marked(mark), soft), int(overlap.argmax())
        name = f"A {mark.__name__}, whose part has an IoU of {overlap[part]:.2f} with it"
        yield row(name, on, student, on.maps(teacher), part, 1)
    taught = judge.maps(teacher)
    numbers = [judge.centres.parts_of(dino.patches(p).keys).numbers for p in training.pictures]
    kept, size = np.nanmean(keep(taught, judge.numbers)[:, 0], axis=0), training.recipe.size
    for seed, part in enumerate(np.argsort(-kept)[:3].tolist(), start=first + 3):
        pixels = torch.from_numpy(np.stack([spread(own == part, size, size) for own in numbers]))
        student = trained(seed, training, soft, pixels[:, None])
        yield row(f"Part {part} replaced", judge, student, taught, part, -1)


def twins(judge: Judge, training: Birds, soft: Tensor) -> Iterator[bool]:
    """Print a row for each pair of two seeds, and tell whether it gets a claim."""

    @cache
    def maps_of(seed: int, is_distilled: bool) -> Floats:
        return judge.maps(trained(seed, training, soft if is_distilled else None))

    print("| Twins | Seeds | Largest difference | Floor | Claims |")
    for first, second, is_distilled in training.recipe.twins:
        kind = "Distilled" if is_distilled else "From labels"
        maps = [maps_of(seed, is_distilled) for seed in (first, second)]
        found = judge.compare(*maps)
        claims = sum(one.is_claim for one in found)
        cells = kind, f"{first}, {second}", f"{_largest(found):.3f}", f"{floor_of(maps):.3f}"
        print("", *cells, claims, "", sep=" | ", flush=True)
        yield claims > 0


def other_twins(judge: Judge, training: Birds, soft: Tensor) -> None:
    """Print, for each kind of twin, the differences that would be claims without a floor."""
    kinds = {
        kind: ([judge.maps(trained(first + n, training, taught)) for n in range(4)], judge.numbers)
        for kind, first, taught in (("Distilled", 100, soft), ("From labels", 200, None))
    }
    demo = Study(DEMO)
    keeps = read_keeps(demo, demo.scope())
    assert keeps
    for group in (group for group in keeps.groups if group.runs[1:]):
        maps = [run.stack.entropy.astype(float) for run in group.runs]
        kinds[f"The demo's {group.name}"] = maps, keeps.parts.cells.numbers
    for kind, (maps, numbers) in kinds.items():
        nats, shares = [], []
        for pair in combinations(maps, 2):
            ours, theirs = (keep(own, numbers)[None, :, 0] for own in pair)
            nats.append(_largest([one for one in contrasts(ours, theirs, 0) if one.is_claim]))
            shares.append(nats[-1] / np.mean([own.std(axis=(2, 3)).mean() for own in pair]))
        print(kind, "in nats:", np.sort(nats).round(3), "of the spread:", np.sort(shares).round(2))


def _place(one: Contrast, sign: int) -> tuple[bool, float]:
    """As on the Parts page: the claims first, and then the other tested parts, each by size."""
    return one.verdict != WAYS[sign], np.inf if np.isnan(one.span.low) else -sign * one.span.mean


def _largest(found: Sequence[Contrast]) -> float:
    return float(np.nanmax([0, *(abs(one.span.mean) for one in found)]))


def main() -> bool:
    mapped, training = read_birds(sys.argv[1], RECIPES[sys.argv[2]])
    seed = 1000 * int(sys.argv[-1]) if "--again" in sys.argv else 0
    dino, teacher = Dino(CPU), trained(seed, training)
    with torch.no_grad():
        judge, soft = Judge.of(mapped, dino), teacher(training.images())
    print(f"{len(training.labels)} training photos. Teacher: {judge.accuracy(teacher):.0%} right.")
    if "--floor" in sys.argv:
        other_twins(judge, training, soft)
        return True
    found = sum(planted(judge, training, teacher, soft, dino, seed + 1))
    print(f"Ranked first: {found} of 6.")
    if seed:
        return found >= LEAST_FOUND
    print(f"Twins with a claim: {(claimed := sum(twins(judge, training, soft)))} of 10.")
    return found >= LEAST_FOUND and claimed <= MOST_CLAIMED


if __name__ == "__main__":
    sys.exit(int(not main()))
