"""The names under which results are stored. Changing one loses what users have measured."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from kdviz.data.photos import Photo
from kdviz.errors import KdvizError

DIGITS = 32
# Kinds of record. The first is by a map key and a kind of device, and the second by weights.
NOISE_DEVICES, UNUSABLE = "noise drawn on", "unusable"


def key(*parts: object) -> str:
    """A stable name for a result, from the plain values that it was made from."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:DIGITS]


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:DIGITS]
    except OSError as error:
        raise KdvizError(f"Cannot read {path}: {error.strerror}.") from None


def image_key(digest: str, photo: Photo) -> str:
    """`digest` is of the photo's file."""
    crop = photo.crop and [round(float(edge), 3) for edge in astuple(photo.crop)]
    return key(digest, crop, *([photo.tag.colour, photo.tag.corner] if photo.tag else []))


def weights_key(digests: Sequence[str], part: str | None) -> str:
    """`digests` are of a checkpoint's shards."""
    digest = key(*digests) if digests[1:] else digests[0]
    return key(digest, part) if part else digest


def movement_key(before: str, after: str) -> str:
    """`before` and `after` identify two checkpoints' weights."""
    return f"{before} {after}"


def controls_kind(map_key: str) -> str:
    """The kind of the records that score the maps under `map_key`, one record for each image."""
    return f"controls {map_key}"
