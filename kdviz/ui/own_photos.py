"""The photos that a visitor has uploaded. Only that visitor's session holds them."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from itertools import chain, count
from uuid import uuid4

import streamlit as st
from PIL import Image

from kdviz.data import editing, inputs
from kdviz.data.images import SUFFIXES, open_picture
from kdviz.data.regions import Mask
from kdviz.errors import KdvizError
from kdviz.files.limits import INPUT_SIDE, PHOTO_UPLOAD_MB
from kdviz.grid import Cells, Floats, foreground_cells
from kdviz.measure import on_demand
from kdviz.measure.jobs import Kept
from kdviz.measure.on_demand import Mapped, Source
from kdviz.ui import address
from kdviz.ui.panel_spec import PREVIEW, Measured, PanelSpec, square_url
from kdviz.ui.shell import notices, uploaded

HELD = 2 * INPUT_SIDE  # pixels on an upload's longer side
KEPT = 4  # uploads. The oldest goes first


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
    is_there: bool = True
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
        """A hash of the pixels, so that the same photo gives the same map when uploaded again."""
        return sha256(self.picture.tobytes()).hexdigest()

    @cached_property
    def preview(self) -> str:
        return square_url(self.picture, PREVIEW)

    @property
    def cells(self) -> Cells | None:
        return None if self.mask is None else foreground_cells(self.mask)

    @property
    def edited(self) -> bool:
        return self.mask is not None or self.uncropped is not None

    def edit(self, mask: Mask | None) -> None:
        self.mask, self.remark = mask, ""

    def find_object(self) -> Kept[None]:
        """The work of marking the object. A mask that the visitor has drawn meanwhile stays."""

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


def held_uploads(view: inputs.View | None) -> dict[str, Upload]:
    """The visitor's uploads by their addresses, oldest first, as a study of this view has them."""
    held: dict[str, Upload] = st.session_state.setdefault("own photos", {})
    for name, upload in held.items():
        if upload.view != view:
            held[name] = Upload.of(upload.name, (upload.uncropped or upload).whole, view)
    return held


def show_upload(upload: Upload) -> None:
    """Hold the upload, in place of any of the same name, and open it in the editor."""
    held = held_uploads(upload.view)
    held.pop(upload.address, None)
    held[upload.address] = upload
    for oldest in list(held)[:-KEPT]:
        del held[oldest]
    address.change({"photo": upload.address, "mark": True})


def offer_uploading(view: inputs.View | None) -> None:
    uploads = st.session_state.setdefault("uploads", 0)  # each one closes and empties the uploader
    with st.popover(
        "Use my own photo", icon=":material/upload:", width="stretch", key=f"own photo {uploads}"
    ):
        st.file_uploader(
            f"Your last {KEPT} stay in this browser session, and are not saved.",
            type=sorted(SUFFIXES),
            key=f"uploader {uploads}",
            on_change=partial(_take_upload, view),
            max_upload_size=PHOTO_UPLOAD_MB,
        )
    if problem := st.session_state.pop("upload problem", None):
        notices.problem(problem)


def _take_upload(view: inputs.View | None) -> None:
    """A photo that is held already keeps its mask and maps. Another of its name gets a number."""
    for file in uploaded.taken(f"uploader {st.session_state['uploads']}"):
        st.session_state["uploads"] += 1
        try:
            picture = open_picture(file)
        except KdvizError as error:
            st.session_state["upload problem"] = str(error)
            continue
        picture.thumbnail((HELD, HELD))
        held = held_uploads(view).values()
        same = (one for one in held if (one.uncropped or one).whole.tobytes() == picture.tobytes())
        names = chain([file.name], (f"{file.name} ({number})" for number in count(2)))
        name = next(name for name in names if name not in {one.name for one in held})
        show_upload(next(same, None) or Upload.of(name, picture, view))
