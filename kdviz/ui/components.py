"""Mounting the browser-side components in `web/`, which need no build step."""

from pathlib import Path
from typing import Any

import streamlit as st

WEB = Path(__file__).with_name("web")


@st.cache_resource(show_spinner=False)
def _component(name: str) -> Any:
    css, js = (
        "".join((WEB / f"{part}.{kind}").read_text(encoding="utf-8") for part in ("shared", name))
        for kind in ("css", "js")
    )
    return st.components.v2.component(f"kdviz_{name}", css=css, js=js)


def mount(name: str, **options: Any) -> None:
    """What the component sends back is in `st.session_state[name]`."""
    _component(name)(key=name, **options)
