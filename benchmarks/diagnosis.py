"""Does Diagnosis name a planted fault, and keep quiet about a sound student?

    python benchmarks/diagnosis.py FOLDER [--seed N] [--data FASHION_MNIST]

Small CNNs learn Fashion-MNIST (Xiao et al., 2017; MIT licence; Debian's `dataset-fashion-mnist`).
The clothes are tinted and set on a coloured ground, and both colours hint at the class, so that
grey and the background matter. Each faulty student departs from one sound recipe in one way.
The studies stay in FOLDER, to be looked at with `kdviz app`. This takes six minutes of one core.

The checks were developed on seeds up to 9, so the default seed, 10, is an independent test. Blur
and low resolution count as one cause.
"""

import argparse
import colorsys
import gzip
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import gaussian_blur, resize, rgb_to_grayscale

CLASSES = [
    "top",
    "trousers",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
]
TRAINING, HELD_OUT, FEW, PAIRS, BATCH = 12_000, 1_000, 150, 10, 64
HINTING = 0.6  # of the colours, which are the class's own. The others are drawn at random
HUES = torch.tensor([colorsys.hsv_to_rgb(3 * c % 10 / 10, 0.7, 1) for c in range(10)])
FACTORY = """
from collections import OrderedDict
from torch import nn

def student(width=12):
    return nn.Sequential(OrderedDict(
        conv1=nn.Conv2d(3, width, 3, 2, 1), bn1=nn.BatchNorm2d(width), act1=nn.ReLU(),
        conv2=nn.Conv2d(width, 2 * width, 3, 2, 1), bn2=nn.BatchNorm2d(2 * width), act2=nn.ReLU(),
        flat=nn.Flatten(), fc=nn.Linear(98 * width, 4 * width), feature=nn.ReLU(),
        head=nn.Linear(4 * width, 10),
    ))

def teacher():
    return student(24)
"""


@dataclass(frozen=True)
class Recipe:
    """The defaults are the sound student's.

    soft: the weight of the teacher's targets, against that of the labels.
    kept: a class, and the share of its photos that are trained on.
    mislabelled: a class, the one that some of its photos are labelled as, and their share.
    swapped: two classes whose outputs change places in the labels and the targets.
    seen: what is done to the student's photos alone.
    """

    model: str = "student"
    teacher: str = "teacher"
    steps: int = 600
    photos: int = TRAINING
    soft: float = 0.7
    brightness: bool = True
    backgrounds: bool = True
    kept: tuple[str, float] | None = None
    mislabelled: tuple[str, str, float] | None = None
    swapped: tuple[str, str] | None = None
    seen: Callable[[Tensor], Tensor] = torch.clone
    logit_scale: float = 1


@dataclass(frozen=True)
class Fault:
    """A finding names it if it is of one of the `kinds`, about one of the `subjects` if any."""

    recipe: Recipe
    kinds: tuple[str, ...]
    subjects: tuple[str, ...] = ()

    def is_named_by(self, row: dict[str, str]) -> bool:
        about = set((row["subject"] or "").split(", "))
        return row["finding"] in self.kinds and bool(not self.subjects or about & {*self.subjects})


