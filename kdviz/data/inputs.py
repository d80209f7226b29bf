"""How a photo becomes a network's input, and the part of it that several networks all see."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kdviz.data.images import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Channels,
    InputSize,
    Numbers,
    sides,
    size_words,
)
from kdviz.errors import KdvizError

Fit = float | str  # as `plain_fit` spells it
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"]
Resizer = Literal["transformers"]
Edges = tuple[int, int, int, int]  # left, top, right and bottom, in pixels

SQUEEZE, BORDER, SQUASH = "squeeze", "border", "squash:"
LEAST_SHARE, MOST_SHARE = 0.25, 1.25  # a few of timm's networks have a crop that pads
PRESETS: dict[str, dict[str, Any]] = {
    "imagenet": {
        "fit": 0.875,
        "interpolation": "bilinear",
        "channels": "RGB",
        "mean": IMAGENET_MEAN,
        "std": IMAGENET_STD,
    }
}


def plain_fit(value: object) -> Fit:
    """The one spelling of a fit. Raises ValueError for anything else than these:

    0.875 or 224/256: the share of the shorter side that a centre crop keeps.
    squeeze: the whole photo, whatever its shape.
    squash:0.875: that share of the width and of the height, as timm's crop mode of that name.
    border: the whole photo in its own shape, padded with the mean colour.
    """
    text = str(value).strip().lower()
    if text in (SQUEEZE, BORDER):
        return text
    above, _, below = text.removeprefix(SQUASH).partition("/")
    try:
        share = float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        share = math.nan
    if not LEAST_SHARE <= share <= MOST_SHARE:
        raise ValueError(
            f"a fit is {SQUEEZE}, or the share that a centre crop keeps, such as 0.875 or 224/256, "
            f"not {value!r}"
        )
    if text.startswith(SQUASH):
        return SQUEEZE if share == 1 else f"{SQUASH}{share}"
    return share


@dataclass(frozen=True)
class InputSpec:
    """A network's evaluation input. With no `fit`, it takes only photos that have its size.

    `mean` and `std` are for pixels from 0 to 1, in the order of `channels`. One of each means grey.
    With no `resizer`, the pixels are those that torchvision and timm make of a Pillow picture.
    Hugging Face's processors resize a tensor instead, and round the crop's place down.
    """

    size: InputSize
    fit: Fit | None
    interpolation: Interpolation
    channels: Channels
    mean: Numbers
    std: Numbers
    resizer: Resizer | None = None

    def shrunk(self, picture: Image.Image) -> Image.Image:
        """The whole photo, resized for the input but not cropped. A smaller one stays as it is."""
        size = self._scaled_size(picture.size)
        is_larger = self.fit is not None and math.prod(picture.size) > math.prod(size)
        return self._resized(picture, size) if is_larger else picture

    def fitted(self, picture: Image.Image, size: tuple[int, int] | None = None) -> Image.Image:
        """The whole photo, resized and cropped as the network was evaluated.

        If the picture has been `shrunk`, `size` is the width and height that it had before.
        """
        height, width = sides(self.size)
        if self.fit is None and picture.size != (width, height):
            raise KdvizError(
                f"A photo is {picture.width} × {picture.height}, and the network takes "
                f"{size_words(self.size)}. Say how photos are brought to that size, with `fit`."
            )
        scaled = self._resized(picture, self._scaled_size(size or picture.size))
        if scaled.size == (width, height):
            return scaled
        left, top = self._margin(scaled.width - width), self._margin(scaled.height - height)
        fill = tuple(round(255 * value) for value in self.mean) if self.fit == BORDER else 0
        cropped = Image.new(scaled.mode, (width, height), fill)
        cropped.paste(scaled, (-left, -top))
        return cropped

    def squeezed(self, picture: Image.Image) -> Image.Image:
        """All of the picture at the input's size, so that the grid covers all of it."""
        return self._resized(picture, sides(self.size)[::-1])

    def normalised(self, small: Image.Image) -> NDArray[np.float32]:
        """The input, C × H × W, of a picture that is `fitted` or `squeezed` already."""
        pixels = np.atleast_3d(np.asarray(small)).transpose(2, 0, 1)
        values = pixels[:: -1 if self.channels == "BGR" else 1].astype(np.float32, order="C")
        mean, std = (np.array(v, np.float32)[:, None, None] for v in (self.mean, self.std))
        return np.asarray((values / np.float32(255) - mean) / std)

    def for_outputs(self, picture: Image.Image) -> NDArray[np.float32]:
        """The evaluation input, C × H × W, of a whole photo."""
        return self.normalised(self.fitted(picture))

    def for_maps(self, view: Image.Image) -> NDArray[np.float32]:
        """The input, C × H × W, of a picture that is cut to the study's `View` already."""
        return self.normalised(self.squeezed(view))

    @property
    def share(self) -> float:
        """The share of a side that the crop keeps."""
        if self.fit in (None, SQUEEZE, BORDER):
            return 1.0
        return float(str(self.fit).removeprefix(SQUASH))

    @property
    def shorter_side(self) -> int:
        """The shorter side of a large photo once it is `shrunk`, in pixels."""
        return min(self._before_crop)

    @property
    def fit_words(self) -> str:
        """What is done to a photo, for its user to check."""
        if self.fit is None:
            return "none, as the photos have that size"
        height, width = self._before_crop
        if self.fit == BORDER:
            return "all of the photo, with a border"
        if self.fit == SQUEEZE:
            return "all of the photo, squeezed"
        if isinstance(self.fit, str):
            return f"the centre, after squeezing to {height} × {width} px"
        scaled = f"the shorter side to {height}" if height == width else f"to {height} × {width}"
        return f"the centre, after resizing {scaled} px"

    @property
    def key_parts(self) -> list[object]:
        """What identifies it in stored keys. What format 1 could not vary adds nothing."""
        parts: list[object] = [self.size, self.mean, self.std]
        parts += [] if self.channels == "RGB" else [self.channels]
        if (self.fit or SQUEEZE, self.interpolation, self.resizer) != (SQUEEZE, "bilinear", None):
            parts += [self.fit, self.interpolation, self.resizer]
        return parts

    @property
    def _before_crop(self) -> tuple[int, int]:
        """The least height and width of the resized photo. 64 / (64 / 72) must not floor to 71."""
        height, width = (math.floor(side / self.share + 1e-6) for side in sides(self.size))
        return height, width

    def _scaled_size(self, photo: tuple[int, int]) -> tuple[int, int]:
        """The width and height that a photo is resized to before its centre is cropped."""
        height, width = self._before_crop
        if self.fit != BORDER and not isinstance(self.fit, float):
            return width, height
        if self.fit != BORDER and height == width:  # as torchvision's Resize
            return width * photo[0] // min(photo), height * photo[1] // min(photo)
        ratio = (max if self.fit == BORDER else min)(photo[0] / width, photo[1] / height)
        return max(1, round(photo[0] / ratio)), max(1, round(photo[1] / ratio))

    def _margin(self, spare: int) -> int:
        """What is cut before the centre, of `spare` pixels. It is negative where they lack."""
        return int(spare / 2) if self.resizer or spare < 0 else round(spare / 2)

    def _resized(self, picture: Image.Image, size: tuple[int, int]) -> Image.Image:
        picture = picture.convert("L") if len(self.mean) == 1 else picture
        if not self.resizer:
            return picture.resize(size, Image.Resampling[self.interpolation.upper()])
        from torchvision.transforms.v2 import InterpolationMode, functional

        mode = InterpolationMode(self.interpolation.replace("nearest", "nearest-exact"))
        pixels = functional.resize(functional.pil_to_tensor(picture), [size[1], size[0]], mode)
        return Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy())


