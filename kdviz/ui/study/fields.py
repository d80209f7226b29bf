"""Widgets that show a part of the draft and change it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import streamlit as st

from kdviz.errors import KdvizError, QuestionError
from kdviz.files.limits import CHECKPOINT_UPLOAD_MB
from kdviz.study.draft import Draft, ImagesDraft, Source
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


@dataclass(frozen=True)
class Fields:
    """Gives the arguments that tie a widget to a field of the value `group` of `owner`."""

    draft: Draft
    owner: Source
    group: str

    def __call__(self, name: str, **more: Any) -> dict[str, Any]:
        def take(value: object) -> None:
            with editing(self.draft):
                self.set(name, value)

        value = getattr(getattr(self.owner, self.group), name)
        shown = list(value) if isinstance(value, tuple) else value
        return widgets.showing(f"{self.owner.identity} {name}", shown, take) | more

    def set(self, name: str, value: object) -> None:
        plain = tuple(value) if isinstance(value, list) else value
        setattr(self.owner, self.group, replace(getattr(self.owner, self.group), **{name: plain}))
        self.owner.moved = False


def own_field(draft: Draft, name: str) -> dict[str, Any]:
    def take(value: object) -> None:
        with editing(draft):
            setattr(draft, name, value)

    return widgets.showing(f"{draft.identity} {name}", getattr(draft, name), take)


def ask_question(draft: Draft, source: Source, error: QuestionError) -> None:
    """Offer the answers that `init` would print. The chosen one goes into the source's settings."""
    is_plain = len({key for one in error.answers for key in one}) == 1
    answers = {
        ", ".join(value if is_plain else f"{key} {value}" for key, value in one.items()): one
        for one in error.answers
    }

    def answer(words: str | None) -> None:
        with editing(draft):
            for setting, value in answers.get(words or "", {}).items():
                if setting == "checkpoints":
                    source.typed = value
                else:
                    Fields(draft, source, "settings").set(setting, value)

    notices.note(error.question)
    widgets.optional_selectbox(
        "Which one?", answers, **widgets.showing(f"{source.identity} answer", None, answer)
    )


def ask_source(draft: Draft, source: Source, label: str, placeholder: str) -> None:
    """A box for a path, uploaders whose files join those at the path, and the list of uploads."""
    staging, turns = source.staging, f"{source.identity} uploads"
    turn = st.session_state.setdefault(turns, 0)  # each upload closes and empties the uploaders

    def take_path(text: str) -> None:
        with editing(draft):
            source.moved, source.typed = source.moved or not source.is_empty, text

    def take_files(key: str) -> None:
        st.session_state[turns] += 1
        with editing(draft):
            beside = (
                [f for f in source.folders if f != staging.folder]
                if isinstance(source, ImagesDraft)
                else []
            )
            staging.add(((file.name, file) for file in uploaded.taken(key)), beside)

    def keep_only(names: list[str]) -> None:
        with editing(draft):
            staging.keep_only(names)

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        st.text_input(
            label,
            placeholder=placeholder,
            **widgets.showing(f"{source.identity} path", source.typed, take_path),
        )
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
        tied = widgets.showing(f"{source.identity} uploaded {turn}", names, keep_only)
        widgets.held_multiselect(
            "Uploaded, and copied into the study when you save it", names, **tied
        )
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
