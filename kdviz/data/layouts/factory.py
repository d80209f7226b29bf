"""A dataset factory, `FILE.py:NAME`: running it, and reading its (picture, class) pairs."""

import io
import operator
import re
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from kdviz.data.classes import told_apart
from kdviz.data.images import as_rgb, open_picture
from kdviz.errors import KdvizError, plural
from kdviz.files.code import failures_of, running
from kdviz.files.digests import content_digest
from kdviz.files.limits import require_pixels

PICTURE_KEYS, LABEL_KEYS = ("image", "img", "pixel_values"), ("label", "labels", "fine_label")
BANDS = (1, 3, 4)
ROUNDING = 1e-3  # by which resizing a tensor may leave the range from 0 to 1


@dataclass(frozen=True)
class Factory:
    """A function or a class in a Python file, which gives a dataset when it is called."""

    path: Path
    name: str

    @classmethod
    def at(cls, place: Path) -> Self | None:
        """The factory that a place of images spells, if it spells one."""
        parts = re.fullmatch(r"(.*\.py):(\w+)", place.name, re.IGNORECASE)
        return cls(place.with_name(parts[1]), parts[2]) if parts else None

    def __str__(self) -> str:
        return f"{self.path}:{self.name}"


class Pairs:
    """A factory's dataset, by index. Making one runs the user's code.

    `length` is None for a dataset that can only be iterated, which is quick in order alone.
    """

    def __init__(self, factory: Factory) -> None:
        self.factory = factory
        with running(factory.path, factory.name) as make:
            self._dataset = dataset = make()
            kinds = {kind.__name__ for kind in type(dataset).__mro__}
            is_indexed = isinstance(dataset, Sized) and hasattr(dataset, "__getitem__")
            if (not is_indexed and not hasattr(dataset, "__iter__")) or kinds & {
                "DataLoader",
                "dict",
            }:
                raise KdvizError(
                    f"{factory} must give one dataset of (picture, class) pairs, "
                    f"not a {type(dataset).__name__}."
                )
            self.length = len(dataset) if is_indexed and "IterableDataset" not in kinds else None
            self.classes = told_apart(_class_names(dataset))
        self._rest: Iterator[Any] = iter(())
        self._next = -1  # the index that `_rest` starts at

    def pair(self, index: int) -> tuple[Image.Image, str | None] | None:
        """The RGB picture and its class, or None past the end."""
        name = f"item {index} of {self.factory}"
        with failures_of(name):
            items = self._from(index)
            return _pair(items[0], self.classes, name) if items else None

    def _from(self, index: int) -> list[Any]:
        if self.length is not None:
            return [self._dataset[index]] if index < self.length else []
        if not 0 <= self._next <= index:
            if self._next >= 0 and isinstance(self._dataset, Iterator):  # it cannot start again
                self._dataset = Pairs(self.factory)._dataset
            self._rest, self._next = iter(self._dataset), 0
        skipped, self._next = index - self._next, index + 1
        return list(islice(self._rest, skipped, skipped + 1))


def picture_digest(picture: Image.Image) -> str:
    return content_digest(f"{picture.size}".encode() + picture.tobytes())


def _class_names(dataset: Any) -> list[str]:
    """Its `classes`, those of the dataset that it is a `Subset` of, or its `ClassLabel` names."""
    if (classes := getattr(dataset, "classes", None)) is not None:
        # torchvision's ImageNet has a tuple of names for each class.
        return [", ".join(name) if isinstance(name, tuple) else str(name) for name in classes]
    if isinstance(features := getattr(dataset, "features", None), Mapping):
        label = next((features[key] for key in LABEL_KEYS if key in features), None)
        return list(map(str, getattr(label, "names", ())))
    inner = getattr(dataset, "dataset", None) if hasattr(dataset, "indices") else None
    return [] if inner is None else _class_names(inner)


def _pair(item: Any, classes: Sequence[str], name: str) -> tuple[Image.Image, str | None]:
    if isinstance(item, Mapping):
        item = [
            next((item[k] for k in keys if k in item), None) for keys in (PICTURE_KEYS, LABEL_KEYS)
        ]
    picture, label, *_ = (*item, None) if isinstance(item, tuple | list) else (item, None)
    return _picture(picture, name), _label(label, classes, name)


def _label(label: Any, classes: Sequence[str], name: str) -> str | None:
    if label is None or isinstance(label, str):
        return label and str(label)
    try:
        value = np.asarray(label).item()
        number = operator.index(
            int(value) if isinstance(value, float) and value.is_integer() else value
        )
    except (TypeError, ValueError):
        raise KdvizError(
            f"The class of {name} is {label!r:.60}. Give one whole number, or one name."
        ) from None
    if classes and number >= len(classes):
        raise KdvizError(
            f"The class of {name} is {number}, but it has "
            f"{plural(len(classes), 'class', 'classes')}."
        )
    return None if number < 0 else classes[number] if classes else str(number)


def _picture(picture: Any, name: str) -> Image.Image:
    """A Pillow image, an encoded file, or an array or tensor from 0 to 255 or from 0 to 1."""
    if isinstance(picture, bytes):
        (content := io.BytesIO(picture)).name = name
        return open_picture(content)
    if isinstance(picture, Image.Image):
        require_pixels(name, *picture.size)
        return as_rgb(picture, name)
    is_tensor = hasattr(picture, "detach")
    values = np.asarray(picture.detach().cpu() if is_tensor else picture)
    if values.ndim == 3 and len(values) in BANDS and (is_tensor or values.shape[2] not in BANDS):
        values = values.transpose(1, 2, 0)
    if values.dtype.kind not in "iuf" or not (values.ndim == 2 or values.shape[2:] in zip(BANDS)):
        raise KdvizError(
            f"The picture of {name} is a {type(picture).__name__} of shape {values.shape}. "
            "Give a Pillow image, or an array or tensor of H × W × C or C × H × W."
        )
    low, high = values.min(), values.max()
    if values.dtype.kind == "f" and low >= -ROUNDING and high <= 1 + ROUNDING:
        values = (255 * values.astype(np.float32)).round()
    elif not (low >= 0 and high <= 255 and (values % 1 == 0).all()):
        raise KdvizError(
            f"The values of {name} range from {low:.3g} to {high:.3g}, so it is normalised or "
            "scaled already. Give the pictures as they are, with no Normalize in the dataset's "
            "transform: kdviz normalises them for each network, by its --mean and --std."
        )
    pixels = values.astype(np.uint8)
    return as_rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels), name)
