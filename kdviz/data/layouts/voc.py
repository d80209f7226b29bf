"""Pascal VOC, and ILSVRC, which took over its box files. Every object is a photo of its own."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from kdviz.data.boxes import Box
from kdviz.data.layouts.listing import Listing, Request, images_by_stem, stem, visible
from kdviz.data.layouts.lists import rows, split_file
from kdviz.data.photos import Photo
from kdviz.data.regions import Boxes, MaskFile, at_stated_size
from kdviz.errors import KdvizError
from kdviz.files.limits import XML_MB, require_size


def is_voc(folder: Path) -> bool:
    return (folder / "JPEGImages").is_dir()


def is_ilsvrc(folder: Path) -> bool:
    return (folder / "Annotations").is_dir() and (folder / "Data").is_dir()


def read_voc(request: Request) -> Listing:
    """With masks, only the photos that have one: VOC segments a small part of its photos."""
    folder = request.folder
    masks = {} if request.foreground == "box" else images_by_stem(folder / "SegmentationClass")
    if request.foreground == "mask" and not masks:
        raise KdvizError(f'{folder} has no SegmentationClass masks. Use foreground = "box".')
    return _read(request, images_by_stem(folder / "JPEGImages"), masks, first_pixel=1)


def read_ilsvrc(request: Request) -> Listing:
    if request.foreground == "mask":
        raise KdvizError('ILSVRC has boxes and no masks. Use foreground = "box".')
    return _read(request, images_by_stem(request.folder / "Data"), {}, first_pixel=0)


def _read(
    request: Request, photos: dict[str, Path], masks: dict[str, Path], first_pixel: int
) -> Listing:
    annotations = request.folder / "Annotations"
    files = {stem(path, annotations): path for path in visible(annotations, "*.xml")}
    names = list(files)
    if request.split:
        by_id = {name.rpartition("/")[2].lower(): name for name in files}
        lines = rows(split_file(request.folder / "ImageSets", request.split), 1)
        # A class's list follows each name with 1 or, where the class is absent, −1.
        ids = [
            line.split()[0].rpartition("/")[2] for (line,) in lines if line.split()[1:] != ["-1"]
        ]
        names = list(dict.fromkeys(by_id.get(name.lower(), name) for name in ids))
    listing = Listing()
    for name in names:
        if name not in photos:
            listing.missing(name)
        elif name not in files:
            listing.left_out.append(f"{name} is listed, but its annotation is missing.")
        elif name in masks or not masks:
            try:
                objects, stated = read_annotation(files[name], first_pixel)
            except KdvizError as error:
                listing.left_out.append(str(error))
                continue
            for number, (label, box) in enumerate(objects, start=1):
                drawn = MaskFile(masks[name], "classes") if masks else Boxes((box,))
                region = at_stated_size(drawn, *stated)
                title = name if len(objects) == 1 else f"{name} ({number})"
                listing.photos.append(Photo(title, photos[name], label, region, box))
    return listing


def read_annotation(path: Path, first_pixel: int) -> tuple[list[tuple[str, Box]], list[str | None]]:
    """The class and box of each object, and the width and height that the file states.

    An object's parts are not objects, and difficult ones are left out.
    """
    try:
        require_size(path, path.stat().st_size, XML_MB, "It should describe one photo.")
        root = ElementTree.parse(path).getroot()
        assert root is not None
        for element in root.iter():
            element.tag = element.tag.lower()
        objects = [
            (item.findtext("name", "").strip(), _box(item, first_pixel))
            for item in root.findall("object")
            if item.findtext("difficult", "0").strip().lower() not in ("1", "true")
        ]
        return objects, [root.findtext(f"size/{side}") for side in ("width", "height")]
    except (ParseError, DefusedXmlException, ValueError, OSError) as error:
        raise KdvizError(f"Cannot read the boxes in {path}: {error}.") from None


def _box(item: Element, first_pixel: int) -> Box:
    corners = [float(item.findtext(f"bndbox/{k}", "")) for k in ("xmin", "ymin", "xmax", "ymax")]
    if not all(map(math.isfinite, corners)):
        raise ValueError("a corner is not a number")
    return Box.from_voc(*(corner + 1 - first_pixel for corner in corners))
