"""LabelMe: a JSON file for each photo. All its shapes that have an area are the object."""

import base64
import io
import json
import math
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from kdviz.data.boxes import Box
from kdviz.data.images import decode
from kdviz.data.layouts.listing import Listing, Request, stem, visible
from kdviz.data.layouts.splits import Splits
from kdviz.data.photos import Photo
from kdviz.data.regions import Boxes, Mask, PictureSize, Polygons, at_stated_size
from kdviz.errors import KdvizError
from kdviz.files.access import read_text
from kdviz.files.limits import MB, TEXT_MB

NO_AREA = ("point", "points", "line", "linestrip")
NOT_OBJECTS = ("__ignore__", "_background_")


@dataclass(frozen=True)
class Shapes:
    """Polygons, and LabelMe's painted masks as (left, top, the PNG's bytes)."""

    polygons: Polygons
    patches: tuple[tuple[int, int, bytes], ...]

    def mask(self, size: PictureSize) -> Mask:
        mask = self.polygons.mask(size)
        for left, top, png in self.patches:
            rows, columns = np.nonzero(np.asarray(decode(io.BytesIO(png)).convert("L")))
            rows, columns = rows + top, columns + left
            within = (rows >= 0) & (rows < size[1]) & (columns >= 0) & (columns < size[0])
            mask[rows[within], columns[within]] = True
        return mask


def is_labelme(folder: Path) -> bool:
    small = (path for path in visible(folder, "*.json") if path.stat().st_size <= TEXT_MB * MB)
    return any(b'"shapes"' in path.read_bytes() for path in islice(small, 5))


def read(request: Request) -> Listing:
    Splits().chosen(request.split, request.folder)
    listing = Listing()
    for path in visible(request.folder, "*.json"):
        try:
            listing.add(_photo(path, json.loads(read_text(path)), request))
        except (
            KdvizError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
        ) as error:
            listing.leave_out(path.stem, f"Cannot read {path} as a LabelMe file: {error}")
    return listing


def _photo(path: Path, record: Any, request: Request) -> Photo:
    named = PureWindowsPath(record["imagePath"])  # takes both kinds of slash
    file = path.parent / named.as_posix()
    file = file if file.is_file() else path.with_name(named.name)
    shapes = [
        shape
        for shape in record["shapes"]
        if shape.get("shape_type") not in NO_AREA
        and (shape.get("shape_type") != "polygon" or len(shape["points"]) >= 3)
        and shape["label"] not in NOT_OBJECTS
        and (not request.labels or shape["label"] in request.labels)
    ]
    if not shapes:
        return Photo(stem(path, request.folder), file)
    outlines = [_outline(shape) for shape in shapes]
    boxes = tuple(
        Box(*points.min(axis=0).tolist(), *points.max(axis=0).tolist()) for points in outlines
    )
    largest = max(zip(boxes, shapes, strict=True), key=lambda pair: pair[0].area)[1]
    polygons, patches = [], []
    for shape, points, box in zip(shapes, outlines, boxes, strict=True):
        if shape.get("mask"):
            patches.append((int(box.left), int(box.top), base64.b64decode(shape["mask"])))
        else:
            polygons.append(tuple(points.ravel().tolist()))
    drawn = Shapes(Polygons(tuple(polygons)), tuple(patches))
    stated = record.get("imageWidth"), record.get("imageHeight")
    region = at_stated_size(Boxes(boxes) if request.foreground == "box" else drawn, *stated)
    return Photo(stem(path, request.folder), file, largest["label"], region, Box.around(boxes))


def _outline(shape: Any) -> Any:
    points = np.array(shape["points"], dtype=float).reshape(-1, 2)
    if len(points) < 2 or not np.isfinite(points).all():
        raise ValueError(f"the shape {shape['label']!r} has too few points")
    if shape.get("shape_type") == "circle":
        angles = np.linspace(0, 2 * math.pi, 64, endpoint=False)
        return points[0] + math.dist(*points) * np.column_stack([np.cos(angles), np.sin(angles)])
    if len(points) == 2:  # a rectangle, by two corners
        (x0, y0), (x1, y1) = points
        return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    return points
