"""The colours and the entropy scale that every figure shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from kdviz.grid import Floats

T = TypeVar("T")

# The first colours of the roles are colour-blind safe. The others are for further networks of the
# role, which also differ by name, dashes or symbol.
SHADES = {
    "teacher": ("#AA4499", "#7D55C7", "#D8508A"),
    "student": ("#1B82C9", "#009C84", "#6F6AE8", "#5C961F"),
    "baseline": ("#E07B00", "#CC4430", "#A68A00"),
    "other": ("#7F8791", "#96704F", "#4F857F"),
}
ROLES = {role: colours[0] for role, colours in SHADES.items()}
# Coloured text has this share of its colour, and the rest of the page's text colour. So it has a
# contrast of 4.5 to 1 in both themes. The stylesheets and `print.js` mix in the same share.
IN_TEXT = 0.68
PRINTED_TEXT = "#1C2330"
FOREGROUND, BACKGROUND = "#2EF2B4", "#FF5C8A"  # concepts; those on the background are also hatched


@dataclass(frozen=True)
class Mark:
    """How a kind of cell is drawn. Kinds that meet in one picture differ in shape as well."""

    shape: str
    colour: str
    words: str


MARKS = {
    "on": Mark("frame", FOREGROUND, "concept on the object"),
    "off": Mark("hatch", BACKGROUND, "concept off it"),
    "shared": Mark("frame", "#D9B8FF", "shared"),
    "missed": Mark("cross", "#FFB84D", "missed"),
    "added": Mark("plus", "#5CC8FF", "added"),
    "kept": Mark("frame", FOREGROUND, "kept to the end"),
    "dropped": Mark("cross", "#FFB84D", "tried and dropped"),
}

VERDICTS = {
    "supported": "#00976B",
    "contradicted": "#D1495B",
    "not settled": "#7F8791",
    "mixed": "#B88A00",
    "no data": "#7F8791",
    "withheld": "#7F8791",
}

# One fixed scale in nats for each kind of map, so that any two compare. It runs from bright,
# information kept, to dark, and falls steadily in lightness.
Scale = tuple[float, float]
SCHEDULE_SCALE, CONVERGED_SCALE = (-3.5, -2.5), (-4.0, -1.0)
HEAT = ("#FFF7C2", "#FDB95B", "#E8684F", "#A63580", "#4D2080", "#120D31")
APART = 0.5  # nats, at either end of the scale of a difference
NEUTRAL_ENDS = ("#00806B", "#8C510A")  # of a difference between two panels of one colour
TIME = ("#FDE725", "#6CCE59", "#1F9E89", "#31688E", "#482878")  # early to late
# No sixteen colours are safe by themselves, so a part is also marked by its number.
PARTS = (
    *("#FFD23F", "#3FA7FF", "#FF6B57", "#2EE6A8", "#C78BFF", "#FF9F1C", "#7DE3F4", "#FF8FC7"),
    *("#A3E048", "#5B5FE8", "#C8553D", "#0F9D8A", "#F4F1DE", "#B0399B", "#B59B5B", "#FF2D6F"),
)


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def shades(roles: Mapping[T, str]) -> dict[T, str]:
    """Give each key the next colour of its role."""
    unused = {role: cycle(colours) for role, colours in SHADES.items()}
    return {name: next(unused[role]) for name, role in roles.items()}


def printed(colour: str) -> str:
    """The colour as that of text on white."""
    pairs = zip(rgb(colour), rgb(PRINTED_TEXT), strict=True)
    return "#" + bytes(round(IN_TEXT * own + (1 - IN_TEXT) * text) for own, text in pairs).hex()


def diverging(*ends: str) -> tuple[str, ...]:
    """The colours of a difference: at each end, that of the network that keeps more there."""
    first, second = ends if len(set(ends)) == 2 else NEUTRAL_ENDS
    darker = [
        "#{:02X}{:02X}{:02X}".format(*(2 * c // 3 for c in rgb(end))) for end in (first, second)
    ]
    return darker[0], first, "#F4F4F4", second, darker[1]


def scale_for(method: str) -> Scale:
    return CONVERGED_SCALE if method == "converged" else SCHEDULE_SCALE


def heat(entropy: Floats, scale: Scale) -> NDArray[np.uint8]:
    """The colour of each entropy, with one more axis for red, green and blue."""
    stops, colours = np.linspace(*scale, len(HEAT)), np.array([rgb(c) for c in HEAT])
    channels = [np.interp(entropy, stops, channel) for channel in colours.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
