"""What outlives one run of a page: the open study, what was read from it, and grain and b."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from kdviz.entropy.result import GRAIN
from kdviz.errors import KdvizError
from kdviz.files.paths import DEMO
from kdviz.study import recent_studies
from kdviz.study.manifest import read_manifest
from kdviz.study.study import Study
from kdviz.ui.controls import choice
from kdviz.ui.shell.launch import Launch

T = TypeVar("T")

PHOTO_INDEX_LIFE = 30  # seconds for which a list of photos is trusted, for every 250 photos in it
OPEN_AT_ONCE = 3
MOST_B = 1.0
KINDS = WITH_GRAIN, AS_PUBLISHED = "With grain", "As published"


@dataclass
class _Open:
    """A study that all visitors share, and what has been read from it as it stands."""

    study: Study | None = None
    revision: object = None
    listed: float = 0.0
    memory: dict[Hashable, tuple[Hashable, Any]] = field(default_factory=dict)
    opening: threading.Lock = field(default_factory=threading.Lock)
    reading: threading.Lock = field(default_factory=threading.Lock)


@st.cache_resource(show_spinner=False, max_entries=OPEN_AT_ONCE)
def _open(folder: Path) -> _Open:
    return _Open()


def sharing() -> bool:
    return Launch.current().share


def choose_study() -> None:
    first = Path(Launch.current().study or DEMO)
    if sharing():
        st.session_state["folder"] = first
        return
    known = recent_studies.studies(also=[first])
    names = {path: name for name, path in known.items()}
    if (asked := st.session_state.pop("open next", None)) in names:
        st.session_state["study"] = names[asked]
    index = list(known).index(names.get(first, "demo"))
    chosen = known[st.selectbox("Study", known, index, key="study", bind="query-params")]
    if st.session_state.get("folder", chosen) != chosen:
        st.session_state.pop("b", None)
        st.query_params.pop("b", None)
    st.session_state["folder"] = chosen


def choose_grain() -> None:
    """The switch between the two kinds of map. Each study opens on its own kind."""
    own = 0.0
    with suppress(KdvizError):  # the page says what is wrong with the study
        own = read_manifest(folder()).grain
    usual = KINDS.index(WITH_GRAIN if own else AS_PUBLISHED)
    if st.session_state.get("grain of", (folder(), own)) != (folder(), own):
        st.session_state["grain"] = KINDS[usual]
    st.session_state["grain of"] = folder(), own
    choice(KINDS, "grain", usual=usual, stretch=True)


def grain_of(study: Study) -> float:
    """What "With grain" means for this study."""
    return study.manifest.grain or GRAIN


def switch_to(folder: Path) -> None:
    recent_studies.remember(folder)
    st.session_state["open next"] = folder
    _open(folder).listed = -math.inf
    st.rerun()


def folder() -> Path:
    return Path(st.session_state["folder"])


def study(place: Path | None = None) -> Study:
    """The study, for the kind of map that the switch is on.

    It is opened anew on every run, so that a changed checkpoint never shows an old map.
    """
    held = _open(place := (place or folder()).resolve())
    with held.opening:
        earlier, age = held.study, time.monotonic() - held.listed
        if earlier is None or age > PHOTO_INDEX_LIFE * max(1, earlier.photo_index.size / 250):
            earlier, held.listed = None, time.monotonic()
        opened = Study(place, earlier, read_only=sharing())
        if (revision := opened.revision()) != held.revision or held.study is None:
            held.study, held.revision, held.memory = opened, revision, {}
        with_grain = st.session_state.get("grain") == WITH_GRAIN
        return held.study.with_grain(grain_of(held.study) if with_grain else 0)


def cached(study: Study, slot: str, key: Hashable, read: Callable[[], T]) -> T:
    """What `read` gives, until the study changes or the slot is wanted for another key."""
    held = _open(study.folder)
    with held.reading:
        is_current = held.study is not None and held.study.store is study.store
        memory, place = held.memory if is_current else {}, (slot, study.grain)
        if place not in memory or memory[place][0] != key:
            memory.pop(place, None)  # first, for it may hold hundreds of megabytes
            memory[place] = key, read()
        value: T = memory[place][1]
        return value


def threshold(study: Study) -> float:
    """b, which all pages share and the address holds."""
    if "b" not in st.session_state:
        with suppress(ValueError):
            if 0 <= (asked := float(st.query_params.get("b", ""))) <= MOST_B:
                set_threshold(asked)
    b = float(st.session_state.get("b", study.manifest.b))
    if b == study.manifest.b:
        st.query_params.pop("b", None)
    elif st.query_params.get("b") != f"{b:g}":
        st.query_params["b"] = f"{b:g}"
    return b


def set_threshold(b: float) -> None:
    st.session_state["b"] = min(MOST_B, max(0.0, float(b)))


def threshold_slider(study: Study) -> float:
    b = threshold(study)
    st.session_state["b slider"] = min(b, MOST_B)
    st.slider(
        "Concept threshold b, in nats",
        0.0,
        MOST_B,
        step=0.01,
        key="b slider",
        on_change=lambda: set_threshold(st.session_state["b slider"]),
        help="A cell is a concept when its entropy is more than b below the background's mean.",
    )
    return b
