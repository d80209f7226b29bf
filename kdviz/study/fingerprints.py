"""Digests of a study's files, read once and remembered, also after a file is gone."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from kdviz.errors import KdvizError
from kdviz.files.access import relative, within
from kdviz.files.digests import file_digest
from kdviz.files.limits import require_checkpoint_size
from kdviz.networks.shards import is_whole
from kdviz.study.results import FileRecord, Results


class Fingerprints:
    """A file is read again only when its size or its time of change differs."""

    def __init__(self, folder: Path, results: Results) -> None:
        self._results = results
        self.known = results.files()
        # Pages open their study on every run, and spelling its paths would be much of that time.
        self._name = cache(partial(relative, folder=folder))
        self._path = cache(partial(within, folder))

    def digests(
        self, paths: Iterable[Path], lenient: bool = False, checkpoints: bool = False
    ) -> list[str]:
        """`lenient` gives a file that cannot be read its name for a digest, which no map has.

        `checkpoints` that are cut short keep the digest that they had when they were whole.
        """
        digests: list[str] = []
        fresh: dict[str, FileRecord] = {}
        for path in paths:
            name = self._name(path)
            try:
                if (
                    record := self._record(path, self.known.get(name), checkpoints)
                ) != self.known.get(name):
                    self.known[name] = fresh[name] = record
                digests.append(record.digest)
            except KdvizError:
                if not lenient:
                    raise
                digests.append(name)
        with suppress(KdvizError):  # a study must open on a full disk too
            self._results.put_files(fresh)
        return digests

    def digest(self, path: Path) -> str:
        return self.digests([path])[0]

    def remembered(self, folder: Path) -> list[Path]:
        """The files once seen at or below a place."""
        top = self._name(folder)
        names = [n for n in list(self.known) if top == "." or f"{n}/".startswith(f"{top}/")]
        return [path for name in names if (path := self._path(name)).is_relative_to(folder)]

    def has_seen(self, path: Path) -> bool:
        return self._name(path) in self.known

    def were_replaced(self, paths: Iterable[Path]) -> bool:
        """Whether any of these files now holds other bytes than when it was last seen."""
        before = {p: old for p in paths if (old := self.known.get(self._name(p)))}
        return self.digests(before, checkpoints=True) != [old.digest for old in before.values()]

    def forget(self, paths: Iterable[Path]) -> None:
        names = [self._name(path) for path in paths]
        self._results.forget_files(names)
        for name in names:
            self.known.pop(name, None)

    def _record(self, path: Path, old: FileRecord | None, is_checkpoint: bool) -> FileRecord:
        if not path.is_file():
            if old is None:
                raise KdvizError(f"There is no file at {path}. Check the path.")
            return old
        stat = path.stat()
        if old and (old.size, old.modified) == (stat.st_size, stat.st_mtime_ns):
            return old
        if old and is_checkpoint and not is_whole(path):
            return old
        require_checkpoint_size(path, stat.st_size)  # nothing in a study is larger
        return FileRecord(stat.st_size, stat.st_mtime_ns, file_digest(path))
