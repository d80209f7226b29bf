"""The images on the Study page: where they are, and which of them to use."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from kdviz.data.dataset import LAYOUTS
from kdviz.data.layouts.splits import ALL
from kdviz.errors import KdvizError, QuestionError, some
from kdviz.study import authoring
from kdviz.study.authoring import Photos
from kdviz.study.draft import Draft, ImagesDraft, ImageSettings
from kdviz.study.saving import look_at_images
from kdviz.study.study import Study
from kdviz.ui import widgets
from kdviz.ui.shell import notices
from kdviz.ui.study.fields import Fields, ask_question, ask_source


def images_card(draft: Draft, study: Study | None) -> Photos | KdvizError | None:
    """None while no folder is given. `study` is the one being edited."""
    label = "Photos: a folder with masks beside them, or a dataset's top folder"
    ask_source(draft, draft.images, label, "data/oxford-iiit-pet")
    if draft.images.is_empty:
        return None
    images: Photos | KdvizError
    with st.container():
        try:
            images = _found(draft.images, draft.folder)
            is_same = study and study.manifest.images and not draft.images.moved
            marked = (
                study.foregrounds.marked(study.scope().photos.listed) if study and is_same else ()
            )
            described = authoring.describe_listing(images.listing, marked, images.spec.limit)
            notices.note(f"{described}, in the {images.spec.layout} layout")
            if images.listing.left_out:
                notices.aside(f"Left out: {some(images.listing.left_out, 3)}")
            for text in images.listing.notes:
                notices.aside(str(text))
        except QuestionError as error:
            ask_question(draft, draft.images, error)
            images = error
        except KdvizError as error:
            notices.problem(images := error)
    field = Fields(draft, draft.images, "settings")
    with st.expander("Layout, split and sample"), st.container(horizontal=True):
        widgets.optional_selectbox("Layout", LAYOUTS, **field("layout", placeholder="Find out"))
        st.text_input("Split", **field("split", placeholder="Held out"))
        st.text_input("Classes", **field("labels", placeholder="All"))
        words = "auto gives a model-labelled foreground to each photo that has none."
        widgets.optional_selectbox(
            "Foreground",
            ["mask", "box", "auto"],
            **field("foreground", placeholder="Best", help=words),
        )
        widgets.optional_number(
            "Crop, × the box", min_value=1.0, step=0.1, **field("crop", placeholder="None")
        )
        widgets.optional_number("Sample size", min_value=1, **field("limit", placeholder="All"))
    return images


def _found(images: ImagesDraft, study: Path | None) -> Photos:
    """In another folder the layout is found anew, and so is the rest if it does not fit there."""
    if images.moved:
        split = "" if images.settings.split == ALL else images.settings.split
        settings = replace(images.settings, layout=None, split=split)
        try:
            _look(images.folders, settings, study)
        except KdvizError:
            _look(images.folders, settings := ImageSettings(limit=settings.limit), study)
        images.settings, images.moved = settings, False
    return _look(images.folders, images.settings, study)


@st.cache_resource(ttl=30, max_entries=4, show_spinner="Looking at the photos…")
def _look(folders: tuple[Path, ...], settings: ImageSettings, study: Path | None) -> Photos:
    return look_at_images(folders, settings, study)
