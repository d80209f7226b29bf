"""Training on one photo, as an animated GIF."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from kdviz.concepts import Concepts
from kdviz.figures.overlays import MARGIN, SIDE, concept_overlay
from kdviz.figures.palette import ROLES
from kdviz.findings.history import History

FRAME, LAST_FRAME = 700, 2500  # milliseconds
HEADER, FOOTER = 56, 92


def training_gif(
    picture: Image.Image, histories: Sequence[History], b: float, credit: str
) -> bytes:
    """The histories have the same number of epochs."""
    large, small = ImageFont.load_default(28), ImageFont.load_default(15)
    step, frames = SIDE + MARGIN, []
    for epoch in range(len(histories[0].on)):
        frame = Image.new("RGB", (len(histories) * step + MARGIN, HEADER + SIDE + FOOTER), "white")
        draw = ImageDraw.Draw(frame)
        for place, one in enumerate(histories):
            left, concepts = MARGIN + place * step, Concepts(one.on[epoch], one.off[epoch], b)
            frame.paste(concept_overlay(picture, concepts), (left, HEADER))
            draw.text((left, MARGIN), one.name, ROLES[one.role], large)
            draw.text((left + SIDE, MARGIN), one.moments[epoch], "black", large, anchor="ra")
            counts = f"{concepts.n_fg} on the object, {concepts.n_bg} off it"
            draw.text((left, HEADER + SIDE + 6), counts, "black", large)
        words = f"Concepts at b = {b:g} nats. Those off the object are hatched.\n{credit}"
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
