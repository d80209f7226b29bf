"""Alterations: fixed changes to a picture, which show what a network depends on.

An alteration acts on the photo as a network gets it: shrunk for its input, but not yet cropped,
and never enlarged. Lengths are shares of that picture's shorter side. So the noise on a large
photo is not averaged away, and the blur of a small one is not lost in its enlargement.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from kdviz.data.regions import Mask
from kdviz.grid import Cells

if TYPE_CHECKING:
    from kdviz.data.photos import Photo

VERSION = 1  # raise it with any change to what an alteration does
BLUR_RADIUS = 1 / 64  # of the side, as a Gaussian's standard deviation
RESOLUTION = 1 / 4  # of the pixels along each side
NOISE_LEVELS = 20  # of 255, as a standard deviation
BRIGHTNESS = 0.35
JPEG_QUALITY = 15
RIM = 1 / 40  # of the side. So much around an object is painted out with it


@dataclass(frozen=True)
class Cutout:
    """A photo and its object. `mask` reads the whole photo's, which `identity` changes with."""

    photo: "Photo"
    identity: str
    mask: Callable[[], Mask | None] = field(compare=False, repr=False)

    def on(self, picture: Image.Image) -> Image.Image:
        """The mask at the size of a picture of the photo, with 255 for the object."""
        mask = self.mask()
        drawn = Image.new("L", (1, 1)) if mask is None else Image.fromarray(mask).convert("L")
        return drawn.resize(picture.size, Image.Resampling.BOX)


# Gives a cutout's picture, as a network gets it, and the mask of that.
Cut = Callable[[Cutout], tuple[Image.Image, Image.Image]]


@dataclass(frozen=True)
class Alteration:
    """One change to a picture.

    name: in tables and addresses. words: follow "photos" in a sentence.
    is_on_whole: it is made to the whole photo, as that is read, and not to the shrunk one.
    is_per_pixel: it looks weaker on a picture with more pixels.
    """

    name: str
    words: str
    is_per_pixel: bool = field(default=False, kw_only=True)
    is_on_whole: ClassVar[bool] = False

    @property
    def title(self) -> str:
        return "JPEG" if self.name == "jpeg" else self.name.capitalize()

    def on(self, photo: "Photo") -> "Photo":
        """The altered photo, which has keys of its own."""
        return replace(photo, alterations=(*photo.alterations, self))

    def key_parts(self, photo: "Photo") -> list[object]:
        """What it adds to a photo's key."""
        return [self.name, VERSION]

    def changed(self, picture: Image.Image, photo: "Photo", cut: Cut) -> Image.Image:
        """The altered copy of an RGB picture of the photo."""
        raise NotImplementedError

    def moved(self, mask: Mask) -> Mask:
        """Where a mask, or its cells, lie on the altered picture."""
        return mask

    def cells(self, photo: "Photo") -> Cells | None:
        """The cells that it paints, if it paints a few."""
        return None

    @property
    def colours(self) -> dict[str, tuple[int, int, int]]:
        """The colours that it paints, by what they stand for."""
        return {}

    @property
    def sources(self) -> tuple["Photo", ...]:
        """The photos whose masks it reads."""
        return ()


@dataclass(frozen=True)
class Filter(Alteration):
    """An alteration that needs nothing but the pixels."""

    change: Callable[[Image.Image], Image.Image] = field(compare=False, repr=False)

    def changed(self, picture: Image.Image, photo: "Photo", cut: Cut) -> Image.Image:
        return self.change(picture)


class Noise(Alteration):
    """Gaussian noise in each pixel and channel, which follows from the photo's content."""

    def changed(self, picture: Image.Image, photo: "Photo", cut: Cut) -> Image.Image:
        pixels, random = np.asarray(picture), np.random.default_rng(list(photo.digest.encode()))
        noisy = pixels + NOISE_LEVELS * random.standard_normal(pixels.shape, np.float32)
        return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


