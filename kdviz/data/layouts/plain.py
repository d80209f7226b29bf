"""A plain folder of photos, with its splits and classes in its subfolders or in a label file."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from kdviz.data.classes import are_numbers, folded, numbered, places, with_gaps
from kdviz.data.images import is_image
from kdviz.data.layouts import label_files
from kdviz.data.layouts.label_files import DECIDING, OWN_TABLE, Row, is_named_for_labels
from kdviz.data.layouts.listing import Listing, Request, subfolders, walk
from kdviz.data.layouts.masks import MASK_FOLDERS, PHOTO_FOLDERS, holds_masks, paired
from kdviz.data.layouts.splits import ALL, Splits, is_bare, side
from kdviz.data.photos import Photo
from kdviz.data.regions import MaskFile
from kdviz.errors import KdvizError
from kdviz.files.paths import EDITS, MANIFEST

LIST_FOLDERS = ("meta", "annotations", "labels", "splits")  # where label files are kept too
# Files that usually lie among photos, and that nobody takes for one.
COMPANIONS = frozenset(
    {".csv", ".txt", ".md", ".json", ".xml", ".yaml", ".yml", ".toml", ".ini", ".db", ".sqlite"}
    | {".sqlite-journal", ".py", ".pyc", ".ipynb", ".pt", ".pth", ".ckpt", ".safetensors"}
    | {".tsv", ".jsonl"}
)
MOST_BESIDE_WRAPPER = 8  # folders, among which one may hold all the photos


@dataclass(frozen=True)
class Found:
    """The photos of a folder, with the `rows` of label files for each, and rows with no photo."""

    listing: Listing
    rows: dict[Path, list[Row]]
    missing: list[Row]


def read(request: Request) -> Listing:
    """Splits are folders such as `train` and `val`, or else are given by the label files."""
    if request.foreground == "box":
        raise KdvizError(f"{request.folder} is a plain folder, which has masks and no boxes.")
    folders = _split_folders(request.folder)
    find = cache(partial(_find, request, folders))
    splits = Splits(tuple(folders) or _listed_splits(find(None), request.folder))

    def photos_of(split: str | None) -> list[Photo]:
        if folders or not split:
            return find(split).listing.photos
        found = find(None)
        return [
            photo
            for photo in found.listing.photos
            if any(row.split == split for row in found.rows.get(photo.path, ()))
            or not photo.path.is_relative_to(request.folder)  # an added one
        ]

    split = splits.chosen(
        request.split, request.folder, lambda name: any(p.label for p in photos_of(name))
    )
    found = find(split if folders else None)
    listing = replace(found.listing, photos=photos_of(split), split=split, splits=splits)
    for file in dict.fromkeys(r.file for r in found.missing if folders or split in (None, r.split)):
        listing.missing(file)
    labels = {photo.label for photo in listing.photos}
    if splits.training and not folders:
        trained = _classes(photos_of(splits.training), found, splits.training)
    elif training := _training_folder(request.folder, folders):
        trained = _training_classes(training, request)
    else:
        trained = ()
    shares_a_class = (places(labels, trained) >= 0).any() and side(split or "") != "train"
    own = _classes(listing.photos, found, None if folders else split)
    empty = _empty_classes(folders.get(split or "", request.folder)) if not found.rows else []
    listing.classes = (
        trained if shares_a_class else numbered([*own, *empty]) if own and empty else own
    )
    return listing


def _find(request: Request, folders: Mapping[str, Path], split: str | None) -> Found:
    """List one split. The others are not entered: ImageNet's `train` would take a minute."""
    folder, listing = request.folder, Listing()
    others = [place for name, place in folders.items() if split and name != split]
    files: dict[Path, str] = {}
    for top in (folder, *request.added):
        if not top.is_dir():
            raise KdvizError(
                f"There is no folder of images at {top}. "
                "Restore it, or take it out of images.added."
            )
        depth = len(top.parts)
        files |= {path: "/".join(path.parts[depth:]) for path in sorted(walk(top, others))}
    images: dict[Path, str] = {}
    for path, file in files.items():
        if not path.is_file():
            listing.leave_out(file, f"{file} is a link that leads nowhere, or no plain file.")
        elif is_image(path):
            images |= {} if _is_edit(path) else {path: file.rpartition(".")[0]}
        elif path.suffix and path.suffix.lower() not in COMPANIONS:
            listing.leave_out(file, f"{file} is no kind of picture that kdviz reads.")
    masks, strays = paired(images, folder, others)
    for path in strays:
        listing.leave_out(files[path], f"{files[path]} is named as a mask, but has no photo.")
    prefixes = {f"{place.relative_to(folder).as_posix()}/": place for place in folders.values()}
    within = {}  # each photo's path below its split's folder
    for path in masks:
        prefix = next((one for one in prefixes if files[path].startswith(one)), "")
        if split and not prefix and path.is_relative_to(folder):
            listing.leave_out(files[path], f"{files[path]} lies in no split's folder.")
        else:
            within[path] = files[path].removeprefix(prefix)
    training = _training_folder(folder, folders)
    trained = [one.name for one in subfolders(training)] if training else []
    in_folders = _folder_classes(within, trained if trained[1:] else (), request.last_folder)
    has_folders = any(in_folders.values())
    sources = _label_files(request, files, folders.values(), has_folders)
    photos = {path: files[path] for path in within}
    rows, missing = _rows(sources, photos, prefixes, request, split, has_folders, listing)
    labels = _labels(in_folders, rows)
    if not any(labels.values()):
        listing_photos = {row.source for own in rows.values() for row in own}
        for source in sources:
            is_meant = source in listing_photos or (source in files and is_named_for_labels(source))
            if is_meant and source.name.lower() != OWN_TABLE:
                listing.remark(
                    "labels",
                    f"{source} gives these photos no class. If it should, it needs a column "
                    "file with their names, and a column label.",
                )
    stems = Counter(images[path] for path in within)
    for path in within:
        mask = masks[path]
        listing.photos.append(
            Photo(
                images[path] if stems[images[path]] == 1 else files[path],
                path,
                labels[path],
                MaskFile(mask) if mask else None,
                credit=next((row.credit for row in rows.get(path, ()) if row.credit), ""),
            )
        )
    return Found(listing, rows, missing)


