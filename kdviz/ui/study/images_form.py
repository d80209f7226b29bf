"""The images on the Study page: where they are, and which of them to use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from kdviz.data.dataset import LAYOUTS, ImagesSpec, detect_layout, list_photos
from kdviz.data.images import SUFFIXES
from kdviz.data.layouts.listing import Listing
from kdviz.errors import KdvizError, some
from kdviz.files.access import within
from kdviz.study import authoring
from kdviz.ui.shell import notices
from kdviz.ui.study.path_input import place_input


@dataclass(frozen=True)
class Images:
    """`spec` names its folder by absolute path. `labels` are the classes of all its photos."""

    spec: ImagesSpec
    listing: Listing
    labels: tuple[str, ...]


def images_card(form: str, old: ImagesSpec | None, base: Path) -> Images | None:
    def field(setting: str, placeholder: str, value: object) -> dict[str, Any]:
        st.session_state.setdefault(f"{form} images {setting}", value)
        return {
            "key": f"{form} images {setting}",
            "persist_state": "session",
            "placeholder": placeholder,
        }

    was = old or ImagesSpec(folder="", limit=authoring.USUAL_LIMIT)
    text = place_input(
        "Photos: a folder with masks beside them, or a dataset's top folder",
        f"{form} images folder",
        str(within(base, was.folder)) if old else "",
        "data/oxford-iiit-pet",
        [*sorted(SUFFIXES), ".json", ".csv"],
    )
    if not text:
        return None
    result = st.container()
    with st.expander("Layout, split and sample"), st.container(horizontal=True):
        settings = {
            "layout": st.selectbox(
                "Layout", LAYOUTS, None, **field("layout", "Find out", was.layout)
            ),
            "split": st.text_input("Split", **field("split", "All", was.split or "")).strip(),
            "labels": st.text_input(
                "Classes", **field("labels", "All", ", ".join(was.labels or ()))
            ),
            "foreground": st.selectbox(
                "Foreground",
                ["mask", "box", "auto"],
                None,
                help="auto gives a model-labelled foreground to each photo that has none.",
                **field("foreground", "Best", was.foreground),
            ),
            "crop": st.number_input(
                "Crop, × the box", 1.0, None, None, 0.1, **field("crop", "None", was.crop)
            ),
            "limit": st.number_input(
                "Sample size", 1, None, None, **field("limit", "All", was.limit)
            ),
        }
    settings["output_limit"] = was.output_limit if settings["limit"] else None
    settings["labels"] = authoring.split_names(str(settings["labels"]))
    with result:
        try:
            images = _look(within(Path(), text), settings)
        except KdvizError as error:
            notices.problem(error)
            return None
        notices.note(
            f"{authoring.describe_listing(images.listing)}, in the {images.spec.layout} layout"
        )
        if images.listing.left_out:
            notices.aside(f"Left out: {some(images.listing.left_out, 3)}")
    return images


@st.cache_resource(ttl=30, max_entries=4, show_spinner="Looking at the photos…")
def _look(folder: Path, settings: dict[str, Any]) -> Images:
    layout = settings["layout"] or detect_layout(folder)
    spec = authoring.images_spec(folder, Path(), **settings | {"layout": layout})
    spec = spec.changed(folder=str(folder))
    return Images(spec, list_photos(spec, Path()), authoring.all_labels(spec, Path()))
