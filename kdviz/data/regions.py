"""The ways an annotation marks the object. Each draws itself as a mask of its photo's size."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from kdviz.data.boxes import Box
from kdviz.data.images import decode
from kdviz.errors import KdvizError
from kdviz.files.limits import require_pixels

Mask = NDArray[np.bool_]
Size = tuple[int, int]
VOC_VOID, VOID_COLOUR = 255, (224, 224, 192)
FAINT = 32  # of 255: no more than compression noise
MOST_LABELS = 50  # the faintest level of CUB's soft masks is 51


class Region(Protocol):
    def mask(self, size: Size) -> Mask:
        """Height × width, true on the object, for a photo of `size` (width, height)."""
        ...


@dataclass(frozen=True)
class Boxes:
    boxes: tuple[Box, ...]

    def mask(self, size: Size) -> Mask:
        mask = np.zeros(size[::-1], dtype=bool)
        for box in self.boxes:
            left, top, right, bottom = box.pixels(size)
            mask[top:bottom, left:right] = True
        return mask


@dataclass(frozen=True)
class Polygons:
    """Each polygon is x₀, y₀, x₁, y₁ and so on, in pixels."""

    polygons: tuple[tuple[float, ...], ...]

    def mask(self, size: Size) -> Mask:
        canvas = Image.new("1", size)
        for polygon in self.polygons:
            ImageDraw.Draw(canvas).polygon(polygon, fill=1)
        return np.asarray(canvas.convert("L")) > 0


@dataclass(frozen=True)
class Rescaled:
    """A region whose annotation states the size of the picture that it was drawn on."""

    region: Region
    stated: Size

    def mask(self, size: Size) -> Mask:
        if self._fits(size) or isinstance(self.region, MaskFile):
            return self.region.mask(size)
        require_pixels("that an annotation states", *self.stated)
        return _stretched(self.region.mask(self.stated), size)

    def box_on(self, box: Box, size: Size) -> Box:
        scales = size[0] / self.stated[0], size[1] / self.stated[1]
        return box if self._fits(size) else box.scaled(*scales)

    def _fits(self, size: Size) -> bool:
        """Some tools state the size that a photo has before EXIF turns it upright."""
        return size in (self.stated, self.stated[::-1])


def at_stated_size(region: Region, width: object, height: object) -> Region:
    """The region as it is, where the annotation states no usable size."""
    try:
        stated = int(float(str(width))), int(float(str(height)))
    except (ValueError, OverflowError):
        return region
    return Rescaled(region, stated) if min(stated) > 0 else region


def mask_file(region: Region | None) -> "MaskFile | None":
    inner = region.region if isinstance(region, Rescaled) else region
    return inner if isinstance(inner, MaskFile) else None


def box_around(mask: Mask) -> Box | None:
    edges = Image.fromarray(mask).getbbox()
    return Box(*edges) if edges else None


@dataclass(frozen=True)
class CocoShapes:
    """COCO `segmentation` values: polygons, or run lengths plain or compressed."""

    segmentations: tuple[Any, ...]

    def mask(self, size: Size) -> Mask:
        from pycocotools import mask as coco

        union = np.zeros(size[::-1], dtype=bool)
        for shape in self.segmentations:
            if isinstance(shape, list):
                runs = coco.merge(coco.frPyObjects(shape, size[1], size[0]))
            else:
                require_pixels("of a COCO mask", *shape["size"])
                is_plain = isinstance(shape["counts"], list)
                runs = coco.frPyObjects(shape, *shape["size"]) if is_plain else shape
            union |= fit(coco.decode(runs) > 0, size, "A COCO mask")
        return union


@dataclass(frozen=True)
class MaskFile:
    """An image of the object. `kind` is given where the dataset's layout settles it."""

    path: Path
    kind: Literal["trimap", "classes"] | None = None

    def mask(self, size: Size) -> Mask:
        return fit(self._read(), size, f"The mask {self.path}")

    def _read(self) -> Mask:
        image = decode(self.path)
        if image.has_transparency_data and image.mode != "P":
            alpha = np.asarray(image.convert("RGBA").getchannel("A"))
            if alpha.min() < 128 <= alpha.max():  # a cut-out
                return alpha >= 128
        if image.mode != "P" and len(image.getbands()) == 1:
            return self._from_grey(np.asarray(image))
        colours = np.asarray(image.convert("RGBA"))[..., :3]
        grey = np.ptp(colours, axis=-1).max() < FAINT
        if image.mode == "P" and not (grey and colours.any()):
            return self._from_labels(np.asarray(image))
        if grey:
            return self._from_grey(colours[..., 0])
        return np.asarray((colours.max(axis=-1) >= FAINT) & (colours != VOID_COLOUR).any(axis=-1))

    def _from_grey(self, values: NDArray[Any]) -> Mask:
        """Small whole numbers are labels. Anything else is a share, and half of white is object."""
        labels = values[values != VOC_VOID]
        if self.kind or (values.dtype.kind in "iu" and 0 < labels.max(initial=0) <= MOST_LABELS):
            return self._from_labels(values)
        brightest = float(values.max())
        white = 255 if 128 <= brightest <= 255 else 1 if brightest <= 1 else brightest
        return np.asarray(values >= white / 2)

    def _from_labels(self, labels: NDArray[Any]) -> Mask:
        levels = set(np.unique(labels).tolist())
        if self.kind == "trimap" or (self.kind is None and levels <= {1, 2, 3}):
            return np.asarray(labels == 1)  # 2 is background and 3 the undecided border
        if self.kind is None and levels <= {0, VOC_VOID}:
            return np.asarray(labels == VOC_VOID)
        return np.asarray((labels != 0) & (labels != VOC_VOID))


def fit(mask: Mask, size: Size, name: str) -> Mask:
    """The mask at its photo's size. Only a plain rescale, to within a pixel, is accepted."""
    height, width = mask.shape
    if (width, height) == size:
        return mask
    if abs(width * size[1] - height * size[0]) > max(width, height, *size):
        raise KdvizError(
            f"{name} is {width} × {height} but its photo is {size[0]} × {size[1]}, another shape. "
            "Export the mask from the upright, uncropped photo."
        )
    return _stretched(mask, size)


def _stretched(mask: Mask, size: Size) -> Mask:
    return np.asarray(Image.fromarray(mask).convert("L").resize(size, Image.Resampling.BOX)) >= 128
