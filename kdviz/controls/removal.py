"""What painting out cells does to a network's feature and to its prediction."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from kdviz.controls.grad_cam import class_logits
from kdviz.controls.scores import Scored, most_and_least, removal_score
from kdviz.grid import Cells, Floats, spread
from kdviz.networks.layers import recording
from kdviz.networks.loading import predict, probabilities
from kdviz.networks.prediction import Prediction
from kdviz.networks.readout import readout
from kdviz.networks.running import evaluating, run

INPAINT_RADIUS = 3  # pixels
K = TypeVar("K")


@dataclass(frozen=True)
class Reader:
    """A network with the layer that is measured. `prepare` makes its input of a picture."""

    model: nn.Module
    layer: str
    relu: bool
    prepare: Callable[[Image.Image], Tensor]

    def __call__(self, picture: Image.Image) -> tuple[Tensor, Tensor]:
        """Give the feature and the class logits, from one pass with no grain."""
        image = self.prepare(picture)[None]
        way = readout(self.model, image)
        with evaluating(self.model), torch.no_grad(), recording(self.model, [self.layer]) as seen:
            logits = class_logits(way, run(self.model, image))
        return seen[self.layer].relu() if self.relu else seen[self.layer], logits


@dataclass(frozen=True, eq=False)
class Removal:
    """A photo with some cells painted out, and what a network makes of that.

    movement: how far the feature moved, as a share of its length.
    before, after: the probability of the whole photo's top class, on that photo and on this one.
        A network with no classes has neither.
    """

    picture: Image.Image
    cells: Cells
    movement: float
    prediction: Prediction
    before: float
    after: float


def painted_out(picture: Image.Image, cells: Cells) -> Image.Image:
    """Fill the cells in from their surroundings, by Telea's inpainting."""
    mask = spread(cells, picture.height, picture.width).astype(np.uint8)
    return Image.fromarray(
        cv2.inpaint(np.asarray(picture), mask, INPAINT_RADIUS, cv2.INPAINT_TELEA)
    )


def movement(feature: Tensor, whole: Tensor) -> float:
    """Give ‖f(painted) − f(whole)‖ / ‖f(whole)‖."""
    return float((feature - whole).norm() / whole.norm().clamp(min=1e-12))


def score_maps(
    read: Reader, picture: Image.Image, importances: Mapping[K, Floats]
) -> dict[K, Scored]:
    """Give each of several maps of one picture its removal score and its class score.

    The class score is the fall in the predicted class's logit when the top fifth of the cells is
    painted out, less the fall when the bottom fifth is.
    """
    whole, logits = read(picture)
    scores = {}
    for kind, importance in importances.items():
        (most, without_most), (least, without_least) = (
            read(painted_out(picture, cells)) for cells in most_and_least(importance)
        )
        removal = removal_score(movement(most, whole), movement(least, whole))
        fall = float((without_least - without_most)[logits.argmax()]) if len(logits) else None
        scores[kind] = Scored.of(importance, removal, fall)
    return scores


def paint_it_out(read: Reader, picture: Image.Image, importance: Floats) -> list[Removal]:
    """Paint out the top fifth of the cells, and then the bottom fifth."""
    whole, top = read(picture)[0], predict(read.model, read.prepare(picture))
    removals = []
    for cells in most_and_least(importance):
        image = read.prepare(painted := painted_out(picture, cells))
        every = probabilities(read.model, image)
        after = float(every[top.output]) if len(every) else math.nan
        moved = movement(read(painted)[0], whole)
        removals.append(
            Removal(painted, cells, moved, predict(read.model, image), top.probability, after)
        )
    return removals
