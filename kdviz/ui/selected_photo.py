"""The photo on screen: one of the study's, or an upload that only its visitor's session holds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING
from uuid import uuid4

import streamlit as st
from PIL import Image

from kdviz.data.images import SUFFIXES, data_url, open_picture, resized
from kdviz.data.photos import Photo
from kdviz.data.regions import Mask
from kdviz.entropy.result import TOLERANCE, EntropyMap, grain_words
from kdviz.errors import KdvizError
from kdviz.files.limits import INPUT_SIDE, PHOTO_UPLOAD_MB
from kdviz.grid import Cells, Floats, foreground_cells
from kdviz.measure.jobs import Reporter
from kdviz.measure.tasks import MapTask, map_task, read_photo
from kdviz.networks.prediction import Prediction
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.result_batch import ResultBatch
from kdviz.study.study import Study
from kdviz.ui import address, controls, widgets
from kdviz.ui.shell import notices, uploaded
from kdviz.ui.shell.launch import Launch

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner

PREVIEW, THUMBNAIL = 800, 280  # pixels a side
HELD = 2 * INPUT_SIDE  # pixels on an upload's longer side, which a visitor's session keeps
Measured = tuple[EntropyMap, Prediction]


@dataclass(frozen=True)
class View:
    """What one panel shows: a layer of a network at one checkpoint."""

    study: Study
    network: Network
    checkpoint: Checkpoint
    layer: str
    across: str = "networks"  # what tells it from the panels beside it
    tolerance: float = TOLERANCE

    @property
    def map_key(self) -> str:
        return self.task().map_key

    @property
    def name(self) -> str:
        return self._words[self.across]

    @property
    def detail(self) -> str:
        return " · ".join(
            words for kind, words in self._words.items() if words and kind != self.across
        )

    @property
    def _words(self) -> dict[str, str]:
        epoch = self.checkpoint.epoch
        when = "" if epoch is None else f"{self.network.unit} {epoch}"
        return {
            "networks": self.network.name,
            "epochs": when,
            "layers": self.layer,
            "grain": grain_words(self.study.grain),
        }

    def task(self, repeat: int = 0) -> MapTask:
        place = (self.network, self.checkpoint, self.layer)
        return map_task(self.study, *place, repeat=repeat, tolerance=self.tolerance)

    def measure(self, subject: "Subject", runner: "ModelRunner", progress: Reporter) -> Measured:
        """The job gets previews of the map, and the study the network's layers and classes."""
        task = self.task()
        request = replace(task.request, preview=lambda maps: progress.show(maps[0].astype(float)))
        entropy_map, guess, records = runner.measure(
            replace(task, request=request), subject.picture, subject.noise_key, progress
        )
        if any(self.study.store.record(*key) is None for key, value in records.items() if value):
            self.study.store.put(ResultBatch(records=records))
        return entropy_map, guess


class StudyPhoto:
    def __init__(self, study: Study, photo: Photo) -> None:
        self.study, self.photo = study, photo
        self.name, self.label, self.credit = photo.name, photo.label, photo.credit
        self.address = photo.name
        self.key = self.noise_key = study.image_key(photo)

    @property
    def picture(self) -> Image.Image:
        return read_photo(self.key, self.photo)

    @property
    def preview(self) -> str:
        return thumbnail(self.key, self.photo, PREVIEW)

    @property
    def mask(self) -> Mask | None:
        return self.study.mask(self.photo)

    @property
    def cells(self) -> Cells | None:
        return self.study.foreground(self.photo)

    @property
    def edited(self) -> bool:
        return self.study.is_edited(self.photo)

    @property
    def model_labelled(self) -> bool:
        return bool(self.study.model_labelled([self.photo]))

    def edit(self, mask: Mask | None) -> None:
        if Launch.current().share:
            raise KdvizError("Visitors can mark their own photo, but not the study's.")
        self.study.edit_foreground(self.photo, mask)

    def stored(self, view: View) -> Measured | None:
        entropy_map = self.study.map(view.map_key, self.photo)
        guess = self.study.prediction(view.network, view.checkpoint, self.photo)
        return (entropy_map, guess) if entropy_map and guess else None

    def measure(self, view: View, runner: "ModelRunner", progress: Reporter) -> Floats:
        if not (measured := self.stored(view)):  # another visitor may have asked for it too
            entropy_map, guess = measured = view.measure(self, runner, progress)
            predicted = (view.network.input_key(view.checkpoint), self.key)
            self.study.store.put(
                ResultBatch({(view.map_key, self.key): entropy_map}, {predicted: guess})
            )
        return measured[0].entropy


