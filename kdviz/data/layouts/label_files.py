"""Files that give photos their classes: tables, JSON Lines, and lists of `file class` lines."""

import csv
import io
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kdviz.data.classes import are_numbers, folded
from kdviz.data.images import SUFFIXES
from kdviz.data.layouts.splits import Side, side
from kdviz.errors import KdvizError, some
from kdviz.files.access import read_text

OWN_TABLE = "photos.csv"
DECIDING = (OWN_TABLE, "metadata.csv", "metadata.jsonl")  # they overrule the class folders
KINDS = (".csv", ".tsv", ".jsonl", ".txt")
# The usual names of columns, without case and punctuation. The earlier one is taken.
FILE_COLUMN = re.compile(r"(file|image|img|photo|picture)?(file|file_?name|name|path|id|code)?s?")
LABEL_COLUMN = re.compile(r"(label|class|category|target)(name|id|idx|index)?(s|es)?|categories")
OTHER_LABELS = ("species", "breed", "diagnosis", "dx")
SPLIT_COLUMNS = ("split", "subset", "set", "dataset", "partition")
CREDITS = ("author", "licence", "license", "source")
LABELS_NAME = re.compile(r"label|class|meta|annot|truth", re.IGNORECASE)  # in a file's name
NO_TRUTH = re.compile(r"submission|predict|\bpreds?\b", re.IGNORECASE)
ENDINGS = "|".join(re.escape(suffix) for suffix in SUFFIXES)
LISTED = re.compile(rf"(.+?(?:{ENDINGS})(?![^\s,;])|\S+)[\s,;]*(.*)", re.IGNORECASE)
HEADER_LINES = 20  # among which a table's header is looked for


@dataclass(frozen=True)
class Row:
    """What a file says of one photo. `label` is None where the file has no column of classes.

    number: the class's number, where the file gives that beside its name.
    is_named: whether a header says that the column is of classes.
    """

    source: Path
    file: str
    label: str | None
    split: str | None = None
    number: int | None = None
    credit: str = ""
    is_named: bool = False

    @property
    def side(self) -> Side | None:
        """What the photo is for, by the row's split or else by the folders in its path."""
        folders = (part for part in reversed(self.file.split("/")[:-1]) if len(part) < 12)
        return side(self.split) if self.split else next(filter(None, map(side, folders)), None)


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() in KINDS and not NO_TRUTH.search(path.stem)


def is_named_for_labels(path: Path) -> bool:
    return bool(LABELS_NAME.search(path.stem) or side(path.stem) or path.name.lower() == OWN_TABLE)


def read_rows(path: Path, stems: Collection[str]) -> list[Row]:
    """The rows of a file that lists some photos of these `stems`, as `key` spells them.

    Any other file has none, unless its name says that it is a table of photos.
    """
    text = read_text(path)
    read = {".jsonl": _json_lines, ".txt": _list}.get(path.suffix.lower(), _table)
    header, lines = read(text, path)
    if path.suffix.lower() == ".txt" and (table := _table(text[:10_000], path))[0]:
        header, lines = _table(text, path) if len(table[0]) > 1 else (header, lines)
    is_own = path.name.lower() == OWN_TABLE
    columns = {
        name: [cells[at] if at < len(cells) else "" for cells in lines]
        for at, name in enumerate(header or ["file", "?"])
    }
    hits = {
        name: sum(_stem(key(cell)) in stems for cell in cells)
        for name, cells in columns.items()
        if name and FILE_COLUMN.fullmatch(name)
    }
    files = max(hits, key=lambda name: (hits[name], not name.endswith("id")), default=None)
    if is_own and not (files and header):
        raise KdvizError(f"{path} needs a header line with the columns file and label.")
    if not files or not (is_own or hits[files]):
        return []
    if not header and any(cells[2:] for cells in lines):
        del columns["?"]
    labels, numbers, is_named = _classes(columns, files, path)
    splits = next((columns[name] for name in SPLIT_COLUMNS if name in columns), None)
    credits = [columns[name] for name in CREDITS if name in columns]
    own_split = path.stem if side(path.stem) else None
    rows = []
    for at, file in enumerate(columns[files]):
        if not file:
            raise KdvizError(f"A row of {path} names no file: {some(filter(None, lines[at]))}.")
        rows.append(
            Row(
                path,
                file.replace("\\", "/"),
                labels[at] if labels else None,
                (splits[at].lower() if splits else None) or own_split,
                int(numbers[at]) if numbers and numbers[at] else None,
                " · ".join(filter(None, (column[at] for column in credits))),
                is_named,
            )
        )
    return rows


