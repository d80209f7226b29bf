"""A folder of photos in any known layout, as the photos that a study or a recipe asks for."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from kdviz.data.images import upright_size
from kdviz.data.layouts import coco, cub, labelme, pets, plain, voc, yolo
from kdviz.data.layouts.listing import Foreground, Listing, Request
from kdviz.data.photos import Photo
from kdviz.data.regions import Rescaled, box_around
from kdviz.data.tags import TagKind, draw_tag
from kdviz.errors import KdvizError, some, suggest
from kdviz.files.access import within
from kdviz.files.toml_config import Table

Layout = Literal["folder", "voc", "ilsvrc", "cub", "pets", "coco", "labelme", "yolo"]

# In the order in which they are tried on a folder: (recognises it, reads it).
LAYOUTS: dict[Layout, tuple[Callable[[Path], bool], Callable[[Request], Listing]]] = {
    "voc": (voc.is_voc, voc.read_voc),
    "ilsvrc": (voc.is_ilsvrc, voc.read_ilsvrc),
    "cub": (cub.is_cub, cub.read),
    "pets": (pets.is_pets, pets.read),
    "coco": (coco.is_coco, coco.read),
    "labelme": (labelme.is_labelme, labelme.read),
    "yolo": (yolo.is_yolo, yolo.read),
    "folder": (Path.is_dir, plain.read),
}


class ImagesSpec(Table):
    """The `[images]` of a study."""

    folder: str = Field(description="The photos, or a dataset's top folder")
    added: tuple[str, ...] | None = Field(None, description="Plain folders with more photos")
    layout: Layout | None = Field(None, description="How the folder is laid out")
    split: str | None = Field(None, description="Only this list of the dataset")
    labels: tuple[str, ...] | None = Field(None, description="Only photos of these classes")
    foreground: Foreground | Literal["auto"] | None = Field(
        None, description='"mask", "box", or "auto" for model-labelled ones where there are none'
    )
    crop: Annotated[float, Field(ge=1)] | None = Field(
        None, description="Crop to this many times the object's box"
    )
    limit: Annotated[int, Field(ge=1)] | None = Field(
        None, description="A fixed random sample of this many; remove to use all"
    )
    output_limit: Annotated[int, Field(ge=1)] | None = Field(
        None, description="Predictions cover all photos, or a sample of this many"
    )
    tag_classes: Annotated[tuple[str, ...], Field(min_length=2)] | None = Field(
        None, description="Paint a tag on each photo, with a colour for each of these classes"
    )
    tag: TagKind = Field("right", description='"right", "wrong" or "none"')

    @model_validator(mode="after")
    def _a_tag_has_classes(self) -> Self:
        if "tag" in self.model_fields_set and not self.tag_classes:
            raise ValueError("tag needs tag_classes")
        return self

    @model_validator(mode="after")
    def _outputs_cover_the_maps(self) -> Self:
        if self.output_limit and not (self.limit and self.limit <= self.output_limit):
            raise ValueError("output_limit needs a limit that is no larger")
        return self


def detect_layout(folder: Path) -> Layout:
    if not folder.is_dir():
        raise KdvizError(
            f"There is no folder of images at {folder}. If it has moved, give its new place."
        )
    return next(name for name, (recognises, _) in LAYOUTS.items() if recognises(folder))


def list_photos(spec: ImagesSpec, base: Path) -> Listing:
    """`base` is the folder that `spec.folder` is relative to."""
    folder = within(base, spec.folder)
    detected = detect_layout(folder)
    layout = spec.layout or detected
    foreground = None if spec.foreground == "auto" else spec.foreground
    added = tuple(within(base, more) for more in spec.added or ())
    listing = LAYOUTS[layout][1](Request(folder, spec.split, foreground, spec.labels, added))
    if added and layout != "folder":
        more = plain.read(Request(added[0], added=added[1:]))
        taken = {photo.name for photo in listing.photos}
        listing.photos += [
            replace(p, name=f"{p.name} (added)") if p.name in taken else p for p in more.photos
        ]
        listing.left_out += more.left_out
    photos = [photo for photo in listing.photos if _is_utf8(photo)]
    listing.left_out += [
        f"{os.fsencode(photo.name).decode(errors='backslashreplace')} has a name that is not "
        "UTF-8. Rename it."
        for photo in listing.photos
        if not _is_utf8(photo)
    ]
    left_out = [os.fsencode(text).decode(errors="backslashreplace") for text in listing.left_out]
    if not photos:
        reason = some(left_out, 2) or "Check the folder and its layout."
        raise KdvizError(f"Found no photo in {folder}, read in the {layout} layout. {reason}")
    if spec.labels:
        known = sorted({photo.label for photo in photos if photo.label})
        for label in spec.labels:
            if label not in known:
                raise KdvizError(f"No photo in {folder} is a {label!r}. {suggest(label, known)}")
        photos = [photo for photo in photos if photo.label in spec.labels]
    if spec.limit:
        chosen = set(sorted((photo.name for photo in photos), key=lot)[: spec.limit])
        photos = [photo for photo in photos if photo.name in chosen]
    if spec.crop:
        photos = [_cropped(photo, spec.crop) for photo in photos]
        if whole := sum(photo.crop is None for photo in photos):
            listing.notes.append(
                f"Not cropped, for lack of a box or mask: {whole:,} of {len(photos):,} photos."
            )
    if spec.tag_classes:
        photos = [
            replace(p, tag=draw_tag(spec.tag, p.label, spec.tag_classes, _random_for(p.name)))
            for p in photos
        ]
    return Listing(photos, left_out, listing.notes)


def _is_utf8(photo: Photo) -> bool:
    """Python reads the bytes of another encoding as surrogates, which cannot be stored or shown."""
    return not re.search("[\ud800-\udfff]", f"{photo.name}{photo.path}")


def _cropped(photo: Photo, factor: float) -> Photo:
    """A photo or mask that cannot be read stays whole, and is reported where it is used."""
    with suppress(KdvizError):
        box = photo.box
        if box and isinstance(photo.region, Rescaled):
            box = photo.region.box_on(box, upright_size(photo.path))
        if not box and (mask := photo.mask()) is not None:
            box = box_around(mask)
        return replace(photo, crop=box.grown(factor)) if box else photo
    return photo


def _random_for(name: str) -> np.random.Generator:
    return np.random.default_rng(list(name.encode(errors="replace")))


def lot(name: str) -> float:
    """A number in [0, 1) drawn by name, so that a sample survives other photos coming and going."""
    return int.from_bytes(sha256(name.encode(errors="replace")).digest()[:6]) / 2**48
