"""Trying a network on some of a study's photos, so that a wrong input shows before any map does."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from scipy.special import bdtrc

from kdviz.data.dataset import lot
from kdviz.data.layouts.listing import Listing
from kdviz.errors import KdvizError
from kdviz.networks.prediction import fitting_names

if TYPE_CHECKING:
    from torch import nn

    from kdviz.networks.inspection import Inspection

MOST_PHOTOS, FEWEST_PHOTOS = 36, 8
BY_LUCK = 0.05  # a result that guessing reaches more often than this is near chance
NEAR_CHANCE = (
    "That is near chance, so its maps may mean nothing. The likely causes are a wrong size, mean "
    "and std or channel order, classes in another order than its outputs, and the wrong "
    "checkpoint or part."
)


@dataclass(frozen=True)
class Trial:
    """`picture` is the first photo as the network is given it, with its first channel as red."""

    lines: list[str]
    warning: str | None = None
    picture: Image.Image | None = None


def try_network(
    network: "nn.Module", inspection: "Inspection", listing: Listing, labels: Sequence[str]
) -> Trial:
    """`labels` are the sorted classes of all the photos."""
    names = inspection.class_names(labels)
    for photo in listing.photos:
        with suppress(KdvizError):
            guess = inspection.predict(network, picture := photo.picture())
            lines = [f"Takes {photo.name} for: {guess.name(names)} ({guess.probability:.0%})"]
            break
    else:
        return Trial(["No photo could be opened to try it on."])
    values = inspection.input(picture).numpy().transpose(1, 2, 0) * inspection.std + inspection.mean
    seen = Image.fromarray((255 * values).round().clip(0, 255).astype(np.uint8).squeeze())

    known, answers = fitting_names(guess.outputs, names) or (), []
    for photo in sorted((p for p in listing.photos if p.label in known), key=lambda p: lot(p.name))[
        :MOST_PHOTOS
    ]:
        with suppress(KdvizError):
            answers.append((photo.label, inspection.predict(network, photo.picture()).name(known)))
    if not answers:
        unknown = ["Its accuracy is not known: it names no class of the photos."] if labels else []
        return Trial([*lines, *unknown], None, seen)
    right, (truths, guesses) = (
        sum(a == b for a, b in answers),
        map(Counter, zip(*answers, strict=True)),
    )
    accuracy = f"Right on {right} of {len(answers)} photos."
    # Guessing is each answer as often as the network gives it, whatever the photo.
    chance = sum(truths[name] * guesses[name] for name in truths) / len(answers) ** 2
    is_lucky = (
        bdtrc(right - 1, len(answers), max(chance if len(truths) > 1 else 0, 1 / len(known)))
        > BY_LUCK
    )
    if is_lucky and len(answers) >= FEWEST_PHOTOS and right < len(answers):
        return Trial(lines, f"{accuracy} {NEAR_CHANCE}", seen)
    return Trial([*lines, accuracy], None, seen)
