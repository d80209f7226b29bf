"""Digests of a study's files, read once and remembered, also after a file is gone."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from kdviz.errors import KdvizError
from kdviz.files import relative, within
from kdviz.study.store import FileRecord, Store

DIGITS = 32


def key(*parts: object) -> str:
    """A stable name for a result, from the plain values that it was made from."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:DIGITS]


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:DIGITS]
    except OSError as error:
        raise KdvizError(f"Cannot read {path}: {error.strerror}.") from None


class Fingerprints:
    """A file is read again only when its size or its time of change differs."""

    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store = folder, store
        self.known = store.files()

    def digests(self, paths: Iterable[Path]) -> list[str]:
        names, fresh = [], {}
        for path in paths:
            names.append(name := relative(path, self.folder))
            old = self.known.get(name)
            if path.is_file():
                stat = path.stat()
                if not old or (old.size, old.modified) != (stat.st_size, stat.st_mtime_ns):
                    record = FileRecord(stat.st_size, stat.st_mtime_ns, file_digest(path))
                    self.known[name] = fresh[name] = record
            elif not old:
                raise KdvizError(f"There is no file at {path}. Check the path.")
        self.store.put_files(fresh)
        return [self.known[name].digest for name in names]

    def digest(self, path: Path) -> str:
        return self.digests([path])[0]

    def remembered(self) -> list[Path]:
        return [within(self.folder, name) for name in list(self.known)]

    def were_replaced(self, paths: Iterable[Path]) -> bool:
        """Whether any of these files now holds other bytes than when it was last seen."""
        before = {p: old for p in paths if (old := self.known.get(relative(p, self.folder)))}
        return self.digests(before) != [old.digest for old in before.values()]

    def forget(self, paths: Iterable[Path]) -> None:
        names = [relative(path, self.folder) for path in paths]
        self.store.forget_files(names)
        for name in names:
            self.known.pop(name, None)