def matched(
    rows: Sequence[Row], photos: Mapping[Path, str], sides: Mapping[Path, Side | None]
) -> dict[Path, list[Row]]:
    """The rows of one file for each photo. `photos` has their paths within the dataset.

    A row may give less of a photo's path than that, or more. Its suffix may be left out.
    """
    whole, longer = defaultdict(list), defaultdict(list)
    for row in rows:
        first, *tails = _tails(key(row.file))
        whole[first].append(row)
        for tail in tails:
            longer[tail].append(row)
    found: dict[Path, list[Row]] = {}
    claims = defaultdict(list)
    for path, name in photos.items():
        own, wanted = _tails(key(name)), sides.get(path)
        ways = [(whole, own[0]), (longer, own[0]), *((whole, tail) for tail in own[1:])]
        for rank, (table, tail) in enumerate(ways):
            hits = table.get(tail) or table.get(tail.rpartition(".")[0], [])
            if hits := [row for row in hits if not wanted or row.side in (None, wanted)]:
                claims[hits[0]].append((rank, path, hits))
                break
    for row, claimants in claims.items():
        (rank, path, hits), *others = sorted(claimants, key=lambda claim: claim[0])
        rivals = [other for at, other, _ in others if at == rank and other.parent != path.parent]
        if rivals and row.label:
            raise KdvizError(
                f"{row.source} lists {row.file}, which may be {photos[path]} or "
                f"{photos[rivals[0]]}. Give the folder in that row too."
            )
        found |= {other: its for at, other, its in claimants if at == rank}
    return found


def key(file: str) -> str:
    """A file's name as it is compared: in one Unicode form and case, with forward slashes."""
    return unicodedata.normalize("NFC", file).lower().replace("\\", "/").removeprefix("./")


def _stem(file: str) -> str:
    name = file.rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in SUFFIXES else name


def _tails(file: str) -> list[str]:
    parts = file.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _classes(
    columns: Mapping[str, list[str]], files: str, path: Path
) -> tuple[list[str] | None, list[str] | None, bool]:
    """The column of classes, that of their numbers, and whether the header says so."""
    named = [name for name in columns if LABEL_COLUMN.fullmatch(name)]
    named = ["label"] if "label" in named and path.name.lower() in DECIDING else named
    named = named or [name for name in OTHER_LABELS if name in columns][:1]
    cells = {name: _whole_numbers(columns[name]) for name in named}
    if not named:
        others = [n for n in columns if n and n not in (files, *SPLIT_COLUMNS, *CREDITS)]
        values = _whole_numbers(columns[others[0]]) if len(others) == 1 else []
        # Captions and measurements do not repeat.
        repeats = len(set(values)) <= len(values) / 2 or (
            others == ["?"] and is_named_for_labels(path)
        )
        return (values if repeats and any(values) else None), None, False
    first, *others = sorted(named, key=lambda name: are_numbers(set(cells[name]) - {""}))
    for other in others:
        pairs = set(zip(map(folded, cells[first]), map(folded, cells[other]), strict=True))
        if not len(pairs) == len(dict(pairs)) == len({second for _, second in pairs}):
            raise KdvizError(
                f"The columns {first} and {other} of {path} give different classes. "
                "Rename the one that the networks were not trained on."
            )
    has_numbers = others and are_numbers(set(cells[others[-1]]) - {""})
    return cells[first], cells[others[-1]] if has_numbers else None, True


def _whole_numbers(cells: list[str]) -> list[str]:
    """The cells, with 3 for the 3.0 that pandas and spreadsheets write in a column of numbers."""
    numbers = [re.fullmatch(r"(\d*)(?:[.,]0+)?", cell) for cell in cells]
    return [number[1] for number in numbers if number] if all(numbers) else cells


def _column_names(cells: Iterable[str]) -> list[str]:
    return [re.sub(r"[\W_]|^unnamed.*", "", cell.lower()) for cell in cells]


def _table(text: str, path: Path) -> tuple[list[str] | None, list[list[str]]]:
    """The names of a table's columns, if it has a header, and the lines below it."""
    readings = []
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [[cell.strip() for cell in line] for line in reader if "".join(line).strip()]
        except csv.Error as error:
            raise KdvizError(f"Cannot read line {reader.line_num} of {path}: {error}.") from None
        for start, line in enumerate(lines[:HEADER_LINES]):
            names = _column_names(line)
            if sum(map(bool, names)) > 1 and any(n and FILE_COLUMN.fullmatch(n) for n in names):
                below = [cells for cells in lines[start + 1 :] if cells != line]
                return names, [cells for cells in below if not cells[0].startswith("# ")]
        readings.append(lines)
    return None, max(readings, key=lambda lines: sum(len(cells) > 1 for cells in lines))


def _json_lines(text: str, path: Path) -> tuple[list[str] | None, list[list[str]]]:
    records = []
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            records += [dict(json.loads(line))] if line.strip() else []
        except (ValueError, TypeError, RecursionError):
            raise KdvizError(f"Line {number} of {path} should be one JSON object.") from None
    names = list(dict.fromkeys(name for record in records for name in record))
    return _column_names(names), [[_cell(r.get(name)) for name in names] for r in records]


def _cell(value: object) -> str:
    alone = value[0] if isinstance(value, list) and len(value) == 1 else value
    return "" if alone is None else str(alone).strip()


def _list(text: str, path: Path) -> tuple[None, list[list[str]]]:
    """Each line's file and class. A box may follow the class, as in Tiny ImageNet."""
    lines = []
    for line in map(str.strip, text.splitlines()):
        if not line.startswith("#") and (parts := LISTED.match(line)):
            boxed = re.fullmatch(r"(.+?)(?:\s+-?[\d.]+){4}", parts[2])
            is_numbers = re.fullmatch(r"-?[\d.]+(?:[\s,]+-?[\d.]+)+", parts[2])
            label = boxed[1] if boxed else "" if is_numbers else parts[2]
            lines.append([parts[1].strip('"'), label.strip('"')])
    return None, lines
