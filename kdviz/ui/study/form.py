"""The form that makes a study or corrects one."""

from pathlib import Path

import streamlit as st

from kdviz.data.layouts.listing import Listing
from kdviz.entropy.result import GRAIN, MOST_GRAIN
from kdviz.errors import KdvizError
from kdviz.files.access import relative, within
from kdviz.files.paths import MANIFEST, user_folder
from kdviz.study import authoring
from kdviz.study.manifest import Manifest, read_manifest, write_manifest
from kdviz.ui.shell import notices, session, status
from kdviz.ui.study.images_form import Images, images_card
from kdviz.ui.study.network_form import Card, network_card
from kdviz.ui.study.path_input import copied_into_study

ACROSS = 3


def show_form(folder: Path | None) -> None:
    """`folder` is the study to correct, or None for a new one."""
    old, base = (
        (read_manifest(folder), folder) if folder else (Manifest(b=0.2, grain=GRAIN), Path())
    )
    form = f"form {folder or 'new'} {st.session_state.get('saves', 0)}"
    with st.container():  # what it shows varies, and must not shift the boxes being typed in
        images = images_card(form, old.images, base)
    listing, labels = (images.listing, images.labels) if images else (Listing(), ())

    added: list[str] = st.session_state.setdefault(f"{form} added", [])
    names = list(dict.fromkeys([*(old.networks or ("teacher", "student", "baseline")), *added]))
    cards: dict[str, Card] = {}
    for start in range(0, len(names), ACROSS):
        for name, column in zip(names[start:], st.columns(ACROSS), strict=False):
            with column.container(border=True):
                if card := network_card(
                    name,
                    [n for n in names if n != name],
                    form,
                    old.networks.get(name),
                    base,
                    listing,
                    labels,
                ):
                    cards[name] = card

    def add() -> None:
        if name := st.session_state[f"{form} name"].strip():
            added.append(name)
        st.session_state[f"{form} name"] = ""

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "Add a network", key=f"{form} name", placeholder="student-2", on_change=add, width=180
        )
        title = st.text_input(
            "Title", old.title, key=f"{form} title", width=220, persist_state="session"
        )
        grain = st.number_input(
            "Grain",
            0.0,
            MOST_GRAIN,
            old.grain,
            0.05,
            key=f"{form} grain",
            help=f"{GRAIN} finds the object far better than 0, which gives the paper's maps.",
            width=140,
            persist_state="session",
        )
        place = st.text_input(
            "Save in",
            str(folder or _free_folder()),
            key=f"{form} folder",
            disabled=folder is not None,
            persist_state="session",
        )
    ready = images is not None and bool(cards) and all(card.spec for card in cards.values())
    with st.container(horizontal=True, vertical_alignment="center"):
        measure = st.button("Save and measure", type="primary", disabled=not ready)
        save = st.button("Save", disabled=not ready)
        if not ready:
            st.caption(
                "A study needs photos and at least one network. Leave the other boxes empty."
            )
    if images and (measure or save):
        try:
            target = folder or _new_folder(place)
            write_manifest(
                target,
                _manifest(old.changed(grain=round(grain, 6)), title.strip(), images, cards, target),
            )
        except KdvizError as error:
            notices.problem(error)
            return
        if measure:
            status.start_measuring(target)
        st.session_state["saves"] = st.session_state.get("saves", 0) + 1  # the forms start afresh
        st.session_state["just saved"] = True
        session.switch_to(target)


def _manifest(
    old: Manifest, title: str, images: Images, cards: dict[str, Card], folder: Path
) -> Manifest:
    specs = {name: card.spec(folder) for name, card in cards.items() if card.spec}
    for name, spec in specs.items():
        partners = {"teacher": spec.teacher, "baseline": spec.baseline}
        specs[name] = spec.changed(
            **{k: None for k, other in partners.items() if other not in specs}
        )
    inspections = {name: card.inspection for name, card in cards.items() if card.inspection}
    return old.changed(
        title=title or folder.name,
        classes=old.classes or authoring.guess_classes(images.labels, inspections.values()),
        images=images.spec.changed(
            folder=relative(copied_into_study(Path(images.spec.folder), folder), folder)
        ),
        networks=authoring.with_epochs(
            specs, {name: one.series for name, one in inspections.items()}
        ),
    )


def _free_folder() -> Path:
    studies = user_folder() / "studies"
    return next(path for n in range(1, 10_000) if not (path := studies / f"study-{n}").exists())


def _new_folder(text: str) -> Path:
    if not text.strip():
        raise KdvizError("Name a folder to save the study in.")
    folder = within(Path(), text.strip().strip("\"'")).resolve()
    if (folder / MANIFEST).exists():
        raise KdvizError(f"{folder} is a study already. Name a new folder, or open that one.")
    return folder
