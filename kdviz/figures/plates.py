"""Overlays arranged as one picture for print, with their captions and the scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from kdviz.concepts import Concepts
from kdviz.data.images import resized
from kdviz.figures.lettering import overflow, write
from kdviz.figures.overlays import MARGIN, SIDE, concept_overlay, heat_overlay
from kdviz.grid import Floats
from kdviz.palette import Scale, heat

TITLE, CAPTION = 44, 52  # pixels above a row that has titles, and below every row
LARGE, SMALL = 28, 19  # type sizes
RAMP = 14


@dataclass(frozen=True)
class Panel:
    """Under it stands its `scale`, if it has one, and else its `caption`."""

    picture: Image.Image
    caption: str = ""
    scale: Scale | None = None
    title: str = ""
    colour: str = "black"


def map_panels(
    picture: Image.Image, entropy: Floats, scale: Scale, concepts: Concepts | None
) -> list[Panel]:
    """The heatmap and, where they are defined, the concepts."""
    panels = [Panel(heat_overlay(picture, entropy, scale), scale=scale)]
    if concepts and not concepts.undefined:
        counts = f"Concepts: {concepts.n_fg} on the object, {concepts.n_bg} off it (hatched)"
        overlay = concept_overlay(picture, concepts.foreground, concepts.background)
        panels.append(Panel(overlay, counts))
    return panels


def plate(rows: Sequence[Sequence[Panel]], shape: tuple[int, int]) -> Image.Image:
    """Each panel has the proportions of `shape`, a height and a width."""
    height, width = (max(1, SIDE * side // max(shape)) for side in shape)
    room = max(width, SIDE * 3 // 4)  # for words under a narrow picture
    titles = [[panel.title for panel in row] for row in rows]
    above = [TITLE + overflow(own, LARGE, room) if any(own) else 0 for own in titles]
    beneath = [CAPTION + overflow(map(_caption, row), SMALL, room) for row in rows]
    size = (
        len(rows[0]) * (room + MARGIN) + MARGIN,
        MARGIN + sum(above) + len(rows) * height + sum(beneath),
    )
    sheet, top = Image.new("RGB", size, "white"), MARGIN
    draw = ImageDraw.Draw(sheet)
    for row, title, caption in zip(rows, above, beneath, strict=True):
        top += title
        for place, panel in enumerate(row):
            left, below = MARGIN + place * (room + MARGIN), top + height
            write(draw, (left, top - title + TITLE - 12), panel.title, panel.colour, LARGE, room)
            sheet.paste(resized(panel.picture, (height, width)), (left, top))
            if scale := panel.scale:
                ramp = heat(np.tile(np.linspace(*scale, width), (RAMP, 1)), scale)
                sheet.paste(Image.fromarray(ramp), (left, below + 4))
                below += RAMP
            write(draw, (left, below + 26), _caption(panel), "black", SMALL, room)
        top += height + caption
    return sheet


def _caption(panel: Panel) -> str:
    if not panel.scale:
        return panel.caption
    return "From {} nats, kept, to {}, discarded".format(*panel.scale).replace("-", "−")
