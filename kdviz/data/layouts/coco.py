"""COCO instances. A photo's object is the category that covers most of it, crowds included."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from kdviz.data.boxes import Box
from kdviz.data.classes import told_apart
from kdviz.data.layouts.listing import Listing, Request, visible
from kdviz.data.layouts.splits import Splits
from kdviz.data.photos import Photo
from kdviz.data.regions import Boxes, CocoShapes, Region, at_stated_size
from kdviz.errors import KdvizError
from kdviz.files.access import read_text
from kdviz.files.limits import JSON_MB

ROBOFLOW = "_annotations.coco.json"


def is_coco(folder: Path) -> bool:
    return bool(_files(folder))


def _files(folder: Path) -> dict[str, tuple[Path, Path]]:
    """Each split's file of annotations, and the folder of its photos."""
    files = {}
    for path in visible(folder / "annotations", "instances*.json"):
        split = path.stem.lower().removeprefix("instances").lstrip("_")
        own = (folder / (split or "images"), folder / "images" / split, folder / "images")
        files[split] = path, next(filter(Path.is_dir, own), folder)
    for path in sorted([*folder.glob(ROBOFLOW), *folder.glob(f"*/{ROBOFLOW}")]):
        files["" if path.parent == folder else path.parent.name] = path, path.parent
    return files


def first_split(folder: Path) -> str | None:
    """The first split whose photos are there, validation before training."""
    names = sorted(_files(folder), key=lambda n: (not (folder / n).is_dir(), "val" not in n))
    return next(iter(names), None)


def read(request: Request) -> Listing:
    folder, files = request.folder, _files(request.folder)
    if not files:
        raise KdvizError(f"{folder} has no annotations/instances_*.json and no {ROBOFLOW}.")
    # COCO's annotations are downloaded together, and its photos split by split.
    there = [name for name, (_, photos) in files.items() if photos != folder] or list(files)
    splits = Splits(tuple(filter(None, files)))
    split = splits.chosen(request.split, folder, there.__contains__)
    listing = Listing(split=split, splits=splits)
    for name in (names := [split] if split else there):
        path, photos = files[name]
        try:
            dataset = json.loads(read_text(path, JSON_MB))
            _add(listing, dataset, photos, f"{name}/" if names[1:] else "", request)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise KdvizError(f"Cannot read {path} as COCO instances: {error!r}.") from None
    return listing


def _categories(dataset: Any) -> dict[int, str]:
    """The names by id, in order, without the one that Roboflow puts above all others."""
    used = {item["category_id"] for item in dataset["annotations"]}
    above = {category.get("supercategory") for category in dataset["categories"]}
    kept = [c for c in dataset["categories"] if c["id"] != 0 or 0 in used or c["name"] not in above]
    kept.sort(key=lambda category: category["id"])
    return dict(zip([c["id"] for c in kept], told_apart([c["name"] for c in kept]), strict=True))


def _add(listing: Listing, dataset: Any, photos: Path, prefix: str, request: Request) -> None:
    categories = _categories(dataset)
    listing.classes = tuple(dict.fromkeys([*listing.classes, *categories.values()]))
    by_image = defaultdict(list)
    for item in dataset["annotations"]:
        if not request.labels or categories[item["category_id"]] in request.labels:
            by_image[item["image_id"]].append(item)
    for image in dataset["images"]:
        file = Path(image["file_name"].replace("\\", "/"))
        name, areas = prefix + file.with_suffix("").as_posix(), Counter[int]()
        for item in by_image[image["id"]]:
            areas[item["category_id"]] += item.get("area") or item["bbox"][2] * item["bbox"][3]
        if not areas:
            listing.add(Photo(name, photos / file))
            continue
        largest = areas.most_common(1)[0][0]
        items = [item for item in by_image[image["id"]] if item["category_id"] == largest]
        boxes = tuple(Box.from_xywh(*item["bbox"]) for item in items)
        shapes = tuple(filter(None, (_with_area(item.get("segmentation")) for item in items)))
        region: Region = (
            CocoShapes(shapes) if shapes and request.foreground != "box" else Boxes(boxes)
        )
        region = at_stated_size(region, image.get("width"), image.get("height"))
        listing.add(Photo(name, photos / file, categories[largest], region, Box.around(boxes)))


def _with_area(segmentation: Any) -> Any:
    """Drop a segmentation's polygons that have under three points."""
    is_polygons = isinstance(segmentation, list)
    return (
        [polygon for polygon in segmentation if len(polygon) >= 6] if is_polygons else segmentation
    )
