"""Marking the object: drag a box, refine it with GrabCut, and click single cells."""

from collections.abc import Callable
from functools import partial

import streamlit as st
from PIL import Image

from kdviz.data import editing
from kdviz.data.boxes import Box
from kdviz.data.images import data_url
from kdviz.data.regions import Mask
from kdviz.errors import KdvizError
from kdviz.grid import GRID, foreground_cells
from kdviz.palette import FOREGROUND
from kdviz.ui import components
from kdviz.ui.own_photos import Upload, show_upload
from kdviz.ui.selected_photo import Subject
from kdviz.ui.shell import notices, work

CROP = 1.5


def show_editor(subject: Subject) -> None:
    mask = _current(subject)
    marked = mask is not None and bool(mask.any())

    def apply(change: Callable[[], Mask | None]) -> None:
        try:
            subject.edit(change())
        except KdvizError as error:
            st.session_state["edit problem"] = str(error)

    def take(mark: Box | int) -> None:
        if isinstance(mark, Box):
            apply(lambda: editing.from_box(mark))
        else:
            apply(lambda: editing.toggled(_current(subject), *divmod(mark, GRID)))

    def undo() -> None:
        apply(lambda: None)
        if isinstance(subject, Upload) and subject.uncropped:
            subject.uncropped.edit(None)
            show_upload(subject.uncropped)

    st.markdown("**Drag a box** around the object. **Click a cell** to add or remove it.")
    data = {
        "picture": subject.preview,
        "label": "The photo, to mark the object on",
        "mask": None if mask is None else data_url(Image.fromarray(mask), "png"),
        "foreground": None if mask is None else foreground_cells(mask).ravel().tolist(),
        "colour": FOREGROUND,
    }
    components.mount_editor(data, take)
    if problem := st.session_state.pop("edit problem", None):
        notices.problem(problem)
    if subject.remark == "model-labelled":
        st.caption("This foreground is model-labelled. Correct it here.")
    if isinstance(subject, Upload):
        _offer_finding(subject)
    if mask is not None and marked:
        st.button(
            "Refine with GrabCut",
            on_click=apply,
            args=(lambda: editing.grabcut(subject.picture, mask),),
            width="stretch",
        )
        if isinstance(subject, Upload):
            st.button(
                "Crop to the object",
                help=f"To {CROP} times its box. That is another image, so it gets new maps.",
                on_click=lambda: show_upload(subject.cropped(mask, CROP)),
                width="stretch",
            )
    if subject.edited:
        st.button("Undo all edits", on_click=undo, width="stretch")
        if not isinstance(subject, Upload):
            st.caption("Saved with the study.")


def _offer_finding(upload: Upload) -> None:
    if upload.mask is not None:
        st.session_state.pop("finding", None)
    asked = st.session_state.get("finding") == upload.key
    wanted = {upload.key: upload.find_object()} if asked else {}
    job = work.jobs("foreground", wanted).get(upload.key)
    if job and job.error:
        notices.problem(job.error)
        del st.session_state["finding"]
        work.drop("foreground")
    elif job:
        work.follow([job], partial(notices.note, "Finding the object…"))
        return
    if upload.mask is None:
        st.button(
            "Find the object",
            help="A pretrained model marks it, and you can correct that.",
            on_click=partial(st.session_state.update, finding=upload.key),
            width="stretch",
        )


def _current(subject: Subject) -> Mask | None:
    """A mask that cannot be read is reported beside the panels. Here it can be drawn anew."""
    try:
        return subject.mask
    except KdvizError:
        return None
