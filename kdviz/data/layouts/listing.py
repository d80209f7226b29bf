"""What every dataset layout is asked for, and what it answers."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from kdviz.data.images import is_image
from kdviz.data.photos import Photo

Foreground = Literal["mask", "box"]


@dataclass(frozen=True)
class Request:
    """`split` names one of the dataset's lists. With no `foreground`, a mask goes before a box.

    The files of `added` folders count as if they lay in a plain `folder`.
    """

    folder: Path
    split: str | None = None
    foreground: Foreground | None = None
    labels: tuple[str, ...] | None = None
    added: tuple[Path, ...] = ()


@dataclass
class Listing:
    """The photos found, and a sentence for each entry that had to be left out.

    `notes` say which settings could not be followed.
    `classes` are those of the training photos, in the dataset's own numbering.
    """

    photos: list[Photo] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    classes: tuple[str, ...] = ()

    def add(self, photo: Photo) -> None:
        if photo.path.is_file():
            self.photos.append(photo)
        else:
            self.missing(photo.name)

    def missing(self, name: str) -> None:
        self.left_out.append(f"{name} is listed, but its photo is missing.")


def visible(folder: Path, pattern: str = "*") -> list[Path]:
    """The files at any depth, in order, without what macOS and notebooks leave behind.

    `pattern` is in lower case, and fits names in any case.
    """
    return sorted(
        path
        for path in folder.rglob("*")
        if fnmatchcase(path.name.lower(), pattern)
        and not any(p.startswith(".") or p == "__MACOSX" for p in path.relative_to(folder).parts)
        and path.is_file()
    )


def images_by_stem(folder: Path) -> dict[str, Path]:
    """The images below a folder by their path without its suffix, which annotations leave open."""
    return {stem(path, folder): path for path in visible(folder) if is_image(path)}


def stem(path: Path, folder: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()
