"""Controls that several pages share."""

from collections.abc import Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kdviz.study.pairing import by_seed, layer_choices
from kdviz.study.study import Study

T = TypeVar("T")


def choice(
    labels: Sequence[T],
    parameter: str,
    label: str | None = None,
    usual: int = 0,
    stretch: bool = False,
    **more: Any,
) -> T:
    """One of a row of choices: that at index `usual`, unless the address has `parameter`."""
    chosen = st.segmented_control(
        label or parameter.capitalize(),
        labels,
        default=labels[usual],
        required=True,
        key=parameter,
        bind="query-params",
        label_visibility="visible" if label else "collapsed",
        width="stretch" if label or stretch else "content",
        **more,
    )
    return chosen or labels[usual]


def section(names: Sequence[str], chosen: str) -> DeltaGenerator:
    """A container for the chosen one of a page's alternative sections.

    Streamlit leaves what an earlier run drew in place until the new run ends. So each section has
    a place of its own, and those of the others are emptied first.
    """
    places = {name: st.container() if name == chosen else st.empty() for name in names}
    return places[chosen]


def choose_seed(study: Study) -> list[str]:
    """The networks to picture: one run of each method, and all that are no repeats."""
    if not (seeds := by_seed(study.manifest)):
        return list(study.networks)

    def follow_seed() -> None:  # with Compare's choice of networks
        if "networks" in st.session_state:
            names = seeds[st.session_state["run"]]
            st.session_state["networks"] = [name for name in names if name in study.networks]

    seed = st.selectbox(
        "Training seed",
        seeds,
        key="run",
        bind="query-params",
        persist_state="session",
        on_change=follow_seed,
    )
    return [name for name in seeds[seed] if name in study.networks]


def choose_layer(study: Study, names: Sequence[str], parameter: str) -> str:
    layers = layer_choices(study.manifest, names)
    return st.selectbox("Layer", layers, key=parameter, bind="query-params")
