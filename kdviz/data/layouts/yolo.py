"""YOLO: each photo below `images` has a text file below `labels`, with a line for each object.

A photo's object is the class that covers most of it. Coordinates are fractions of the photo.
"""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import yaml

from kdviz.data.boxes import Box
from kdviz.data.images import is_image
from kdviz.data.layouts.listing import Listing, Request, stem, visible
from kdviz.data.layouts.lists import rows
from kdviz.data.photos import Photo
from kdviz.data.regions import Boxes, Mask, Polygons, Size
from kdviz.errors import KdvizError, suggest
from kdviz.files.access import read_text


@dataclass(frozen=True)
class Fractions:
    """Boxes and polygons on a photo that is 1 wide and 1 high."""

    boxes: tuple[Box, ...]
    polygons: tuple[tuple[float, ...], ...]

    def mask(self, size: Size) -> Mask:
        polygons = tuple(tuple(v * size[i % 2] for i, v in enumerate(p)) for p in self.polygons)
        boxes = tuple(box.scaled(*size) for box in self.boxes)
        return Boxes(boxes).mask(size) | Polygons(polygons).mask(size)


def is_yolo(folder: Path) -> bool:
    places = (folder / "labels", *folder.glob("*/labels"))
    return any(p.with_name("images").is_dir() and next(p.rglob("*.txt"), None) for p in places)


def read(request: Request) -> Listing:
    """Both `images/val/a.jpg` and `val/images/a.jpg` are the photo `val/a`, of the split `val`."""
    folder, listing, splits = request.folder, Listing(), set()
    names = _class_names(folder)
    for path in filter(is_image, visible(folder)):
        *folders, file = stem(path, folder).split("/")
        if "images" not in folders:
            continue
        at = folders.index("images")
        splits.add(split := "/".join(folders[:at] + folders[at + 1 :]))
        if request.split and request.split.lower() != split.lower():
            continue
        labels = folder.joinpath(*folders[:at], "labels", *folders[at + 1 :], f"{file}.txt")
        try:
            listing.photos.append(
                _photo(f"{split}/{file}".lstrip("/"), path, labels, names, request)
            )
        except KdvizError as error:
            listing.left_out.append(str(error))
    if request.split and request.split.lower() not in map(str.lower, splits):
        raise KdvizError(
            f"There is no split {request.split!r} in {folder}. "
            f"{suggest(request.split, filter(None, splits))}"
        )
    return listing


def _class_names(folder: Path) -> dict[str, str]:
    """By number, from the dataset's YAML file or its `classes.txt`."""
    for path in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")]):
        try:
            values = yaml.safe_load(read_text(path))
        except (yaml.YAMLError, RecursionError) as error:
            raise KdvizError(f"{path} is not valid YAML: {error}") from None
        if isinstance(names := isinstance(values, dict) and values.get("names"), list | dict):
            numbered = names.items() if isinstance(names, dict) else enumerate(names)
            return {str(number): str(name) for number, name in numbered}
    for path in visible(folder, "classes.txt")[:1]:
        return {str(number): name for number, (name,) in enumerate(rows(path, 1))}
    return {}


def _photo(name: str, path: Path, labels: Path, names: dict[str, str], request: Request) -> Photo:
    objects = [
        _object(line, labels, names) for (line,) in (rows(labels, 1) if labels.is_file() else ())
    ]
    objects = [
        one
        for one in objects
        if one[1].area > 0 and (not request.labels or one[0] in request.labels)
    ]
    if not objects:
        return Photo(name, path)
    areas = Counter[str]()
    for label, box, _ in objects:
        areas[label] += box.area  # type: ignore[assignment]
    largest = areas.most_common(1)[0][0]
    own = [
        (box, () if request.foreground == "box" else p)
        for label, box, p in objects
        if label == largest
    ]
    region = Fractions(tuple(b for b, p in own if not p), tuple(p for _, p in own if p))
    return Photo(name, path, largest, region)


def _object(line: str, path: Path, names: dict[str, str]) -> tuple[str, Box, tuple[float, ...]]:
    """Its class, its box, and its polygon if it has one. Keypoints and scores are passed over."""
    number, *words = line.split()
    try:
        values = tuple(map(float, words))
    except ValueError:
        values = ()
    if len(values) < 4 or not all(map(math.isfinite, values)) or max(values[:4]) > 1.5:
        raise KdvizError(
            f"{path} has a line that is no YOLO box or polygon in fractions: {line!r}."
        )
    label, xs, ys = names.get(number, f"class {number}"), values[::2], values[1::2]
    if len(values) >= 6 and len(xs) == len(ys) and max(values) <= 1.5:
        return label, Box(min(xs), min(ys), max(xs), max(ys)), values
    x, y, width, height = values[:4]
    return label, Box.from_xywh(x - width / 2, y - height / 2, width, height), ()
