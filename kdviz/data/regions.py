"""The ways an annotation marks the object. Each draws itself as a mask of its photo's size."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from kdviz.data.boxes import Box
from kdviz.data.images import decode, exif_orientation, upright_size
from kdviz.errors import KdvizError
from kdviz.files.limits import require_pixels

Mask = NDArray[np.bool_]
PictureSize = tuple[int, int]
VOC_VOID, VOID_COLOUR = 255, (224, 224, 192)
FAINT = 32  # of 255: no more than compression noise
MOST_LABELS = 50  # the faintest level of CUB's soft masks is 51
QUARTER_TURNS = {  # by their EXIF numbers
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Region(Protocol):
    def mask(self, size: PictureSize) -> Mask:
        """Height × width, true on the object, for a photo of `size` (width, height)."""
        ...


@dataclass(frozen=True)
class Boxes:
    boxes: tuple[Box, ...]

    def mask(self, size: PictureSize) -> Mask:
        mask = np.zeros(size[::-1], dtype=bool)
        for box in self.boxes:
            left, top, right, bottom = box.pixels(size)
            mask[top:bottom, left:right] = True
        return mask


@dataclass(frozen=True)
class Polygons:
    """Each polygon is x₀, y₀, x₁, y₁ and so on, in pixels."""

    polygons: tuple[tuple[float, ...], ...]

    def mask(self, size: PictureSize) -> Mask:
        canvas = Image.new("1", size)
        for polygon in self.polygons:
            ImageDraw.Draw(canvas).polygon(polygon, fill=1)
        return np.asarray(canvas.convert("L")) > 0


@dataclass(frozen=True)
class Stated:
    """A region whose annotation states the size of the picture that it was drawn on.

    `orientation` is the EXIF turn that still has to be made, as `upright` finds it.
    """

    region: Region
    stated: PictureSize
    orientation: int = 1

    def mask(self, size: PictureSize) -> Mask:
        if isinstance(self.region, MaskFile) or (self.orientation == 1 and self._fits(size)):
            return self.region.mask(size)
        require_pixels("that an annotation states", *self.stated)
        return _stretched(_turned(self.region.mask(self.stated), self.orientation), size)

    def box_on(self, box: Box, size: PictureSize) -> Box:
        if self.orientation == 1 and self._fits(size):
            return box
        unit = box.scaled(1 / self.stated[0], 1 / self.stated[1])
        if self.orientation == 1:
            return box.scaled(size[0] / self.stated[0], size[1] / self.stated[1])
        across, down = (unit.top, unit.bottom), (unit.left, unit.right)
        left, right = sorted(1 - x if self.orientation in (6, 7) else x for x in across)
        top, bottom = sorted(1 - y if self.orientation in (7, 8) else y for y in down)
        return Box(left, top, right, bottom).scaled(*size)

    def _fits(self, size: PictureSize) -> bool:
        """Whether it is the photo's size. Some tools swap the width and the height."""
        return size in (self.stated, self.stated[::-1])


def upright(region: Region, box: Box | None, path: Path) -> Region:
    """The region of the photo at `path`, turned with it if it was drawn before the EXIF turn.

    Only a quarter turn can be told, by the shape that an annotation states or a mask has. A `box`
    that fits the upright photo alone shows that only the stated size is from before the turn.
    """
    if not isinstance(region, Stated | MaskFile):
        return region
    if (orientation := exif_orientation(path)) not in QUARTER_TURNS:
        return region
    size = upright_size(path)

    def lies_across(other: PictureSize) -> bool:
        return (other[0] - other[1]) * (size[0] - size[1]) < 0

    if isinstance(region, MaskFile):
        is_stored = lies_across(upright_size(region.path))
        return replace(region, orientation=orientation) if is_stored else region
    width, height = region.stated
    overhangs = box and (box.right > width + 2 or box.bottom > height + 2)
    fits_upright = box and box.right <= height + 2 and box.bottom <= width + 2
    is_stored = lies_across(region.stated) and not (overhangs and fits_upright)
    return Stated(upright(region.region, box, path), region.stated, orientation if is_stored else 1)


