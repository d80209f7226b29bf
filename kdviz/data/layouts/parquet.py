"""Parquet files with a column of encoded pictures, as the Hugging Face hub keeps datasets."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from PIL import Image

from kdviz.data.classes import numbered, told_apart, with_gaps
from kdviz.data.images import is_image, open_picture
from kdviz.data.layouts.label_files import LABEL_COLUMN
from kdviz.data.layouts.listing import Listing, Request, visible, walk
from kdviz.data.layouts.packings import FACTORY_ADVICE, UndecodableError, stamp
from kdviz.data.layouts.splits import Splits, side
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, some
from kdviz.files.digests import changed, content_digest

SHARD = re.compile(r"[-_]?\d+(-of-\d+)?(-[0-9a-f]{16})?$")
ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Cell:
    """One photo of a Parquet file. `row` counts within its row `group`."""

    path: Path
    column: str
    group: int
    row: int
    digest: str
    is_exact: ClassVar[bool] = True

    def open(self) -> Image.Image:
        cells = _group(self.path, stamp(self.path), self.column, self.group)
        data = _bytes(cells[self.row].as_py()) if self.row < len(cells) else b""
        if content_digest(data) != self.digest:
            raise changed(self.path)
        (content := io.BytesIO(data)).name = f"row {self.row} of group {self.group} in {self.path}"
        try:
            return open_picture(content)
        except KdvizError as error:
            raise UndecodableError(str(error)) from None


@dataclass(frozen=True)
class Columns:
    """A file's columns of pictures and of labels, and the `ClassLabel` names of the labels."""

    picture: str
    label: str | None
    classes: tuple[str, ...]


def is_parquet(place: Path) -> bool:
    """Whether it is a Parquet file, or a folder that has some and no image file."""
    if place.is_file():
        return place.suffix.lower() == ".parquet"
    return not any(map(is_image, walk(place))) and bool(visible(place, "*.parquet"))


def read(request: Request) -> Listing:
    files = _by_split(request.folder)
    splits = Splits(tuple(filter(None, files)) if request.folder.is_dir() or request.split else ())
    split = splits.chosen(request.split, request.folder, lambda name: any(_labels(files[name][0])))
    listing = Listing(split=split, splits=splits)
    for name in [split] if split else files:
        rows = (
            row for p in files[name] for row in zip(_cells(p, stamp(p)), _labels(p), strict=True)
        )
        for number, (cell, label) in enumerate(rows):
            title = f"{name}/{number:05}".lstrip("/")
            if cell.digest == content_digest(b""):
                listing.leave_out(title, f"{title} has no picture in {cell.path}.")
            else:
                listing.photos.append(Photo(title, cell.path, label, packed=cell))
    trained = files.get(splits.training or "") or [p for own in files.values() for p in own]
    if trained:
        listing.classes = _columns(trained[0]).classes or with_gaps(
            numbered(label for path in trained for label in set(_labels(path)))
        )
    return listing


def _by_split(place: Path) -> dict[str, list[Path]]:
    """The files of each split, which is named by the file, as in `test-00000`, or by its folder."""
    files = defaultdict(list)
    for path in [place] if place.is_file() else visible(place, "*.parquet"):
        own = SHARD.sub("", path.stem)
        is_in_folder = not side(own) and side(path.parent.name) and path.parent != place
        files[path.parent.name if is_in_folder else own].append(path)
    if not any(map(side, files)):
        files = defaultdict(list, {"": [path for own in files.values() for path in own]})
    for name, paths in files.items():
        if name and len(folders := dict.fromkeys(path.parent for path in paths)) > 1:
            raise KdvizError(f"There is a split {name!r} in each of {some(folders)}. Name one.")
    return files


def _columns(path: Path) -> Columns:
    with _opened(path) as file:
        schema = file.schema_arrow
        stated = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        features = stated.get("info", {}).get("features", {})
        names = {n: f["names"] for n, f in features.items() if isinstance(f, dict) and "names" in f}
    pictures = [
        column.name
        for column in schema
        if re.match(r"(large_)?binary|struct<.*bytes: (large_)?binary", str(column.type))
    ]
    usual = [name for name in pictures if name.lower() in ("image", "img")]
    labels = [
        column.name
        for column in schema
        if not column.type.num_fields
        and LABEL_COLUMN.fullmatch(re.sub(r"^fine|[\W_]", "", column.name.lower()))
    ]
    labels = [name for name in labels if name in names] or list(names) or labels
    labels = ["label"] if "label" in labels else labels
    if len(pictures := usual or pictures) != 1 or len(labels) > 1:
        raise KdvizError(
            f"{path} needs one column of encoded pictures and at most one of classes, and has "
            f"{some(schema.names, 12)}. {FACTORY_ADVICE}"
        )
    label = next(iter(labels), None)
    return Columns(pictures[0], label, told_apart(list(map(str, names.get(label, ())))))


def _labels(path: Path) -> list[str | None]:
    """Each row's class. The hub gives −1 where a test set's classes are withheld."""
    columns = _columns(path)
    with _opened(path) as file:
        if not columns.label:
            return [None] * int(file.metadata.num_rows)
        values = file.read([columns.label]).column(0).to_pylist()
        return [
            None
            if value in (None, -1)
            else str(columns.classes[value] if columns.classes else value)
            for value in values
        ]


@lru_cache(256)
def _cells(path: Path, _: object) -> list[Cell]:
    """A file's photos. The second argument is its `stamp`."""
    column, cells = _columns(path).picture, []
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            batches = file.iter_batches(ROWS_AT_ONCE, [group], [column])
            values = (value for batch in batches for value in batch.column(0).to_pylist())
            for row, value in enumerate(values):
                cells.append(Cell(path, column, group, row, content_digest(_bytes(value))))
    return cells


@lru_cache(2)
def _group(path: Path, _: object, column: str, group: int) -> Any:
    with _opened(path) as file:
        return file.read_row_group(group, [column]).column(0)


def _bytes(value: Any) -> bytes:
    return (value.get("bytes") if isinstance(value, dict) else value) or b""


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (ArrowException, OSError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise KdvizError(
            f"Cannot read {path} as Parquet: {str(error).rstrip('.')}. Download it again."
        ) from None
