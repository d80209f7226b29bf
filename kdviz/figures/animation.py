"""Training on one photo, as an animated GIF."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw

from kdviz.figures.lettering import write
from kdviz.figures.overlays import MARGIN, SIDE, concept_overlay
from kdviz.findings.history import History
from kdviz.palette import ROLES

FRAME, LAST_FRAME = 700, 2500  # milliseconds
HEADER, FOOTER = 56, 92
LARGE, SMALL = 26, 15  # type sizes
EPOCH_ROOM = 150


def training_gif(
    picture: Image.Image, histories: Sequence[History], b: float, scope: str, credit: str
) -> bytes:
    """The histories have the same frames. `scope` names the kind of map and the alteration."""
    step, frames = SIDE + MARGIN, []
    for epoch in range(len(histories[0].on)):
        frame = Image.new("RGB", (len(histories) * step + MARGIN, HEADER + SIDE + FOOTER), "white")
        draw = ImageDraw.Draw(frame)
        for place, one in enumerate(histories):
            left = MARGIN + place * step
            frame.paste(concept_overlay(picture, one.on[epoch], one.off[epoch]), (left, HEADER))
            name, above = f"{one.name} at {one.layer}", HEADER - 14
            write(draw, (left, above), name, ROLES[one.role], LARGE, SIDE - EPOCH_ROOM - MARGIN)
            when = f"{one.unit} {one.epochs[epoch]}"
            write(draw, (left + SIDE - EPOCH_ROOM, above), when, "black", LARGE, EPOCH_ROOM)
            counts = f"{one.n_fg[epoch]:.0f} on the object, {one.n_bg[epoch]:.0f} off it"
            write(draw, (left, HEADER + SIDE + 32), counts, "black", LARGE, SIDE)
        words = f"Concepts at b = {b:g} nats, {scope}. Those off the object are hatched."
        for row, line in enumerate((words, credit)):
            at = MARGIN, HEADER + SIDE + 60 + 20 * row
            write(draw, at, line, "#555555", SMALL, frame.width - 2 * MARGIN)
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
