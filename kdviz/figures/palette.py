"""The colours and the entropy scale that every figure shares. All are colour-blind safe."""

import numpy as np
from numpy.typing import NDArray

from kdviz.grid import Floats

ROLES = {"teacher": "#AA4499", "student": "#1B82C9", "baseline": "#E07B00", "other": "#7F8791"}
FOREGROUND, BACKGROUND = "#2EF2B4", "#FF5C8A"  # concepts; those on the background are also hatched

VERDICTS = {
    "supported": "#00976B",
    "contradicted": "#D1495B",
    "not settled": "#7F8791",
    "mixed": "#B88A00",
}

# One fixed scale in nats for each kind of map, so that any two compare. It runs from bright,
# information kept, to dark, and falls steadily in lightness.
Scale = tuple[float, float]
SCHEDULE_SCALE, CONVERGED_SCALE = (-3.5, -2.5), (-4.0, -1.0)
HEAT = ("#FFF7C2", "#FDB95B", "#E8684F", "#A63580", "#4D2080", "#120D31")


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def scale_for(method: str) -> Scale:
    return CONVERGED_SCALE if method == "converged" else SCHEDULE_SCALE


def heat(entropy: Floats, scale: Scale) -> NDArray[np.uint8]:
    """The colour of each entropy, with one more axis for red, green and blue."""
    stops, colours = np.linspace(*scale, len(HEAT)), np.array([rgb(c) for c in HEAT])
    channels = [np.interp(entropy, stops, channel) for channel in colours.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
