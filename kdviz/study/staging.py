"""Uploaded files, from their arrival until their study is saved."""

import filecmp
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import BinaryIO
from uuid import uuid4

import numpy as np

from kdviz.data.images import decode, is_image
from kdviz.data.layouts.listing import visible
from kdviz.data.layouts.masks import MASK_ENDING, MASK_FOLDERS
from kdviz.errors import KdvizError
from kdviz.files.access import confined

UPLOADS = "uploads"
MASK_COLOURS = 32  # at most, in a mask that is not grey


@cache
def _root() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="kdviz-")


def remove_all() -> None:
    """For when the server stops."""
    if _root.cache_info().currsize:
        _root().cleanup()
        _root.cache_clear()


@dataclass(frozen=True)
class Staged:
    """`name` is as uploaded, with its folders. `path` is where its bytes are."""

    name: PurePosixPath
    path: Path
    like_mask: bool


class Staging:
    """The uploads for one network, or for the photos. They go with this object.

    `folder` holds them as they will be saved, and is a new one after every change.
    `clashing` are checkpoints whose names are taken, until the user says what they are.
    """

    def __init__(self, photos: bool = False) -> None:
        self.photos = photos
        self.files: dict[str, Staged] = {}  # by their names in `folder`
        self.clashing: list[Staged] = []
        self.folder: Path | None = None
        self._own: TemporaryDirectory[str] | None = None

    def add(self, uploads: Iterable[tuple[str, BinaryIO]], beside: Iterable[Path] = ()) -> None:
        """`beside` are the folders of photos that these will join."""
        files = list(self.files.values())
        for name, content in uploads:
            new = self._written(name, content)
            twins = [old for old in files if old.name == new.name]
            if not any(filecmp.cmp(old.path, new.path, shallow=False) for old in twins):
                (self.clashing if twins and not self.photos else files).append(new)
        taken = {
            path.relative_to(top).as_posix()
            for top in beside
            if top.is_dir()
            for path in visible(top)
        }
        self.files = _photo_names(files, taken) if self.photos else {str(f.name): f for f in files}
        self._arrange()

    def keep_only(self, names: Collection[str]) -> None:
        for name in self.files.keys() - set(names):
            self.files.pop(name).path.unlink()
        self._arrange()

    def copy_into(self, study: Path) -> Path:
        """The folder of the copies."""
        assert self.folder
        place = confined(study / UPLOADS / self.folder.name, study)
        try:
            shutil.copytree(self.folder, place, dirs_exist_ok=True)
        except OSError as error:
            raise KdvizError(f"Cannot copy the uploaded files into {study}: {error}.") from None
        return place

    def discard(self) -> None:
        if self._own:
            self._own.cleanup()

    def _place(self) -> Path:
        self._own = self._own or TemporaryDirectory(dir=_root().name)
        return Path(self._own.name, uuid4().hex[:12]).resolve()

    def _written(self, name: str, content: BinaryIO) -> Staged:
        """Of an uploaded folder, the name keeps what lies below the folder itself."""
        parts = [
            part for part in PureWindowsPath(name).parts if part.strip("./\\") and ":" not in part
        ]
        path = self._place()
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
        except OSError as error:
            raise KdvizError(f"Cannot hold the upload {name}: {error.strerror}.") from None
        keeps_top = len(parts) < 2 or parts[0].lower() in MASK_FOLDERS
        relative = PurePosixPath(*(parts if keeps_top else parts[1:]) or ["upload"])
        return Staged(relative, path, self.photos and _is_like_mask(path, relative))

    def _arrange(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder)
        self.folder = self._place() if self.files else None
        for name, file in self.files.items():
            assert self.folder
            (place := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            place.hardlink_to(file.path)


def _is_like_mask(path: Path, name: PurePosixPath) -> bool:
    if name.suffix.lower() not in (".png", ".gif", ".bmp"):
        return False
    with suppress(KdvizError):  # the listing reports it
        picture = decode(path).convert("RGB")
        return (
            bool(picture.getcolors(MASK_COLOURS)) or not np.ptp(np.asarray(picture), axis=2).any()
        )
    return False


def _photo_names(files: list[Staged], taken: set[str]) -> dict[str, Staged]:
    """Where each file goes in a plain folder.

    Uploading loses the `masks` folder, so a picture that looks like a mask, and is named as one
    that does not, goes back there. Of files with one name, the later ones get a number.
    """
    photos = [*map(PurePosixPath, taken), *(file.name for file in files if not file.like_mask)]
    stems = {name.with_suffix("") for name in photos if is_image(Path(name))}
    named: dict[str, Staged] = {}
    for file in files:
        is_mask = file.like_mask and file.name.with_suffix("") in stems
        name = (
            "masks" / file.name if is_mask and not MASK_ENDING.search(file.name.stem) else file.name
        )
        stem = MASK_ENDING.sub("", name.stem)
        choices = (
            name.with_name(f"{stem} ({n}){name.name.removeprefix(stem)}") if n > 1 else name
            for n in count(1)
        )
        used = named.keys() | (taken if is_image(Path(name)) else set())
        named[next(str(choice) for choice in choices if str(choice) not in used)] = file
    return named
