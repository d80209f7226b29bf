"""What a study keeps of a factory's dataset, so that only measuring has to run the factory.

It keeps every photo's class and digest. Pictures are kept exactly while there is room, and those
that get maps first. Of the others it keeps small previews, which are shown and never measured.
"""

import heapq
import io
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from kdviz.data.classes import numbered, with_gaps
from kdviz.data.images import open_picture
from kdviz.data.layouts.factory import Factory, Pairs, picture_digest
from kdviz.data.layouts.listing import Listing, lot
from kdviz.data.layouts.packings import stamp
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.files import limits
from kdviz.files.access import WRITE_REMEDY, confined, relative, require_folder, within
from kdviz.files.code import files_read
from kdviz.files.digests import changed, file_digest

SNAPSHOT = "dataset.sqlite"
EXACT_BYTES = 1000 * limits.MB
ALWAYS_EXACT = 200  # the photos that are drawn first for a sample
PREVIEW_SIDE = 128
READ_TWICE = 16  # photos, to see that the dataset does not change them at random
SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS photos (number INTEGER PRIMARY KEY, label TEXT, digest TEXT);
    CREATE TABLE IF NOT EXISTS pictures (digest TEXT PRIMARY KEY, is_exact INTEGER, content BLOB);
    CREATE INDEX IF NOT EXISTS exactness ON pictures (digest, is_exact);
    CREATE TABLE IF NOT EXISTS source (json TEXT);
"""

allowed: set[Factory] = set()  # the factories that this process may run
_running: dict[Factory, Pairs] = {}


@dataclass(frozen=True)
class Item:
    """One photo of a factory's dataset. `factory` is given only where it is allowed to run."""

    snapshot: Path
    number: int
    digest: str
    is_kept: bool
    factory: Factory | None

    @property
    def is_exact(self) -> bool:
        return self.is_kept or self.factory is not None

    def open(self) -> Image.Image:
        if self.factory and not self.is_kept:
            if self.factory not in _running:  # in a worker
                _running[self.factory] = Pairs(self.factory)
            pair = _running[self.factory].pair(self.number)
            if not pair or picture_digest(pair[0]) != self.digest:
                raise changed(self.factory)
            return pair[0]
        with _reading(self.snapshot) as db:
            query = "SELECT content FROM pictures WHERE digest = ? AND is_exact >= ?"
            row = db.execute(query, (self.digest, self.is_kept)).fetchone()
        if not row:
            raise changed(self.snapshot)
        return open_picture(io.BytesIO(row[0]))


def read(factory: Factory, study: Path) -> Listing:
    """The photos as they were when the factory last ran, unless a file that it read has changed."""
    path, rows, source = study / SNAPSHOT, [], dict[str, Any]()
    if path.is_file():
        with _reading(path) as db:
            source = _source(db)
            rows = db.execute(
                "SELECT number, label, digest, is_exact FROM photos "
                "JOIN pictures INDEXED BY exactness USING (digest) ORDER BY number"
            ).fetchall()
    remedy = "It is Python code: if you trust it, run `kdviz measure STUDY --allow-code`."
    if source.get("factory") != _spelled(factory, study):
        raise KdvizError(f"The study has not read the dataset {factory} as it is now. {remedy}")
    for name, (size, modified, digest) in source["files"].items():
        file = within(study, name)
        if file.is_file() and stamp(file) != (size, modified) and file_digest(file) != digest:
            raise KdvizError(f"The dataset {factory} has changed, in {file.name}. {remedy}")
    runnable = factory if factory in allowed else None
    photos = [
        Photo(_name(n), path, label, packed=Item(path, n, digest, bool(is_kept), runnable))
        for n, label, digest, is_kept in rows
    ]
    classes = tuple(source["classes"]) or with_gaps(numbered(photo.label for photo in photos))
    return Listing(photos, classes=classes)


def take(factory: Factory, study: Path) -> None:
    """Run the factory, read all its photos, and bring the study's snapshot up to date."""
    path = confined(require_folder(study) / SNAPSHOT, study)
    try:
        with files_read(factory.path) as files:
            pairs = Pairs(factory)
            _require_usable(pairs)
            study.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=60)) as db:
                db.executescript(SCHEMA)
                rows, before = _keep_pictures(pairs, db), _source(db).get("files", {})
        source = {
            "factory": _spelled(factory, study),
            "classes": pairs.classes,
            "files": _fingerprints(files, study, before),
        }
        with closing(sqlite3.connect(path, timeout=60)) as db, db:
            db.execute("DELETE FROM photos")
            db.executemany("INSERT INTO photos VALUES (?, ?, ?)", rows)
            db.execute("DELETE FROM pictures WHERE digest NOT IN (SELECT digest FROM photos)")
            db.execute("DELETE FROM source")
            db.execute("INSERT INTO source VALUES (?)", (json.dumps(source),))
    except (sqlite3.Error, OSError) as error:
        raise KdvizError(
            f"Cannot write {path}: {error}. If it is damaged, delete it. {WRITE_REMEDY}"
        ) from None
    allowed.add(factory)
    _running[factory] = pairs


