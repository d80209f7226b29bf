"""YOLO: each photo below `images` has a text file below `labels`, with a line for each object.

A photo's object is the class that covers most of it. Coordinates are fractions of the photo.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from kdviz.data.boxes import Box
from kdviz.data.classes import told_apart
from kdviz.data.images import is_image
from kdviz.data.layouts.listing import Listing, Request, stem, visible
from kdviz.data.layouts.lists import rows
from kdviz.data.layouts.splits import SIDES, Splits, side
from kdviz.data.photos import Photo
from kdviz.data.regions import Boxes, Mask, PictureSize, Polygons
from kdviz.errors import KdvizError
from kdviz.files.access import read_text

BEYOND = 1.5  # no fraction of a photo is larger
MOST_CLASSES = 100_000


@dataclass(frozen=True)
class Fractions:
    """Boxes and polygons on a photo that is 1 wide and 1 high."""

    boxes: tuple[Box, ...]
    polygons: tuple[tuple[float, ...], ...]

    def mask(self, size: PictureSize) -> Mask:
        polygons = tuple(tuple(v * size[i % 2] for i, v in enumerate(p)) for p in self.polygons)
        boxes = tuple(box.scaled(*size) for box in self.boxes)
        return Boxes(boxes).mask(size) | Polygons(polygons).mask(size)


def is_yolo(folder: Path) -> bool:
    places = (folder / "labels", *folder.glob("*/labels"))
    return any(p.with_name("images").is_dir() and next(p.rglob("*.txt"), None) for p in places)


@dataclass(frozen=True)
class Description:
    """What a dataset's YAML file or `classes.txt` says. `places` are of each split's photos."""

    names: dict[str, str]
    has_keypoints: bool = False
    places: dict[str, str] = field(default_factory=dict)


def read(request: Request) -> Listing:
    """Both `images/val/a.jpg` and `val/images/a.jpg` are the photo `val/a`, of the split `val`."""
    folder, described = request.folder, _description(request.folder)
    files: dict[str, list[tuple[str, Path, Path]]] = defaultdict(list)
    for path in filter(is_image, visible(folder)):
        *folders, file = stem(path, folder).split("/")
        if "images" in folders:
            at = folders.index("images")
            split = "/".join(folders[:at] + folders[at + 1 :])
            labels = folder.joinpath(*folders[:at], "labels", *folders[at + 1 :], f"{file}.txt")
            files[split].append((f"{split}/{file}".lstrip("/"), path, labels))
    every = sorted((one for own in files.values() for one in own), key=lambda one: one[1])
    for name, place in described.places.items():
        own = "/".join(part for part in place.split("/") if part not in ("", ".", "..", "images"))
        if place.lower().endswith(".txt") and (folder / place).is_file():
            listed = {_below_images(line) for (line,) in rows(folder / place, 1)}
            files[name] = [one for one in every if _below_images(one[1].as_posix()) in listed]
        elif own and own in files and not side(own):
            files[name] = files[own]
    splits = Splits(tuple(filter(None, files)))
    chosen = splits.chosen(request.split, folder, lambda n: any(f[2].is_file() for f in files[n]))
    listing = Listing(classes=tuple(described.names.values()), split=chosen, splits=splits)
    for name, path, labels in files[chosen] if chosen else every:
        try:
            listing.photos.append(_photo(name, path, labels, described, request))
        except KdvizError as error:
            listing.leave_out(name, str(error))
    if not described.names:
        numbers = {int(photo.label.split()[-1]) for photo in listing.photos if photo.label}
        listing.classes = tuple(f"class {n}" for n in range(max(numbers, default=-1) + 1))
    return listing


def _below_images(file: str) -> str:
    return f"/{file}".replace("\\", "/").rpartition("/images/")[2]


def _description(folder: Path) -> Description:
    """A folder that is one split has its description in the folder above."""
    lists = {p.stem: p.name for p in sorted(folder.glob("*.txt")) if side(p.stem)}
    for place in (folder, folder.parent) if side(folder.name) else (folder,):
        for path in sorted([*place.glob("*.yaml"), *place.glob("*.yml")]):
            try:
                values = yaml.safe_load(read_text(path))
            except (yaml.YAMLError, RecursionError) as error:
                raise KdvizError(f"{path} is not valid YAML: {error}") from None
            if not isinstance(values, dict) or not values.keys() & {"names", "kpt_shape"}:
                continue
            stated = {key: values[key] for key in SIDES if isinstance(values.get(key), str)}
            has_lists = any(file.endswith(".txt") for file in stated.values())
            places = {} if place != folder else stated if has_lists else lists | stated
            return Description(_by_number(values.get("names")), "kpt_shape" in values, places)
    names = [name for path in visible(folder, "classes.txt")[:1] for (name,) in rows(path, 1)]
    return Description(_by_number(names), places=lists)


def _by_number(names: object) -> dict[str, str]:
    pairs = enumerate(names) if isinstance(names, list) else ()
    given = {str(n): str(name) for n, name in (names.items() if isinstance(names, dict) else pairs)}
    numbers = sorted(given, key=lambda number: (len(number), number))
    return dict(zip(numbers, told_apart([given[number] for number in numbers]), strict=True))


def _photo(name: str, path: Path, labels: Path, described: Description, request: Request) -> Photo:
    objects = [
        _object(line, labels, described)
        for (line,) in (rows(labels, 1) if labels.is_file() else ())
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


def _object(line: str, path: Path, described: Description) -> tuple[str, Box, tuple[float, ...]]:
    """Its class, its box, and its polygon if it has one. Keypoints and scores are passed over."""
    try:
        number, *values = map(float, line.split())
    except ValueError:
        number, values = 0.0, []
    is_class = number.is_integer() and 0 <= number < MOST_CLASSES
    if (
        not (is_class and len(values) >= 4 and all(map(math.isfinite, values)))
        or max(values[:4]) > BEYOND
    ):
        raise KdvizError(
            f"{path} has a line that is no YOLO box or polygon in fractions: {line!r}."
        )
    label = described.names.get(str(int(number)), f"class {int(number)}")
    x, y, width, height, *rest = values
    box = Box.from_xywh(x - width / 2, y - height / 2, width, height)
    if described.has_keypoints or len(values) < 6 or max(values) > BEYOND:
        return label, box, ()
    # With no `kpt_shape`, keypoints are known by their visibility, which is 0, 1 or 2.
    points = [rest[at : at + 3] for at in range(0, len(rest) - 2, 3)] if len(rest) % 3 < 2 else []
    if points and box.area and all(seen in (0, 1) for _, _, seen in points):
        return label, box, ()
    inside = all(abs(a - x) <= width / 2 and abs(b - y) <= height / 2 for a, b, _ in points)
    if points and inside and len(values) % 2:
        raise KdvizError(
            f"{path} has a line that may be a polygon with a score, or a box with keypoints. "
            "Remove the scores, or state kpt_shape in the dataset's YAML file."
        )
    polygon = tuple(values[: len(values) // 2 * 2])
    xs, ys = polygon[::2], polygon[1::2]
    return label, Box(min(xs), min(ys), max(xs), max(ys)), polygon
