"""What outlives one run of a page: the open study, the threshold b, and the jobs asked for."""

import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import streamlit as st

from kdviz.launch import Launch
from kdviz.networks.names import ModelName
from kdviz.places import DEMO
from kdviz.study import shelf
from kdviz.study.jobs import Job, JobQueue, Work
from kdviz.study.study import Study

if TYPE_CHECKING:
    from kdviz.study.bench import Bench

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

LISTING_LIFE = 30  # seconds for which a list of photos is trusted
MOST_B = 1.0


def allowed_factories() -> list[ModelName]:
    return [ModelName.parse(text) for text in Launch.current().factories]


@st.cache_resource(show_spinner=False)
def queue() -> JobQueue:
    def make_bench() -> "Bench":
        from kdviz.study.bench import Bench

        return Bench(Launch.current().device, allowed_factories())

    return JobQueue(make_bench)


def jobs(group: str, wanted: Mapping[K, Work[T]]) -> dict[K, Job[T]]:
    """This visitor's jobs for what is on screen now. Those of the view before are cancelled."""
    held: dict[Any, Job[T]] = st.session_state.setdefault(f"jobs {group}", {})
    for superseded in held.keys() - wanted.keys():
        held.pop(superseded).cancel()
    for key, work in wanted.items():
        if key not in held:
            held[key] = queue().submit(work)
    return held


def drop_jobs(group: str) -> None:
    jobs(group, {})


def choose_study() -> None:
    first = Path(Launch.current().study or DEMO)
    known = shelf.studies(also=[first])
    names = {path: name for name, path in known.items()}
    if (asked := st.session_state.pop("open next", None)) in names:
        st.session_state["study"] = names[asked]
    index = list(known).index(names.get(first, "demo"))
    chosen = known[st.selectbox("Study", known, index, key="study", bind="query-params")]
    if st.session_state.get("folder", chosen) != chosen:
        st.session_state.pop("b", None)
        st.query_params.pop("b", None)
    st.session_state["folder"] = chosen


def switch_to(folder: Path) -> None:
    shelf.remember(folder)
    st.session_state["open next"] = folder
    st.session_state.pop("listed", None)
    st.rerun()


def folder() -> Path:
    return Path(st.session_state["folder"])


def study() -> Study:
    """Opened anew on every run, so that a changed checkpoint never shows an old map."""
    earlier, since = st.session_state.get("listed", (None, 0.0))
    if earlier is None or earlier.folder != folder() or time.monotonic() - since > LISTING_LIFE:
        earlier, since = None, time.monotonic()
    opened = Study(folder(), earlier)
    st.session_state["listed"] = opened, since
    return opened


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
