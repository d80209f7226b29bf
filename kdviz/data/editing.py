"""Edits to a foreground, made on the square view of a photo."""

import numpy as np
from PIL import Image

from kdviz.data.boxes import Box
from kdviz.data.grabcut import refine
from kdviz.data.images import resized
from kdviz.data.inputs import View
from kdviz.data.regions import Boxes, Mask
from kdviz.grid import GRID, Cells, foreground_cells, spread

SIDE = 24 * GRID


def from_box(box: Box) -> Mask:
    """`box` is in fractions of the view."""
    return Boxes((box.scaled(SIDE, SIDE),)).mask((SIDE, SIDE))


def grabcut(picture: Image.Image, mask: Mask) -> Mask:
    return refine(resized(picture, SIDE), _on_view(mask))


def toggled(mask: Mask | None, row: int, column: int) -> Mask:
    """The mask with one cell on the other side, and every other cell as it was."""
    mask = np.zeros((SIDE, SIDE), dtype=bool) if mask is None else mask
    wanted: Cells = foreground_cells(mask)
    wanted[row, column] ^= True
    view = _on_view(mask)
    wrong = foreground_cells(view) != wanted
    return np.where(spread(wrong, SIDE, SIDE), spread(wanted, SIDE, SIDE), view)


def bounds(mask: Mask) -> Box:
    """The box around a mask's object, in fractions of the view."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    box = Box(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
    return box.scaled(1 / mask.shape[1], 1 / mask.shape[0])


def cropped(picture: Image.Image, mask: Mask, factor: float) -> tuple[Image.Image, Mask]:
    """Picture and mask, cut to `factor` times the object's box."""
    crop = bounds(mask).grown(factor).scaled(*picture.size).pixels(picture.size)
    whole = Image.fromarray(mask).resize(picture.size)
    return picture.crop(crop), _on_view(np.asarray(whole.crop(crop)))


def on_whole(mask: Mask, view: View | None, size: tuple[int, int]) -> Mask:
    """A mask of the view as one of the whole photo of that size, with nothing marked around it."""
    left, top, right, bottom = view.edges(size) if view else (0, 0, *size)
    whole = Image.new("1", size)
    whole.paste(Image.fromarray(mask).resize((right - left, bottom - top)), (left, top))
    return np.asarray(whole)


def _on_view(mask: Mask) -> Mask:
    return np.asarray(resized(Image.fromarray(mask).convert("L"), SIDE)) >= 128
