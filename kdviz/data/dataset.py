"""A folder of photos in any known layout, as the photos that a study or a recipe asks for."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from kdviz.data.classes import numbered, places
from kdviz.data.images import upright_size
from kdviz.data.layouts import cifar, coco, cub, labelme, parquet, pets, plain, snapshot, voc, yolo
from kdviz.data.layouts.factory import Factory
from kdviz.data.layouts.listing import Foreground, Listing, Request
from kdviz.data.layouts.listing import lot as lot
from kdviz.data.layouts.packings import FACTORY_ADVICE, packing_refusal
from kdviz.data.layouts.splits import ALL
from kdviz.data.photos import Photo
from kdviz.data.regions import Stated, box_around, upright
from kdviz.data.tags import TagKind
from kdviz.errors import KdvizError, plural, some, suggest
from kdviz.files.access import within
from kdviz.files.toml_config import Table

Layout = Literal[
    "folder",
    "voc",
    "ilsvrc",
    "cub",
    "pets",
    "coco",
    "labelme",
    "yolo",
    "cifar",
    "parquet",
    "factory",
]

# Python reads the bytes of another encoding as surrogates, which cannot be stored or shown.
NOT_UTF8 = "[\ud800-\udfff]"

# In the order in which they are tried on a folder: (recognises it, reads it).
LAYOUTS: dict[Layout, tuple[Callable[[Path], bool], Callable[[Request], Listing]]] = {
    "voc": (voc.is_voc, voc.read_voc),
    "ilsvrc": (voc.is_ilsvrc, voc.read_ilsvrc),
    "cub": (cub.is_cub, cub.read),
    "pets": (pets.is_pets, pets.read),
    "coco": (coco.is_coco, coco.read),
    "labelme": (labelme.is_labelme, labelme.read),
    "yolo": (yolo.is_yolo, yolo.read),
    "cifar": (cifar.is_cifar, cifar.read),
    "parquet": (parquet.is_parquet, parquet.read),
    "folder": (Path.is_dir, plain.read),
}


class ImagesSpec(Table):
    """The `[images]` of a study."""

    folder: str = Field(description="The photos, a dataset's top folder, or FILE.py:NAME")
    added: tuple[str, ...] | None = Field(None, description="Plain folders with more photos")
    outputs_only: tuple[str, ...] | None = Field(
        None, description="Plain folders whose photos get outputs, and no maps"
    )
    layout: Layout | None = Field(None, description="How the folder is laid out")
    split: str | None = Field(None, description='One of the dataset\'s splits, or "all"')
    held_out: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="Only this share of the photos, which `kdviz train` held out"
    )
    training: str | None = Field(None, description="The photos that the students were trained on")
    training_split: str | None = Field(None, description="The split that they were trained on")
    class_folder: Literal["top", "last"] = Field("top", description="Which folder is the class")
    each_object: bool = Field(False, description="A VOC photo counts once for each object")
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

    @property
    def has_sample(self) -> bool:
        """Whether only some of the photos get maps."""
        return bool(self.limit or self.outputs_only)

    @model_validator(mode="after")
    def _a_tag_has_classes(self) -> Self:
        if "tag" in self.model_fields_set and not self.tag_classes:
            raise ValueError("tag needs tag_classes")
        if self.tag_classes and (self.training or self.training_split):
            raise ValueError("training photos get no tag, so they do not go with tag_classes")
        return self

    @model_validator(mode="after")
    def _outputs_cover_the_maps(self) -> Self:
        if self.output_limit and not (self.limit and self.limit <= self.output_limit):
            raise ValueError("output_limit needs a limit that is no larger")
        if self.output_limit and self.outputs_only:
            raise ValueError("output_limit could leave out photos with maps, beside outputs_only")
        return self


def images_of_format_1(values: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """The `[images]` of a format-1 study in `base`, with the keys that keep its meaning."""
    layout, folder, split = values.get("layout"), within(base, str(values.get("folder"))), ALL
    with suppress(KdvizError):
        layout = layout or detect_layout(folder)
    if layout == "coco":
        split = coco.first_split(folder) or ALL
    kept: dict[str, Any] = {"split": values.get("split") or split}
    if layout in (None, "voc", "ilsvrc") and not values.get("crop"):
        kept["each_object"] = True
    if layout in (None, "folder"):
        kept["class_folder"] = "last"
    return {**values, **kept}


def detect_layout(folder: Path) -> Layout:
    if Factory.at(folder):
        return "factory"
    if folder.is_file():
        if parquet.is_parquet(folder):
            return "parquet"
        raise packing_refusal(folder) or KdvizError(
            f"{folder} is a file. Name the folder of the photos. {FACTORY_ADVICE}"
        )
    if not folder.is_dir():
        raise KdvizError(
            f"There is no folder of images at {folder}. If it has moved, give its new place."
        )
    return next(name for name, (recognises, _) in LAYOUTS.items() if recognises(folder))


def run_factory(spec: ImagesSpec | None, study: Path, allowed: bool) -> None:
    """Read a factory's dataset into its study, as it is now. Other photos need no such step."""
    if factory := spec and Factory.at(within(study, spec.folder)):
        if not allowed:
            raise KdvizError(
                f"The photos come from {factory}, which is Python code. kdviz runs it only when "
                "the command line says so. If you trust it, add --allow-code."
            )
        snapshot.take(factory, study)