OF_A_CLASS, CONFUSED = ("class-never-predicted", "class-seldom-predicted"), ("classes-confused",)
OTHER_PHOTOS, OTHER_INPUT = ("trained-on-other-photos",), ("trained-on-other-input",)
SMALL = "blur", "low resolution"
FAULTS = {
    "no-dresses": Fault(Recipe(kept=("dress", 0)), OF_A_CLASS, ("dress",)),
    "rare-coats": Fault(Recipe(kept=("coat", 0.01)), OF_A_CLASS, ("coat",)),
    "swapped-classes": Fault(Recipe(swapped=("sandal", "bag")), CONFUSED, ("sandal", "bag")),
    "mislabelled": Fault(
        Recipe(mislabelled=("sneaker", "boot", 0.5), soft=0.1), CONFUSED, ("sneaker",)
    ),
    "merged-classes": Fault(
        Recipe(mislabelled=("sandal", "sneaker", 1), soft=0.1), OF_A_CLASS + CONFUSED, ("sandal",)
    ),
    "bgr": Fault(Recipe(seen=lambda x: x.flip(1)), OTHER_INPUT, ("BGR",)),
    "normalised": Fault(Recipe(seen=lambda x: 2 * x - 1), OTHER_INPUT, ("−1 to 1",)),
    "grey": Fault(Recipe(seen=lambda x: rgb_to_grayscale(x, 3)), OTHER_PHOTOS, ("grey",)),
    "blurred": Fault(Recipe(seen=lambda x: gaussian_blur(x, 7, 1.5)), OTHER_PHOTOS, SMALL),
    "low-resolution": Fault(Recipe(seen=lambda x: resize(resize(x, 9), 28)), OTHER_PHOTOS, SMALL),
    "dark": Fault(Recipe(seen=lambda x: 0.25 * x, brightness=False), OTHER_PHOTOS, ("dark",)),
    "no-brightness": Fault(Recipe(brightness=False), ("fragile",), ("dark",)),
    "own-backgrounds": Fault(Recipe(backgrounds=False, soft=0.1), ("goes-by-background",)),
    "no-distillation": Fault(Recipe(soft=0), ("distillation-added-nothing",)),
    "weak-teacher": Fault(Recipe(teacher="teacher-weak"), ("teacher-no-better",)),
    "stopped-early": Fault(Recipe(steps=40), ("cannot-fit-teacher",)),
    "few-photos": Fault(Recipe(photos=FEW), ("needs-more-photos",)),
    "sharp-logits": Fault(Recipe(logit_scale=4), ("overconfident",)),
}
TEACHERS = {
    "teacher": Recipe("teacher", steps=2000, soft=0),
    "teacher-weak": Recipe("teacher", steps=60, soft=0),
}


@dataclass(frozen=True)
class Clothes:
    """Photos × channels × 28 × 28 of the tinted objects, their masks and their grounds."""

    objects: Tensor
    masks: Tensor
    grounds: Tensor
    labels: Tensor

    @classmethod
    def read(cls, data: Path, part: str, count: int) -> "Clothes":
        def array(name: str, offset: int) -> Tensor:
            content = gzip.decompress((data / f"{part}-{name}-ubyte.gz").read_bytes())
            return torch.tensor(np.frombuffer(content, np.uint8, offset=offset))

        def colours() -> Tensor:
            hues = torch.where(torch.rand(count) < HINTING, labels, torch.randint(10, (count,)))
            return HUES[hues][..., None, None]

        grey = array("images-idx3", 16).view(-1, 1, 28, 28)[:count] / 255
        labels = array("labels-idx1", 8)[:count].long()
        return cls((0.3 + 0.7 * grey) * colours(), grey > 0.05, 0.25 * colours(), labels)

    def write(self, folder: Path, count: int, with_masks: bool) -> None:
        pictures = (255 * torch.where(self.masks, self.objects, self.grounds)[:count]).byte()
        for number, picture in enumerate(pictures):
            (own := folder / CLASSES[self.labels[number]]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture.permute(1, 2, 0).numpy()).save(own / f"{number}.png")
            if with_masks:
                Image.fromarray(self.masks[number, 0].numpy()).save(own / f"{number}_mask.png")


