"""The images on the Study page: where they are, and which of them to use."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from kdviz.data.dataset import LAYOUTS, ImagesSpec
from kdviz.errors import KdvizError, QuestionError, some
from kdviz.study import authoring
from kdviz.study.authoring import Photos
from kdviz.study.draft import Draft
from kdviz.study.draft_images import ImageSettings
from kdviz.study.joining import folder_of, is_photo
from kdviz.study.saving import look_at_images
from kdviz.study.study import Study
from kdviz.ui import widgets
from kdviz.ui.shell import notices
from kdviz.ui.study.fields import Fields, ask_question, ask_source, holding, offer


def images_card(draft: Draft, study: Study | None) -> Photos | KdvizError | None:
    """Draw the images' card. Return None while no folder is given. `study` is being edited."""
    label = "Photos: a folder with masks beside them, or a dataset's top folder"
    ask_source(draft, draft.images, label, "data/oxford-iiit-pet")
    with st.container():
        _ask_about_upload(draft)
    if draft.images.is_empty:
        return None
    images: Photos | KdvizError
    saved = draft.base.images
    with st.container():
        try:
            images = _look(draft.images.folders, draft.images.settings, saved, draft.folder)
            is_same = saved and not draft.images.has_moved
            marked = (
                study.foregrounds.marked(study.scope().photos.listed) if study and is_same else ()
            )
            described = authoring.describe_listing(images.listing, marked, images.spec.limit)
            notices.note(f"{described}, in the {images.spec.layout} layout")
            if saved and saved.held_out:
                notices.aside(f"These are the {saved.held_out:.0%} that the study holds out.")
            if saved and saved.outputs_only:
                notices.aside(f"The photos in {some(saved.outputs_only)} get outputs too.")
            if images.listing.left_out:
                notices.aside(f"Left out: {some(images.listing.left_out, 3)}")
            for text in images.listing.notes:
                notices.aside(str(text))
        except QuestionError as error:
            ask_question(draft, draft.images, error)
            images = error
        except KdvizError as error:
            notices.problem(draft.images.staging.as_uploaded(images := error))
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


def _ask_about_upload(draft: Draft) -> None:
    images = draft.images
    if not images.staging.waiting:
        return
    owners, answers = images.owners, dict[str, Callable[[], None]]()
    notices.problem(
        f"There are photos with the names of these uploads: {some(owners, 3)}. What are they?"
    )
    if any(photos[1:] for photos in owners.values()):
        folders = sorted({folder_of(photo) for photos in owners.values() for photo in photos})
        tied = holding(draft, f"{images.identity} masks", None, images.add_as_masks)
        widgets.optional_selectbox("Masks of the photos in", folders, **tied)
    else:
        answers["Their masks"] = images.add_as_masks
    if any(map(is_photo, owners)):
        answers["More photos"] = images.add_as_photos
    offer(draft, images, answers)


@st.cache_resource(
    ttl=30, max_entries=4, show_spinner="Looking at the photos…", hash_funcs={ImagesSpec: repr}
)
def _look(
    folders: tuple[Path, ...], settings: ImageSettings, saved: ImagesSpec | None, study: Path | None
) -> Photos:
    return look_at_images(folders, settings, saved, study)
