"""The plain-text lists that datasets keep their splits and labels in."""

from collections.abc import Callable
from pathlib import Path

from kdviz.data.layouts.listing import Listing, Request, stem, visible
from kdviz.data.layouts.splits import ALL, SIDES, Splits, is_bare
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


class SplitLists:
    """The lists below a folder. Each goes by `val`, or by `Segmentation/val` among several."""

    def __init__(self, folder: Path) -> None:
        files = {stem(path, folder): path for path in visible(folder, "*.txt")}
        self._folder = folder
        self._files = dict(sorted(files.items(), key=lambda item: not item[0].startswith(USUAL)))
        names = (path.stem.lower() for path in self._files.values() if is_bare(path.stem))
        self.splits = Splits(tuple(dict.fromkeys(names)))

    def file(self, split: str) -> Path | None:
        ending = f"/{split.lower()}"
        return next((p for n, p in self._files.items() if f"/{n}".lower().endswith(ending)), None)

    def lines(self, split: str | None) -> list[list[str]]:
        """The words of each line of a list. One that is not there has none."""
        path = split and self.file(split)
        return [line.split() for (line,) in rows(path, 1)] if path else []

    def listing(self, request: Request, has_classes: Callable[[str], bool] = bool) -> Listing:
        """An empty listing of the split that is to be read."""
        asked = request.split
        if asked and self.file(asked):
            return Listing(split=asked, splits=self.splits)
        if asked and asked.lower() not in (*SIDES, ALL):
            raise KdvizError(
                f"There is no split {asked!r} in {self._folder}. {suggest(asked, self._files)}"
            )
        split = self.splits.chosen(asked, request.folder, has_classes)
        return Listing(split=split, splits=self.splits)
