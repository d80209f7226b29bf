"""The photo on screen: one of the study's, or an upload that only its visitor's session holds."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from uuid import uuid4

import streamlit as st
from PIL import Image

from kdviz.data import editing, inputs
from kdviz.data.images import SUFFIXES, data_url, open_picture, resized
from kdviz.data.photos import Photo
from kdviz.data.regions import Mask
from kdviz.entropy.result import EntropyMap
from kdviz.errors import KdvizError
from kdviz.files.limits import INPUT_SIDE, PHOTO_UPLOAD_MB
from kdviz.grid import Cells, Floats, foreground_cells
from kdviz.measure import on_demand
from kdviz.measure.jobs import Kept
from kdviz.measure.on_demand import Mapped, Source
from kdviz.measure.tasks import MapTask, map_task, read_view
from kdviz.networks.prediction import Prediction
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.photo_sets import PhotoSet
from kdviz.study.scope import MapSpec, Scope
from kdviz.study.study import Study
from kdviz.ui import address, widgets
from kdviz.ui.shell import notices, uploaded
from kdviz.ui.shell.launch import Launch

PREVIEW, THUMBNAIL = 800, 280  # pixels a side
HELD = 2 * INPUT_SIDE  # pixels on an upload's longer side, which a visitor's session keeps
Measured = tuple[EntropyMap, Prediction | None]


@dataclass(frozen=True)
class PanelSpec:
    """What one panel shows: a layer of a network at one checkpoint."""

    study: Study
    network: Network
    checkpoint: Checkpoint
    layer: str
    maps: MapSpec
    across: str = "networks"  # what tells it from the panels beside it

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
            "grain": self.maps.words,
        }

    def task(self) -> MapTask:
        return map_task(self.maps, self.network, self.checkpoint, self.layer)

    def keep(self, mapped: Mapped) -> Floats:
        """Store the network's layers and classes, if the study lacks them."""
        if not self.study.results.layers(self.network):
            self.study.results.put(mapped.of_network)
        return mapped.map.entropy


class StudyPhoto:
    def __init__(self, study: Study, photo: Photo) -> None:
        self.study, self.photo = study, study.index.current(photo)
        self.name, self.label, self.credit = photo.name, photo.label, photo.credit
        self.address = photo.name
        self.key = self.photo.key

    @property
    def title(self) -> str:
        """Its name, and how it is altered."""
        return " ".join([self.name, *(one.words for one in self.photo.alterations if self.label)])

    @property
    def picture(self) -> Image.Image:
        return read_view(self.photo)

    @property
    def source(self) -> Source:
        return self.photo

    @property
    def preview(self) -> str:
        return thumbnail(self.photo, PREVIEW)

    @property
    def mask(self) -> Mask | None:
        return self.study.foregrounds.mask(self.photo)

    @property
    def cells(self) -> Cells | None:
        return self.study.foregrounds.cells(self.photo)

    @property
    def edited(self) -> bool:
        return self.remark == "edited"

    @property
    def remark(self) -> str:
        """Whether the foreground is "edited" or "model-labelled"."""
        return self.study.foregrounds.remarks([self.photo])[0]

    def edit(self, mask: Mask | None) -> None:
        if Launch.current().share:
            raise KdvizError("Visitors can mark their own photo, but not the study's.")
        self.study.foregrounds.edit(self.photo, mask)

    def stored(self, view: PanelSpec) -> Measured | None:
        results = self.study.results
        if (entropy_map := results.map(view.map_key, self.photo)) is None:
            return None
        return entropy_map, results.prediction(view.network, view.checkpoint, self.photo)

    def measure(self, view: PanelSpec) -> Kept[Floats]:
        """The work for one map, which the study stores."""
        results = self.study.results

        def keep(mapped: Mapped) -> Floats:
            results.put(mapped.of_photo)
            return view.keep(mapped)

        def known() -> Floats | None:  # another visitor may have asked for it too
            return measured[0].entropy if (measured := self.stored(view)) else None

        predict = not results.prediction(view.network, view.checkpoint, self.photo)
        return Kept(partial(on_demand.map_photo, view.task(), self.photo, predict), keep, known)