def _split_folders(folder: Path) -> dict[str, Path]:
    """The folders of the splits by name. A class called `train` or `test tube` makes none."""
    below = [one for one in subfolders(folder) if one.name.lower() not in MASK_FOLDERS]
    if len(below) > MOST_BESIDE_WRAPPER and not any(side(one.name) for one in below):
        return {}
    below = [one for one in below if any(is_image(p) and not _is_edit(p) for p in walk(one))]
    named = [one for one in below if side(one.name)]
    if not named:
        return _split_folders(below[0]) if len(below) == 1 else {}
    sides = {side(one.name) for one in named}
    are_bare, are_all = all(is_bare(one.name) for one in named), named == below
    are_deep = all(map(subfolders, named))
    if len(sides) > 1:
        are_splits = are_all or are_bare or (are_deep and len(below) <= MOST_BESIDE_WRAPPER)
    else:
        is_held_out = are_bare and are_deep and sides != {"train"}
        are_splits = is_held_out or (are_all and (are_bare or len(named) == 1))
    return {one.name: one for one in below} if are_splits else {}


def _listed_splits(found: Found, folder: Path) -> tuple[str, ...]:
    """The splits that label files give. Kaggle's `train.csv`, alone, is all that there is."""
    rows = [row for own in found.rows.values() for row in own]
    names = tuple(dict.fromkeys(row.split for row in rows if row.split))
    is_sole_file = len(names) == 1 and side(names[0]) == "train" and rows[0].label is not None
    return () if is_sole_file or (side(folder.name) and len(names) < 2) else names


