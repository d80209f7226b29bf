"""Mounting the browser-side components in a page."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from kdviz.data.boxes import Box
from kdviz.figures.components import WEB, script, stylesheet
from kdviz.grid import GRID
from kdviz.ui import address

_MARKING = threading.Lock()  # quick clicks start runs that overlap


@st.cache_resource(show_spinner=False)
def _component(name: str) -> Any:
    return st.components.v2.component(f"kdviz_{name}", css=stylesheet(name), js=script(name))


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
    """Run the scripts of the whole page: for its history, its connection and swipes on charts."""
    files = Path(__file__).with_name("history.js"), WEB / "swipe.js"
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    with st.container(key="history"):
        st.html(f"<script>{source}</script>", unsafe_allow_javascript=True)
        st.button("Run again", key="reconnected")  # hidden, for the script to press
