"""Mounting the browser-side components in `web/`, which need no build step."""

import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from kdviz.data.boxes import Box
from kdviz.data.images import sides
from kdviz.figures import palette
from kdviz.grid import GRID
from kdviz.study.networks import Network
from kdviz.ui import address

WEB = Path(__file__).with_name("web")
SCRIPTS = {
    "editor": ("shared", "editor"),
    "gallery": ("shared", "boards", "gallery"),
    "panels": ("shared", "boards", "print", "panels"),
    "scrubber": ("shared", "boards", "scrubber"),
}
_MARKING = threading.Lock()  # quick clicks start runs that overlap
STYLES = {name: asdict(mark) for name, mark in palette.MARKS.items()}


@st.cache_resource(show_spinner=False)
def _component(name: str) -> Any:
    css, js = (
        "".join((WEB / f"{part}.{kind}").read_text(encoding="utf-8") for part in parts)
        for kind, parts in (("css", ("shared", name)), ("js", SCRIPTS[name]))
    )
    return st.components.v2.component(f"kdviz_{name}", css=css, js=js)


def mount(name: str, data: dict[str, Any], **receivers: Callable[[Any], None]) -> None:
    """Each receiver gets what the component sends under its name."""
    key = address.widget_key(name)

    def receive(event: str) -> None:
        if (value := st.session_state[key].get(event)) is not None:
            receivers[event](value)

    callbacks = {f"on_{event}_change": partial(receive, event) for event in receivers}
    _component(name)(key=key, data=data, **callbacks)


def mount_editor(data: dict[str, Any], take: Callable[[Box | int], None]) -> None:
    """`take` gets each box that is dragged and each cell that is clicked, once and in order.

    Streamlit keeps only the last of several quick messages. So the editor numbers its marks, and
    sends again all that are not yet taken.
    """
    # Not the session's state itself, since any use of that can stop a run between two marks.
    taken: set[int] = st.session_state.setdefault("marks taken", set())

    def receive(marks: list[dict[str, Any]]) -> None:
        with _MARKING:
            for mark in (mark for mark in marks if mark["number"] not in taken):
                taken.add(mark["number"])
                take(Box(*mark["box"]) if "box" in mark else int(mark["cell"]) % GRID**2)

    mount("editor", data | {"taken": max(taken, default=0)}, marks=receive)


def manage_history() -> None:
    script = (WEB / "history.js").read_text(encoding="utf-8")
    with st.container(key="history"):
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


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