def _folder_classes(
    files: Mapping[Path, str], trained: Collection[str], last_folder: bool
) -> dict[Path, str | None]:
    """Each photo's top folder, as in ImageFolder, below any one folder that holds them all.

    A folder that is one of the `trained` classes is a class, even if it is the only one.
    """
    folders = {path: tuple(file.split("/")[:-1]) for path, file in files.items()}
    distinct = set(folders.values()) - {()}
    # `photos` is a class beside `drawings`, and elsewhere only where the photos are kept.
    may_be_class = len({parts for parts in distinct if len(parts) == 1}) > 1 and not last_folder
    kept = {
        parts: [p for p in parts if p.lower() not in PHOTO_FOLDERS] or list(parts * may_be_class)
        for parts in distinct
    }
    while len(tops := {p[0] for p in kept.values() if p}) == 1 and tops.isdisjoint(trained):
        if any(len(rest) == 1 for rest in kept.values()):
            break
        kept = {parts: rest[1:] for parts, rest in kept.items()}
    classes = {parts: rest[-1 if last_folder else 0] for parts, rest in kept.items() if rest}
    return {path: classes.get(parts) for path, parts in folders.items()}


def _label_files(
    request: Request, files: Mapping[Path, str], splits: Collection[Path], has_folders: bool
) -> list[Path]:
    """The files that may hold labels. For photos in no class folder, they may lie beside."""
    tops = {request.folder, *request.added, *splits, *(place.parent for place in splits)}
    tops |= {top / name for top in tops for name in (*LIST_FOLDERS, *PHOTO_FOLDERS)}
    stems = {path.stem for path in files if is_image(path)}  # a photo's own notes are no list
    found = [p for p in files if p.parent in tops and label_files.is_label_file(p)]
    found = [p for p in found if p.stem not in stems or is_named_for_labels(p)]
    if request.last_folder:
        return [path for path in found if path.name.lower() == OWN_TABLE]
    if not has_folders and not any(path.name.lower() in DECIDING for path in found):
        above = request.folder.parent
        beside = [
            path
            for name in ("", *LIST_FOLDERS)
            for path in sorted((above / name).glob("[!.]*"))
            if label_files.is_label_file(path) and path not in files and path.stem not in stems
        ]
        named = [p for p in beside if is_named_for_labels(p) or p.stem == request.folder.name]
        tables = [path for path in beside if path.suffix.lower() == ".csv"]
        found += named or (tables if len(tables) == 1 else [])
    return found


def _rows(
    sources: Iterable[Path],
    photos: Mapping[Path, str],
    prefixes: Mapping[str, Path],
    request: Request,
    split: str | None,
    has_folders: bool,
    listing: Listing,
) -> tuple[dict[Path, list[Row]], list[Row]]:
    """The rows for each photo, and those whose photo should be here and is not."""
    folder, rows, missing = request.folder, defaultdict[Path, list[Row]](list), []
    stems = {label_files.key(path.stem) for path in photos}
    homes = {
        path: next((place for prefix, place in prefixes.items() if file.startswith(prefix)), folder)
        for path, file in photos.items()
    }
    for source in sources:
        home = next((place for place in prefixes.values() if source.is_relative_to(place)), None)
        own = {path: file for path, file in photos.items() if home in (None, homes[path])}
        # A file outside the photos' own folder may list other splits, with the same file names.
        of_home = {
            one: None if source.is_relative_to(one) else side(one.name)
            for one in {folder, *prefixes.values()}
        }
        sides = {of_home[homes[path]] for path in own}
        if side(source.stem) and not sides & {None, side(source.stem)}:
            continue
        try:
            listed = label_files.read_rows(source, stems)
        except KdvizError as error:
            if not any(source.is_relative_to(top) for top in (folder, *request.added)):
                listing.remark("labels", str(error))  # it may have nothing to do with these photos
                continue
            is_meant = is_named_for_labels(source) or source.suffix.lower() != ".txt"
            if source.name.lower() in DECIDING or (is_meant and not has_folders):
                raise
            continue
        found = label_files.matched(listed, own, {path: of_home[homes[path]] for path in own})
        for path, its in found.items():
            rows[path] += its
        used = {row for its in found.values() for row in its}
        is_all_here = home or (source.is_relative_to(folder) and not split)
        if found or source.name.lower() == OWN_TABLE:
            missing += [
                row for row in listed if row not in used and (is_all_here or row.side in sides)
            ]
    return dict(rows), missing


