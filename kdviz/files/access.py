"""Reading users' text files, and writing files so that a crash leaves the old one whole."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

from kdviz.errors import KdvizError
from kdviz.files import limits
from kdviz.files.paths import DEMOS

WRITE_REMEDY = "Free some disk space, or make the folder writable. What was stored is kept."
DRAFT = ".kdviz-draft-"  # starts the names of a file that is being written, and of its lock


def read_text(path: Path, most_mb: int = limits.TEXT_MB) -> str:
    try:
        if path.exists() and not path.is_file():
            raise KdvizError(f"Cannot read {path}: it is not a plain file.")
        limits.require_size(path, path.stat().st_size, most_mb, "Check the file, or split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise KdvizError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise KdvizError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of `path` once it is complete.

    Drafts that killed commands left in the same folder are removed first.
    """
    require_folder(path.parent)
    lock = path.with_name(f"{DRAFT}{uuid4().hex}.lock")
    draft = lock.with_suffix(f".part{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(path.parent)
        try:
            with FileLock(lock):
                yield draft
                with draft.open("r+b") as written:
                    os.fsync(written)
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """Delete the drafts whose lock no writer holds. Another user's may have to stay."""
    for lock in folder.glob(f"{DRAFT}{'?' * 32}.lock"):
        with suppress(OSError):
            with FileLock(lock, timeout=0):
                for file in folder.glob(f"{lock.stem}.part*"):
                    file.unlink()
            lock.unlink()


@contextmanager
def writing(what: object) -> Iterator[None]:
    """Report a failure to write, such as a full disk, as a user's error."""
    try:
        yield
    except OSError as error:
        raise KdvizError(
            f"Cannot write {what}: {error.strerror or error}. {WRITE_REMEDY}"
        ) from None


def require_folder(path: Path) -> Path:
    """Return `path` unless a file is in its way. The folder need not exist yet."""
    if file := next(filter(os.path.isfile, (path, *path.parents)), None):
        raise KdvizError(f"{file} is a file, and a folder is needed there. Name another place.")
    return path


def confined(path: Path, folder: Path) -> Path:
    """Return `path` unless a link leads it out of `folder`, as in a study from elsewhere."""
    if not path.resolve().is_relative_to(folder.resolve()):
        raise KdvizError(f"{path} is a link that leads out of its study. Remove the link.")
    return path


def relative(path: Path, folder: Path) -> str:
    """`path` as a study in `folder` spells it, with forward slashes on every system."""
    path, folder = path.absolute(), folder.resolve()
    if path.anchor != folder.anchor:  # another Windows drive
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()


def within(folder: Path, spelling: str) -> Path:
    """The inverse of `relative`. It also takes absolute paths, `~` and Windows' backslashes."""
    return Path(os.path.normpath(folder.resolve() / expanded(spelling.replace("\\", "/"))))


def expanded(path: str | os.PathLike[str]) -> Path:
    """The path with a leading `~` as the home folder."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        user = Path(path).parts[0][1:]
        raise KdvizError(
            f"{path} starts at the home folder of a user named {user!r}, and there is none. "
            f"For a folder in your own home, write ~/{user}."
        ) from None


def study_folder(path: str | os.PathLike[str]) -> Path:
    """The folder that a user means. `kdviz:demo` and `kdviz:shortcut` name the demos."""
    return {f"kdviz:{name}": demo for name, demo in DEMOS.items()}.get(str(path), expanded(path))


def is_plain_name(name: str) -> bool:
    """Whether it can name a folder on every system."""
    return bool(name) and not name.startswith(".") and not set(name) & set('/\\:*?"<>|')


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError) as error:
        raise KdvizError(f"{path} is not a valid JSON object: {error}.") from None