def _require_usable(pairs: Pairs) -> None:
    _require_few(pairs, pairs.length or 0)
    first, again = (
        [picture_digest(pair[0]) for pair in map(pairs.pair, range(READ_TWICE)) if pair]
        for _ in range(2)
    )
    if not first:
        raise KdvizError(f"The dataset {pairs.factory} is empty. Check where it reads from.")
    if first != again:
        raise KdvizError(
            f"The dataset {pairs.factory} gives other pictures each time that it is read. "
            "Take its random transforms and its shuffling out."
        )


def _require_few(pairs: Pairs, photos: int) -> None:
    if photos > limits.PHOTOS:
        raise KdvizError(
            f"The dataset {pairs.factory} has over {limits.PHOTOS:,} photos, which is the limit. "
            "Return a torch.utils.data.Subset of it."
        )


def _keep_pictures(pairs: Pairs, db: sqlite3.Connection) -> list[tuple[int, str | None, str]]:
    """Store the pictures that are new, and give each photo's number, class and digest."""
    old = {row[0]: row for row in db.execute("SELECT number, label, digest FROM photos")}
    query = "SELECT digest, is_exact, length(content) FROM pictures"
    kept = {digest: (is_exact, size) for digest, is_exact, size in db.execute(query)}
    numbers = count() if pairs.length is None else sorted(range(pairs.length), key=_lot)
    rows, first_drawn, used, is_same = [], list[float](), 0, True
    for number in numbers:
        if not (pair := pairs.pair(number)):
            break
        rows.append(row := (number, pair[1], digest := picture_digest(pair[0])))
        _require_few(pairs, len(rows))
        if is_same and not (is_same := old.get(number) == row):
            with db:  # the old photos must not show, also if this is cut short
                db.execute("DELETE FROM source")
        heapq.heappush(first_drawn, -_lot(number))
        is_late = len(first_drawn) > ALWAYS_EXACT and heapq.heappop(first_drawn) == -_lot(number)
        is_exact = used < EXACT_BYTES or not is_late
        if digest not in kept or kept[digest][0] < is_exact:
            content = _encoded(pair[0], is_exact)
            db.execute("REPLACE INTO pictures VALUES (?, ?, ?)", (digest, is_exact, content))
            kept[digest] = is_exact, len(content)
        used += kept[digest][1]
        if len(rows) % 1000 == 0:
            db.commit()
    db.commit()
    return rows


def _encoded(picture: Image.Image, is_exact: bool) -> bytes:
    bare, content = Image.frombytes("RGB", picture.size, picture.tobytes()), io.BytesIO()  # no EXIF
    if is_exact:
        bare.save(content, "PNG", compress_level=1)
    else:
        bare.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
        bare.save(content, "JPEG", quality=80)
    return content.getvalue()


def _fingerprints(files: Iterable[Path], study: Path, before: dict[str, Any]) -> dict[str, Any]:
    """Each file's size, time of change and digest. One that is as `before` is not read again."""
    prints = {}
    for file in sorted(filter(Path.is_file, files)):
        old, now = before.get(name := relative(file, study), ()), stamp(file)
        prints[name] = old if tuple(old[:2]) == now else [*now, file_digest(file)]
    return prints


def _source(db: sqlite3.Connection) -> dict[str, Any]:
    """The factory, its classes and the files that it read. It is empty while photos change."""
    row = db.execute("SELECT json FROM source").fetchone()
    return dict(json.loads(row[0])) if row else {}


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        uri = f"{path.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, timeout=60, uri=True)) as db:
            db.execute("BEGIN")
            yield db
    except (sqlite3.Error, ValueError) as error:
        raise KdvizError(
            f"Cannot read {path}: {error}. Delete it, and run `kdviz measure STUDY --allow-code`."
        ) from None


def _spelled(factory: Factory, study: Path) -> str:
    return f"{relative(factory.path, study)}:{factory.name}"


def _name(number: int) -> str:
    return f"{number:05}"


def _lot(number: int) -> float:
    return lot(_name(number))
