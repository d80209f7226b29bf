"""CIFAR-10 and CIFAR-100 in their own files, of the Python or the binary version."""

import pickle
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kdviz.data.classes import told_apart
from kdviz.data.layouts.listing import Listing, Request, subfolders
from kdviz.data.layouts.packings import stamp
from kdviz.data.layouts.splits import Splits
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, some
from kdviz.files.access import read_text
from kdviz.files.digests import changed, content_digest
from kdviz.files.limits import require_size

SHAPE = (3, 32, 32)
BATCH_MB = 1000
# By the file of class names: the patterns of each split's files.
VERSIONS = {
    "batches.meta": {"train": "data_batch_[0-9]", "test": "test_batch"},
    "meta": {"train": "train", "test": "test"},
    "batches.meta.txt": {"train": "data_batch_[0-9].bin", "test": "test_batch.bin"},
    "fine_label_names.txt": {"train": "train.bin", "test": "test.bin"},
}


@dataclass(frozen=True)
class BatchRow:
    """One photo of a batch file."""

    path: Path
    row: int
    digest: str
    is_exact: ClassVar[bool] = True

    def open(self) -> Image.Image:
        pixels = _batch(self.path, stamp(self.path))[0]
        if self.row >= len(pixels) or content_digest(pixels[self.row].tobytes()) != self.digest:
            raise changed(self.path)
        return Image.fromarray(pixels[self.row].transpose(1, 2, 0))


def is_cifar(folder: Path) -> bool:
    return bool(_datasets(folder))


def read(request: Request) -> Listing:
    """CIFAR-100's classes are its hundred fine ones."""
    if len(found := _datasets(request.folder)) != 1:
        held = some(names.parent.name for names in found) or "none of CIFAR's files"
        raise KdvizError(f"{request.folder} holds {held}. Name the folder of one dataset.")
    ((names, files),) = found.items()
    splits, classes = Splits(tuple(files)), told_apart(_class_names(names))
    listing = Listing(
        classes=classes, split=splits.chosen(request.split, request.folder), splits=splits
    )
    for split in [listing.split] if listing.split else files:
        start = len(listing.photos)
        for path in files[split]:
            pixels, labels = _batch(path, stamp(path))
            if not all(0 <= label < len(classes) for label in labels):
                raise KdvizError(f"{path} has classes that {names} lacks. Unpack CIFAR again.")
            for row, label in enumerate(labels):
                packed = BatchRow(path, row, content_digest(pixels[row].tobytes()))
                name = f"{split}/{len(listing.photos) - start:05}"
                listing.photos.append(Photo(name, path, classes[label], packed=packed))
    return listing


def _datasets(folder: Path) -> dict[Path, dict[str, list[Path]]]:
    """Each split's files, by the file of class names. torchvision's root holds them a step down."""
    found = {}
    below = subfolders(folder) if folder.is_dir() else []
    for place in (folder, *(one for one in below if one.name.lower().startswith("cifar"))):
        for names, patterns in VERSIONS.items():
            if (place / names).is_file():
                files = {
                    s: sorted(filter(Path.is_file, place.glob(p))) for s, p in patterns.items()
                }
                if files := {split: own for split, own in files.items() if own}:
                    found[place / names] = files
    return found


def _class_names(path: Path) -> list[str]:
    if path.suffix == ".txt":
        return read_text(path).split()
    values = _unpickled(path)
    if not isinstance(names := values.get("label_names", values.get("fine_label_names")), list):
        raise _unreadable(path)
    return list(map(_text, names))


@lru_cache(6)  # all of CIFAR-10
def _batch(path: Path, _: object) -> tuple[NDArray[np.uint8], list[int]]:
    """A file's pixels, N × 3 × 32 × 32, and its labels. The second argument is its `stamp`."""
    require_size(path, path.stat().st_size, BATCH_MB, "It is not one of CIFAR's batches.")
    try:
        if path.suffix == ".bin":
            before = 1 if "batch" in path.name else 2  # CIFAR-100 has a coarse label first
            records = np.fromfile(path, np.uint8).reshape(-1, before + np.prod(SHAPE))
            return records[:, before:].reshape(-1, *SHAPE), records[:, before - 1].tolist()
        values = _unpickled(path)
        labels = values["labels" if "labels" in values else "fine_labels"]
        labels = labels.array.tolist() if isinstance(labels, _Array) else labels
        pixels = values["data"].array.astype(np.uint8, casting="no", copy=False)
        return pixels.reshape(len(labels), *SHAPE), list(map(int, labels))
    except (ValueError, TypeError, KeyError, AttributeError, OSError):
        raise _unreadable(path) from None


class _Type:
    """Stands in for a pickled `numpy.dtype`."""

    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, _: object) -> None:
        pass


class _Array:
    """Stands in for a pickled NumPy array of whole numbers, so that none holds objects."""

    def __init__(self, *_: object) -> None:
        self.array: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, is_fortran, data = state
        self.array = _from_buffer(data, kind, shape, "F" if is_fortran else "C").array


def _from_buffer(data: Any, kind: _Type, shape: Any, order: Any = "C") -> _Array:
    if np.dtype(kind.code).kind not in "iu":
        raise ValueError(kind.code)
    raw = data.encode("latin1") if isinstance(data, str) else data
    (made := _Array()).array = np.frombuffer(raw, kind.code).reshape(shape, order=order)
    return made


class _DataUnpickler(pickle.Unpickler):
    """Reads plain values and arrays. Nothing that the file names is imported or run."""

    def find_class(self, module: str, name: str) -> Any:
        stand_ins = {
            "numpy._reconstruct": _Array,
            "numpy.ndarray": _Array,
            "numpy.dtype": _Type,
            "numpy._frombuffer": _from_buffer,
            "numpy.scalar": lambda kind, data: int(_from_buffer(data, kind, ()).array),
            "_codecs.encode": lambda text, _: text.encode("latin1"),
        }
        if (wanted := f"{module.partition('.')[0]}.{name}") not in stand_ins:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return stand_ins[wanted]


def _unpickled(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = _DataUnpickler(file, encoding="latin1").load()
        return {_text(name): value for name, value in values.items()}
    except pickle.UnpicklingError as error:
        raise _unreadable(path, str(error)) from None
    except Exception:  # a damaged pickle can raise nearly anything
        raise _unreadable(path) from None


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _unreadable(path: Path, cause: str = "it is damaged, or holds something else") -> KdvizError:
    return KdvizError(f"Cannot read {path} as one of CIFAR's files: {cause}. Unpack CIFAR again.")
