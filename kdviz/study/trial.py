"""Trying a network on a study's photos, so that a wrong input or order of classes shows at once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from scipy.special import bdtrc

from kdviz.data.classes import BACKGROUND, imagenet_names, places
from kdviz.data.dataset import lot
from kdviz.data.inputs import InputSpec
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, plural, some
from kdviz.study.class_order import dispute

if TYPE_CHECKING:
    from torch import Tensor, nn

PHOTOS, OF_A_CLASS, FEWEST_PHOTOS, BATCH = 48, 4, 8, 16
BY_LUCK = 0.05  # a result that guessing reaches more often than this is near chance
NEAR_CHANCE = (
    "That is near chance. The likely causes are a wrong input, the wrong checkpoint or part, and "
    "for an int8 file its quantisation."
)

Names = tuple[str, ...]


@dataclass
class Trial:
    """What the photos showed. `picture` is the first, as the network is given it."""

    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    picture: Image.Image | None = None


class Answers:
    """A network's likeliest output for photos, and its probability. Each photo is run once."""

    def __init__(self, network: "nn.Module", spec: InputSpec, photos: Sequence[Photo]) -> None:
        self.network, self.spec, self.photos = network, spec, photos
        self._known: dict[str, tuple[int, float]] = {}

    def of(self, photos: Sequence[Photo]) -> dict[str, tuple[int, float]]:
        """The answers by photo name, without unreadable photos and outputs that are not finite."""
        import torch

        from kdviz.networks.outputs import outputs_of

        read: list[str] = []

        def batches() -> Iterator["Tensor"]:
            new = [photo for photo in photos if photo.name not in self._known]
            for start in range(0, len(new), BATCH):
                inputs = []
                for photo in new[start : start + BATCH]:
                    with suppress(KdvizError):
                        inputs.append(self.spec.for_outputs(photo.whole()))
                        read.append(photo.name)
                if inputs:
                    yield torch.from_numpy(np.stack(inputs))

        outputs = outputs_of(self.network, batches(), {})
        for place, row in enumerate(row for batch in outputs for row in batch.log_probabilities):
            if row.size and np.isfinite(row.max()):
                self._known[read[place]] = int(row.argmax()), float(np.exp(row.max()))
        return {p.name: self._known[p.name] for p in photos if p.name in self._known}

    def sample(self, names: Names, every_class: bool = False) -> tuple[list[str], list[int]]:
        """The labels and likeliest outputs of a few photos each of some of these classes."""
        by_class: dict[int, list[Photo]] = defaultdict(list)
        photos = sorted(self.photos, key=lambda photo: lot(photo.name))
        for photo, place in zip(photos, places((p.label for p in photos), names), strict=True):
            if place >= 0:
                by_class[place].append(photo)
        each = max(OF_A_CLASS, PHOTOS // max(1, len(by_class))) * (2 if every_class else 1)
        photos = [photo for own in by_class.values() for photo in own[:each]]
        said = self.of(photos := photos if every_class else photos[:PHOTOS])
        labels = [photo.label or "" for photo in photos if photo.name in said]
        return labels, [output for output, _ in said.values()]


def imagenet_orders(outputs: int) -> list[Names]:
    """The ways in which so many outputs can be ImageNet's classes."""
    names = imagenet_names()
    orders = (names, (BACKGROUND, *names), (*names, BACKGROUND))
    return [order for order in orders if len(order) == outputs]


def borne_out(answers: Answers, names: Names) -> bool:
    """Whether the network is right, by these names, far more often than guessing is."""
    return _luck(names, *answers.sample(names)) < BY_LUCK**2


def check_order(answers: Answers, names: Names) -> None:
    """Ask where the photos speak against these names. Then all classes are tried, to order them."""
    if dispute(names, *answers.sample(names)) and (
        found := dispute(names, *answers.sample(names, every_class=True))
    ):
        raise found.question()


def try_network(answers: Answers, names: Names | None, outputs: int, is_trained: bool) -> Trial:
    """Say what the network takes the first photo for, and how often it is right."""
    trial, labels = Trial(), [photo.label for photo in answers.photos if photo.label]
    for photo in answers.photos:
        with suppress(KdvizError):
            trial.picture = answers.spec.fitted(photo.whole())
            for output, probability in answers.of([photo]).values():
                name = names[output] if names else f"class {output}"
                trial.lines.append(f"Takes {photo.name} for: {name} ({probability:.0%})")
            break
    if labels and outputs and not names:
        trial.warnings.append(
            f"It will have no accuracy: it has {plural(outputs, 'output')}, "
            "which nothing names, and the photos have "
            f"{plural(len(set(labels)), 'class', 'classes')}. Name its outputs with `classes`."
        )
    if not (labels and names):
        return trial
    found = places(labels, names)
    if lacking := Counter(label for label, at in zip(labels, found, strict=True) if at < 0):
        trial.warnings.append(
            f"It has no output for {some(sorted(lacking))}, which is the class of "
            f"{lacking.total():,} of the {plural(len(labels), 'labelled photo')}."
        )
    labels, said = answers.sample(names) if is_trained else ([], [])
    if said:
        right = int((places(labels, names) == said).sum())
        trial.lines.append(f"Right on {right} of {plural(len(said), 'photo')}.")
        if FEWEST_PHOTOS <= len(said) > right and _luck(names, labels, said) > BY_LUCK:
            trial.warnings.append(f"{trial.lines.pop()} {NEAR_CHANCE}")
    return trial


def _luck(names: Names, labels: list[str], said: list[int]) -> float:
    """How often guessing does as well: each answer as often as the network gives it."""
    if not said:
        return 1.0
    truth = places(labels, names)
    truths, guesses = Counter(truth.tolist()), Counter(said)
    chance = sum(truths[output] * guesses[output] for output in truths) / len(said) ** 2
    chance = max(chance if len(truths) > 1 else 0, 1 / len(names))
    return float(bdtrc(int((truth == said).sum()) - 1, len(said), chance))