def train(recipe: Recipe, clothes: Clothes, teacher: nn.Module | None) -> nn.Module:
    factories: dict[str, Callable[[], nn.Module]] = {}
    exec(FACTORY, factories)
    network, order = factories[recipe.model](), torch.arange(10)
    labels, weights = clothes.labels[: recipe.photos].clone(), torch.ones(recipe.photos)
    if recipe.kept:
        is_dropped = torch.rand(len(labels)) >= recipe.kept[1]
        weights[(labels == CLASSES.index(recipe.kept[0])) & is_dropped] = 0
    if recipe.mislabelled:
        right, wrong, share = recipe.mislabelled
        is_wrong = (labels == CLASSES.index(right)) & (torch.rand(len(labels)) < share)
        labels[is_wrong] = CLASSES.index(wrong)
    if recipe.swapped:
        a, b = map(CLASSES.index, recipe.swapped)
        order[a], order[b] = b, a
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.005, total_steps=recipe.steps)
    for rows in torch.multinomial(weights, recipe.steps * BATCH, True).view(-1, BATCH):
        grounds = clothes.grounds[rows.roll(int(recipe.backgrounds))]
        photos = torch.where(clothes.masks[rows], clothes.objects[rows], grounds)
        photos = photos.flip(3) if torch.rand(()) < 0.5 else photos
        photos = photos * torch.empty(BATCH, 1, 1, 1).uniform_(0.3 if recipe.brightness else 1, 1)
        logits = network(recipe.seen(photos))[:, order]
        loss = (1 - recipe.soft) * functional.cross_entropy(logits, labels[rows])
        if teacher and recipe.soft:
            with torch.no_grad():
                targets = (teacher(photos) / 2).softmax(1)
            loss += recipe.soft * 2**2 * functional.cross_entropy(logits / 2, targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    for tensor in network.get_submodule("head").parameters():
        tensor.data *= recipe.logit_scale
    return network.eval()


def write_study(top: Path, name: str, recipes: dict[str, Recipe], training: str) -> Path:
    lines = ["format = 2", f"classes = {json.dumps(CLASSES)}", "[images]", "limit = 8"]
    lines += ['folder = "../held-out"', f'training = "../{training}"']
    roles = {"baseline": "baseline"} | {recipe.teacher: "teacher" for recipe in recipes.values()}
    for network, recipe in recipes.items():
        role = roles.get(network, "student")
        lines += [f"[networks.{network}]", f'role = "{role}"', 'layers = ["feature"]', "size = 28"]
        lines += [f'model = "../net.py:{recipe.model}"', f'checkpoints = "../{network}.pt"']
        lines += ["mean = [0, 0, 0]", "std = [1, 1, 1]"]
        lines += [f'teacher = "{recipe.teacher}"'] * (role != "teacher")
    (top / name).mkdir(exist_ok=True)
    (top / name / "study.toml").write_text("\n".join(lines), "utf-8")
    return top / name


def kdviz(*words: object) -> str:
    command = [sys.executable, "-m", "kdviz", *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def diagnosed(study: Path) -> list[dict[str, str]]:
    kdviz("measure", study, "--no-maps", "--allow-code")
    rows: list[dict[str, str]] = json.loads(kdviz("report", study, "--json"))["diagnosis"]
    return rows


def spelled(rows: list[dict[str, str]]) -> str:
    words = (row["finding"] + (f" ({row['subject']})" if row["subject"] else "") for row in rows)
    return "; ".join(words) or "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    given = parser.parse_args()
    top = given.folder / f"seed-{given.seed}"
    torch.manual_seed(given.seed)
    clothes = Clothes.read(given.data, "train", TRAINING)
    Clothes.read(given.data, "t10k", HELD_OUT).write(top / "held-out", HELD_OUT, True)
    clothes.write(top / "training", 500, False)
    clothes.write(top / "few", FEW, False)
    (top / "net.py").write_text(FACTORY, "utf-8")

    sound = {f"sound-{pair}{twin}": Recipe() for pair in range(PAIRS) for twin in "ab"}
    shared = {"teacher": TEACHERS["teacher"], "baseline": replace(Recipe(), soft=0)}
    recipes = TEACHERS | shared | {name: fault.recipe for name, fault in FAULTS.items()} | sound
    networks: dict[str, nn.Module] = {}
    for number, (name, recipe) in enumerate(recipes.items()):
        torch.manual_seed(1000 * given.seed + number)
        networks[name] = train(recipe, clothes, networks.get(recipe.teacher))
        torch.save(networks[name].state_dict(), top / f"{name}.pt")

    few = {"few-photos": recipes.pop("few-photos")}
    rows = diagnosed(folder := write_study(top, "study", recipes, "training"))
    rows += diagnosed(write_study(top, "study-of-few", shared | few, "few"))
    # Each twin is named as the other's teacher, as a user would, so that every check can run.
    twins = {name: Recipe(teacher=f"{name[:-1]}b") for name in sound}
    shutil.copy(folder / "results.sqlite", of_twins := write_study(top, "twins", twins, "training"))
    twinned = diagnosed(of_twins)
    print("| Fault | Its place | The first two findings | Findings |\n|---|---|---|---|")
    hits = alarms = 0
    for name, fault in FAULTS.items():
        own = [row for row in rows if row["network"] == name]
        place = next((n for n, row in enumerate(own, 1) if fault.is_named_by(row)), None)
        hits += place in (1, 2)
        print(f"| {name} | {place or 'missed'} | {spelled(own[:2])} | {len(own)} |")
    print("\n| Sound pair | Against its twin | Against the teacher |\n|---|---|---|")
    for pair in range(PAIRS):
        found, taught = (
            [row for row in own if row["network"] == f"sound-{pair}a"] for own in (twinned, rows)
        )
        alarms += bool(found)
        print(f"| {pair} | {spelled(found)} | {spelled(taught)} |")
    print(f"\nAmong the first two: {hits} of {len(FAULTS)}. False alarms: {alarms} of {PAIRS}.")


if __name__ == "__main__":
    main()
