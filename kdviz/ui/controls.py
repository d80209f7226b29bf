"""Controls that several pages share."""

from collections.abc import Sequence
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")


def choice(labels: Sequence[T], parameter: str, label: str | None = None, **more: Any) -> T:
    """One of a row of choices, the first unless the address holds another as `parameter`."""
    chosen = st.segmented_control(
        label or parameter.capitalize(),
        labels,
        default=labels[0],
        required=True,
        key=parameter,
        bind="query-params",
        label_visibility="visible" if label else "collapsed",
        width="stretch" if label else "content",
        **more,
    )
    return chosen or labels[0]
