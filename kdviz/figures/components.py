"""The components in `web/`, which draw maps in the browser for both the app and the site."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from kdviz import palette
from kdviz.data.images import sides
from kdviz.study.networks import Network

WEB = Path(__file__).with_name("web")
SCRIPTS = {
    "editor": ("shared", "editor"),
    "gallery": ("shared", "boards", "threshold", "gallery"),
    "panels": ("shared", "boards", "threshold", "print", "parts", "panels"),
    "scrubber": ("shared", "boards", "scrubber"),
    "temperature": ("shared", "temperature"),
}
STYLES = {name: asdict(mark) for name, mark in palette.MARKS.items()}
MOST_B = 1.0
EPOCH_PACE = 700  # milliseconds a frame


def script(name: str) -> str:
    """A JavaScript module whose default export draws the component."""
    return "".join((WEB / f"{part}.js").read_text(encoding="utf-8") for part in SCRIPTS[name])


def stylesheet(name: str) -> str:
    return "".join((WEB / f"{part}.css").read_text(encoding="utf-8") for part in ("shared", name))


def aspect(network: Network) -> float:
    """The width of its input over the height."""
    height, width = sides(network.spec.size)
    return width / height


def ramp(scale: palette.Scale, stops: tuple[str, ...], *words: str) -> dict[str, object]:
    """A colour scale as `boards.js` takes it, with words for its two ends."""
    return {"low": scale[0], "high": scale[1], "stops": stops, "words": words}


def entropy_ramp(method: str) -> dict[str, object]:
    low, high = scale = palette.scale_for(method)
    words = f"kept {low:.1f}", f"{high:.1f} nats discarded"
    return ramp(scale, palette.HEAT, *(text.replace("-", "−") for text in words))


def difference_ramp(*colours: str) -> dict[str, object]:
    """Of two networks' maps. The component adds their names to the words."""
    ends = f"−{palette.APART}", f"+{palette.APART}"
    return ramp((-palette.APART, palette.APART), palette.diverging(*colours), *ends)


def numbers(values: Iterable[float]) -> list[float | None]:
    """For JSON, which has no NaN."""
    return [None if math.isnan(value) else float(value) for value in values]
