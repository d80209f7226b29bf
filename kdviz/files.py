"""Reading users' text files, and writing files so that a crash leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from kdviz.errors import KdvizError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise KdvizError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise KdvizError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of `path` once it is complete."""
    draft = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise KdvizError(f"Cannot write {path}: {error.strerror}.") from None


def relative(path: Path, folder: Path) -> str:
    """`path` as a study in `folder` spells it, with forward slashes on every system."""
    path, folder = path.absolute(), folder.resolve()
    if path.anchor != folder.anchor:  # another Windows drive
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()


def within(folder: Path, spelling: str) -> Path:
    """The inverse of `relative`. It also takes absolute paths, `~` and Windows' backslashes."""
    return Path(os.path.normpath(folder.resolve() / Path(spelling.replace("\\", "/")).expanduser()))


def is_plain_name(name: str) -> bool:
    """Whether it can name a folder on every system."""
    return bool(name) and not name.startswith(".") and not set(name) & set('/\\:*?"<>|')
