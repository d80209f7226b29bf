"""Training examples, and their augmented views.

torchvision's transforms draw from the global generator, so they cannot give a seeded view from
several threads. They also take four times as long as one OpenCV warp.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from kdviz.data.boxes import Box
from kdviz.data.classes import places
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, InputSize, sides
from kdviz.data.inputs import SQUEEZE, InputSpec
from kdviz.data.photos import Photo
from kdviz.data.tags import Tagging, draw_tag
from kdviz.grid import Floats
from kdviz.training.recipe import Augmentation

SURROUND = 1.5  # times the crop, kept so that a view can zoom out onto real background
MEMORY = 4 * 2**30  # bytes of examples kept


def trained_input(size: InputSize) -> InputSpec:
    """The input that the trainer evaluates its networks with."""
    return InputSpec(size, SQUEEZE, "bilinear", "RGB", IMAGENET_MEAN, IMAGENET_STD)


@dataclass(frozen=True)
class Example:
    """`pixels` is H × W × 3, scaled so that the crop is one input in size around `centre`."""

    pixels: NDArray[np.uint8]
    centre: tuple[float, float]


class Examples:
    """Photos read when first used, and kept in memory for as long as there is room.

    Without their `surround`, they have the very pixels that a study gives the network.
    """

    def __init__(
        self,
        photos: Sequence[Photo],
        classes: Sequence[str],
        size: InputSize,
        surround: bool = True,
    ) -> None:
        self.photos, self.classes, self.size, self.surround = photos, classes, size, surround
        self.labels = torch.from_numpy(places((photo.label for photo in photos), classes))
        self._kept: dict[int, Example] = {}

    def __getitem__(self, index: int) -> Example:
        example = self._kept.get(index) or _example(self.photos[index], self.size, self.surround)
        if len(self._kept) * 3 * SURROUND**2 * math.prod(sides(self.size)) < MEMORY:
            self._kept[index] = example
        return example


def _example(photo: Photo, size: InputSize, surround: bool) -> Example:
    height, width = sides(size)
    if not surround:
        fitted = trained_input(size).fitted(photo.whole())
        return Example(np.asarray(fitted), (width / 2, height / 2))
    picture = replace(photo, crop=None).whole()
    crop = Box(*(photo.crop or Box(0, 0, *picture.size)).pixels(picture.size))
    x_scale, y_scale = width / (crop.right - crop.left), height / (crop.bottom - crop.top)
    left, top, right, bottom = around = crop.grown(SURROUND).pixels(picture.size)
    scaled = round((right - left) * x_scale), round((bottom - top) * y_scale)
    return Example(
        np.asarray(picture.resize(scaled, Image.Resampling.BILINEAR, box=around)),
        ((crop.left - left) * x_scale + width / 2, (crop.top - top) * y_scale + height / 2),
    )


class Views:
    """The examples as network input. A view follows from the seed, its number and its example.

    So every network sees the same pictures. `count` is None if every epoch has a view of its own.
    """

    def __init__(
        self, examples: Examples, change: Augmentation | None, seed: int, tag: Tagging = "none"
    ) -> None:
        self.examples, self.change, self.seed, self.tag = examples, change, seed, tag
        self.size, self.labels = examples.size, examples.labels
        self.count = change.views if change else 1

    def __len__(self) -> int:
        return len(self.labels)

    def of(self, epoch: int) -> int:
        return epoch % self.count if self.count else epoch

    def batch(self, view: int, indices: torch.Tensor) -> torch.Tensor:
        """N × 3 × H × W, normalised."""
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            drawn = list(pool.map(partial(self._draw, view), indices.tolist()))
        pixels = torch.from_numpy(np.stack(drawn)).float().sub_(255 * torch.tensor(IMAGENET_MEAN))
        return pixels.mul_(1 / (255 * torch.tensor(IMAGENET_STD))).permute(0, 3, 1, 2)

    def _draw(self, view: int, index: int) -> NDArray[np.uint8]:
        example, change = self.examples[index], self.change
        size = np.array(sides(self.size)[::-1])  # width and height
        random = np.random.default_rng([self.seed, view, index])
        linear, centre = np.eye(2), np.array(example.centre)
        if change:
            linear = _pose(random, change)
            centre += size * random.uniform(-change.shift, change.shift, 2)
        offset = centre - 0.5 - linear @ ((size - 1) / 2)
        pixels = cv2.warpAffine(
            example.pixels,
            np.column_stack([linear, offset]),
            size.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        if change:
            pixels = cv2.transform(pixels, _tint(random, change.colour))
            if random.random() < change.erase:
                height, width = (random.integers(side // 6, side // 2) for side in size[::-1])
                top, left = random.integers(size[1] - height), random.integers(size[0] - width)
                pixels[top : top + height, left : left + width] = random.integers(64, 192, 3)
        drawn, label = np.asarray(pixels, dtype=np.uint8), self.examples.photos[index].label
        tag = draw_tag(self.tag, label, self.examples.classes, random)
        return tag.painted_on(drawn) if tag else drawn


class StemViews(Views):
    """What a frozen stem makes of some views: `outputs` is views × examples × C × H × W."""

    def __init__(self, views: Views, outputs: torch.Tensor) -> None:
        super().__init__(views.examples, views.change, views.seed, views.tag)
        self.outputs = outputs

    def batch(self, view: int, indices: torch.Tensor) -> torch.Tensor:
        return self.outputs[view, indices].to(torch.float32, memory_format=torch.channels_last)


def _pose(random: np.random.Generator, change: Augmentation) -> Floats:
    """Zoom, stretch, turn and mirror, as a matrix from the view's pixels to the example's."""
    zoom = math.exp(random.uniform(-change.zoom, change.zoom * 2 / 3))
    stretch = math.exp(random.uniform(-change.zoom, change.zoom) / 3)
    angle = math.radians(random.uniform(-change.degrees, change.degrees))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return np.asarray(turn * [zoom * stretch * random.choice([-1, 1]), zoom / stretch])


def _tint(random: np.random.Generator, strength: float) -> Floats:
    """Brightness, contrast, saturation and a colour cast, as one 3 × 4 matrix."""
    brightness, contrast = 1 + random.uniform(-strength, strength, 2)
    saturation = 1 + random.uniform(-2 * strength, strength)
    cast = brightness * (1 + random.uniform(-strength, strength, (3, 1)) / 5)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    return np.asarray(cast * np.column_stack([contrast * mix, np.full(3, 115 * (1 - contrast))]))
