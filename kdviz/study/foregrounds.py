"""Where the object is on a study's photos: by the user's edit, the annotation, or a model."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from kdviz.data.alterations import Cutout
from kdviz.data.boxes import Box
from kdviz.data.editing import SIDE
from kdviz.data.images import decode
from kdviz.data.photos import Photo
from kdviz.data.regions import Mask, mask_file
from kdviz.errors import KdvizError
from kdviz.files.access import confined, replacing
from kdviz.files.digests import key
from kdviz.files.paths import EDITS
from kdviz.grid import Cells, foreground_cells, spread
from kdviz.study.fingerprints import Fingerprints
from kdviz.study.results import ResultBatch, Results

Origin = Literal["edited", "annotated", "model-labelled", "none"]
CELLS_VERSION = 2  # raise it with any change to how a mask becomes cells
LONGEST_EDIT = 4096  # pixels, up to which a mask is enlarged so that a small view keeps its cells


class Foregrounds:
    """Masks and cells lie on a photo's view. Edits are saved for the uncropped photo, so that they
    follow when the crop or the view changes.

    Cells are stored with the results. That saves decoding masks, and serves photos that are gone.
    `folders` hold the edits, and new ones go to the last. `automatic` allows model-labelled ones.
    """

    def __init__(
        self, folders: Sequence[Path], automatic: bool, fingerprints: Fingerprints, results: Results
    ) -> None:
        self._folders, self._automatic = folders, automatic
        self._fingerprints, self._results = fingerprints, results
        self._stored: dict[str, tuple[str, Cells | None]] | None = None
        self._annotations: dict[str, str] = {}  # their keys, by the photo's name

    def revision(self) -> object:
        return {name: path.stat().st_mtime_ns for name, path in self._edits().items()}

    def origins(self, photos: Sequence[Photo]) -> list[Origin]:
        return [origin for origin, _ in self._sources(photos)]

    def having(self, origin: Origin, photos: Sequence[Photo]) -> set[str]:
        """The names of the photos whose foreground has this origin."""
        return {
            p.name for p, own in zip(photos, self.origins(photos), strict=True) if own == origin
        }

    def remarks(self, photos: Sequence[Photo]) -> list[str]:
        """For each photo, the word that goes with a foreground that is not its annotation."""
        return [o if o in ("edited", "model-labelled") else "" for o in self.origins(photos)]

    def marked(self, photos: Sequence[Photo]) -> set[str]:
        """The names of the photos that have a foreground of any origin."""
        return {photo.name for photo in photos} - self.having("none", photos)

    def unlabelled(self, photos: Sequence[Photo]) -> list[Photo]:
        """The photos that are still to get a model-labelled foreground."""
        bare = [p for p in photos if self._automatic and p.is_there and p.region is None]
        found = self._results.model_labelled() if bare else set()
        return [photo for photo in bare if photo.whole_key not in found]

    def mask(self, photo: Photo) -> Mask | None:
        if not photo.is_there:
            cells = self.cells(photo)
            return None if cells is None else spread(cells, SIDE, SIDE)
        return self._mask(photo, self.origins([photo])[0])

    def cells(self, photo: Photo) -> Cells | None:
        (cells,) = self.read([photo])
        if isinstance(cells, KdvizError):
            raise cells
        return cells

    def read(self, photos: Sequence[Photo]) -> list[Cells | KdvizError | None]:
        """Each photo's cells, None where none are marked, or why its mask cannot be read."""
        stored, batch = self._cells(), ResultBatch()

        def cells_of(photo: Photo, origin: Origin, identity: str) -> Cells | KdvizError | None:
            source, before = f"{origin} {identity}", stored.get(photo.key, ("none ", None))
            if before[0] == source:
                return before[1]
            try:
                mask = self._mask(photo, origin)
            except KdvizError as error:
                return error.with_traceback(None)
            cells = None if mask is None else foreground_cells(mask)
            stored[photo.key] = source, cells
            batch.add_cells(photo, source, cells)
            return cells

        read = [
            cells_of(p, *source) for p, source in zip(photos, self._sources(photos), strict=True)
        ]
        with suppress(KdvizError):  # a study must open on a full disk too
            self._results.put(batch)
        return read

    def cutouts(self, photos: Sequence[Photo]) -> dict[str, Cutout]:
        """By name, the photos that have an object and a background. Workers can read the masks."""
        edits, cutouts = self._edits(), {}
        sources = zip(photos, self._sources(photos), strict=True)
        marked = {photo: source for photo, source in sources if source[0] != "none"}
        for photo, cells in zip(marked, self.read([*marked]), strict=True):
            if isinstance(cells, np.ndarray) and cells.any() and not cells.all():
                origin, identity = marked[photo]
                mask: Callable[[], Mask | None] = partial(self._results.model_label, photo)
                if origin == "annotated":
                    mask = replace(photo, view=None).mask
                elif photo.is_there and (edit := _edit_of(photo, edits)):
                    mask = partial(_read_edit, edit, photo)
                cutouts[photo.name] = Cutout(photo, f"{origin} {identity}", mask)
        return cutouts

    def edit(self, photo: Photo, mask: Mask | None) -> None:
        """Save a mask of the photo's view, or with None go back to the annotation."""
        if not photo.is_there:
            raise KdvizError(f"{photo.name} is not here, so its object cannot be marked.")
        folder = confined(self._folders[-1] / EDITS, self._folders[-1])
        of_object, of_picture, *_ = names = _edit_names(photo)
        if mask is None:
            for name in names:
                (folder / f"{name}.png").unlink(missing_ok=True)
            return
        path = (
            folder / f"{of_object if photo.crop or of_object in self._edits() else of_picture}.png"
        )
        whole = self._on_whole(photo, mask)
        with replacing(path) as draft:
            whole.save(draft)

    def _sources(self, photos: Sequence[Photo]) -> list[tuple[Origin, str]]:
        """For each photo, its foreground's origin, and a key that changes with the foreground."""
        edits, stored = self._edits(), self._cells()
        found = self._results.model_labelled() if self._automatic else set()
        edited = [_edit_of(photo, edits) if edits else None for photo in photos]
        drawn = [mask_file(p.region) for p in photos if p.name not in self._annotations]
        files = [*filter(None, edited), *(file.path for file in drawn if file)]
        digests = dict(zip(files, self._fingerprints.digests(files, lenient=True), strict=True))

        def source(photo: Photo, edit: Path | None) -> tuple[Origin, str]:
            if not photo.is_there:
                origin, _, identity = stored.get(photo.key, ("none ", None))[0].partition(" ")
                return origin, identity  # type: ignore[return-value]
            if edit:
                return "edited", digests[edit]
            if photo.region is None:
                return "model-labelled" if photo.whole_key in found else "none", ""
            if photo.name not in self._annotations:
                file = mask_file(photo.region)
                shape = (digests[file.path], replace(file, path=Path())) if file else photo.region
                self._annotations[photo.name] = key(CELLS_VERSION, repr(shape))
            return "annotated", self._annotations[photo.name]

        return list(map(source, photos, edited))

    def _mask(self, photo: Photo, origin: Origin) -> Mask | None:
        if origin == "edited" and (edit := _edit_of(photo, self._edits())):
            return _on_view(photo, _read_edit(edit, photo))
        if origin == "model-labelled" and (found := self._results.model_label(photo)) is not None:
            return _on_view(photo, found)
        return photo.mask()

    def _on_whole(self, photo: Photo, mask: Mask) -> Image.Image:
        """A mask of the uncropped photo that is `mask` within the view, and as before outside."""
        if not (photo.view or photo.crop):
            return Image.fromarray(mask)
        uncropped, before = replace(photo, view=None, crop=None), None
        size, (width, height) = uncropped.whole_size(), photo.whole_size()
        x, y, *_ = photo.crop.pixels(size) if photo.crop else (0, 0)
        edges = photo.view.edges((width, height)) if photo.view else (0, 0, width, height)
        zoom = math.ceil(SIDE / min(edges[2] - edges[0], edges[3] - edges[1]))
        zoom = min(zoom, max(1, LONGEST_EDIT // max(size)))
        left, top, right, bottom = (
            zoom * (a + b) for a, b in zip(edges, (x, y, x, y), strict=True)
        )
        with suppress(KdvizError):
            before = self.mask(uncropped)
        whole = Image.new("1", (1, 1)) if before is None else Image.fromarray(before)
        whole = whole.resize((zoom * size[0], zoom * size[1]))
        whole.paste(Image.fromarray(mask).resize((right - left, bottom - top)), (left, top))
        return whole

    def _cells(self) -> dict[str, tuple[str, Cells | None]]:
        if self._stored is None:
            self._stored = self._results.cells()
        return self._stored

    def _edits(self) -> dict[str, Path]:
        return {p.stem: p for folder in self._folders for p in (folder / EDITS).glob("[!.]*.png")}


def _edit_names(photo: Photo) -> list[str]:
    """The names that a photo's edit can have, of which the first that exists holds.

    They are of its object, under any crop; of its picture; and of the uncropped picture, whose edit
    marks the main object. An edit holds under every alteration and every view.
    """
    plain = replace(photo, alterations=()) if photo.alterations else photo
    box = photo.box and [float(edge) for edge in astuple(photo.box)]
    uncropped = [replace(plain, crop=None).whole_key] if photo.crop and photo.is_main else []
    return [key(photo.digest, "object", box), plain.whole_key, *uncropped]


def _edit_of(photo: Photo, edits: Mapping[str, Path]) -> Path | None:
    return next((edits[name] for name in _edit_names(photo) if name in edits), None)


def _read_edit(path: Path, photo: Photo) -> Mask:
    """The edit within the photo's crop. One named after the cropped picture is cut already."""
    drawn = decode(path).convert("L")
    if photo.crop and path.stem != _edit_names(photo)[1]:
        size = replace(photo, crop=None).whole_size()
        within = Box(*photo.crop.pixels(size)).scaled(drawn.width / size[0], drawn.height / size[1])
        drawn = drawn.resize((SIDE, SIDE), Image.Resampling.NEAREST, astuple(within))
    return np.asarray(drawn) >= 128


def _on_view(photo: Photo, whole: Mask) -> Mask:
    """The part of a whole photo's mask, of any size, that lies in the photo's view."""
    if photo.view is None:
        return whole
    (width, height), (rows, columns) = photo.whole_size(), whole.shape
    left, top, right, bottom = photo.view.edges((width, height))
    x, y = columns / width, rows / height
    box = left * x, top * y, right * x, bottom * y
    return np.asarray(Image.fromarray(whole).resize((SIDE, SIDE), box=box))
