"""How an upload joins the files that are there. Where its names leave that open, the user says."""

import filecmp
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath

from kdviz.data.images import is_image
from kdviz.data.layouts.listing import visible
from kdviz.data.layouts.masks import MASK_ENDING, MASK_FOLDERS, PHOTO_FOLDERS, photo_name
from kdviz.errors import KdvizError
from kdviz.networks.epochs import Series, find_series, joined
from kdviz.networks.shards import shards
from kdviz.study.staging import Upload

Files = Sequence[Upload]


def files_in(folders: Iterable[Path]) -> list[Upload]:
    """The files of these folders, as if each had been uploaded on its own."""
    return [
        Upload("", PurePosixPath(path.relative_to(folder)), path)
        for folder in folders
        for path in visible(folder)
    ]


def is_photo(file: Upload) -> bool:
    *folders, _ = str(file).lower().split("/")
    is_mask = MASK_ENDING.search(file.name.stem) or not MASK_FOLDERS.isdisjoint(folders)
    return is_image(file.path) and not is_mask


def has_subfolders(files: Files) -> bool:
    """Whether any photo lies in a folder that could be its class."""
    folders = {part.lower() for file in filter(is_photo, files) for part in file.name.parent.parts}
    return not folders <= PHOTO_FOLDERS


def as_subfolder(new: Files, typed: Files) -> list[Upload]:
    """A folder of masks keeps its name, and so does one more class for the `typed` classes."""
    is_class = has_subfolders(typed) and not has_subfolders(new)
    return [
        replace(file, top="", name=file.top / file.name)
        if is_class or file.top.lower() in MASK_FOLDERS
        else file
        for file in new
    ]


def copies(new: Files, old: Files) -> list[Upload]:
    """The new files that are there already. Among new photos, a mask may be any photo's."""
    found = [file for file, same in _namesakes(new, old).items() if any(map(file.is_copy_of, same))]
    return found if len(found) == len(new) else [f for f in found if not _is_mask(f)]


def owners(new: Files, old: Files) -> dict[Upload, list[Upload]]:
    """For each new picture that could be the mask of another photo, the photos that have its name.

    What came in one folder is not compared with itself, since that is read as a typed folder is.
    Masks in subfolders are left to that reading too.
    """
    photos, earlier = [*filter(is_photo, new)], [*filter(is_photo, old)]
    masks = [file for file in new if _is_mask(file) and not file.top and not file.name.parts[2:]]
    with_photo = _namesakes(masks, photos)
    found = _namesakes([*photos, *(mask for mask in masks if mask not in with_photo)], earlier)
    loose = [file for file in photos if not file.top]
    for file, same in _namesakes(loose, loose).items():
        first = min(same, key=lambda one: one.name.suffix.lower() in (".png", ".gif", ".bmp"))
        found |= {} if file == first else {file: [first]}
    return found


def as_masks(new: Files, old: Files, folder: str | None) -> Iterator[Upload]:
    """Put each picture beside its photo, which is the one in `folder` if several have its name."""
    found = owners(new, old)
    suffixes = {file.name.suffix for file in found if is_photo(file)}
    for file in new:
        same = found.get(file, [])
        photo = next((one for one in same if not same[1:] or folder_of(one) == folder), None)
        if photo or (is_photo(file) and file.name.suffix in suffixes):  # the listing names strays
            photo = photo or file
            name = photo.name.with_name(f"{photo.name.stem}_mask{file.name.suffix}")
            yield Upload(photo.top, name, file.path)
        else:
            yield file


def as_photos(new: Files, old: Files) -> Iterator[Upload]:
    """Give a number to each photo whose name is taken, and to its mask."""
    photos = [*filter(is_photo, owners(new, old))]
    numbered = {*photos, *_namesakes([*filter(_is_mask, new)], photos)}
    taken = {file.name.stem for file in (*old, *new)}
    number = next(n for n in count(2) if all(f"{p.name.stem} ({n})" not in taken for p in photos))
    for file in new:
        stem = MASK_ENDING.sub("", file.name.stem)
        name = file.name.with_name(f"{stem} ({number}){file.name.name.removeprefix(stem)}")
        yield replace(file, name=name) if file in numbered else file


def folder_of(file: Upload) -> str:
    return str(file.top / file.name.parent)


def run_at(places: Iterable[Path]) -> Series | None:
    """The run that these places hold, or None where they hold none or several."""
    with suppress(KdvizError):
        runs = [find_series(place) for place in places if place.suffix != ".json"]
        return joined(runs) if runs else None
    return None


def repeated(new: Series, old: Series) -> dict[Path, Path]:
    """For each new checkpoint that the old run has too, the old file."""
    pairs = ((path, old.files[number]) for number, path in new.files.items() if number in old.files)
    return {
        ours: theirs
        for ours, theirs in pairs
        if all(
            a.is_file() and b.is_file() and filecmp.cmp(a, b, shallow=False)
            for a, b in zip(shards(ours), shards(theirs), strict=False)
        )
    }


def strangers(new: Series, old: Series) -> list[Path]:
    """The new checkpoints that cannot be of the old run."""
    have_epochs = new.unit == old.unit and None not in (*new.files, *old.files)
    same = repeated(new, old)
    return [
        path
        for number, path in new.files.items()
        if path not in same and (number in old.files or not have_epochs)
    ]


def _is_mask(file: Upload) -> bool:
    return is_image(file.path) and not is_photo(file)


def _namesakes(new: Files, old: Files) -> dict[Upload, list[Upload]]:
    """For each new file, the old ones of its name. `1.png` has that of `cats/1.jpg`.

    `birds/1.jpg` has not: folders are compared as far up as both files have any.
    """

    def names(file: Upload) -> list[str]:
        return photo_name(str(file.top / file.name.with_suffix(""))).split("/")[::-1]

    by_name, found = defaultdict(list), defaultdict(list)
    for file in old:
        theirs = names(file)
        by_name[theirs[0]].append((file, theirs))
    for file in new:
        for other, theirs in by_name[(ours := names(file))[0]]:
            if ours[: len(theirs)] == theirs[: len(ours)]:
                found[file].append(other)
    return dict(found)
