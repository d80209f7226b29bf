"""`results.sqlite`: everything slow to compute, found by what it was made from."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kdviz.dynamics import Movement
from kdviz.entropy.result import EntropyMap
from kdviz.errors import KdvizError
from kdviz.files.access import WRITE_REMEDY, confined
from kdviz.grid import GRID, Floats, Singles
from kdviz.networks.prediction import Prediction
from kdviz.study.keys import movement_key
from kdviz.study.result_batch import ResultBatch

FORMAT = 1
BUSY_SECONDS = 60
DAMAGE_REMEDY = "Restore the file, or keep what is sound with `kdviz measure --repair`."
RESULTS = "results.sqlite"
NO_MAP = np.full((GRID, GRID), np.nan, "<f4").tobytes()
JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS maps (
    source TEXT, image TEXT, entropy BLOB, error REAL, reached INTEGER, passes REAL,
    method TEXT, solver INTEGER, PRIMARY KEY (source, image));
CREATE TABLE IF NOT EXISTS predictions (
    source TEXT, image TEXT, output INTEGER, probability REAL, outputs INTEGER,
    PRIMARY KEY (source, image));
CREATE TABLE IF NOT EXISTS files (
    path TEXT PRIMARY KEY, size INTEGER, modified INTEGER, digest TEXT);
CREATE TABLE IF NOT EXISTS records (kind TEXT, key TEXT, json TEXT, PRIMARY KEY (kind, key));
PRAGMA user_version = {FORMAT};
COMMIT;
"""

Rows = Sequence[tuple[object, ...]]


@dataclass(frozen=True)
class FileRecord:
    """A file as last seen. `modified` is in nanoseconds and `digest` is of its bytes."""

    size: int
    modified: int
    digest: str


