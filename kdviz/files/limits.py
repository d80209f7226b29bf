"""The most that kdviz takes. Past a limit it refuses at once, before it reads the content."""

from pathlib import Path

from kdviz.errors import KdvizError

MB = 10**6

PIXELS = 120_000_000  # of a photo or a mask
INPUT_SIDE = 1024  # pixels, as a network takes it
PHOTOS = 100_000  # in one study
PHOTO_UPLOAD_MB = 100
CHECKPOINT_UPLOAD_MB = 2000  # also in .streamlit/config.toml
CHECKPOINT_MB = 16_000  # unpacked
JSON_MB = 1000  # COCO's largest file of instances has 470
XML_MB = 10  # the boxes of one photo
TEXT_MB = 100  # lists and tables
TOML_MB = 10  # a study lists the classes of each network


def require_size(path: Path, size: int, most_mb: int, remedy: str) -> None:
    if size > most_mb * MB:
        raise KdvizError(
            f"{path} holds {size / MB:,.1f} MB, and the limit is {most_mb:,} MB. {remedy}"
        )


def require_pixels(name: object, width: int, height: int) -> None:
    if width * height > PIXELS:
        raise too_many_pixels(name)


def too_many_pixels(name: object) -> KdvizError:
    return KdvizError(
        f"The image {name} has too many pixels: the limit is {PIXELS // 10**6} million. "
        "Scale it down."
    )


def require_checkpoint_size(path: Path, size: int) -> None:
    require_size(path, size, CHECKPOINT_MB, "Save the weights alone, without the optimiser.")


def require_photos(count: int) -> None:
    if count > PHOTOS:
        raise KdvizError(
            f"The study has {count:,} photos, and the limit is {PHOTOS:,}. "
            "Take a sample, with --limit or images.limit."
        )
