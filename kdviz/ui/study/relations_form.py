"""A network's role, partners and training run, on its card of the Study page."""

from collections.abc import Sequence
from typing import Any, get_args

import streamlit as st

from kdviz.study.authoring import role_for
from kdviz.study.manifest import Relations, Role


def current_role(key: str, name: str, old: Relations | None) -> Role:
    role: Role = st.session_state.setdefault(f"{key} role", old.role if old else role_for(name))
    return role


def ask_relations(key: str, others: Sequence[str], old: Relations | None) -> Relations:
    """`others` are the names of the form's other networks."""

    def field(setting: str) -> dict[str, Any]:
        st.session_state.setdefault(f"{key} {setting}", getattr(old or Relations(), setting))
        return {"key": f"{key} {setting}", "persist_state": "session"}

    values: dict[str, object] = {}
    with st.expander("Role and training run"):
        values["role"] = st.selectbox("Role", get_args(Role), **field("role"))
        for partner in ("teacher", "baseline") if values["role"] == "student" else ():
            values[partner] = st.selectbox(
                f"Its {partner}", others, None, placeholder="The only one", **field(partner)
            )
        values["training_seed"] = st.number_input(
            "Training seed", value=None, step=1, **field("training_seed")
        )
        method = st.text_input(
            "Training method",
            None,
            help="Students with the same name here are pooled as repeats of one method.",
            **field("training_method"),
        )
    values["training_method"] = (method or "").strip() or None
    return Relations.checked(values, "the network's settings")