@dataclass(frozen=True)
class View:
    """The part of a photo that every one of several networks sees. Maps are made on it.

    crops: for each shape of crop, its height over its width and the least share that is kept.
        A shape of 0 is the photo's own.
    """

    crops: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, inputs: Iterable[InputSpec]) -> Self | None:
        """The view that these inputs share, or None where each sees the whole photo."""
        tightest: dict[float, float] = {}
        for one in inputs:
            if isinstance(one.fit, float) or one.share < 1:
                height, width = sides(one.size)
                shape = height / width if isinstance(one.fit, float) else 0.0
                tightest[shape] = min(one.share, tightest.get(shape, 1.0))
        return cls(tuple(sorted(tightest.items()))) if tightest else None

    def edges(self, size: tuple[int, int]) -> Edges:
        """The view's place in a photo of `size` (width, height)."""
        crops = [(shape or size[1] / size[0], share) for shape, share in self.crops]
        width = min(share * min(size[0], size[1] / shape) for shape, share in crops)
        height = min(share * min(size[0] * shape, size[1]) for shape, share in crops)
        columns, rows = max(1, round(width)), max(1, round(height))
        left, top = (size[0] - columns) // 2, (size[1] - rows) // 2
        return left, top, left + columns, top + rows


def viewed(picture: Image.Image, view: View | None) -> Image.Image:
    """The part of a whole photo that lies in the view."""
    return picture.crop(view.edges(picture.size)) if view else picture
