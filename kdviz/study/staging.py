"""Uploaded files, from their arrival until their study is saved."""

import filecmp
import os
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import BinaryIO
from uuid import uuid4

from kdviz.errors import KdvizError
from kdviz.files.access import confined

UPLOADS = "uploads"

Arriving = Iterable[tuple[str, BinaryIO]]  # each file's name, as the browser gives it, and content


@cache
def _root() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="kdviz-")


def remove_all() -> None:
    """Delete every upload that is still held, when the server stops."""
    if _root.cache_info().currsize:
        _root().cleanup()
        _root.cache_clear()


@dataclass(frozen=True)
class Upload:
    """A file whose bytes are at `path`. `name` is its place within the uploaded folder `top`.

    A file that was uploaded on its own has no `top`.
    """

    top: str
    name: PurePosixPath
    path: Path

    def __str__(self) -> str:
        return str(self.top / self.name)

    def is_copy_of(self, other: "Upload") -> bool:
        return self.name.name == other.name.name and filecmp.cmp(self.path, other.path, False)


class Staging:
    """The uploads for one network, or for the photos. They go with this object.

    folder: holds the `files` as they came, and is a new one after every change.
    place: what is read, as if it had been typed. It is the one uploaded folder, or else `folder`.
    waiting: an upload that is not among the `files` until the user says what it is.
    """

    def __init__(self) -> None:
        self.files: dict[str, Upload] = {}
        self.waiting: list[Upload] = []
        self.folder: Path | None = None
        self.place: Path | None = None
        self._own: TemporaryDirectory[str] | None = None

    def receive(self, arriving: Arriving) -> Path:
        """Write an upload as it came, and let it wait. Return its folder."""
        folder, received = self._new_folder(), []
        for name, content in arriving:
            parts = [p for p in PureWindowsPath(name).parts if p.strip("./\\") and ":" not in p]
            path = folder.joinpath(*parts or ["upload"])
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    shutil.copyfileobj(content, file)
            except FileExistsError:
                raise KdvizError(f"Two files are named {name}. Upload them one by one.") from None
            except OSError as error:
                raise KdvizError(f"Cannot hold the upload {name}: {error.strerror}.") from None
            top = parts[0] if parts[1:] else ""
            received.append(Upload(top, PurePosixPath(path.relative_to(folder / top)), path))
        self.waiting = received
        return folder

    def add(self, files: Iterable[Upload]) -> None:
        """Add these files, which take the place of the waiting upload."""
        self._arrange(self.files | {str(file): file for file in files})
        self.waiting = []

    def take_over(self, other: "Staging") -> None:
        """Add the upload that waits in `other`, whose files may go before these do."""
        self.add(other.waiting)
        for name, file in self.files.items():
            self.files[name] = replace(file, path=file.path.rename(self._new_folder()))
        other.waiting = []

    def keep_only(self, names: Collection[str]) -> None:
        self._arrange({name: file for name, file in self.files.items() if name in names})

    def holds(self, path: Path) -> bool:
        return self.folder is not None and path.is_relative_to(self.folder)

    def as_uploaded(self, message: object) -> str:
        """The message, with the uploads named as the user knows them."""
        if self.folder is None:
            return str(message)
        text, folder = str(message).replace(f"{self.folder}{os.sep}", ""), str(self.folder)
        return text.replace(folder, "The upload" if text.startswith(folder) else "the upload")

    def copy_into(self, study: Path) -> None:
        assert self.folder
        place = confined(study / UPLOADS / self.folder.name, study)
        try:
            shutil.copytree(self.folder, place, dirs_exist_ok=True)
        except OSError as error:
            raise KdvizError(f"Cannot copy the uploaded files into {study}: {error}.") from None

    def discard(self) -> None:
        if self._own:
            self._own.cleanup()

    def _new_folder(self) -> Path:
        self._own = self._own or TemporaryDirectory(dir=_root().name)
        return Path(self._own.name, uuid4().hex[:12]).resolve()

    def _arrange(self, files: dict[str, Upload]) -> None:
        """Beside one uploaded folder, the files that came on their own lie in it."""
        tops = {file.top for file in files.values()} - {""}
        only, folder = tops.pop() if len(tops) == 1 else "", self._new_folder()
        try:
            for file in files.values():
                path = folder / (file.top or only) / file.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                path.hardlink_to(file.path)
        except OSError as error:
            raise KdvizError(f"Cannot hold the upload {file}: {error.strerror}.") from None
        if self.folder:
            shutil.rmtree(self.folder)
        self.files = files
        self.folder, self.place = (folder, folder / only) if files else (None, None)
