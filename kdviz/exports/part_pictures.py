"""The small pictures that a part is known by, as data URLs."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from kdviz import palette
from kdviz.data.images import data_url, resized
from kdviz.data.photos import PLACEHOLDER_COLOUR, SHOWN_SIDE, Photo
from kdviz.errors import KdvizError
from kdviz.grid import GRID, Cells
from kdviz.parts import PARTS
from kdviz.reports.part_blocks import PICTURES
from kdviz.study.parts import StudyParts

CELL = 28  # pixels a side
AROUND = 4  # cells a side of a crop, which are 56 of the 224 pixels that parts are found at
DIM = 150  # of 255, over the cells of other parts


@lru_cache(maxsize=2048)
def crop(photo: Photo, cell: int) -> str:
    """A cell with what lies around it. At an edge, the crop moves inward."""
    side = AROUND * CELL
    centre = CELL * (np.array(divmod(cell, GRID)) + 0.5)
    top, left = (centre - side / 2).clip(0, GRID * CELL - side).astype(int).tolist()
    return data_url(_square(photo).crop((left, top, left + side, top + side)), "jpeg")


def described(parts: StudyParts, picture: Callable[[Photo, int], str] = crop) -> dict[str, Any]:
    """The parts as `figures/web/parts.js` takes them. One picture is spare, for the photo shown."""

    def pictures(part: int) -> list[dict[str, str]]:
        return [
            {
                "photo": photo.name,
                "picture": picture(photo, cell),
                "words": ", ".join(filter(None, [photo.name, photo.credit])),
            }
            for photo, cell in parts.typical(part, PICTURES + 1)
        ]

    words = "Cells that look alike to DINOv2. Parts are kdviz's own, not the paper's."
    return {
        "words": words + " Names are model-labelled." * parts.has_model_names,
        "known": [
            {"name": parts.name(part), "colour": palette.PARTS[part], "pictures": pictures(part)}
            for part in range(PARTS)
        ],
    }


def veil(cells: Cells) -> str:
    """A picture of 16 × 16 pixels to lay over a photo. It dims all but these cells."""
    pixels = np.zeros((GRID, GRID, 2), np.uint8)
    pixels[~cells, 1] = DIM
    return data_url(Image.fromarray(pixels), "png")


def picture_or_grey(photo: Photo, altered_at: int = SHOWN_SIDE) -> Image.Image:
    """Read the photo. One that cannot be read gives a grey square."""
    try:
        return photo.picture(altered_at)
    except KdvizError:
        return Image.new("RGB", (1, 1), PLACEHOLDER_COLOUR)


@lru_cache(maxsize=32)
def _square(photo: Photo) -> Image.Image:
    return resized(picture_or_grey(photo), GRID * CELL)
