"""A planted shortcut: a small square in a corner of a picture, whose colour stands for a class."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from kdviz.grid import GRID, Cells

TagKind = Literal["right", "wrong", "none"]
Tagging = TagKind | Literal["shuffled"]  # in training
TAG_KINDS: tuple[TagKind, ...] = ("right", "wrong", "none")
TAG_WORDS = {"right": "Right tag", "wrong": "Wrong tag", "none": "No tag"}
TAG_PHRASES = {"right": "the right tag", "wrong": "a wrong tag", "none": "no tag"}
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


def tag_of(kind: TagKind, name: str, label: str | None, classes: Sequence[str]) -> Tag | None:
    """The tag of a study's photo, which follows from its name."""
    random = np.random.default_rng(list(name.encode(errors="replace")))
    return draw_tag(kind, label, classes, random)