def is_there(place: str, base: Path) -> bool:
    """Whether the photos at a place can be listed. A factory's can, from their study."""
    return (path := within(base, place)).exists() or Factory.at(path) is not None


def list_photos(spec: ImagesSpec, base: Path) -> Listing:
    """List the photos of a spec whose paths are relative to `base`. No factory is run."""
    folder = within(base, spec.folder)
    layout = (folder.is_dir() and spec.layout) or detect_layout(folder)
    foreground = None if spec.foreground == "auto" else spec.foreground
    added = tuple(within(base, more) for more in spec.added or ())
    each_object, last_folder = spec.each_object or bool(spec.crop), spec.class_folder == "last"
    request = Request(folder, spec.split, foreground, spec.labels, added, each_object, last_folder)
    listing = _read(layout, request, base)
    if added and layout != "folder":
        more = plain.read(Request(added[0], ALL, added=added[1:], last_folder=last_folder))
        taken = {photo.name for photo in listing.photos}
        listing.photos += [
            replace(p, name=f"{p.name} (added)") if p.name in taken else p for p in more.photos
        ]
        listing.left_out += more.left_out
    photos = []
    for photo in listing.photos:
        if _is_utf8(photo):
            photos.append(photo)
        else:
            listing.leave_out(photo.name, f"{photo.name} has a name that is not UTF-8. Rename it.")
    if not photos:
        if refusal := packing_refusal(folder):
            raise refusal
        reason = some(listing.left_out, 2) or "Check the folder and its layout."
        raise KdvizError(f"Found no photo in {folder}, read in the {layout} layout. {reason}")
    classes = [name for name in listing.classes if not re.search(NOT_UTF8, name)]
    listing.classes = tuple(classes) or numbered(photo.label for photo in photos)
    photos = _spelled_alike(photos, listing.classes)
    if spec.labels:
        photos = _of_classes(photos, spec.labels, folder)
    if spec.held_out:
        photos = [photo for photo in photos if is_held_out(photo, spec.held_out)]
    photos = sample_of(photos, spec.limit)
    if spec.crop:
        photos = [_cropped(photo, spec.crop) for photo in photos]
        if whole := sum(photo.crop is None for photo in photos):
            listing.remark(
                "crop",
                f"Not cropped, for lack of a box or mask: {whole:,} of "
                f"{plural(len(photos), 'photo')}.",
            )
    return replace(listing, photos=photos)


def _read(layout: Layout, request: Request, base: Path) -> Listing:
    folder, factory = request.folder, Factory.at(request.folder)
    if layout == "factory" and not factory:
        raise KdvizError(f"{folder} is no dataset factory. Write FILE.py:NAME, or another layout.")
    if request.foreground and layout in ("cifar", "parquet", "factory"):
        raise KdvizError(f'{folder} has no masks and no boxes. Use foreground = "auto", or none.')
    if factory and request.split not in (None, ALL):
        raise KdvizError(f"{factory} has no splits. Have it return the photos that you mean.")
    return snapshot.read(factory, base) if factory else LAYOUTS[layout][1](request)


def sample_of(photos: list[Photo], limit: int | None) -> list[Photo]:
    """A fixed random sample of at most `limit` photos, in their own order."""
    if not limit or len(photos) <= limit:
        return photos
    chosen = set(sorted((photo.name for photo in photos), key=lot)[:limit])
    return [photo for photo in photos if photo.name in chosen]


def is_held_out(photo: Photo, share: float) -> bool:
    """Whether the photo is in that share. All objects of one photo fall on the same side."""
    return lot(photo.name if photo.packed else photo.path.name) < share


def _spelled_alike(photos: list[Photo], classes: tuple[str, ...]) -> list[Photo]:
    """The photos, with each class in one spelling: that of `classes`, if it is among them."""
    labels = sorted({photo.label for photo in photos if photo.label})
    unknown = [label for label, at in zip(labels, places(labels, classes), strict=True) if at < 0]
    spelled = {label: label for label in labels}
    for names, among in ((labels, classes), (unknown, numbered(unknown))):
        found = zip(names, places(names, among), strict=True)
        spelled |= {name: among[at] for name, at in found if at >= 0}
    return [
        replace(p, label=spelled[p.label]) if p.label and spelled[p.label] != p.label else p
        for p in photos
    ]


def _of_classes(photos: list[Photo], wanted: tuple[str, ...], folder: Path) -> list[Photo]:
    known = sorted({photo.label for photo in photos if photo.label})
    found = places(wanted, known)
    for label, at in zip(wanted, found, strict=True):
        if at < 0:
            raise KdvizError(f"No photo in {folder} is a {label!r}. {suggest(label, known)}")
    kept = {known[at] for at in found}
    return [photo for photo in photos if photo.label in kept]


def _is_utf8(photo: Photo) -> bool:
    return not re.search(NOT_UTF8, f"{photo.name}{photo.path}")


def _cropped(photo: Photo, factor: float) -> Photo:
    """Crop a photo to its object. An unreadable one stays whole, and is reported when used."""
    with suppress(KdvizError):
        box = photo.box
        region = photo.region and upright(photo.region, box, photo.path)
        if box and isinstance(region, Stated):
            box = region.box_on(box, upright_size(photo.path))
        if not box and (mask := photo.mask()) is not None:
            box = box_around(mask)
        return replace(photo, crop=box.grown(factor)) if box else photo
    return photo