@dataclass(eq=False)
class Upload:
    """`uncropped` is the upload that this one was cut from."""

    name: str
    picture: Image.Image
    mask: Mask | None = None
    model_labelled: bool = False
    uncropped: "Upload | None" = None
    label: None = None
    credit: str = ""
    key: str = field(default_factory=lambda: uuid4().hex)
    results: dict[str, Measured] = field(default_factory=dict)

    @property
    def address(self) -> str:
        """What the page's address calls it. In another session it is no photo's name."""
        return f"{self.name}, uploaded"

    @cached_property
    def noise_key(self) -> str:
        """So that the same photo, uploaded again, gives the same map."""
        return sha256(self.picture.tobytes()).hexdigest()

    @cached_property
    def preview(self) -> str:
        return _data_url(self.picture, PREVIEW)

    @property
    def cells(self) -> Cells | None:
        return None if self.mask is None else foreground_cells(self.mask)

    @property
    def edited(self) -> bool:
        return self.mask is not None or self.uncropped is not None

    def edit(self, mask: Mask | None) -> None:
        self.mask, self.model_labelled = mask, False

    def find_object(self, runner: "ModelRunner", _: Reporter) -> None:
        """A mask that the visitor has drawn meanwhile stays."""
        found = runner.foreground(self.picture)
        if self.mask is None:
            self.mask, self.model_labelled = found, True

    def stored(self, view: View) -> Measured | None:
        return self.results.get(view.map_key)

    def measure(self, view: View, runner: "ModelRunner", progress: Reporter) -> Floats:
        self.results[view.map_key] = measured = view.measure(self, runner, progress)
        return measured[0].entropy


Subject = StudyPhoto | Upload


def choose_photo(study: Study, usual: str | None = None) -> Photo:
    """By default it is the first photo that counts toward the study's means."""
    return study.photos[
        controls.select("Photo", study.photos, "photo", usual or study.counted[0].name)
    ]


def choose_subject(study: Study) -> Subject | None:
    """The address may name a photo beyond the sample, whose maps are then computed on demand."""
    upload: Upload | None = st.session_state.get("upload")
    whole = study.with_all_photos()

    def find(texts: list[str]) -> Subject:
        if (name := texts[-1]) in study.photos:
            return StudyPhoto(study, study.photos[name])
        return (
            upload if upload and name == upload.address else StudyPhoto(whole, whole.photos[name])
        )

    usual = StudyPhoto(study, study.counted[0]) if study.photos else upload
    subject = address.read("photo", find, usual)
    if subject and usual:
        names = {
            one.address: one.name
            for one in (upload, subject)
            if one and one.address not in study.photos
        }
        widgets.selectbox(
            "Photo",
            [*names, *study.photos],
            format_func=lambda name: names.get(name, name),
            **controls.bound("photo", subject.address, usual.address, names, resets=["mark"]),
        )
    uploads = st.session_state.setdefault("uploads", 0)  # each one closes and empties the uploader
    with st.popover(
        "Use my own photo", icon=":material/upload:", width="stretch", key=f"own photo {uploads}"
    ):
        st.file_uploader(
            "It stays in this browser session, and is not saved.",
            type=sorted(SUFFIXES),
            key=f"uploader {uploads}",
            on_change=_take_upload,
            max_upload_size=PHOTO_UPLOAD_MB,
        )
    if problem := st.session_state.pop("upload problem", None):
        notices.problem(problem)
    return subject


def show_upload(upload: Upload) -> None:
    st.session_state["upload"] = upload
    address.change({"photo": upload.address, "mark": True})


def _take_upload() -> None:
    for file in uploaded.taken(f"uploader {st.session_state['uploads']}"):
        st.session_state["uploads"] += 1
        try:
            picture = open_picture(file)
            picture.thumbnail((HELD, HELD))
            show_upload(Upload(file.name, picture))
        except KdvizError as error:
            st.session_state["upload problem"] = str(error)


@st.cache_data(max_entries=256, show_spinner=False)
def thumbnail(image_key: str, _photo: Photo, side: int = THUMBNAIL) -> str:
    return _data_url(_photo.picture(), side)


def _data_url(picture: Image.Image, side: int) -> str:
    """The square that the networks see."""
    return data_url(resized(picture, side), "jpeg")
