"""What Distil and the lesson share: numbered steps, a heading with its equation, and Next."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kdviz.ui import address, widgets
from kdviz.ui.shell import notices


def choose_step(label: str, parameter: str, names: Sequence[str]) -> str:
    def spell(name: str) -> str:
        return _numbered(names, name)

    with st.sidebar:
        return widgets.select(label, names, parameter, spell=spell, widget=widgets.radio)


def heading(title: str, equation: str, symbols: str) -> DeltaGenerator:
    """Draw the heading's row, and return it for the button that leads on."""
    with (row := st.container(horizontal=True, vertical_alignment="center")):
        notices.heading(title, "")
        with st.popover("The equation"):
            st.latex(equation)
            st.caption(symbols)
    return row


def offer_next(parameter: str, names: Sequence[str], name: str) -> bool:
    """Return whether any step follows."""
    for following in names[names.index(name) + 1 :][:1]:
        change = {parameter: _numbered(names, following)}
        st.button(f"Next: {following}", type="primary", on_click=address.change, args=(change,))
    return name != names[-1]


def _numbered(names: Sequence[str], name: str) -> str:
    return f"{names.index(name) + 1} {name}"
