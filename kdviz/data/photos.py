"""A photo with its annotation. Picture and mask are cut by one crop, so they share one geometry."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from kdviz.data.boxes import Box
from kdviz.data.images import open_picture, upright_size
from kdviz.data.regions import Mask, Region
from kdviz.data.tags import Tag


@dataclass(frozen=True)
class Photo:
    """`box` bounds the object; `crop` is the part that networks see, or None for all of it."""

    name: str
    path: Path
    label: str | None = None
    region: Region | None = field(default=None, compare=False)
    box: Box | None = None
    crop: Box | None = None
    credit: str = ""
    tag: Tag | None = None

    def picture(self) -> Image.Image:
        picture = open_picture(self.path)
        if self.crop:
            picture = picture.crop(self.crop.pixels(picture.size))
        return Image.fromarray(self.tag.painted_on(np.asarray(picture))) if self.tag else picture

    def mask(self) -> Mask | None:
        """The object within the crop, or None where the photo has no annotation."""
        if self.region is None:
            return None
        size = upright_size(self.path)
        left, top, right, bottom = self.crop.pixels(size) if self.crop else (0, 0, *size)
        return self.region.mask(size)[top:bottom, left:right]
