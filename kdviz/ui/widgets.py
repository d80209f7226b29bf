"""Streamlit's widgets, made to show a value that is held elsewhere.

Streamlit sends a value that the server sets only once. A browser that draws the widget later, in a
popover or after a slow download, shows its default, and reports that as the user's choice. So the
held value is also each widget's default. `showing` gives it as `value`, and the functions below
are for the widgets that call it something else.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import streamlit as st

from kdviz.ui import address

T = TypeVar("T")


def showing(
    name: str, value: T, take: Callable[[T], None], among: Iterable[object] = ()
) -> dict[str, Any]:
    """The arguments of a widget that shows `value`, and hands the user's changes to `take`.

    The widget is set only where it differs, so that a drag or a run of keys is not undone.
    `among` are its options, labels or limits. With other ones it is a new widget, or else Streamlit
    would report a choice that nobody made.
    """
    key, state = address.widget_key(f"{name} {hash(tuple(among))}"), st.session_state
    known: dict[str, object] = state.setdefault("widget values", {})

    def on_change() -> None:
        # After a run that was stopped early, Streamlit also calls back for unchanged widgets.
        if (chosen := state[key]) != known[key]:
            take(chosen)
            known[key] = chosen

    if key in state and state[key] != known.get(key, state[key]):
        on_change()  # the next click stopped a run before its callback had ended
        st.rerun()
    if key not in state or state[key] != value:
        state[key] = value
    known[key] = value
    return {"key": key, "on_change": on_change, "value": value}


def selectbox(label: str, options: Iterable[T], value: T, **more: Any) -> None:
    listed = list(options)
    st.selectbox(label, listed, listed.index(value), **more)


def radio(label: str, options: Iterable[T], value: T, **more: Any) -> None:
    listed = list(options)
    st.radio(label, listed, listed.index(value), **more)


def multiselect(label: str, options: Iterable[T], value: list[T], **more: Any) -> None:
    st.multiselect(label, list(options), value, **more)


def segmented_control(label: str, options: Iterable[T], value: T, **more: Any) -> None:
    st.segmented_control(label, list(options), default=value, required=True, **more)


def pagination(pages: int, value: int, **more: Any) -> None:
    st.pagination(pages, default=value, **more)


def optional_selectbox(label: str, options: Iterable[T], value: T | None, **more: Any) -> None:
    _send_again(more["key"], value)
    st.selectbox(label, list(options), None, **more)


def optional_number(label: str, value: float | None, **more: Any) -> None:
    _send_again(more["key"], value)
    st.number_input(label, value=None, **more)


def _send_again(key: str, value: object) -> None:
    """A widget that has a default cannot be emptied. So these get their value in every run."""
    if value is not None:
        st.session_state[key] = value
