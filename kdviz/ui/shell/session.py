"""What outlives one run of a page: the open study, and what was read from it."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from kdviz.entropy.result import AS_PUBLISHED, GRAIN, WITH_GRAIN, grain_kind
from kdviz.errors import KdvizError, plural
from kdviz.figures.components import MOST_B
from kdviz.files.paths import DEMO, DEMOS
from kdviz.study import recent_studies
from kdviz.study.manifest import cached_manifest
from kdviz.study.photo_sets import PhotoSet
from kdviz.study.scope import Scope
from kdviz.study.study import Study, results_of
from kdviz.ui import address, widgets
from kdviz.ui.shell import notices
from kdviz.ui.shell.launch import Launch

T = TypeVar("T")

PHOTO_INDEX_LIFE = 30  # seconds for which a list of photos is trusted, for every 250 photos in it
OPEN_AT_ONCE = 4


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
    known, usual = _studies()
    name = address.one("study", known, usual)
    titles = recent_studies.titles(known)

    def open_study(chosen: str) -> None:
        address.change({"study": None if chosen == usual else chosen}, alone=True)

    if len(known) > 1:
        tied = widgets.showing("study", name, open_study, titles.items())
        widgets.selectbox("Study", known, format_func=titles.__getitem__, **tied)
    demos = [demo for demo, path in known.items() if path in DEMOS.values()]
    for other in set(demos) - {name} if name in demos else ():
        st.button(
            titles[other],
            help="The other demo",
            icon=":material/swap_horiz:",
            type="tertiary",
            on_click=open_study,
            args=(other,),
        )


def _studies() -> tuple[dict[str, Path], str]:
    """The studies on offer by name, and the name of the one that the app was started on."""
    first = Path(Launch.current().study or DEMO)
    if sharing():
        known = DEMOS if first in DEMOS.values() else {first.name: first}
    else:
        known = recent_studies.studies(also=[first])
    return known, next((name for name, path in known.items() if path == first), "demo")


def choose_grain(place: Path | None = None) -> None:
    """The switch between the kinds of map. Each study opens on its own kind."""
    own, others, place = 0.0, [], (place or folder()).resolve()
    with suppress(KdvizError):  # the page says what is wrong with the study
        own, others = cached_manifest(place).grain, results_of(place, sharing()).grains()
    widgets.choice([*_kinds(own, others)], "grain", usual=grain_kind(own), width="stretch")


def _kinds(own: float, measured: list[float]) -> dict[str, float]:
    """By its label, the grain of each kind of map that a study of this `own` grain offers."""
    usual = {WITH_GRAIN: own or GRAIN, AS_PUBLISHED: 0.0}
    return usual | {f"Grain {grain:g}": grain for grain in measured if grain not in usual.values()}


def tell_photos(counted: PhotoSet, mapped: PhotoSet | None = None) -> None:
    """Say how many photos a page counts and can show, if those differ. Some may be `mapped`."""
    if shown := [photo.is_there for photo in counted.counted]:
        maps = f", {len(mapped.counted):,} with maps" if mapped else ""
        words = f"This page counts {plural(len(shown), 'photo')}{maps}, and can show {sum(shown):,}"
        if not all(shown):
            notices.aside(f"{words} of them.")


def choose_planted(study: Study, **look: Any) -> None:
    if titles := {name: one.title for name, one in study.index.planted.items()}:
        widgets.choice(
            [*titles], "tag", usual=study.scope().planted, format_func=titles.get, **look
        )


def switch_to(folder: Path) -> None:
    recent_studies.remember(folder)
    known, usual = _studies()
    name = next(name for name, path in known.items() if path == folder)
    address.change({"study": None if name == usual else name}, alone=True)
    _open(folder).listed = -math.inf
    st.rerun()


def folder() -> Path:
    known, usual = _studies()
    return known[address.one("study", known, usual)]


def study(place: Path | None = None) -> Study:
    """The study, opened anew on every run, so that a changed checkpoint never shows an old map."""
    held = _open(place := (place or folder()).resolve())
    with held.opening:
        earlier, age = held.study, time.monotonic() - held.listed
        if earlier is None or age > PHOTO_INDEX_LIFE * max(1, earlier.index.size / 250):
            earlier, held.listed = None, time.monotonic()
        opened = Study(place, earlier, read_only=sharing())
        if (revision := opened.revision()) != held.revision or held.study is None:
            held.study, held.revision, held.memory = opened, revision, {}
        return held.study


def scope(study: Study, usual: str | None = None) -> Scope:
    """The scope that the address asks for. `usual` is the kind of map where it asks for none."""
    own, kinds = study.scope(), _kinds(study.manifest.grain, study.results.grains())
    kind = address.one("grain", kinds, usual or grain_kind(own.maps.grain))
    planted = own.planted and address.one("tag", study.index.planted, own.planted)
    return study.scope(kinds[kind], planted)


def cached(study: Study, scope: Scope, slot: str, key: Hashable, read: Callable[[], T]) -> T:
    """What `read` gives, until the study changes or the slot is wanted for another key."""
    held = _open(study.folder)
    with held.reading:
        memory, place = held.memory if held.study is study else {}, (slot, scope)
        if place not in memory or memory[place][0] != key:
            memory.pop(place, None)  # first, for it may hold hundreds of megabytes
            memory[place] = key, read()
        value: T = memory[place][1]
        return value


def threshold(study: Study) -> float:
    """b, which all pages share."""
    return address.number("b", study.manifest.b, 0, MOST_B)


def take_threshold(study: Study, b: float) -> None:
    """Put a component's b in the address, and run the whole page again."""
    b = min(MOST_B, max(0.0, float(b)))
    address.change({"b": None if b == study.manifest.b else b})
    st.rerun()


def threshold_slider(study: Study) -> float:
    b = threshold(study)
    st.slider(
        "Concept threshold b, in nats",
        0.0,
        max(b, MOST_B),
        step=0.01,
        help="A cell is a concept when its entropy is more than b below the background's mean.",
        **widgets.bound("b", b, study.manifest.b, [max(b, MOST_B)]),
    )
    return b
