"""Running a user's FILE.py:NAME, so that no factory gets another's modules."""

import os
import runpy
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import Any

from kdviz.errors import KdvizError, suggest

SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc")

# What factories have left in sys.modules and sys.path. It stays, as a forward pass may import it.
_imported: set[str] = set()
_added_paths: set[str] = set()
_opened: ContextVar[set[str]] = ContextVar("opened")


@contextmanager
def running(path: Path, name: str) -> Iterator[Callable[..., Any]]:
    """Run a file, and yield its function or class `name`. The file may import its neighbours."""
    if not path.is_file():
        raise KdvizError(f"There is no factory file at {path}. Check the path.")
    with failures_of(f"{path}:{name}"), _importing_from(path.resolve().parent):
        defined = runpy.run_path(str(path), run_name="kdviz_factory")
        if not callable(factory := defined.get(name)):
            names = [other for other, value in defined.items() if callable(value)]
            raise KdvizError(f"{path} defines no function {name!r}. {suggest(name, names)}")
        yield factory


@contextmanager
def failures_of(code: str) -> Iterator[None]:
    """Turn what a user's code raises into a message that names that code."""
    try:
        yield
    except KdvizError:
        raise
    except (Exception, SystemExit) as error:
        raise KdvizError(f"{code} failed: {type(error).__name__}: {error}") from None


@contextmanager
def files_read(factory: Path) -> Iterator[set[Path]]:
    """Yield a set that ends up with the user's files which Python read meanwhile, for `factory`.

    It lacks those that a compiled library opens by itself, as HDF5 and LMDB do.
    """
    _watch_opening()
    files, names = set[Path](), set[str]()
    token = _opened.set(names)
    try:
        yield files
    finally:
        _opened.reset(token)
    # An import may read a cached copy alone.
    names |= {getattr(sys.modules.get(name), "__file__", None) or "" for name in _imported}
    libraries = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    others = tuple(
        f"{one}{os.sep}" for one in (*libraries, *SYSTEM_FOLDERS, Path(__file__).parents[1])
    )
    paths = (Path(name).absolute() for name in names if name and not name.endswith(".pyc"))
    files.update([factory], (path for path in paths if not str(path).startswith(others)))


@cache
def _watch_opening() -> None:
    def note(event: str, values: tuple[Any, ...]) -> None:
        if event == "open" and (names := _opened.get(None)) is not None:
            file, _, flags = values
            if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                names.add(os.fsdecode(file))

    sys.addaudithook(note)


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Put `folder` first on the path, and hide modules that would stand in for its own."""
    shadowed = (_imported | {entry.stem for entry in folder.iterdir()}) - _installed()
    names = [name for name in sys.modules if name.partition(".")[0] in shadowed]
    hidden = {name: sys.modules.pop(name) for name in names}
    modules, paths = set(sys.modules), list(sys.path)
    sys.path[:] = [str(folder), *(entry for entry in paths if entry not in _added_paths)]
    # Bytecode is checked by size and second alone, so it could outlast a quick edit.
    no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = no_bytecode
        added = [entry for entry in sys.path if entry not in (*paths, str(folder))]
        own = {entry.stem for place in (str(folder), *added) for entry in Path(place).glob("*")}
        _imported.update(own & (set(sys.modules) - modules))
        _added_paths.update(added)
        sys.path[:] = [*paths, *added]
        sys.modules.update(hidden)


@cache
def _installed() -> set[str]:
    return {*sys.stdlib_module_names, *packages_distributions(), "kdviz", "__main__"}