class Store:
    """Writes to `path`. Reads from it and from `beneath`, the results of a read-only study.

    The column `source` holds a map's `Study.map_key`, or a prediction's `Network.input_key`.
    Each call is one short transaction on a connection of its own, so threads and processes can
    share a study.
    """

    def __init__(self, path: Path, beneath: Path | None = None) -> None:
        self.path, self.beneath = path, beneath

    def map(self, map_key: str, image: str) -> EntropyMap | None:
        query = "SELECT * FROM maps WHERE source = ? AND image = ?"
        for _, _, blob, error, reached, *rest in self._read(query, map_key, image)[-1:]:
            return EntropyMap(_entropies(blob)[0].astype(np.float64), error, bool(reached), *rest)
        return None

    def maps(self, map_key: str, images: Sequence[str]) -> tuple[Singles, Floats, int]:
        """The images' entropies and errors, NaN where missing; and how many maps are flagged."""
        query = "SELECT image, entropy, error, reached FROM maps WHERE source = ?"
        rows = self._read_image(query, map_key, images[0] if len(images) == 1 else None)
        stored, absent = {row[0]: row for row in rows}, (None, NO_MAP, np.nan, True)
        chosen = [stored.get(image, absent) for image in images]
        entropies = _entropies(b"".join(row[1] for row in chosen))
        return entropies, np.array([row[2] for row in chosen]), sum(not row[3] for row in chosen)

    def solvers(self, map_key: str) -> dict[str, int]:
        """The solver version of each map under this key, by image."""
        return dict(self._read("SELECT image, solver FROM maps WHERE source = ?", map_key))

    def having_maps(self, map_keys: Sequence[str]) -> set[str]:
        query = (
            f"SELECT DISTINCT source FROM maps WHERE source IN ({', '.join('?' * len(map_keys))})"
        )
        return {source for (source,) in self._read(query, *map_keys)} if map_keys else set()

    def predictions(self, input_key: str, image: str | None = None) -> dict[str, Prediction]:
        """A checkpoint's predictions by image: all of them, or the one asked for."""
        rows = self._read_image("SELECT * FROM predictions WHERE source = ?", input_key, image)
        return {key: Prediction(*rest) for _, key, *rest in rows}

    def put_rows(self, tables: dict[str, Rows]) -> None:
        """Rows as SQLite gives them."""
        self._put(**tables)

    def put(self, results: ResultBatch) -> None:
        """All of it or, after a crash, none."""
        maps = [
            (
                *key,
                m.entropy.astype("<f4").tobytes(),
                m.error,
                m.reached,
                m.passes,
                m.method,
                m.solver,
            )
            for key, m in results.maps.items()
        ]
        predictions = [(*key, *astuple(p)) for key, p in results.predictions.items()]
        records = [(*key, json.dumps(value)) for key, value in results.records.items()]
        self._put(maps=maps, predictions=predictions, records=records)

    def revision(self) -> list[Any]:
        """A value that changes with every map or record that is stored."""
        newest = (f"(SELECT max(rowid) FROM {table})" for table in ("maps", "predictions"))
        records = "(SELECT rowid FROM records WHERE kind != 'cells' ORDER BY rowid DESC LIMIT 1)"
        return self._read(f"SELECT {', '.join(newest)}, {records}")

    def files(self) -> dict[str, FileRecord]:
        return {path: FileRecord(*rest) for path, *rest in self._read("SELECT * FROM files")}

    def put_files(self, files: dict[str, FileRecord]) -> None:
        self._put(files=[(path, f.size, f.modified, f.digest) for path, f in files.items()])

    def forget_files(self, paths: Iterable[str]) -> None:
        self._write({"DELETE FROM files WHERE path = ?": [(path,) for path in paths]})

    def record(self, kind: str, key: str) -> Any:
        rows = self._read("SELECT json FROM records WHERE kind = ? AND key = ?", kind, key)
        return json.loads(rows[-1][0]) if rows else None

    def put_record(self, kind: str, key: str, value: object) -> None:
        self.put(ResultBatch(records={(kind, key): value}))

    def records(self, kind: str) -> dict[str, Any]:
        rows = self._read("SELECT key, json FROM records WHERE kind = ? ORDER BY rowid", kind)
        return {key: json.loads(text) for key, text in rows}

    def has_records(self, first_word: str) -> bool:
        """Of any kind that starts with this word."""
        return bool(
            self._read("SELECT 1 FROM records WHERE kind GLOB ? LIMIT 1", f"{first_word} *")
        )

    def movement(self, before: str, after: str) -> Movement | None:
        values = self.record("movement", movement_key(before, after))
        return Movement(**values) if values else None

    def put_movement(self, before: str, after: str, movement: Movement) -> None:
        self.put_record("movement", movement_key(before, after), asdict(movement))

    def _read_image(self, query: str, key: str, image: str | None) -> list[Any]:
        """The query's rows for one image, or with None for all."""
        if image is None:
            return self._read(query, key)
        return self._read(f"{query} AND image = ?", key, image)

    def _read(self, query: str, *values: str) -> list[Any]:
        """The rows of both files, with our own last so that they win."""
        rows = []
        for path in (self.beneath, self.path):
            if path and path.exists():
                with _connected(path) as (database, version):
                    rows += database.execute(query, values).fetchall() if version else []
        return rows

    def _put(self, **tables: Rows) -> None:
        self._write(
            {
                f"REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})": rows
                for table, rows in tables.items()
                if rows
            }
        )

    def _write(self, statements: dict[str, Rows]) -> None:
        if not statements:
            return
        with _connected(confined(self.path, self.path.parent)) as (database, version):
            if not version:
                database.executescript(SCHEMA)
            with database:
                for statement, rows in statements.items():
                    database.executemany(statement, rows)


def _entropies(blob: bytes) -> Singles:
    return np.frombuffer(blob, "<f4").reshape(-1, GRID, GRID)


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
        remedy = DAMAGE_REMEDY if type(error) is sqlite3.DatabaseError else WRITE_REMEDY
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            remedy = "Another program has the file open for writing. Close that, and try again."
        raise KdvizError(f"Cannot use the results in {path}: {error}. {remedy}") from None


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
