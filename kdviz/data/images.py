"""Image files as upright RGB pictures, and pictures as a network's input."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from kdviz.errors import KdvizError
from kdviz.files import limits

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm"})
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def decode(source: Path | BinaryIO) -> Image.Image:
    """The file's first frame, turned upright, in the file's own mode."""
    with _opened(source) as image:
        return ImageOps.exif_transpose(image)


def upright_size(path: Path) -> tuple[int, int]:
    """The size that `decode` gives, without decoding a JPEG."""
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size[::-1] if turned and image.format != "TIFF" else image.size


@contextmanager
def _opened(source: Path | BinaryIO) -> Iterator[Image.Image]:
    name = source if isinstance(source, Path) else getattr(source, "name", "the upload")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            opened = Image.open(source)
        with opened as image:
            limits.require_pixels(name, *image.size)
            yield image
    except FileNotFoundError:
        raise KdvizError(f"There is no image at {name}. Check the path.") from None
    except Image.DecompressionBombError:
        raise limits.too_many_pixels(name) from None
    except (OSError, SyntaxError, ValueError):
        raise KdvizError(
            f"Cannot read {name} as an image: it is damaged or another kind of file. "
            "Save it again as JPEG or PNG."
        ) from None


def open_picture(source: Path | BinaryIO) -> Image.Image:
    image = decode(source)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    image = image.convert("RGBA") if image.mode == "P" else image
    return image if image.mode == "RGB" else image.convert("RGB")


def square(picture: Image.Image, size: int) -> Image.Image:
    """The whole picture squeezed to a square, so that the grid covers all of it."""
    return picture.resize((size, size), Image.Resampling.BILINEAR)


def normalise(
    picture: Image.Image, size: int, mean: Sequence[float], std: Sequence[float]
) -> NDArray[np.float32]:
    """The network's input, C × size × size. One mean and std make it grey."""
    small = square(picture.convert("L") if len(mean) == 1 else picture, size)
    pixels = np.atleast_3d(np.asarray(small)) / 255
    return np.ascontiguousarray(((pixels - mean) / std).transpose(2, 0, 1), dtype=np.float32)


def data_url(picture: Image.Image, kind: str) -> str:
    """The picture as a `jpeg` or `png` that a page can hold inline."""
    picture.save(buffer := io.BytesIO(), kind, quality=88)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
