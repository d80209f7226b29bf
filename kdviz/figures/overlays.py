"""A map over its photo, as a picture to save."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from kdviz.concepts import Concepts
from kdviz.data.images import resized
from kdviz.entropy.result import grain_words
from kdviz.figures.palette import BACKGROUND, FOREGROUND, Scale, heat, rgb
from kdviz.grid import GRID, Cells, Floats, spread

SIDE = 512
MARGIN, CAPTION = 16, 72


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


def map_picture(
    picture: Image.Image,
    shape: tuple[int, int],
    entropy: Floats,
    scale: Scale,
    concepts: Concepts | None,
    grain: float,
) -> Image.Image:
    """The photo, its heatmap with the scale and, where they are defined, its concepts.

    Each has the proportions of `shape`, the input's height and width.
    """
    panels = [
        (resized(picture, SIDE), f"The photo. Its map is measured {grain_words(grain)}"),
        (heat_overlay(picture, entropy, scale), ""),
    ]
    if concepts and not concepts.undefined:
        counts = f"{concepts.n_fg} concepts on the object, {concepts.n_bg} off it (hatched)"
        panels.append((concept_overlay(picture, concepts.foreground, concepts.background), counts))
    step, below = SIDE + MARGIN, SIDE + 2 * MARGIN
    sheet = Image.new("RGB", (len(panels) * step + MARGIN, step + CAPTION), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(19)
    for place, (panel, caption) in enumerate(panels):
        height, width = (SIDE * side // max(shape) for side in shape)
        sheet.paste(
            resized(panel, (height, width)), (MARGIN + place * step, MARGIN + SIDE - height)
        )
        draw.text((MARGIN + place * step, below), caption, "black", font)
    ramp = heat(np.tile(np.linspace(*scale, SIDE), (14, 1)), scale)
    sheet.paste(Image.fromarray(ramp), (MARGIN + step, below))
    draw.text((MARGIN + step, below + 20), f"{scale[0]} nats: information kept", "black", font)
    draw.text((2 * step, below + 20), f"{scale[1]}: discarded", "black", font, anchor="ra")
    return sheet
