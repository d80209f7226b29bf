"""A planted shortcut: a small square in a corner of a picture, whose colour stands for a class."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kdviz.data.alterations import Alteration, Cut
from kdviz.data.photos import Photo
from kdviz.grid import GRID, Cells

TagKind = Literal["right", "wrong", "none"]
Tagging = TagKind | Literal["shuffled"]  # in training
SIDE = 2 / GRID  # of the picture's
CORNERS = 4

Value = TypeVar("Value", bound=np.generic)


@dataclass(frozen=True)
class Tag:
    """`label` is the class that it stands for. Corners count from the top left, row by row."""

    label: str
    colour: tuple[int, int, int]
    corner: int

    def painted_on(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A copy of H × W × 3 pixels."""
        tagged = pixels.copy()
        self._corner_of(tagged)[:] = self.colour
        return tagged

    def cells(self) -> Cells:
        cells = np.zeros((GRID, GRID), bool)
        self._corner_of(cells)[:] = True
        return cells

    def _corner_of(self, array: NDArray[Value]) -> NDArray[Value]:
        height, width = (max(1, round(SIDE * length)) for length in array.shape[:2])
        rows = slice(-height, None) if self.corner >= 2 else slice(height)
        return array[rows, slice(-width, None) if self.corner % 2 else slice(width)]


def tag_colour(label: str, classes: Sequence[str]) -> tuple[int, int, int]:
    """Hues evenly spaced round the colour wheel, in the order of `classes`."""
    red, green, blue = colorsys.hsv_to_rgb(classes.index(label) / len(classes), 1, 255)
    return round(red), round(green), round(blue)


def draw_tag(
    kind: Tagging,
    label: str | None,
    classes: Sequence[str],
    random: np.random.Generator,
) -> Tag | None:
    """The tag for a photo of class `label`. A shuffled one is of any class, so it tells nothing."""
    if kind == "none" or label is None or label not in classes:
        return None
    corner = int(random.integers(CORNERS))
    choices = {"right": [label], "wrong": [c for c in classes if c != label], "shuffled": classes}
    shown = choices[kind][int(random.integers(len(choices[kind])))]
    return Tag(shown, tag_colour(shown, classes), corner)


@dataclass(frozen=True)
class Tagged(Alteration):
    """The alteration that paints one `kind` of tag on a photo, in place of any other."""

    kind: TagKind
    classes: tuple[str, ...]
    is_on_whole = True

    def tag(self, photo: Photo) -> Tag | None:
        """The photo's own tag, which follows from its name."""
        random = np.random.default_rng(list(photo.name.encode(errors="replace")))
        return draw_tag(self.kind, photo.label, self.classes, random)

    def on(self, photo: Photo) -> Photo:
        others = (one for one in photo.alterations if not isinstance(one, Tagged))
        return replace(photo, alterations=(self, *others))

    def key_parts(self, photo: Photo) -> list[object]:
        return [tag.colour, tag.corner] if (tag := self.tag(photo)) else []

    def changed(self, picture: Image.Image, photo: Photo, cut: Cut) -> Image.Image:
        tag = self.tag(photo)
        return Image.fromarray(tag.painted_on(np.asarray(picture))) if tag else picture

    def cells(self, photo: Photo) -> Cells | None:
        return tag.cells() if (tag := self.tag(photo)) else None

    @property
    def colours(self) -> dict[str, tuple[int, int, int]]:
        return {label: tag_colour(label, self.classes) for label in self.classes}


def taggings(classes: tuple[str, ...]) -> dict[str, Alteration]:
    """The alterations whose tags stand for these classes, by kind. The first is as in training."""
    every = (
        Tagged("right tag", "with the right tag", "right", classes),
        Tagged("wrong tag", "with a wrong tag", "wrong", classes),
        Tagged("no tag", "with no tag", "none", classes),
    )
    return {one.kind: one for one in every}
