"""A photo with its annotation. Picture and mask are cut by one crop, so they share one geometry."""

from dataclasses import astuple, dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np
from PIL import Image

from kdviz.data.alterations import Alteration, Cut, Cutout
from kdviz.data.boxes import Box
from kdviz.data.images import open_picture, upright_size
from kdviz.data.inputs import View, viewed
from kdviz.data.regions import Mask, Region, upright
from kdviz.files.digests import key

PLACEHOLDER_SIDE, PLACEHOLDER_COLOUR = 224, (128, 128, 128)
SHOWN_SIDE = 224  # the shorter side of an altered photo that is shown, and is no network's input


class Packed(Protocol):
    """A photo that lies within a dataset's file. It must pickle, to reach a worker."""

    @property
    def digest(self) -> str:
        """The digest of the photo's own content, when it was listed."""
        ...

    @property
    def is_exact(self) -> bool:
        """Whether `open` gives the photo itself, and not a preview that is only for showing."""
        ...

    def open(self) -> Image.Image:
        """The upright RGB picture. It is an error if that no longer has the digest."""
        ...


@dataclass(frozen=True)
class HeldPicture:
    """A picture that lies in memory, such as an upload. It serves as a `Packed` one."""

    digest: str
    picture: Image.Image
    is_exact: ClassVar[bool] = True

    def open(self) -> Image.Image:
        return self.picture


@dataclass(frozen=True)
class Photo:
    """One photo of a study.

    box: bounds the object. crop: the part that networks are given, or None for all of it.
    alterations: are made in this order, and those `is_on_whole` come first.
    view: the part of that which every network sees, and which maps are made on.
    packed: where the photo is no file of its own. `path` is then the file that holds it.
    is_there: false for a photo that a study only remembers. It counts, and has no picture.
    digest: of its file. A study fills that in, and its results go by it.
    is_main: false for an object that is not of the class that covers most of its file.
    """

    name: str
    path: Path
    label: str | None = None
    region: Region | None = field(default=None, compare=False)
    box: Box | None = None
    crop: Box | None = None
    credit: str = ""
    alterations: tuple[Alteration, ...] = ()
    view: View | None = None
    packed: Packed | None = field(default=None, compare=False)
    is_there: bool = True
    digest: str = ""
    is_main: bool = field(default=True, compare=False)

    @cached_property
    def whole_key(self) -> str:
        """Identifies the `whole` picture, which outputs are of."""
        crop = self.crop and [round(float(edge), 3) for edge in astuple(self.crop)]
        parts = (part for one in self.alterations for part in one.key_parts(self))
        return key(self.digest, crop, *parts)

    @property
    def source(self) -> "Photo":
        """The photo as it is read, before the alterations that are made once it is shrunk."""
        early = tuple(one for one in self.alterations if one.is_on_whole)
        return self if early == self.alterations else replace(self, alterations=early)

    @property
    def has_picture(self) -> bool:
        """Whether it is there, with every photo that its alterations take pixels from."""
        sources = (source for one in self.alterations for source in one.sources)
        return self.is_there and all(source.is_there for source in sources)

    @cached_property
    def key(self) -> str:
        """Identifies the `picture`, which maps are of."""
        return key(self.whole_key, self.view.crops) if self.view else self.whole_key

    def whole(self, side: int = SHOWN_SIDE) -> Image.Image:
        """The picture that a network's own evaluation input is made from.

        One that is altered once it is shrunk has at most `side` pixels on its shorter side.
        """
        if not self.is_there:
            return Image.new("RGB", (PLACEHOLDER_SIDE, PLACEHOLDER_SIDE), PLACEHOLDER_COLOUR)
        if self.source is not self:
            return self.altered(_shrunk(self.source, side), partial(_cut, side))
        picture = self.packed.open() if self.packed else open_picture(self.path)
        if self.crop:
            picture = picture.crop(self.crop.pixels(picture.size))
        for one in self.alterations:
            picture = one.changed(picture, self, partial(_cut, side))
        return picture

    def altered(self, shrunk: Image.Image, cut: Cut) -> Image.Image:
        """Make the remaining alterations to a shrunk picture of the `source`."""
        for one in self.alterations:
            shrunk = shrunk if one.is_on_whole else one.changed(shrunk.convert("RGB"), self, cut)
        return shrunk

    def picture(self, side: int = SHOWN_SIDE) -> Image.Image:
        """The picture that maps, masks and overlays lie on."""
        return viewed(self.whole(side), self.view)

    def whole_size(self) -> tuple[int, int]:
        """The width and height of the `source`, with no decoding where that can be avoided."""
        if self.packed or not self.is_there:
            return self.source.whole().size
        size = upright_size(self.path)
        left, top, right, bottom = self.crop.pixels(size) if self.crop else (0, 0, *size)
        return right - left, bottom - top

    def mask(self) -> Mask | None:
        """The object within the view, or None where the photo has no annotation."""
        if self.region is None:
            return None
        size = self.packed.open().size if self.packed else upright_size(self.path)
        left, top, right, bottom = self.crop.pixels(size) if self.crop else (0, 0, *size)
        whole = upright(self.region, self.box, self.path).mask(size)[top:bottom, left:right]
        return np.asarray(viewed(Image.fromarray(whole), self.view)) if self.view else whole


@lru_cache(maxsize=4)  # a photo's alterations share its decoding, and that of its background
def _shrunk(photo: Photo, side: int) -> Image.Image:
    whole = photo.whole()
    share = min(1, side / min(whole.size))
    return whole.resize((round(share * whole.width), round(share * whole.height)))


def _cut(side: int, cutout: Cutout) -> tuple[Image.Image, Image.Image]:
    picture = _shrunk(cutout.photo, side)
    return picture, cutout.on(picture)
