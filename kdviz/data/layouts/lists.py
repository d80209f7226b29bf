"""The plain-text lists that datasets keep their splits and labels in."""

from pathlib import Path

from kdviz.data.layouts.listing import visible
from kdviz.errors import KdvizError, suggest
from kdviz.files.access import read_text

USUAL = ("Main/", "DET/")  # VOC and ILSVRC have a `train` list for each of their tasks


def rows(path: Path, columns: int) -> list[list[str]]:
    """Each line cut at white space into `columns` parts, the last of which takes the rest."""
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        parts = line.strip().split(maxsplit=columns - 1)
        if not parts or parts[0].startswith("#"):
            continue
        if len(parts) < columns:
            raise KdvizError(f"Line {number} of {path} should have {columns} values: {line!r}.")
        rows.append(parts)
    return rows


def split_file(folder: Path, split: str) -> Path:
    """The list named `split` below a folder: `val`, or `Segmentation/val` where several are."""
    lists = {p.relative_to(folder).with_suffix("").as_posix(): p for p in visible(folder, "*.txt")}
    for name, path in sorted(lists.items(), key=lambda item: not item[0].startswith(USUAL)):
        if f"/{name}".lower().endswith(f"/{split.lower()}"):
            return path
    raise KdvizError(f"There is no split {split!r} in {folder}. {suggest(split, lists)}")
