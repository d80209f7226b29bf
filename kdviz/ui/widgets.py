"""Streamlit's widgets, made to show a value that is held elsewhere, most often in the address.

Streamlit sends a value that the server sets only once. A browser that draws the widget later, in a
popover or after a slow download, shows its default, and reports that as the user's choice. So the
held value is also each widget's default. `showing` gives it as `value`, and the functions below
are for the widgets that call it something else.

For a widget of the address, `usual` is the value that the address leaves out, and `resets` are the
parameters that a change takes out.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kdviz.study.pairing import by_seed, layer_choices, methods
from kdviz.study.study import Study
from kdviz.ui import address

T = TypeVar("T")
Number = TypeVar("Number", int, float)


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


def held_multiselect(label: str, options: Iterable[T], value: list[T], **more: Any) -> None:
    st.multiselect(label, list(options), value, **more)


def segmented_control(label: str, options: Iterable[T], value: T, **more: Any) -> None:
    st.segmented_control(label, list(options), default=value, required=True, **more)


def pills(label: str, options: Iterable[T], value: T, **more: Any) -> None:
    st.pills(label, list(options), default=value, required=True, **more)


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


def bound(
    name: str,
    value: T,
    usual: T,
    among: Iterable[object] = (),
    spell: Callable[[T], object] | None = None,
    resets: Sequence[str] = (),
) -> dict[str, Any]:
    """The arguments that tie a widget to a parameter whose present value is `value`."""

    def changes(chosen: T) -> dict[str, object]:
        spelled = spell(chosen) if spell and chosen is not None else chosen
        return dict.fromkeys(resets) | {name: None if chosen == usual else spelled}

    return showing(name, value, lambda chosen: address.change(changes(chosen)), among)


def choice(
    options: Sequence[T],
    name: str,
    label: str | None = None,
    usual: T | None = None,
    resets: Sequence[str] = (),
    **more: Any,
) -> T:
    """One of a row of choices, by default the first."""
    usual = options[0] if usual is None else usual
    value = address.one(name, options, usual)
    look: dict[str, Any] = {
        "label_visibility": "visible" if label else "collapsed",
        "width": "stretch" if label else "content",
    }
    segmented_control(
        label or name.capitalize(),
        options,
        **bound(name, value, usual, options, resets=resets),
        **look | more,
    )
    return value


def select(
    label: str,
    options: Iterable[T],
    name: str,
    usual: T | None = None,
    resets: Sequence[str] = (),
    spell: Callable[[T], str] = str,
    widget: Callable[..., object] = selectbox,
    **more: Any,
) -> T:
    """One of a list, by default the first. `widget` takes the place of a select box."""
    listed = list(options)
    usual = listed[0] if usual is None else usual
    value = address.one(name, listed, usual, spell)
    tied = bound(name, value, usual, listed, spell, resets)
    widget(label, listed, format_func=spell, **tied, **more)
    return value


def select_or_any(
    label: str, options: Iterable[T], name: str, resets: Sequence[str], **more: Any
) -> T | None:
    listed: list[T | None] = list(options)
    value = address.one(name, listed, None)
    tied = bound(name, value, None, listed, resets=resets)
    optional_selectbox(label, listed, **tied, **more)
    return value


def multiselect(
    label: str,
    options: Iterable[T],
    name: str,
    usual: Sequence[T] = (),
    resets: Sequence[str] = (),
    **more: Any,
) -> list[T]:
    listed = list(options)
    values = address.several(name, listed, usual)
    tied = bound(name, values, list(usual), listed, resets=resets)
    held_multiselect(label, listed, **tied, **more)
    return values


def toggle(
    label: str, name: str, usual: bool = False, resets: Sequence[str] = (), **more: Any
) -> bool:
    value = address.flag(name, usual)
    st.toggle(label, **bound(name, value, usual, resets=resets), **more)
    return value


def slider(
    label: str,
    name: str,
    usual: Number,
    low: Number,
    high: Number,
    widget: Callable[..., object] | None = None,
    **more: Any,
) -> Number:
    """`widget` takes the place of a slider."""
    value = type(usual)(address.number(name, usual, low, high))
    (widget or st.slider)(label, low, high, **bound(name, value, usual, (low, high)), **more)
    return value


def section(names: Sequence[str], chosen: str) -> DeltaGenerator:
    """A container for the chosen one of a page's alternative sections.

    Streamlit leaves what an earlier run drew in place until the new run ends. So each section has
    a place of its own, and those of the others are emptied first.
    """
    places = {name: st.container() if name == chosen else st.empty() for name in names}
    return places[chosen]


def choose_seed(study: Study, offered: Collection[str]) -> list[str]:
    if seeds := _seeds(study, offered):
        select("Training seed", seeds, "run", resets=["networks"])
    return seed_networks(study, offered)


def seed_networks(study: Study, offered: Collection[str]) -> list[str]:
    """Of the networks on offer: one run of each method, and all that are no repeats."""
    if not (seeds := _seeds(study, offered)):
        return list(offered)
    return seeds[address.one("run", seeds, next(iter(seeds)))]


def _seeds(study: Study, offered: Collection[str]) -> dict[str, list[str]]:
    """The training seeds that have a run of their own on offer, each with its networks."""
    repeats = {name for names in methods(study.manifest).values() for name in names}
    seeds = {
        seed: [name for name in names if name in offered]
        for seed, names in by_seed(study.manifest).items()
    }
    return {seed: names for seed, names in seeds.items() if repeats.intersection(names)}


def choose_layer(study: Study, names: Sequence[str], parameter: str) -> str:
    return select("Layer", layer_choices(study.manifest, names), parameter)
