"""`results.sqlite`: everything slow to compute, found by what it was made from."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kdviz.dynamics import Movement
from kdviz.entropy.result import EntropyMap
from kdviz.errors import KdvizError
from kdviz.grid import GRID
from kdviz.networks.prediction import Prediction

FORMAT = 1
RESULTS = "results.sqlite"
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


@dataclass(frozen=True)
class FileRecord:
    """A file as last seen. `modified` is in nanoseconds and `digest` is of its bytes."""

    size: int
    modified: int
    digest: str


class Store:
    """Writes to `path`. Reads from it and from `beneath`, the results of a read-only study.

    Each call is one short transaction on a connection of its own, so threads and processes can
    share a study.
    """

    def __init__(self, path: Path, beneath: Path | None = None) -> None:
        self.path, self.beneath = path, beneath

    def maps(self, source: str, image: str | None = None) -> dict[str, EntropyMap]:
        """A source's maps by image: all of them, or the one asked for."""
        return {
            key: EntropyMap(
                np.frombuffer(blob, "<f4").reshape(GRID, GRID).astype(np.float64),
                error,
                bool(reached),
                *rest,
            )
            for _, key, blob, error, reached, *rest in self._of("maps", source, image)
        }

    def put_map(self, source: str, image: str, m: EntropyMap) -> None:
        blob = m.entropy.astype("<f4").tobytes()
        self._put("maps", [(source, image, blob, m.error, m.reached, m.passes, m.method, m.solver)])

    def solvers(self, source: str) -> dict[str, int]:
        """The solver version of each of a source's maps, by image."""
        return dict(self._read("SELECT image, solver FROM maps WHERE source = ?", source))

    def predictions(self, source: str, image: str | None = None) -> dict[str, Prediction]:
        return {key: Prediction(*rest) for _, key, *rest in self._of("predictions", source, image)}

    def put_prediction(self, source: str, image: str, p: Prediction) -> None:
        self._put("predictions", [(source, image, p.output, p.probability, p.outputs)])

    def files(self) -> dict[str, FileRecord]:
        return {path: FileRecord(*rest) for path, *rest in self._read("SELECT * FROM files")}

    def put_files(self, files: dict[str, FileRecord]) -> None:
        self._put("files", [(path, f.size, f.modified, f.digest) for path, f in files.items()])

    def forget_files(self, paths: Iterable[str]) -> None:
        self._write("DELETE FROM files WHERE path = ?", [(path,) for path in paths])

    def record(self, kind: str, key: str) -> Any:
        rows = self._read("SELECT json FROM records WHERE kind = ? AND key = ?", kind, key)
        return json.loads(rows[-1][0]) if rows else None

    def put_record(self, kind: str, key: str, value: object) -> None:
        self._put("records", [(kind, key, json.dumps(value))])

    def movement(self, before: str, after: str) -> Movement | None:
        """`before` and `after` identify two checkpoints' weights."""
        values = self.record("movement", f"{before} {after}")
        return Movement(**values) if values else None

    def put_movement(self, before: str, after: str, movement: Movement) -> None:
        self.put_record("movement", f"{before} {after}", asdict(movement))

    def _of(self, table: str, source: str, image: str | None) -> list[Any]:
        query = f"SELECT * FROM {table} WHERE source = ?"
        if image is None:
            return self._read(query, source)
        return self._read(f"{query} AND image = ?", source, image)

    def _read(self, query: str, *values: str) -> list[Any]:
        """The rows of both files, with our own last so that they win."""
        rows = []
        for path in (self.beneath, self.path):
            if path and path.exists():
                with _connected(path) as (database, version):
                    rows += database.execute(query, values).fetchall() if version else []
        return rows

    def _put(self, table: str, rows: Sequence[tuple[object, ...]]) -> None:
        if rows:
            self._write(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def _write(self, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
        with _connected(self.path) as (database, version):
            if not version:
                database.executescript(SCHEMA)
            with database:
                database.executemany(statement, rows)


@contextmanager
def _connected(path: Path) -> Iterator[tuple[sqlite3.Connection, int]]:
    """A connection and the file's format, which is 0 while it is empty."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise KdvizError(
                    f"{path} has format {version}, and this kdviz reads up to {FORMAT}. "
                    "Upgrade kdviz."
                )
            yield database, version
    except (sqlite3.Error, OSError) as error:
        raise KdvizError(f"Cannot use the results in {path}: {error}.") from None