@dataclass(eq=False)
class Upload:
    """`picture` is the part of `whole` that maps are made on, in a study with that `view`.

    `uncropped` is the upload that this one was cut from.
    """

    name: str
    whole: Image.Image
    view: inputs.View | None
    picture: Image.Image
    mask: Mask | None = None
    remark: str = ""
    uncropped: "Upload | None" = None
    label: None = None
    credit: str = ""
    key: str = field(default_factory=lambda: uuid4().hex)
    results: dict[str, Measured] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, whole: Image.Image, view: inputs.View | None) -> "Upload":
        return cls(name, whole, view, inputs.viewed(whole, view))

    def cropped(self, mask: Mask, factor: float) -> "Upload":
        """The upload cut to `factor` times the object's box. Maps are made on all of that."""
        picture, mask = editing.cropped(self.picture, mask, factor)
        uncropped = self.uncropped or self
        return Upload(self.name, picture, self.view, picture, mask, self.remark, uncropped)

    @property
    def title(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        """What the page's address calls it. In another session it is no photo's name."""
        return f"{self.name}, uploaded"

    @property
    def source(self) -> Source:
        return self.picture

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
        self.mask, self.remark = mask, ""

    def find_object(self) -> Kept[None]:
        """The work of marking it. A mask that the visitor has drawn meanwhile stays."""

        def keep(found: Mask) -> None:
            if self.mask is None:
                self.mask, self.remark = found, "model-labelled"

        return Kept(partial(on_demand.find_object, self.picture), keep)

    def stored(self, view: PanelSpec) -> Measured | None:
        return self.results.get(view.map_key)

    def measure(self, view: PanelSpec) -> Kept[Floats]:
        """The work for one map, which this session alone holds."""
        work = partial(on_demand.map_upload, view.task(), self.whole, self.picture, self.noise_key)
        return Kept(work, partial(self.keep, view.map_key, view))

    def keep(self, key: str, view: PanelSpec, mapped: Mapped) -> Floats:
        self.results[key] = mapped.map, mapped.prediction
        return view.keep(mapped)


Subject = StudyPhoto | Upload


class AlteredPhoto:
    """The `original` as the altered `photo`. What is measured is kept where the original's is.

    An alteration that depends on the number of pixels is shown at `input_side`, where it is as
    strong as the networks get it.
    """

    def __init__(self, original: Subject, photo: Photo, input_side: int) -> None:
        self.original, self.source, self.alteration = original, photo, photo.alterations[-1]
        self.label, self.credit, self.remark = original.label, original.credit, original.remark
        self.title, self.key = f"{original.title}, {self.alteration.words}", photo.key
        self._side = input_side if self.alteration.is_per_pixel else PREVIEW

    @cached_property
    def preview(self) -> str:
        return _data_url(self.source.picture(self._side), PREVIEW)

    @property
    def cells(self) -> Cells | None:
        cells = self.original.cells
        return None if cells is None else self.alteration.moved(cells)

    def stored(self, view: PanelSpec) -> Measured | None:
        if isinstance(self.original, Upload):
            return self.original.results.get(view.map_key + self.key)
        return StudyPhoto(view.study, self.source).stored(view)

    def measure(self, view: PanelSpec) -> Kept[Floats]:
        if isinstance(self.original, Upload):
            work = partial(on_demand.map_altered_upload, view.task(), self.source)
            return Kept(work, partial(self.original.keep, view.map_key + self.key, view))
        return StudyPhoto(view.study, self.source).measure(view)


Shown = Subject | AlteredPhoto


def choose_photo(photos: PhotoSet, usual: str | None = None) -> Photo:
    """By default it is the first photo that counts toward the study's means."""
    return photos.named[
        widgets.select("Photo", photos.named, "photo", usual or first_photo(photos).name)
    ]


def first_photo(photos: PhotoSet) -> Photo:
    """The first that counts, if possible among those that have a picture."""
    return next((photo for photo in photos.counted if photo.is_there), photos.counted[0])


def choose_subject(study: Study, scope: Scope) -> Subject | None:
    """The address may name a photo beyond the sample, whose maps are then computed on demand."""
    upload: Upload | None = st.session_state.get("upload")
    if upload and upload.view != study.index.view:
        upload = st.session_state["upload"] = Upload.of(upload.name, upload.whole, study.index.view)
    sample = scope.photos.named

    def find(texts: list[str]) -> Subject:
        if (name := texts[-1]) in sample:
            return StudyPhoto(study, sample[name])
        if upload and name == upload.address:
            return upload
        return StudyPhoto(study, scope.all_photos.named[name])

    usual = StudyPhoto(study, first_photo(scope.photos)) if sample else upload
    subject = address.read("photo", find, usual)
    if subject and usual:
        names = {
            one.address: one.name for one in (upload, subject) if one and one.address not in sample
        }
        widgets.selectbox(
            "Photo",
            [*names, *sample],
            format_func=lambda name: names.get(name, name),
            **widgets.bound("photo", subject.address, usual.address, names, resets=["mark"]),
        )
    uploads = st.session_state.setdefault("uploads", 0)  # each one closes and empties the uploader
    with st.popover(
        "Use my own photo", icon=":material/upload:", width="stretch", key=f"own photo {uploads}"
    ):
        st.file_uploader(
            "It stays in this browser session, and is not saved.",
            type=sorted(SUFFIXES),
            key=f"uploader {uploads}",
            on_change=partial(_take_upload, study.index.view),
            max_upload_size=PHOTO_UPLOAD_MB,
        )
    if problem := st.session_state.pop("upload problem", None):
        notices.problem(problem)
    return subject


def show_upload(upload: Upload) -> None:
    st.session_state["upload"] = upload
    address.change({"photo": upload.address, "mark": True})


def _take_upload(view: inputs.View | None) -> None:
    for file in uploaded.taken(f"uploader {st.session_state['uploads']}"):
        st.session_state["uploads"] += 1
        try:
            picture = open_picture(file)
            picture.thumbnail((HELD, HELD))
            show_upload(Upload.of(file.name, picture, view))
        except KdvizError as error:
            st.session_state["upload problem"] = str(error)


def thumbnail(photo: Photo, side: int = THUMBNAIL) -> str:
    return _thumbnail(photo.key, photo.is_there, photo, side)


@st.cache_data(max_entries=256, show_spinner=False)
def _thumbnail(key: str, is_there: bool, _photo: Photo, side: int) -> str:
    return _data_url(_photo.picture(), side)


def _data_url(picture: Image.Image, side: int) -> str:
    """The square that the networks see."""
    return data_url(resized(picture, side), "jpeg")
