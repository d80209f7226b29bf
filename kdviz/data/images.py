"""Image files as upright RGB pictures, and pictures as a network's input."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from kdviz.errors import KdvizError, some
from kdviz.files import limits

InputSize = int | tuple[int, int]  # a square's side, or height and width
Channels = Literal["RGB", "BGR"]
Numbers = tuple[float, ...]

register_heif_opener()
# A file's content picks among these, whatever its name. Pillow knows more, such as EPS, which it
# would hand to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "TIFF", "PPM", "JPEG2000")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".jpe", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"}
    | {".ppm", ".pgm", ".jp2", ".heic", ".heif"}
)
WHITE_16 = 2**16 - 1
LEAST_RANGE = 0.25  # of a deep image's range, which its brightest pixel must pass
LARGEST_STD = 2  # on the scale from 0 to 1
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


def exif_orientation(path: Path) -> int:
    """The EXIF number, from 1 to 8, of the turn that `decode` makes."""
    with _opened(path) as image:
        stated = image.getexif().get(ExifTags.Base.Orientation, 1)
        return int(stated) if stated in range(1, 9) else 1


def _name(source: Path | BinaryIO) -> object:
    return source if isinstance(source, Path) else getattr(source, "name", "the upload")


@contextmanager
def _opened(source: Path | BinaryIO) -> Iterator[Image.Image]:
    name = _name(source)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            opened = Image.open(source, formats=FORMATS)
        with opened as image:
            limits.require_pixels(name, *image.size)
            yield image
    except FileNotFoundError:
        raise KdvizError(f"There is no image at {name}. Check the path.") from None
    except Image.DecompressionBombError:
        raise limits.too_many_pixels(name) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError):
        raise KdvizError(
            f"Cannot read {name} as an image: it is damaged or another kind of file. "
            "Save it again as JPEG or PNG."
        ) from None


def open_picture(source: Path | BinaryIO) -> Image.Image:
    with _opened(source) as file:
        cut_to_8_bits = any(";16" in str(tile.args) for tile in getattr(file, "tile", ()))
        image = ImageOps.exif_transpose(file)
    if cut_to_8_bits and not image.mode.startswith("I"):
        _require_range(257 * np.asarray(image.convert("RGB"), dtype=int), WHITE_16, _name(source))
    return as_rgb(image, _name(source))


def as_rgb(image: Image.Image, name: object) -> Image.Image:
    """A picture of any mode as RGB of 8 bits. `name` is for a refusal."""
    if image.mode.startswith("I") or image.mode == "F":
        image = _deep_grey(np.asarray(image), name)
    image = image.convert("RGBA") if image.mode == "P" else image
    return image if image.mode == "RGB" else image.convert("RGB")


def _deep_grey(values: NDArray[Any], name: object) -> Image.Image:
    """Pillow would clip 16-bit grey to white."""
    white = 255 if values.dtype.kind == "f" else WHITE_16
    _require_range(values, white, name)
    return Image.fromarray((values / (white / 255)).round().astype(np.uint8))


def _require_range(values: NDArray[Any], white: int, name: object) -> None:
    """Nothing tells 12-bit data in a 16-bit file from a very dark picture, so it is refused."""
    low, high = values.min(), values.max()
    if not (low >= 0 and (high == 0 or LEAST_RANGE * white < high <= white)):
        raise KdvizError(
            f"The values of {name} range from {low:g} to {high:g}, where 0 is black and {white:,} "
            "white. Scale it as you did for training, and save it with 8 bits."
        )


def sides(size: InputSize) -> tuple[int, int]:
    """Height and width."""
    return (size, size) if isinstance(size, int) else size


def plain_size(values: int | Sequence[int]) -> InputSize:
    """A square is one number, so that each size has one spelling in stored keys."""
    lengths = [values] if isinstance(values, int) else list(values)
    if len(lengths) not in (1, 2):
        raise KdvizError(
            f"An input size is one side, or a height and a width, not {some(lengths)}."
        )
    return lengths[0] if lengths[0] == lengths[-1] else (lengths[0], lengths[1])


def size_words(size: InputSize) -> str:
    return f"{size} px" if isinstance(size, int) else "{} × {} px".format(*size)


def resized(picture: Image.Image, size: InputSize) -> Image.Image:
    """The whole picture squeezed to that size, so that the grid covers all of it."""
    return picture.resize(sides(size)[::-1], Image.Resampling.BILINEAR)


def on_unit_scale(mean: Numbers, std: Numbers) -> tuple[Numbers, Numbers]:
    """For pixels from 0 to 1. Values that can only be for 0 to 255 are divided by 255."""
    if max(mean) <= 1 and max(std) <= LARGEST_STD:
        return mean, std
    return tuple(round(m / 255, 8) for m in mean), tuple(round(s / 255, 8) for s in std)


def normalise(
    picture: Image.Image, size: InputSize, mean: Sequence[float], std: Sequence[float]
) -> NDArray[np.float32]:
    """Squeeze an RGB picture into an input, 3 × H × W, for a network that is in no study."""
    pixels = np.asarray(resized(picture, size)) / 255
    return np.ascontiguousarray(((pixels - mean) / std).transpose(2, 0, 1), dtype=np.float32)


def data_url(picture: Image.Image, kind: str) -> str:
    """The picture as a `jpeg` or `png` that a page can hold inline."""
    picture.save(buffer := io.BytesIO(), kind, quality=88)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
