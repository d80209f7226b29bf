"""Training on one photo, as an animated GIF."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from kdviz.entropy.result import grain_words
from kdviz.figures.overlays import MARGIN, SIDE, concept_overlay
from kdviz.figures.palette import ROLES
from kdviz.findings.history import History

FRAME, LAST_FRAME = 700, 2500  # milliseconds
HEADER, FOOTER = 56, 92


def training_gif(
    picture: Image.Image, histories: Sequence[History], b: float, grain: float, credit: str
) -> bytes:
    """The histories have the same frames."""
    large, small = ImageFont.load_default(28), ImageFont.load_default(15)
    step, frames = SIDE + MARGIN, []
    for epoch in range(len(histories[0].on)):
        frame = Image.new("RGB", (len(histories) * step + MARGIN, HEADER + SIDE + FOOTER), "white")
        draw = ImageDraw.Draw(frame)
        for place, one in enumerate(histories):
            left = MARGIN + place * step
            frame.paste(concept_overlay(picture, one.on[epoch], one.off[epoch]), (left, HEADER))
            draw.text((left, MARGIN), f"{one.name} at {one.layer}", ROLES[one.role], large)
            draw.text(
                (left + SIDE, MARGIN),
                f"{one.unit} {one.epochs[epoch]}",
                "black",
                large,
                anchor="ra",
            )
            counts = f"{one.n_fg[epoch]:.0f} on the object, {one.n_bg[epoch]:.0f} off it"
            draw.text((left, HEADER + SIDE + 6), counts, "black", large)
        words = (
            f"Concepts at b = {b:g} nats, {grain_words(grain)}. "
            f"Those off the object are hatched.\n{credit}"
        )
        draw.text((MARGIN, HEADER + SIDE + 46), words, "#555555", small)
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
