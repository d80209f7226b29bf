"""Telling the masks in a plain folder from its photos, and pairing them by their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from kdviz.data.images import decode, is_image
from kdviz.data.layouts.listing import stem, visible
from kdviz.errors import KdvizError

MASK_FOLDERS = frozenset({"masks", "mask", "segmentations", "trimaps"})
PHOTO_FOLDERS = frozenset({"images", "photos"})
MASK_ENDING = re.compile(r"[._ -](mask|seg|trimap)$", re.IGNORECASE)
FLAT_COLOURS, FLAT_SHARE = 6, 0.8  # so many colours fill that much of a mask
LOOKED_AT = 3  # files of a folder


def paired(
    names: Mapping[Path, str], folder: Path, other_splits: Collection[Path]
) -> tuple[dict[Path, Path | None], list[Path]]:
    """The mask of each photo, and the masks that have no photo.

    `names` has each image's place in the folder, without its suffix. The mask of `dog.jpg` is
    `dog_mask.png`, or `dog.png` in a `masks` folder, which may also stand beside `folder`.
    """
    in_mask_folders = _in_mask_folders(names)
    identities = {_identity(name) for path, name in names.items() if path not in in_mask_folders}
    photos, masks = {}, {}
    for path, name in names.items():
        if path in in_mask_folders:
            masks[photo_name(name)] = path
        elif MASK_ENDING.search(name) and _identity(MASK_ENDING.sub("", name)) in identities:
            masks[_identity(MASK_ENDING.sub("", name))] = path
        else:
            photos[path] = name
    masks = _beside(folder.resolve()) | masks
    if not masks:
        return dict.fromkeys(photos), []
    # `masks/CLASS/x.png` also belongs to `val/CLASS/x.jpg`, if no other photo can claim it.
    claims = Counter(map(_below_top, set(photos.values())))
    pairs, strays = {}, []
    for path, name in photos.items():
        if MASK_ENDING.search(name) and _identity(name) not in masks:
            strays.append(path)
            continue
        mask = masks.get(_identity(name)) or masks.get(_identity(name + path.suffix))
        below = _below_top(name)
        if not mask and below in masks and claims[below] == 1 and below not in identities:
            file = name.partition("/")[2] + path.suffix
            mask = None if any((other / file).exists() for other in other_splits) else masks[below]
        pairs[path] = mask
    return pairs, strays


def holds_masks(folder: Path) -> bool:
    """Whether a folder has the name and the pictures of one that holds masks."""
    is_named = folder.name.lower() in MASK_FOLDERS
    return is_named and _look_like_masks(list(filter(is_image, visible(folder))))


def _in_mask_folders(names: Mapping[Path, str]) -> set[Path]:
    """The files in folders of masks. A class may be called `mask` too, and then holds photos."""
    by_folder, others = defaultdict(list), list[str]()
    for path, name in names.items():
        parts = name.lower().split("/")
        at = next((n for n, part in enumerate(parts[:-1]) if part in MASK_FOLDERS), None)
        if at is None:
            others += [name, name + path.suffix]
        else:
            by_folder[tuple(parts[: at + 1])].append(path)
    if not by_folder:
        return set()
    exact, loose = set(map(_identity, others)), set(map(_below_top, others))
    found = set()
    for (*_, name), paths in by_folder.items():
        own = {photo_name(names[path]) for path in paths}
        if own & exact or ((own & loose or name != "mask") and _look_like_masks(paths)):
            found.update(paths)
    return found


def _beside(folder: Path) -> dict[str, Path]:
    masks = {}
    for beside in sorted(folder.parent.glob("*"), reverse=True):
        name = beside.name.lower()
        if name in MASK_FOLDERS and beside != folder and (name != "mask" or holds_masks(beside)):
            for path in filter(is_image, visible(beside)):
                masks[photo_name(stem(path, beside)).removeprefix(f"{folder.name.lower()}/")] = path
    return masks


def _look_like_masks(paths: Sequence[Path]) -> bool:
    looked_at = paths[:LOOKED_AT]
    return 2 * sum(map(_is_flat, looked_at)) >= len(looked_at)


def _is_flat(path: Path) -> bool:
    """Whether a few colours, or transparency, fill most of a picture."""
    try:
        picture = decode(path).resize((64, 64), Image.Resampling.NEAREST).convert("RGBA")
    except KdvizError:
        return True  # it is named where it is used as a mask
    pixels = np.asarray(picture).reshape(-1, 4)
    counts = np.sort(np.unique(pixels // 4, axis=0, return_counts=True)[1])
    return bool(
        pixels[:, 3].min() < 128 or counts[-FLAT_COLOURS:].sum() >= FLAT_SHARE * len(pixels)
    )


def _identity(name: str, dropped: frozenset[str] = PHOTO_FOLDERS) -> str:
    """What a photo and its mask have in common."""
    *folders, last = name.lower().split("/")
    return "/".join([*(part for part in folders if part not in dropped), last])


def photo_name(name: str) -> str:
    """The name that a photo and its mask share, from the place of either without its suffix."""
    return _identity(MASK_ENDING.sub("", name), PHOTO_FOLDERS | MASK_FOLDERS)


def _below_top(name: str) -> str:
    return _identity(name.partition("/")[2])
