"""The page's address, which alone says what is on screen. It is read and written only here.

Widgets show the address's values, and their callbacks change it. The server keeps the address
between runs, because the copy that the browser sends with a click can be one change behind. It
takes the browser's only when the visitor has navigated: by a link, Back or Forward.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from kdviz.errors import KdvizError, some

T = TypeVar("T")
Values = dict[str, list[str]]

SHARED = ("study", "grain", "b", "run", "tag")  # these go along to the next page


@dataclass
class _Address:
    """`unchecked` are the values that came with a navigation, and are not yet known to be valid.

    `read` are the parameters that this run has used, and `unknown` what it could not find.
    """

    page: str
    visit: int
    values: Values
    unchecked: Values
    read: set[str] = field(default_factory=set)
    unknown: dict[str, str] = field(default_factory=dict)


class _PageEnd(Exception):
    """The page has nothing more to draw."""


@contextmanager
def viewing(page: str) -> Iterator[None]:
    """One run of a page. Afterwards the address holds only the parameters that the page used."""
    held: _Address | None = st.session_state.get("address")
    run = get_script_run_ctx()
    if held is None or (run and run.is_history_navigation):
        values = {name: st.query_params.get_all(name) for name in st.query_params}
        held = _Address(page, held.visit + 1 if held else 0, values, dict(values))
    elif held.page != page:
        held = _Address(page, held.visit + 1, _shared(held.values), {})
    held.read = read = set(SHARED)
    held.unknown = {}
    st.session_state["address"] = held
    try:
        with suppress(_PageEnd):
            yield
    except KdvizError:  # the rest of the page might have used more
        _write()
        raise
    if held.read is read:  # or else a newer run has begun
        for name in held.values.keys() - read:
            held.values.pop(name, None)
    _write()


def end_page() -> NoReturn:
    """End the page early. After `st.stop`, the address could not be written."""
    raise _PageEnd


def unknown() -> list[str]:
    """A sentence for each thing that the address asked for and this run could not show."""
    return list(_held().unknown.values())


def widget_key(name: str) -> str:
    """Every navigation makes new widgets, so that none brings a value from the view before."""
    return f"{name} {_held().visit}"


def read(name: str, parse: Callable[[list[str]], T], usual: T) -> T:
    """`parse` raises ValueError or LookupError for what cannot be shown."""
    held = _held()
    held.read.add(name)
    if name not in held.values:
        return usual
    try:
        value = parse(held.values[name])
    except (ValueError, LookupError):
        _reject(name)
        return usual
    held.unchecked.pop(name, None)
    return value


def keep(*names: str) -> None:
    """Keep parameters in the address that are read only once a result is there."""
    _held().read.update(names)


def one(name: str, options: Iterable[T], usual: T, spell: Callable[[T], str] = str) -> T:
    return next(iter(several(name, options, [], spell)[-1:]), usual)


def several(
    name: str, options: Iterable[T], usual: Sequence[T], spell: Callable[[T], str] = str
) -> list[T]:
    """For a number that is not among `options`, the nearest stands in."""
    held, spelled = _held(), {spell(option): option for option in options}
    held.read.add(name)
    if name not in held.values:
        return list(usual)
    asked = [_respelled(text, spelled) for text in held.values[name] if text]
    if all(text in spelled for text in asked):
        held.unchecked.pop(name, None)
        return [spelled[text] for text in dict.fromkeys(asked)]
    found = [text if text in spelled else _nearest(text, spelled) for text in asked]
    kept = list(dict.fromkeys(filter(None, found)))
    _reject(name, [text for text in asked if text not in spelled], kept)
    return [spelled[text] for text in kept] or list(usual)


def number(name: str, usual: float, low: float, high: float) -> float:
    def parse(texts: list[str]) -> float:
        if not low <= (value := float(texts[-1])) <= high:
            raise ValueError
        return value

    return read(name, parse, usual)


def flag(name: str, usual: bool = False) -> bool:
    return read(name, lambda texts: {"true": True, "false": False}[texts[-1].lower()], usual)


def change(values: Mapping[str, object], alone: bool = False) -> None:
    """None takes a parameter out. With `alone`, all the others go too."""
    held = _held()
    held.read.update(values)
    for name in list(held.values if alone else values):
        held.values.pop(name, None)
    held.values.update(_spelled(values))
    _write()


def link(page: str, values: Mapping[str, object]) -> str:
    """The relative address of another page, with what the pages share."""
    query = urlencode(_shared(_held().values) | _spelled(values), doseq=True)
    return f"{page}?{query}"


def _held() -> _Address:
    held: _Address = st.session_state["address"]
    return held


def _write() -> None:
    st.query_params.from_dict(_held().values)


def _shared(values: Values) -> Values:
    return {name: texts for name, texts in values.items() if name in SHARED}


def _spelled(values: Mapping[str, object]) -> Values:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return f"{value:g}" if isinstance(value, float) else str(value)

    return {
        name: (list(map(text, value)) or [""]) if isinstance(value, list) else [text(value)]
        for name, value in values.items()
        if value is not None
    }


def _reject(name: str, absent: Sequence[str] = (), instead: Sequence[str] = ()) -> None:
    """Report an invalid value from a link. Drop one that another widget has made invalid."""
    held = _held()
    if held.unchecked.get(name) == held.values[name]:
        asked = some(f"“{text}”" for text in absent or held.values[name])
        shown = some(instead) or "the usual choice"
        held.unknown[name] = (
            f"The address asks for {name} = {asked}, which is not here. This shows {shown}."
        )
    elif instead:
        held.values[name] = list(instead)
    else:
        del held.values[name]


def _respelled(text: str, options: Collection[str]) -> str:
    """`1` is the option `1.0`."""
    nearest = None if text in options else _nearest(text, options)
    return nearest if nearest and float(nearest) == float(text) else text


def _nearest(text: str, options: Iterable[str]) -> str | None:
    try:
        wanted = float(text)
        nearest = min(options, key=lambda option: abs(float(option) - wanted))
    except ValueError:
        return None
    return nearest if math.isfinite(wanted) else None
