"""COCO instances. A photo's object is the category that covers most of it, crowds included."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from kdviz.data.boxes import Box
from kdviz.data.layouts.listing import Listing, Request, visible
from kdviz.data.photos import Photo
from kdviz.data.regions import Boxes, CocoShapes, Region, at_stated_size
from kdviz.errors import KdvizError, suggest
from kdviz.files.access import read_text
from kdviz.files.limits import JSON_MB


def is_coco(folder: Path) -> bool:
    return bool(_splits(folder))


def _splits(folder: Path) -> dict[str, Path]:
    files = visible(folder / "annotations", "instances*.json")
    return {path.stem.lower().removeprefix("instances").lstrip("_"): path for path in files}


def read(request: Request) -> Listing:
    """With no split named, the first whose photos are there, validation before training."""
    folder, splits = request.folder, _splits(request.folder)
    order = sorted(splits, key=lambda name: (not (folder / name).is_dir(), "val" not in name))
    split = (request.split or next(iter(order), "")).lower()
    if split not in splits:
        raise KdvizError(
            f"{folder} has no annotations/instances_{split}.json. {suggest(split, splits)}"
        )
    places = (folder / (split or "images"), folder / "images" / split, folder / "images", folder)
    try:
        dataset = json.loads(read_text(splits[split], JSON_MB))
        return _listing(dataset, next(place for place in places if place.is_dir()), request)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise KdvizError(f"Cannot read {splits[split]} as COCO instances: {error!r}.") from None


def _listing(dataset: Any, photos: Path, request: Request) -> Listing:
    categories = {category["id"]: category["name"] for category in dataset["categories"]}
    by_image = defaultdict(list)
    for item in dataset["annotations"]:
        if not request.labels or categories[item["category_id"]] in request.labels:
            by_image[item["image_id"]].append(item)
    listing = Listing()
    for image in dataset["images"]:
        file = Path(image["file_name"].replace("\\", "/"))
        name, areas = file.with_suffix("").as_posix(), Counter[int]()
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
    return listing


def _with_area(segmentation: Any) -> Any:
    """Without its polygons of under three points."""
    is_polygons = isinstance(segmentation, list)
    return (
        [polygon for polygon in segmentation if len(polygon) >= 6] if is_polygons else segmentation
    )