def stated_size(width: object, height: object) -> PictureSize | None:
    """The size that an annotation states, if it is usable."""
    try:
        stated = int(float(str(width))), int(float(str(height)))
    except (ValueError, OverflowError):
        return None
    return stated if min(stated) > 0 else None


def at_stated_size(region: Region, width: object, height: object) -> Region:
    """Attach the size that an annotation states to its region, if that size is usable."""
    return Stated(region, stated) if (stated := stated_size(width, height)) else region


def mask_file(region: Region | None) -> "MaskFile | None":
    inner = region.region if isinstance(region, Stated) else region
    return inner if isinstance(inner, MaskFile) else None


def box_around(mask: Mask) -> Box | None:
    edges = Image.fromarray(mask).getbbox()
    return Box(*edges) if edges else None


@dataclass(frozen=True)
class CocoShapes:
    """COCO `segmentation` values: polygons, or run lengths plain or compressed."""

    segmentations: tuple[Any, ...]

    def mask(self, size: PictureSize) -> Mask:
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
class OwnClass:
    """One object's class in a mask of several: `number`, or else the class that fits its boxes."""

    number: int | None
    boxes: tuple[Box, ...]
    stated: PictureSize | None

    def among(self, labels: NDArray[Any]) -> Mask:
        height, width = labels.shape
        across, down = self.stated or (width, height)
        boxes = tuple(box.scaled(width / across, height / down) for box in self.boxes)
        inside = Boxes(boxes).mask((width, height))
        found = set(np.unique(labels[inside]).tolist()) - {0, VOC_VOID}
        if self.number in found:
            return np.asarray(labels == self.number)
        masks = [labels == number for number in sorted(found)]
        return max(
            masks, key=lambda m: (m & inside).sum() / (m | inside).sum(), default=inside & False
        )


@dataclass(frozen=True)
class MaskFile:
    """An image of the object. `kind` is given where the dataset's layout settles it."""

    path: Path
    kind: Literal["trimap"] | OwnClass | None = None
    orientation: int = 1  # the EXIF turn that still has to be made

    def mask(self, size: PictureSize) -> Mask:
        return fit(_turned(self._read(), self.orientation), size, f"The mask {self.path}")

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
        marked = (colours.max(axis=-1) >= FAINT) & (colours != VOID_COLOUR).any(axis=-1)
        if isinstance(self.kind, OwnClass):
            return self.kind.among(marked * ((colours // FAINT) @ (64, 8, 1) + VOC_VOID + 1))
        return np.asarray(marked)

    def _from_grey(self, values: NDArray[Any]) -> Mask:
        """Small whole numbers are labels. Anything else is a share, and half of white is object."""
        labels = values[values != VOC_VOID]
        if self.kind or (values.dtype.kind in "iu" and 0 < labels.max(initial=0) <= MOST_LABELS):
            return self._from_labels(values)
        brightest = float(values.max())
        white = 255 if 128 <= brightest <= 255 else 1 if brightest <= 1 else brightest
        return np.asarray(values >= white / 2)

    def _from_labels(self, labels: NDArray[Any]) -> Mask:
        if isinstance(self.kind, OwnClass):
            return self.kind.among(labels)
        levels = set(np.unique(labels).tolist())
        if self.kind == "trimap" or (self.kind is None and levels <= {1, 2, 3}):
            return np.asarray(labels == 1)  # 2 is background and 3 the undecided border
        if self.kind is None and levels <= {0, VOC_VOID}:
            return np.asarray(labels == VOC_VOID)
        return np.asarray((labels != 0) & (labels != VOC_VOID))


def fit(mask: Mask, size: PictureSize, name: str) -> Mask:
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


def _turned(mask: Mask, orientation: int) -> Mask:
    turn = QUARTER_TURNS.get(orientation)
    return (
        mask if turn is None else np.asarray(Image.fromarray(mask).transpose(turn).convert("L")) > 0
    )


def _stretched(mask: Mask, size: PictureSize) -> Mask:
    return np.asarray(Image.fromarray(mask).convert("L").resize(size, Image.Resampling.BOX)) >= 128
