"""Rectangles on a photo."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Self

from kdviz.errors import KdvizError


@dataclass(frozen=True)
class Box:
    """Edges in pixels from the top left corner: pixel 0 spans 0 to 1. It may overhang the photo."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def from_xywh(cls, x: float, y: float, width: float, height: float) -> Self:
        return cls(x, y, x + width, y + height)

    @classmethod
    def from_voc(cls, xmin: float, ymin: float, xmax: float, ymax: float) -> Self:
        """VOC counts pixels from 1 and includes both corners."""
        return cls(xmin - 1, ymin - 1, xmax, ymax)

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> Self:
        lefts, tops, rights, bottoms = zip(*map(astuple, boxes), strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def grown(self, factor: float) -> Self:
        """The box with the same centre and `factor` times the width and height."""
        dx = (self.right - self.left) * (factor - 1) / 2
        dy = (self.bottom - self.top) * (factor - 1) / 2
        return type(self)(self.left - dx, self.top - dy, self.right + dx, self.bottom + dy)

    def scaled(self, x: float, y: float) -> Self:
        return type(self)(self.left * x, self.top * y, self.right * x, self.bottom * y)

    def pixels(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Whole-pixel edges, clipped to a photo of `size` (width, height)."""
        left, right = (_nearest(x, size[0]) for x in (self.left, self.right))
        top, bottom = (_nearest(y, size[1]) for y in (self.top, self.bottom))
        if left >= right or top >= bottom:
            raise KdvizError(
                f"The box from ({self.left:g}, {self.top:g}) to ({self.right:g}, {self.bottom:g}) "
                f"covers nothing of its {size[0]} × {size[1]} photo. Correct the annotation."
            )
        return left, top, right, bottom


def _nearest(edge: float, limit: int) -> int:
    return math.floor(min(limit, max(0, edge)) + 0.5)
