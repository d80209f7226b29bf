"""Mounting the browser-side components in `web/`, which need no build step."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import streamlit as st

from kdviz.figures import palette

WEB = Path(__file__).with_name("web")
SCRIPTS = {
    "editor": ("shared", "editor"),
    "gallery": ("shared", "boards", "gallery"),
    "panels": ("shared", "boards", "print", "panels"),
    "scrubber": ("shared", "boards", "scrubber"),
}
STYLES = {name: asdict(mark) for name, mark in palette.MARKS.items()}


@st.cache_resource(show_spinner=False)
def _component(name: str) -> Any:
    css, js = (
        "".join((WEB / f"{part}.{kind}").read_text(encoding="utf-8") for part in parts)
        for kind, parts in (("css", ("shared", name)), ("js", SCRIPTS[name]))
    )
    return st.components.v2.component(f"kdviz_{name}", css=css, js=js)


def mount(name: str, **options: Any) -> Any:
    """What the component sends back is returned, and is in `st.session_state[name]`."""
    return _component(name)(key=name, **options)


def ramp(scale: palette.Scale, stops: tuple[str, ...], *words: str) -> dict[str, object]:
    """A colour scale as `boards.js` takes it, with words for its two ends."""
    return {"low": scale[0], "high": scale[1], "stops": stops, "words": words}


def entropy_ramp(method: str) -> dict[str, object]:
    low, high = scale = palette.scale_for(method)
    words = f"kept {low:.1f}", f"{high:.1f} nats discarded"
    return ramp(scale, palette.HEAT, *(text.replace("-", "−") for text in words))
