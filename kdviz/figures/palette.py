"""The colours and the entropy scale that every figure shares. All are colour-blind safe."""

import numpy as np
from numpy.typing import NDArray

from kdviz.grid import Floats

ROLES = {"teacher": "#AA4499", "student": "#1B82C9", "baseline": "#E07B00", "other": "#7F8791"}
FOREGROUND, BACKGROUND = "#2EF2B4", "#FF5C8A"  # concepts; those on the background are also hatched

# One fixed scale in nats, so that any two maps compare. It runs from bright, information kept, to
# dark, and falls steadily in lightness.
KEPT, DISCARDED = -3.5, -2.5
HEAT = ("#FFF7C2", "#FDB95B", "#E8684F", "#A63580", "#4D2080", "#120D31")


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def heat(entropy: Floats) -> NDArray[np.uint8]:
    """The colour of each entropy, with one more axis for red, green and blue."""
    stops, colours = np.linspace(KEPT, DISCARDED, len(HEAT)), np.array([rgb(c) for c in HEAT])
    channels = [np.interp(entropy, stops, channel) for channel in colours.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
