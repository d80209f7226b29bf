"""Training on one photo, as an animated GIF."""

import io
from collections.abc import Mapping, Sequence
from itertools import chain

from PIL import Image, ImageDraw

from kdviz.figures.lettering import overflow, write
from kdviz.figures.overlays import MARGIN, SIDE, concept_overlay
from kdviz.findings.history import History
from kdviz.palette import printed

FRAME, LAST_FRAME = 700, 2500  # milliseconds
HEADER, FOOTER = 56, 92
LARGE, SMALL = 26, 15  # type sizes
EPOCH_ROOM = 150
NAME_ROOM = SIDE - EPOCH_ROOM - MARGIN


def training_gif(
    picture: Image.Image,
    histories: Sequence[History],
    colours: Mapping[str, str],
    b: float,
    scope: str,
    credit: str,
) -> bytes:
    """The histories have the same frames. `scope` names the kind of map and the alteration."""
    step, frames = SIDE + MARGIN, []
    width = len(histories) * step + MARGIN
    names, room = [f"{one.name} at {one.layer}" for one in histories], width - 2 * MARGIN
    moments = [[f"{one.unit} {epoch}" for epoch in one.epochs] for one in histories]
    words = f"Concepts at b = {b:g} nats, {scope}. Those off the object are hatched."
    top = HEADER + max(
        overflow(names, LARGE, NAME_ROOM), overflow(chain(*moments), LARGE, EPOCH_ROOM)
    )
    credit_top = top + SIDE + overflow([words], SMALL, room)
    height = credit_top + FOOTER + overflow([credit], SMALL, room)
    for epoch in range(len(histories[0].on)):
        draw = ImageDraw.Draw(frame := Image.new("RGB", (width, height), "white"))
        for place, one in enumerate(histories):
            left, above = MARGIN + place * step, HEADER - 14
            frame.paste(concept_overlay(picture, one.on[epoch], one.off[epoch]), (left, top))
            write(draw, (left, above), names[place], printed(colours[one.name]), LARGE, NAME_ROOM)
            when = moments[place][epoch]
            write(draw, (left + SIDE - EPOCH_ROOM, above), when, "black", LARGE, EPOCH_ROOM)
            counts = f"{one.n_fg[epoch]:.0f} on the object, {one.n_bg[epoch]:.0f} off it"
            write(draw, (left, top + SIDE + 32), counts, "black", LARGE, SIDE)
        write(draw, (MARGIN, top + SIDE + 60), words, "#555555", SMALL, room)
        write(draw, (MARGIN, credit_top + 80), credit, "#555555", SMALL, room)
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
    durations = [FRAME] * (len(frames) - 1) + [LAST_FRAME]
    frames[0].save(
        file := io.BytesIO(),
        "GIF",
        save_all=True,
        append_images=frames[1:],
        duration=durations,
        loop=0,
    )
    return file.getvalue()
