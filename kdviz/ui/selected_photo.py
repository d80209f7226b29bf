"""The photo on screen: one of the study's or an upload, as it is or altered."""

from functools import cached_property, partial

import streamlit as st
from PIL import Image

from kdviz.data.photos import Photo
from kdviz.data.regions import Mask
from kdviz.errors import KdvizError
from kdviz.grid import Cells, Floats
from kdviz.measure import on_demand
from kdviz.measure.jobs import Kept
from kdviz.measure.on_demand import Mapped, Source
from kdviz.measure.tasks import read_view
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui import address, widgets
from kdviz.ui.own_photos import Upload, held_uploads, offer_uploading
from kdviz.ui.panel_spec import PREVIEW, Measured, PanelSpec, square_url
from kdviz.ui.shell.launch import Launch

THUMBNAIL = 280  # pixels a side


class StudyPhoto:
    def __init__(self, study: Study, photo: Photo) -> None:
        self.study, self.photo = study, study.index.current(photo)
        self.name, self.label, self.credit = photo.name, photo.label, photo.credit
        self.address = photo.name
        self.key, self.is_there = self.photo.key, photo.is_there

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
        self.is_there = original.is_there
        self._side = input_side if self.alteration.is_per_pixel else PREVIEW

    @cached_property
    def preview(self) -> str:
        return square_url(self.source.picture(self._side), PREVIEW)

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


def choose_photo(study: Study, scope: Scope, usual: str | None = None) -> Photo:
    """One of the photos that have a picture. `usual` takes the place of the study's opening one."""
    names = [photo.name for photo in scope.photos.shown]
    usual = usual or opening_photo(study, scope).name
    return scope.photos.named[widgets.select("Photo", names, "photo", usual)]


def opening_photo(study: Study, scope: Scope) -> Photo:
    """The photo that study.toml names, or else the first that counts and has a picture."""
    shown, opening = scope.photos.shown, study.manifest.opening
    return min(shown, key=lambda p: (not (opening and p.name == opening.photo), not p.label))


def opening_note(study: Study, scope: Scope, name: str) -> str:
    """Say that this photo was chosen, if it was, or that the chosen one is not here."""
    if not (opening := study.manifest.opening) or not scope.photos:
        return ""
    if opening_photo(study, scope).name != opening.photo:
        return f"The study is to open on {opening.photo!r}, which is not among its photos."
    return f"This photo was chosen to open on. {opening.reason}" * (name == opening.photo)


def choose_subject(study: Study, scope: Scope) -> Subject | None:
    """The address may name a photo beyond the sample, whose maps are then computed on demand."""
    uploads = held_uploads(study.index.view)
    sample = {photo.name: photo for photo in scope.photos.shown}

    def find(texts: list[str]) -> Subject:
        if (name := texts[-1]) in uploads:
            return uploads[name]
        if photo := sample.get(name) or scope.all_photos.named.get(name):
            return StudyPhoto(study, photo)
        address.change({"mark": None})  # which was not meant for the photo that stands in
        raise LookupError

    first = next(iter(uploads.values()), None)
    usual = StudyPhoto(study, opening_photo(study, scope)) if sample else first
    subject = address.read("photo", find, usual)
    if subject and usual:
        others = (*reversed(uploads.values()), subject)
        names = {one.address: one.name for one in others if one.address not in sample}
        widgets.selectbox(
            "Photo",
            [*names, *sample],
            format_func=lambda name: names.get(name, name),
            **widgets.bound("photo", subject.address, usual.address, names, resets=["mark"]),
        )
    offer_uploading(study.index.view)
    return subject


def thumbnail(photo: Photo, side: int = THUMBNAIL) -> str:
    return _thumbnail(photo.key, photo.is_there, photo, side)


@st.cache_data(max_entries=256, show_spinner=False)
def _thumbnail(key: str, is_there: bool, _photo: Photo, side: int) -> str:
    return square_url(_photo.picture(), side)
