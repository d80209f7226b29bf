"""Saving what is sound in a damaged `results.sqlite`."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kdviz.errors import plural
from kdviz.files.access import confined, replacing, writing
from kdviz.study.results import Results, is_sound
from kdviz.study.store import RESULTS, TABLES, DamagedResultsError, Store

LONGEST_GAP = 5000  # rows that cannot be read, after which a table is taken to have ended


def repair(folder: Path) -> str:
    """Copy the sound rows to a new file, keep the damaged one, and say what was done."""
    path = confined(folder / RESULTS, folder)
    if not path.is_file() or _is_whole(path):
        return f"{path} needs no repair."
    with writing(f"a temporary copy of {path}"), TemporaryDirectory() as scratch:
        _copy_whole_pages(path, copy := Path(scratch, RESULTS))
        with closing(sqlite3.connect(copy)) as database:
            rows = {
                table: [row for row in _readable(database, table) if is_sound(table, row)]
                for table in TABLES
            }
    kept = next(p for n in count(1) if not (p := folder / f"damaged-{n}.sqlite").exists())
    with replacing(path) as draft:
        draft.touch()
        Store(draft).put(rows)
        with replacing(kept) as damaged:
            shutil.copyfile(path, damaged)
    return f"Saved {plural(len(rows['maps']), 'map')}. The damaged file is kept as {kept}."


def _is_whole(path: Path) -> bool:
    try:
        Results(Store(path)).files()
        with closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    except (sqlite3.DatabaseError, DamagedResultsError):
        return False


def _copy_whole_pages(path: Path, copy: Path) -> None:
    """Pages that are lost, wholly or in part, become zeros, which SQLite refuses to read."""
    shutil.copyfile(path, copy)
    with copy.open("r+b") as file:
        header = file.read(100)
        if header.startswith(b"SQLite format 3"):
            page, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
            page = page if page > 1 else 2**16
            file.truncate(copy.stat().st_size // page * page)
            file.truncate(page * pages)


def _readable(database: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    first, gap = 0, 0
    while gap < LONGEST_GAP:
        with suppress(sqlite3.DatabaseError):
            query = f"SELECT rowid, * FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
            if (found := database.execute(query, (first,)).fetchone()) is None:
                return
            yield found[1:]
            first, gap = found[0], -1
        first, gap = first + 1, gap + 1
