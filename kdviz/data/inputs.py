"""How a photo becomes a network's input, and the part of it that several networks all see."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kdviz.data.images import Channels, InputSize, Numbers, normalise, sides, size_words
from kdviz.errors import KdvizError

Fit = float | Literal["squeeze"]  # a number is the share of the shorter side that a crop keeps
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"]
Edges = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


@dataclass(frozen=True)
class InputSpec:
    """A network's evaluation input. With no `fit`, it takes only photos that have its size.

    `mean` and `std` are for pixels from 0 to 1, in the order of `channels`. One of each means grey.
    """

    size: InputSize
    fit: Fit | None
    interpolation: Interpolation
    channels: Channels
    mean: Numbers
    std: Numbers

    def fitted(self, picture: Image.Image) -> Image.Image:
        """The whole photo, resized and cropped as the network was evaluated."""
        height, width = sides(self.size)
        if self.fit is None and picture.size != (width, height):
            raise KdvizError(
                f"A photo is {picture.width} × {picture.height}, and the network takes "
                f"{size_words(self.size)}. Say how photos are brought to that size, with `fit`."
            )
        if not isinstance(self.fit, float):
            return self.squeezed(picture)
        scaled = _scaled_size(picture.size, self.size, self.fit)
        left, top = round((scaled[0] - width) / 2), round((scaled[1] - height) / 2)
        return picture.resize(scaled, self._filter).crop((left, top, left + width, top + height))

    def squeezed(self, picture: Image.Image) -> Image.Image:
        """All of the picture at the input's size, so that the grid covers all of it."""
        return picture.resize(sides(self.size)[::-1], self._filter)

    def for_outputs(self, picture: Image.Image) -> NDArray[np.float32]:
        """The evaluation input, C × H × W, of a whole photo."""
        return self._normalised(self.fitted(self._coloured(picture)))

    def for_maps(self, view: Image.Image) -> NDArray[np.float32]:
        """The input, C × H × W, of a picture that is cut to the study's `View` already."""
        return self._normalised(self.squeezed(self._coloured(view)))

    @property
    def key_parts(self) -> list[object]:
        """What identifies it in stored keys. What format 1 could not vary adds nothing."""
        parts: list[object] = [self.size, self.mean, self.std]
        parts += [] if self.channels == "RGB" else [self.channels]
        if (self.fit or "squeeze", self.interpolation) != ("squeeze", "bilinear"):
            parts += [self.fit, self.interpolation]
        return parts

    @property
    def _filter(self) -> Image.Resampling:
        return Image.Resampling[self.interpolation.upper()]

    def _coloured(self, picture: Image.Image) -> Image.Image:
        return picture.convert("L") if len(self.mean) == 1 else picture

    def _normalised(self, picture: Image.Image) -> NDArray[np.float32]:
        return normalise(picture, self.size, self.mean, self.std, self.channels)


@dataclass(frozen=True)
class View:
    """The part of a photo that every one of several networks sees. Maps are made on it.

    crops: for each shape of input that is cropped, its height over its width and the tightest fit.
    """

    crops: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, inputs: Iterable[InputSpec]) -> Self | None:
        """None where each of them sees the whole photo."""
        tightest: dict[float, float] = {}
        for one in inputs:
            if isinstance(one.fit, float):
                height, width = sides(one.size)
                tightest[height / width] = min(one.fit, tightest.get(height / width, 1.0))
        return cls(tuple(sorted(tightest.items()))) if tightest else None

    def edges(self, size: tuple[int, int]) -> Edges:
        """The view's place in a photo of `size` (width, height)."""
        width = min(fit * min(size[0], size[1] / aspect) for aspect, fit in self.crops)
        height = min(fit * min(size[0] * aspect, size[1]) for aspect, fit in self.crops)
        columns, rows = max(1, round(width)), max(1, round(height))
        left, top = (size[0] - columns) // 2, (size[1] - rows) // 2
        return left, top, left + columns, top + rows


def viewed(picture: Image.Image, view: View | None) -> Image.Image:
    """The part of a whole photo that lies in the view."""
    return picture.crop(view.edges(picture.size)) if view else picture


def _scaled_size(photo: tuple[int, int], size: InputSize, fit: float) -> tuple[int, int]:
    """The width and height that a photo is scaled to before its centre is cropped."""
    height, width = (math.floor(side / fit + 1e-6) for side in sides(size))
    if photo[0] * height <= photo[1] * width:
        return width, int(width * photo[1] / photo[0])
    return int(height * photo[0] / photo[1]), height
