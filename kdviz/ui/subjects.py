"""The photo on screen: one of the study's, or an upload that only its visitor's session holds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import uuid4

import streamlit as st
from PIL import Image

from kdviz.data.images import SUFFIXES, data_url, open_picture, square
from kdviz.data.photos import Photo
from kdviz.data.regions import Mask
from kdviz.entropy.result import EntropyMap, Progress
from kdviz.errors import KdvizError
from kdviz.grid import Cells, foreground_cells
from kdviz.networks.prediction import Prediction
from kdviz.study.measuring import Task, measure_one
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study
from kdviz.ui import notices

if TYPE_CHECKING:
    from kdviz.study.bench import Bench

PREVIEW = 640
Measured = tuple[EntropyMap, Prediction]


@dataclass(frozen=True)
class View:
    """What one panel shows: a layer of a network at one checkpoint."""

    study: Study
    network: Network
    checkpoint: Checkpoint
    layer: str

    @property
    def source(self) -> str:
        return self.study.source(self.network, self.checkpoint, self.layer)


class StudyPhoto:
    def __init__(self, study: Study, photo: Photo) -> None:
        self.study, self.photo = study, photo
        self.name, self.label, self.credit = photo.name, photo.label, photo.credit
        self.key = study.image_key(photo)

    @property
    def picture(self) -> Image.Image:
        return self.photo.picture()

    @property
    def preview(self) -> str:
        return _cached_preview(self.key, self.photo)

    @property
    def mask(self) -> Mask | None:
        return self.study.mask(self.photo)

    @property
    def cells(self) -> Cells | None:
        return self.study.foreground(self.photo)

    @property
    def edited(self) -> bool:
        return self.study.is_edited(self.photo)

    def edit(self, mask: Mask | None) -> None:
        self.study.edit_foreground(self.photo, mask)

    def stored(self, view: View) -> Measured | None:
        found = self.study.map(view.source, self.photo)
        guess = self.study.prediction(view.network, view.checkpoint, self.photo)
        return (found, guess) if found and guess else None

    def measure(self, view: View, bench: "Bench", progress: Progress) -> None:
        task = Task(view.network, view.checkpoint, view.layer, self.photo)
        measure_one(self.study, bench, task, progress)


@dataclass(eq=False)
class Upload:
    name: str
    picture: Image.Image
    mask: Mask | None = None
    label: None = None
    credit: str = ""
    key: str = field(default_factory=lambda: uuid4().hex)
    results: dict[str, Measured] = field(default_factory=dict)

    @cached_property
    def preview(self) -> str:
        return _preview(self.picture)

    @property
    def cells(self) -> Cells | None:
        return None if self.mask is None else foreground_cells(self.mask)

    @property
    def edited(self) -> bool:
        return self.mask is not None

    def edit(self, mask: Mask | None) -> None:
        self.mask = mask

    def stored(self, view: View) -> Measured | None:
        return self.results.get(view.source)

    def measure(self, view: View, bench: "Bench", progress: Progress) -> None:
        self.results[view.source] = bench.measure(
            view.study, view.network, view.checkpoint, view.layer, self.picture, progress
        )


Subject = StudyPhoto | Upload


def choose_photo(study: Study) -> Photo | None:
    """It starts on the first photo that counts toward the study's means."""
    if not study.photos:
        return None
    names = list(study.photos)
    name = st.selectbox(
        "Photo",
        names,
        names.index(study.counted[0].name),
        key="photo",
        bind="query-params",
        on_change=_drop_upload,
    )
    return study.photos[name]


def choose_subject(study: Study) -> Subject | None:
    photo = choose_photo(study)
    with st.popover("Use my own photo", icon=":material/upload:", width="stretch"):
        st.file_uploader(
            "It stays in this browser session, and is not saved.",
            type=sorted(SUFFIXES),
            key=_uploader_key(),
            on_change=_take_upload,
            max_upload_size=100,
        )
    if problem := st.session_state.pop("upload problem", None):
        notices.problem(problem)
    if upload := st.session_state.get("upload"):
        assert isinstance(upload, Upload)
        if photo:
            st.button("Back to the study's photos", on_click=_drop_upload, width="stretch")
        return upload
    return StudyPhoto(study, photo) if photo else None


def show_upload(upload: Upload) -> None:
    st.session_state["upload"] = upload
    st.session_state["editing"] = True


def _take_upload() -> None:
    if file := st.session_state[_uploader_key()]:
        st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1  # an empty uploader
        try:
            show_upload(Upload(file.name, open_picture(file)))
        except KdvizError as error:
            st.session_state["upload problem"] = str(error)


def _drop_upload() -> None:
    if st.session_state.pop("upload", None):
        st.session_state["editing"] = False


def _uploader_key() -> str:
    return f"uploader {st.session_state.get('uploads', 0)}"


@st.cache_data(max_entries=128, show_spinner=False)
def _cached_preview(image_key: str, _photo: Photo) -> str:
    return _preview(_photo.picture())


def _preview(picture: Image.Image) -> str:
    """The square that the networks see, at a screen's resolution, as a data URL."""
    return data_url(square(picture, PREVIEW), "jpeg")