class Mirror(Alteration):
    def changed(self, picture: Image.Image, photo: "Photo", cut: Cut) -> Image.Image:
        return ImageOps.mirror(picture)

    def moved(self, mask: Mask) -> Mask:
        return mask[:, ::-1]


@dataclass(frozen=True)
class Masked(Alteration):
    """An alteration of one photo's foreground. It is made once it has been given its `cutouts`.

    With the photo's own alone, the object is painted out. With another's too, the object is set
    on that photo, whose own object is painted out.
    """

    cutouts: tuple[Cutout, ...] = ()

    def of(self, *cutouts: Cutout) -> "Masked":
        return replace(self, cutouts=cutouts)

    def key_parts(self, photo: "Photo") -> list[object]:
        return [self.name, VERSION, [[one.photo.whole_key, one.identity] for one in self.cutouts]]

    def changed(self, picture: Image.Image, photo: "Photo", cut: Cut) -> Image.Image:
        own, *others = map(cut, self.cutouts)
        if not others:
            return painted_out(*own)
        background = painted_out(*others[0]).resize(picture.size, Image.Resampling.BILINEAR)
        return Image.composite(picture, background, own[1])

    @property
    def sources(self) -> tuple["Photo", ...]:
        return tuple(one.photo for one in self.cutouts)


def painted_out(picture: Image.Image, mask: Image.Image) -> Image.Image:
    """Fill the object and a rim with the colours around it, so that no silhouette stands out."""
    kept = mask.filter(ImageFilter.BoxBlur(max(1, round(RIM * min(picture.size)))))
    kept = kept.point([255] + [0] * 255)
    around = Image.merge("RGBA", [*picture.split(), kept]).resize((16, 16), Image.Resampling.BOX)
    fill = around.resize((1, 1), Image.Resampling.BOX).convert("RGB")
    for side in (2, 4, 8, 16):  # each finer level covers the coarser, where it has any pixels
        level = around.resize((side, side), Image.Resampling.BOX)
        fill = fill.resize(level.size, Image.Resampling.BILINEAR)
        fill.paste(level, mask=level)
    return Image.composite(picture, fill.resize(picture.size, Image.Resampling.BILINEAR), kept)


def _grey(picture: Image.Image) -> Image.Image:
    return picture.convert("L").convert("RGB")


def _blurred(picture: Image.Image) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(BLUR_RADIUS * min(picture.size)))


def _coarse(picture: Image.Image) -> Image.Image:
    width, height = (max(1, round(RESOLUTION * side)) for side in picture.size)
    small = picture.resize((width, height), Image.Resampling.BOX)
    return small.resize(picture.size, Image.Resampling.BILINEAR)


def _dark(picture: Image.Image) -> Image.Image:
    return picture.point(_DARKER)


def _compressed(picture: Image.Image) -> Image.Image:
    picture.save(file := io.BytesIO(), "jpeg", quality=JPEG_QUALITY)
    return Image.open(file, formats=["jpeg"]).convert("RGB")


_DARKER = 3 * [round(BRIGHTNESS * level) for level in range(256)]

GREY = Filter("grey", "in grey", _grey)
BLUR = Filter("blur", "blurred", _blurred)
LOW_RESOLUTION = Filter("low resolution", "at low resolution", _coarse, is_per_pixel=True)
NOISE = Noise("noise", "with noise", is_per_pixel=True)
DARK = Filter("dark", "darkened", _dark)
JPEG = Filter("jpeg", "as poor JPEGs", _compressed, is_per_pixel=True)
MIRROR = Mirror("mirror", "mirrored")
SWAPPED = Masked("background swapped", "on another background")
PAINTED_OUT = Masked("object painted out", "with the object painted out")

OF_ANY_PHOTO: tuple[Alteration, ...] = (GREY, BLUR, LOW_RESOLUTION, NOISE, DARK, JPEG, MIRROR)
