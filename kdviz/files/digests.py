"""The digests that results are stored under. Changing one loses what users have measured."""

import hashlib
import json
from pathlib import Path

from kdviz.errors import KdvizError

DIGITS = 32


def key(*parts: object) -> str:
    """A stable name for a result, from the plain values that it was made from."""
    return content_digest(json.dumps(parts).encode())


def content_digest(content: bytes) -> str:
    """The digest that a file of these bytes would have."""
    return hashlib.sha256(content).hexdigest()[:DIGITS]


def file_digest(path: Path) -> str:
    return sha256(path)[:DIGITS]


def sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise KdvizError(f"Cannot read {path}: {error.strerror}.") from None


def changed(source: object) -> KdvizError:
    """The error for a source that no longer has the digest that work was planned with."""
    return KdvizError(f"{source} changed while it was in use. Measure again.")
