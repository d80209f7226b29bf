"""The file `results.sqlite`: short transactions, and errors in the user's terms."""

import lzma
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from kdviz.errors import KdvizError
from kdviz.files.access import WRITE_REMEDY, confined

FORMAT = 2
BUSY_SECONDS = 60
RESULTS, PACKED = "results.sqlite", "results.sqlite.xz"
MOST_UNPACKED = 200 * 10**6  # bytes, which are held in memory
JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
TABLES = ("maps", "predictions", "vectors", "files", "records")
# Format 1 lacks `vectors`, and differs in nothing else. So this script is also its migration.
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS maps (
    source TEXT, image TEXT, entropy BLOB, error REAL, reached INTEGER, passes REAL,
    method TEXT, solver INTEGER, PRIMARY KEY (source, image));
CREATE TABLE IF NOT EXISTS predictions (
    source TEXT, image TEXT, output INTEGER, probability REAL, outputs INTEGER,
    PRIMARY KEY (source, image));
CREATE TABLE IF NOT EXISTS vectors (
    source TEXT, chunk TEXT, images TEXT, scale REAL, width INTEGER, halves BLOB,
    PRIMARY KEY (source, chunk));
CREATE TABLE IF NOT EXISTS files (
    path TEXT PRIMARY KEY, size INTEGER, modified INTEGER, digest TEXT);
CREATE TABLE IF NOT EXISTS records (kind TEXT, key TEXT, json TEXT, PRIMARY KEY (kind, key));
PRAGMA user_version = {FORMAT};
COMMIT;
"""

Row = tuple[object, ...]
_UNPACKING = threading.Lock()  # threads share the one connection to packed results


class DamagedResultsError(KdvizError):
    """The file is damaged, and `kdviz measure --repair` can save a part of it."""


class Store:
    """Writes to `path`. Reads from it and from `beneath`, the results of a read-only study.

    Below both lie the study's `PACKED` results, if it has any. The demos ship so.
    Each call is one short transaction on a connection of its own, so threads and processes can
    share a study.
    """

    def __init__(self, path: Path, beneath: Path | None = None) -> None:
        self.path, self.beneath = path, beneath
        self._packed = (beneath or path).with_name(PACKED)

    def read(self, query: str, *values: object, since: int = 1) -> list[Any]:
        """The rows of all the files, our own last so that they win. Older formats give none."""
        rows = []
        if self._packed.is_file():
            with _UNPACKING:
                database = _unpacked(self._packed, self._packed.stat().st_mtime_ns)
                rows += database.execute(query, values).fetchall()
        for path in (self.beneath, self.path):
            if path and path.exists():
                with _connected(path) as (database, version):
                    rows += database.execute(query, values).fetchall() if version >= since else []
        return rows

    def put(self, tables: Mapping[str, Sequence[Row]]) -> None:
        """Write all of these rows or, after a crash, none."""
        statements = {
            f"REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})": rows
            for table, rows in tables.items()
            if rows
        }
        self.write(statements, needs=FORMAT if tables.get("vectors") else 1)

    def write(self, statements: Mapping[str, Sequence[Row]], needs: int = 1) -> None:
        """Run each statement on its rows. A file is migrated only if it `needs` a newer format."""
        if not statements:
            return
        with _connected(confined(self.path, self.path.parent)) as (database, version):
            if version < needs:
                database.executescript(SCHEMA)
            with database:
                for statement, rows in statements.items():
                    database.executemany(statement, rows)


@lru_cache(maxsize=2)
def _unpacked(path: Path, _modified: int) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", check_same_thread=False)
    try:
        with lzma.open(path) as file:
            database.deserialize(file.read(MOST_UNPACKED))
        database.execute("SELECT count(*) FROM vectors")
    except (lzma.LZMAError, EOFError, OSError, sqlite3.Error) as error:
        raise KdvizError(f"Cannot use the results in {path}: {error}. Restore the file.") from None
    return database


@contextmanager
def _connected(path: Path) -> Iterator[tuple[sqlite3.Connection, int]]:
    """A connection and the file's format, which is 0 while it is empty."""
    try:
        _refuse_foreign_journal(path.with_name(f"{path.name}-journal"))
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise KdvizError(
                    f"{path} has format {version}, and this kdviz reads up to {FORMAT}. "
                    "Upgrade kdviz."
                )
            _require_whole_pages(database, path)
            yield database, version
    except (sqlite3.Error, OSError) as error:
        opening = f"Cannot use the results in {path}: {error}."
        if type(error) is sqlite3.DatabaseError:
            raise DamagedResultsError(
                f"{opening} Restore the file, or keep what is sound with `kdviz measure --repair`."
            ) from None
        remedy = WRITE_REMEDY
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            remedy = "Another program has the file open for writing. Close that, and try again."
        raise KdvizError(f"{opening} {remedy}") from None


def _require_whole_pages(database: sqlite3.Connection, path: Path) -> None:
    """SQLite reads the lost end of a last page as zeros, and so gives wrong values in silence."""
    (page,) = database.execute("PRAGMA page_size").fetchone()
    if path.stat().st_size % page:
        database.execute("BEGIN")  # look again while no writer can be at work
        database.execute("PRAGMA user_version")
        if path.stat().st_size % page:
            raise sqlite3.DatabaseError("the file is damaged: its end is cut off")
        database.rollback()


def _refuse_foreign_journal(journal: Path) -> None:
    """A journal can name a second one anywhere on disk, which SQLite deletes on rolling back.

    Such a journal ends in SQLite's magic number. None that kdviz leaves after a crash does.
    """
    with suppress(OSError), journal.open("rb") as file:
        file.seek(-len(JOURNAL_MAGIC), os.SEEK_END)
        if file.read() == JOURNAL_MAGIC:
            raise KdvizError(
                f"{journal} points at another file. kdviz did not write it: delete it."
            )
