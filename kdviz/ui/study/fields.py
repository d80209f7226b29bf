"""Widgets that show a part of the draft and change it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import streamlit as st

from kdviz.errors import KdvizError, QuestionError
from kdviz.files.limits import CHECKPOINT_UPLOAD_MB
from kdviz.study.draft import Draft
from kdviz.study.draft_network import NetworkDraft
from kdviz.study.draft_source import Source
from kdviz.ui import widgets
from kdviz.ui.shell import notices, uploaded

UPLOADERS: dict[str, Literal[True, "directory"]] = {"Files": True, "Or a whole folder": "directory"}


@contextmanager
def editing(draft: Draft) -> Iterator[None]:
    """For a callback that changes the draft. The form shows its error."""
    draft.changed = True
    try:
        yield
    except KdvizError as error:
        st.session_state["draft problem"] = error


def action(draft: Draft, change: Callable[[], object]) -> Callable[[], None]:
    return editing(draft)(change)  # type: ignore[return-value]


def holding(
    draft: Draft, name: str, value: object, change: Callable[[Any], object]
) -> dict[str, Any]:
    """The arguments of a widget that shows a `value` of the draft, and calls `change` with another.

    A value that did not come from the widget gets a new widget. A slow browser would send the old
    one's value once more, and that would count as the user's.
    """
    shown: dict[str, tuple[int, object]] = st.session_state.setdefault("draft values", {})
    version, before = shown.get(name, (0, value))
    version += value != before
    shown[name] = version, value

    def take(chosen: object) -> None:
        shown[name] = version, chosen
        with editing(draft):
            change(chosen)

    return widgets.showing(f"{name} {version}", value, take)


@dataclass(frozen=True)
class Fields:
    """Gives the arguments that tie a widget to a field of the value `group` of `owner`."""

    draft: Draft
    owner: Source
    group: str

    def __call__(self, name: str, **more: Any) -> dict[str, Any]:
        def enter(value: object) -> None:
            self.set(name, value)
            self.owner.entered.add(name)

        value = getattr(getattr(self.owner, self.group), name)
        shown = list(value) if isinstance(value, tuple) else value
        return holding(self.draft, f"{self.owner.identity} {name}", shown, enter) | more

    def set(self, name: str, value: object) -> None:
        plain = tuple(value) if isinstance(value, list) else value
        setattr(self.owner, self.group, replace(getattr(self.owner, self.group), **{name: plain}))
        self.owner.entered.discard(name)


def own_field(draft: Draft, name: str) -> dict[str, Any]:
    value = getattr(draft, name)
    return holding(draft, f"{draft.identity} {name}", value, partial(setattr, draft, name))


def offer(draft: Draft, source: Source, answers: Mapping[str, Callable[[], object]]) -> None:
    """A button for each answer about a waiting upload, and one that leaves it out."""
    leave_out = {"Leave it out": source.staging.waiting.clear}
    with st.container(horizontal=True):
        for label, answer in {**answers, **leave_out}.items():
            st.button(label, key=f"{source.identity} {label}", on_click=action(draft, answer))


def ask_question(draft: Draft, source: Source, error: QuestionError) -> None:
    """Offer the answers that `init` would print. The chosen one goes into the source's settings."""
    is_plain = len({key for one in error.answers for key in one}) == 1
    answers = {
        ", ".join(value if is_plain else f"{key} {value}" for key, value in one.items()): one
        for one in error.answers
    }

    def answer(words: str | None) -> None:
        for setting, value in answers.get(words or "", {}).items():
            if setting == "checkpoints" and isinstance(source, NetworkDraft):
                source.choose(value)
            else:
                Fields(draft, source, "settings").set(setting, value)

    notices.note(source.staging.as_uploaded(error.question))
    tied = holding(draft, f"{source.identity} answer", None, answer)
    widgets.optional_selectbox(
        "Which one?", answers, format_func=source.staging.as_uploaded, **tied
    )


def ask_source(draft: Draft, source: Source, label: str, placeholder: str) -> None:
    """A box for a path, uploaders whose files join those at the path, and the list of uploads."""
    staging, turns = source.staging, f"{source.identity} uploads"
    turn = st.session_state.setdefault(turns, 0)  # each upload closes and empties the uploaders

    def take_files(key: str) -> None:
        st.session_state[turns] += 1
        with editing(draft):
            source.upload((file.name, file) for file in uploaded.taken(key))

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        tied = holding(draft, f"{source.identity} path", source.typed, source.move)
        st.text_input(label, placeholder=placeholder, **tied)
        with st.popover("Upload", key=f"{turns} {turn}"):
            for words, several in UPLOADERS.items():
                key = f"{turns} {turn} {several}"
                st.file_uploader(
                    words,
                    accept_multiple_files=several,
                    key=key,
                    on_change=take_files,
                    args=(key,),
                    max_upload_size=CHECKPOINT_UPLOAD_MB,
                )
    if names := list(staging.files):
        tied = holding(draft, f"{source.identity} uploaded", names, staging.keep_only)
        widgets.held_multiselect(
            "Uploaded, and copied into the study when you save it", names, **tied
        )
    if source.remark:
        notices.aside(source.remark)
    if source.added:
        with st.container(horizontal=True, vertical_alignment="center"):
            notices.aside("Files that were uploaded earlier count too.")
            leave_out = action(draft, lambda: setattr(source, "added", ()))
            st.button(
                "Leave them out",
                key=f"{source.identity} added",
                type="tertiary",
                on_click=leave_out,
            )
