"""The form that makes a study or corrects one. All that is typed or uploaded goes to one draft."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import streamlit as st

from kdviz.entropy.result import GRAIN, MOST_GRAIN
from kdviz.errors import KdvizError
from kdviz.files.access import read_text
from kdviz.files.paths import MANIFEST
from kdviz.measure.measuring import Wanted
from kdviz.study import saving
from kdviz.study.authoring import Candidate, Photos
from kdviz.study.draft import Draft
from kdviz.study.study import Study
from kdviz.ui import address
from kdviz.ui.shell import notices, session, status
from kdviz.ui.study.fields import holding, own_field
from kdviz.ui.study.images_form import images_card
from kdviz.ui.study.network_form import network_card

ACROSS = 3
SAVES = SAVE_AND_MEASURE, SAVE = "Save and measure", "Save"


def show_form(study: Study | None) -> None:
    """Draw the form that corrects `study` or, with None, makes a new one."""
    draft = _draft(study.folder if study else None)
    asked = f"{draft.identity} saving"
    # The buttons come first and are never disabled, so that no rerun moves one from under a click.
    with st.container(horizontal=True, vertical_alignment="bottom", key="draft-bar"):
        st.text_input("Title", width=200, **own_field(draft, "title"))
        words = f"{GRAIN} finds the object far better than 0, which gives the paper's maps."
        st.number_input(
            "Grain", 0.0, MOST_GRAIN, step=0.05, help=words, width=90, **own_field(draft, "grain")
        )
        st.text_input("Save in", disabled=study is not None, **own_field(draft, "place"))
        for label in SAVES:
            ask = partial(st.session_state.update, {asked: label})
            st.button(label, type="secondary" if label == SAVE else "primary", on_click=ask)
    messages = st.container()
    with st.container():
        images = images_card(draft, study)

    outcomes: dict[str, Candidate | KdvizError | None] = {}
    found = None
    if isinstance(images, Photos):
        found = replace(images, of_study=draft.base.classes)
    for start in range(0, len(draft.networks), ACROSS):
        for network, column in zip(draft.networks[start:], st.columns(ACROSS), strict=False):
            with column.container(border=True):
                taught = (
                    outcomes.get(n.name) for n in draft.networks if n.training.role == "teacher"
                )
                teachers = [one for one in taught if isinstance(one, Candidate)]
                outcomes[network.name] = network_card(draft, network, found, teachers)
    _offer_more(draft)

    with messages:
        _offer_unsaved(draft)
        if problem := st.session_state.pop("draft problem", None):
            notices.problem(problem)
        if draft.is_overtaken:
            st.session_state.pop(asked, None)
            _warn_overtaken(draft, asked)
        elif asked in st.session_state:
            if any(outcomes[n.name] is None for n in draft.networks if not n.is_empty):
                notices.note("Saving, as soon as the networks are loaded…")
            else:
                examined = {name: one for name, one in outcomes.items() if one}
                _save(draft, images, examined, st.session_state.pop(asked))


@st.cache_resource(show_spinner=False)
def _unsaved() -> dict[str, Draft]:
    """The drafts with changes, by identity. The server holds them, so they outlive a reload."""
    return {}


def _drafts() -> dict[Path | None, Draft]:
    drafts: dict[Path | None, Draft] = st.session_state.setdefault("drafts", {})
    return drafts


def _draft(folder: Path | None) -> Draft:
    """This tab's draft, which the address names. One with no changes follows the study's file."""
    named = _unsaved().get(address.one("draft", [*_unsaved()], ""))
    draft = _drafts().get(folder) or (named if named and named.folder == folder else None)
    if draft is None or draft.is_discarded or (not draft.changed and draft.is_overtaken):
        draft = Draft.of(folder) if folder else Draft.new()
    _drafts()[folder] = draft
    if draft.changed:
        _unsaved()[draft.identity] = draft
    address.change({"draft": draft.identity if draft.changed else None})
    return draft


def _drop(draft: Draft) -> None:
    draft.discard()
    _unsaved().pop(draft.identity, None)


def _offer_unsaved(draft: Draft) -> None:
    """Offer the last draft that another tab has left, until this one has changes of its own."""
    others = [other for other in [*_unsaved().values()] if other.folder == draft.folder]
    if others and not draft.changed:
        take = partial(_drafts().update, {draft.folder: others[-1]})
        st.button("Continue the unsaved draft", icon=":material/history:", on_click=take)


def _offer_more(draft: Draft) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tied = holding(draft, f"{draft.identity} new network", "", draft.add_network)
        st.text_input("Add a network", placeholder="student-2", width=220, **tied)
        if draft.changed:
            st.button("Discard my changes", on_click=_drop, args=(draft,))


def _warn_overtaken(draft: Draft, asked: str) -> None:
    def overwrite() -> None:
        assert draft.folder
        draft.opened, st.session_state[asked] = read_text(draft.folder / MANIFEST), SAVE

    notices.problem(
        "Not saved: this study was changed elsewhere since you began to edit it here. "
        "Saving would overwrite that change."
    )
    with st.container(horizontal=True):
        st.button("Discard mine and show that version", on_click=_drop, args=(draft,))
        st.button("Overwrite it with mine", on_click=overwrite)


def _save(
    draft: Draft,
    images: Photos | KdvizError | None,
    examined: saving.Outcomes,
    button: str,
) -> None:
    try:
        folder, remarks = saving.save(draft, images, examined)
    except KdvizError as error:
        notices.problem(f"Not saved, and nothing you entered is lost. {error}")
        return
    _drop(draft)
    st.session_state[f"remarks {folder}"] = remarks
    if button == SAVE_AND_MEASURE:
        status.start_measuring(folder, Wanted())
    else:
        status.restart_measuring(folder, has_new_grain=draft.grain != draft.base.grain)
    session.switch_to(folder)