def _labels(
    in_folders: Mapping[Path, str | None], rows: Mapping[Path, Sequence[Row]]
) -> dict[Path, str | None]:
    """Each photo's class, by a deciding table, or else by its folder, or else by any label file."""
    given = {path: [row for row in own if row.label is not None] for path, own in rows.items()}
    sources = {row.source for own in given.values() for row in own}
    if deciding := {source for source in sources if source.name.lower() in DECIDING}:
        given = {path: [r for r in own if r.source in deciding] for path, own in given.items()}
    elif any(in_folders.values()):
        classes: dict[tuple[Path, str | None], str] = {}
        for path, row in ((path, row) for path, own in given.items() for row in own):
            label = folded(row.label or "")
            if row.is_named and classes.setdefault((row.source, in_folders[path]), label) != label:
                raise KdvizError(
                    f"{row.source} gives the photos of the folder {in_folders[path]} different "
                    f"classes. If it is right, rename it {OWN_TABLE}. If the folders are, move it."
                )
        return dict(in_folders)
    labels = dict(in_folders)
    for path, own in given.items():
        for other in own[1:]:
            if folded(other.label or "") != folded(own[0].label or ""):
                where = " and ".join(dict.fromkeys(map(str, (own[0].source, other.source))))
                raise KdvizError(
                    f"There are two different rows for {other.file} in {where}: "
                    f"{own[0].label!r} and {other.label!r}. Keep one."
                )
        labels |= {path: own[0].label or None} if own else {}
    return labels


def _classes(photos: Sequence[Photo], found: Found, split: str | None) -> tuple[str, ...]:
    """The photos' classes, in the order of the numbers that a label file gives them, if any."""
    pairs = [(photo.label, row) for photo in photos for row in found.rows.get(photo.path, ())]
    are_labels = any(label and label == row.label for label, row in pairs)
    gone = [(row.label, row) for row in found.missing if are_labels and split in (None, row.split)]
    names = numbered([*(photo.label for photo in photos), *(label for label, _ in gone)])
    if are_numbers(names):
        return with_gaps(names) if are_labels else names
    numbers = {
        folded(label): row.number if row.number is not None else int(row.label or 0)
        for label, row in (*pairs, *gone)
        if label and (row.number is not None or are_numbers([row.label or ""]))
    }
    is_numbering = len(set(numbers.values())) == len(numbers) == len(names)
    return tuple(sorted(names, key=lambda name: numbers[folded(name)])) if is_numbering else names


def _training_folder(folder: Path, splits: Mapping[str, Path]) -> Path | None:
    """The folder of training photos among the `splits`, or beside a folder named as held out."""
    if training := Splits(tuple(splits)).training:
        return splits[training]
    if side(folder.name) in (None, "train"):
        return None
    training = Splits(tuple(one.name for one in subfolders(folder.parent))).training
    return folder.with_name(training) if training else None


def _training_classes(folder: Path, request: Request) -> tuple[str, ...]:
    """The training classes: the names of the class folders, or else those in label files."""
    names = [one.name for one in subfolders(folder) if not holds_masks(one)]
    has_table = any((folder / name).exists() for name in DECIDING)
    if len(names) > 1 and not has_table and not request.last_folder:
        return numbered(names)
    return read(Request(folder, ALL, last_folder=request.last_folder)).classes


def _empty_classes(folder: Path) -> list[str]:
    """The class folders with no file, which keep a class's place in ImageFolder's order."""
    kept = PHOTO_FOLDERS | MASK_FOLDERS | {EDITS, *LIST_FOLDERS}
    empty = (one for one in subfolders(folder) if not any(one.iterdir()))
    return [one.name for one in empty if one.name.lower() not in kept and not is_bare(one.name)]


def _is_edit(path: Path) -> bool:
    """Whether it is a foreground saved by a study that lies among the photos."""
    return path.parent.name == EDITS and path.parent.with_name(MANIFEST).exists()
