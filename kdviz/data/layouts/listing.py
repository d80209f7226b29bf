"""What every dataset layout is asked for, and what it answers."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path
from typing import Literal

from kdviz.data.images import is_image
from kdviz.data.layouts.splits import Splits
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, Problem

Foreground = Literal["mask", "box"]


@dataclass(frozen=True)
class Request:
    """The settings that a layout is read with. With no `foreground`, a mask goes before a box.

    added: folders whose files count as if they lay in a plain `folder`.
    each_object: whether every object of a VOC photo is a photo of its own.
    last_folder: whether a plain folder's classes are the folders that hold the photos directly.
    """

    folder: Path
    split: str | None = None
    foreground: Foreground | None = None
    labels: tuple[str, ...] | None = None
    added: tuple[Path, ...] = ()
    each_object: bool = False
    last_folder: bool = False


@dataclass
class Listing:
    """The photos found, and the entries that had to be left out.

    notes: the settings that could not be followed, and what else a reader should know.
    classes: those of the training photos, in the dataset's own numbering.
    split: the one that was read, or None for all photos. splits: those that the dataset has.
    """

    photos: list[Photo] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    classes: tuple[str, ...] = ()
    split: str | None = None
    splits: Splits = field(default_factory=Splits)

    def add(self, photo: Photo) -> None:
        if photo.path.is_file():
            self.photos.append(photo)
        else:
            self.missing(photo.name)

    def missing(self, name: str) -> None:
        self.leave_out(name, f"{name} is listed, but its photo is missing.")

    def leave_out(self, name: str, sentence: str) -> None:
        self.left_out.append(Problem("left out", "photo", _printable(name), _printable(sentence)))

    def remark(self, setting: str, sentence: str) -> None:
        self.notes.append(Problem("remark", "setting", setting, _printable(sentence)))


def lot(name: str) -> float:
    """A number in [0, 1) drawn by name, so that a sample survives other photos coming and going."""
    return int.from_bytes(sha256(name.encode(errors="replace")).digest()[:6]) / 2**48


def _printable(text: str) -> str:
    """The text, with the bytes of a file name that is not UTF-8 written as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def walk(folder: Path, skipped: Collection[Path] = ()) -> Iterator[Path]:
    """All that is no folder at any depth, without what macOS and notebooks leave behind.

    Links are followed, as in ImageFolder. A folder is read once, however many lead to it.
    """
    seen = {folder.resolve(), *folder.resolve().parents, *(one.resolve() for one in skipped)}
    own, linked = [folder] * folder.is_dir(), list[Path]()
    while own or linked:
        place = own.pop() if own else linked.pop(0)
        if place != folder:
            if (real := place.resolve()) in seen:
                continue
            seen.add(real)
        for entry in _entries(place):
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
                yield place / entry.name
            else:
                (linked if entry.is_symlink() else own).append(place / entry.name)


def subfolders(folder: Path) -> list[Path]:
    """The folders directly in a folder, in order, without links back to where they lie."""
    found = (folder / entry.name for entry in _entries(folder) if os.path.isdir(entry))  # noqa: PTH112
    real = folder.resolve()
    return [one for one in found if not (one.is_symlink() and real.is_relative_to(one.resolve()))]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            shown = [e for e in entries if not e.name.startswith(".") and e.name != "__MACOSX"]
    except OSError as error:
        if folder.name == "lost+found":
            return []
        raise KdvizError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    return sorted(shown, key=lambda entry: entry.name)


def visible(folder: Path, pattern: str = "*") -> list[Path]:
    """The files at any depth, in order. `pattern` is in lower case, and fits names in any case."""
    return sorted(p for p in walk(folder) if fnmatchcase(p.name.lower(), pattern) and p.is_file())


def images_by_stem(folder: Path) -> dict[str, Path]:
    """The images below a folder by their path without its suffix, which annotations leave open."""
    return {stem(path, folder): path for path in visible(folder) if is_image(path)}


def stem(path: Path, folder: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()
