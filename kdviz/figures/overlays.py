"""A map over its photo, as a picture to save."""

import numpy as np
from PIL import Image

from kdviz.data.images import resized
from kdviz.grid import GRID, Cells, Floats, spread
from kdviz.palette import BACKGROUND, FOREGROUND, Scale, heat, rgb

SIDE = 512
MARGIN = 16


def heat_overlay(picture: Image.Image, entropy: Floats, scale: Scale) -> Image.Image:
    grey = resized(picture, SIDE).convert("L").convert("RGB")
    return Image.blend(grey, Image.fromarray(spread(heat(entropy, scale), SIDE, SIDE)), 0.75)


def concept_overlay(picture: Image.Image, on_object: Cells, off_object: Cells) -> Image.Image:
    """Concepts stay bright and framed while the rest is dimmed. The background's are hatched."""
    pixels = np.asarray(resized(picture, SIDE), dtype=float)
    on, off = (spread(cells, SIDE, SIDE) for cells in (on_object, off_object))
    rows, columns = np.indices((SIDE, SIDE))
    cell = SIDE // GRID
    frame = ((rows + 2) % cell < 4) | ((columns + 2) % cell < 4)
    pixels[~(on | off)] *= 0.72
    pixels[on & frame] = rgb(FOREGROUND)
    pixels[off & (frame | ((rows + columns) % 11 < 2))] = rgb(BACKGROUND)
    return Image.fromarray(pixels.astype(np.uint8))
