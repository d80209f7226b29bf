"""A plain folder of photos, with masks beside them and classes as subfolders or in `photos.csv`."""

import csv
import io
import re
from collections import Counter
from pathlib import Path, PurePosixPath

from kdviz.data.images import is_image
from kdviz.data.layouts.listing import Listing, Request, stem, visible
from kdviz.data.photos import Photo
from kdviz.data.regions import MaskFile
from kdviz.errors import KdvizError, some
from kdviz.files.access import read_text
from kdviz.files.paths import EDITS, MANIFEST

TABLE = "photos.csv"
MASK_FOLDERS = frozenset({"masks", "mask", "segmentations", "trimaps"})
PHOTO_FOLDERS = frozenset({"images", "photos"})
# Files that usually lie among photos, and that nobody takes for one.
COMPANIONS = frozenset(
    {".csv", ".txt", ".md", ".json", ".xml", ".yaml", ".yml", ".toml", ".ini", ".db", ".sqlite"}
    | {".sqlite-journal", ".py", ".pyc", ".ipynb", ".pt", ".pth", ".ckpt", ".safetensors"}
)
MASK_ENDING = re.compile(r"[._ -](mask|seg|trimap)$", re.IGNORECASE)


def read(request: Request) -> Listing:
    """The mask of `dog.jpg` is `dog_mask.png`, or `dog.png` in a `masks` folder."""
    folder = request.folder
    if request.split:
        raise KdvizError("A plain folder has no splits. Name the split's own folder.")
    if request.foreground == "box":
        raise KdvizError(f"{folder} is a plain folder, which has masks and no boxes.")
    tops = {path: top for top in (folder, *request.added) for path in _files(top)}
    files = [path for path in tops if is_image(path) and not _is_edit(path)]
    identities = {_identity(stem(path, tops[path])) for path in files}
    photos, masks = [], {}
    for path in files:
        name = stem(path, tops[path])
        bare = _identity(MASK_ENDING.sub("", name))
        in_mask_folder = MASK_FOLDERS.intersection(name.lower().split("/")[:-1])
        if in_mask_folder or (MASK_ENDING.search(name) and bare in identities):
            masks[bare] = path
        else:
            photos.append(path)
    for beside in sorted(folder.resolve().parent.glob("*")):  # `masks` may stand beside it too
        if beside.name.lower() in MASK_FOLDERS and beside != folder.resolve():
            for path in filter(is_image, visible(beside)):
                name = _identity(MASK_ENDING.sub("", stem(path, beside)))
                masks.setdefault(name.removeprefix(f"{folder.resolve().name.lower()}/"), path)

    tables = [
        path for path, top in tops.items() if path.parent == top and path.name.lower() == TABLE
    ]
    table = {file: row for path in tables for file, row in _read_table(path).items()}
    stems = Counter(stem(path, tops[path]) for path in photos)
    # `masks/CLASS/x.png` also belongs to `val/CLASS/x.jpg`, if no other photo can claim it.
    below_top = Counter(_identity(name.partition("/")[2]) for name in stems)
    own = set(map(_identity, stems))
    listing = Listing(left_out=_skipped(tops))
    for path in photos:
        file, name = path.relative_to(tops[path]).as_posix(), stem(path, tops[path])
        if masks and MASK_ENDING.search(name) and _identity(name) not in masks:
            listing.left_out.append(f"{file} is named as a mask, but has no photo.")
            continue
        row = table.pop(file.lower(), None) or table.pop(name.lower(), {})
        mask = masks.get(_identity(name)) or masks.get(_identity(file))
        if not mask and below_top[below := _identity(name.partition("/")[2])] == 1:
            mask = None if below in own else masks.get(below)
        classes = [part for part in name.split("/")[:-1] if part.lower() not in PHOTO_FOLDERS]
        listing.photos.append(
            Photo(
                name if stems[name] == 1 else file,
                path,
                row.get("label", classes[-1] if classes else None) or None,
                MaskFile(mask) if mask else None,
                credit=" · ".join(filter(None, map(row.get, ("author", "licence", "source")))),
            )
        )
    for row in table.values():
        listing.missing(row["file"])
    return listing


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise KdvizError(
            f"There is no folder of images at {folder}. Restore it, or take it out of images.added."
        )
    return visible(folder)


def _skipped(tops: dict[Path, Path]) -> list[str]:
    others = (
        p for p in tops if not is_image(p) and p.suffix and p.suffix.lower() not in COMPANIONS
    )
    return [
        f"{p.relative_to(tops[p]).as_posix()} is no kind of picture that kdviz reads."
        for p in others
    ]


def _is_edit(path: Path) -> bool:
    """Whether it is a foreground saved by a study that lies among the photos."""
    return path.parent.name == EDITS and path.parent.with_name(MANIFEST).exists()


def _identity(name: str) -> str:
    """What a photo and its mask have in common."""
    parts = PurePosixPath(name.lower()).parts
    return "/".join(
        [p for p in parts[:-1] if p not in MASK_FOLDERS | PHOTO_FOLDERS] + [*parts[-1:]]
    )


def _read_table(path: Path) -> dict[str, dict[str, str]]:
    """The rows by their `file`, in lower case."""
    text = read_text(path)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [[cell.strip() for cell in line] for line in reader if "".join(line).strip()]
        except csv.Error as error:
            raise KdvizError(f"Cannot read line {reader.line_num} of {path}: {error}.") from None
        for start, line in enumerate(lines):
            header = [cell.lower().replace("license", "licence") for cell in line]
            if "file" in header and len(header) > 1:
                rows = [dict(zip(header, cells, strict=False)) for cells in lines[start + 1 :]]
                return _by_file(rows, path)
    raise KdvizError(f"{path} needs a header line with the columns file and label.")


def _by_file(rows: list[dict[str, str]], path: Path) -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = {}
    for row in rows:
        if not row.get("file"):
            raise KdvizError(f"A row of {path} names no file: {some(row.values())}.")
        if table.setdefault(row["file"].replace("\\", "/").lower(), row) != row:
            raise KdvizError(f"{path} has two different rows for {row['file']}. Keep one.")
    return table
