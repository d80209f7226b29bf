"""Running a user's FILE.py:FUNCTION, so that no factory gets another's modules."""

import ast
import inspect
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import TYPE_CHECKING

from kdviz.errors import KdvizError, suggest

if TYPE_CHECKING:
    from torch import nn

# What factories have left in sys.modules and sys.path. It stays, as a forward pass may import it.
_imported: set[str] = set()
_added_paths: set[str] = set()


def from_factory(
    path: Path, function: str, classes: int | None, usual_classes: int, options: dict[str, object]
) -> "nn.Module":
    """The file may import its neighbours. The function gets `num_classes` if it takes that.

    It returns a module or, for a file that another runtime runs, a function of a batch of images.
    """
    from torch import nn

    from kdviz.networks.programs import Program
    from kdviz.networks.readout import declare

    if not path.is_file():
        raise KdvizError(f"There is no factory file at {path}. Check the path.")
    try:
        with _importing_from(path.resolve().parent):
            defined = runpy.run_path(str(path), run_name="kdviz_factory")
            if not callable(factory := defined.get(function)):
                names = [name for name, value in defined.items() if callable(value)]
                raise KdvizError(
                    f"{path} defines no function {function!r}. {suggest(function, names)}"
                )
            parameters = inspect.signature(factory).parameters
            count = parameters.get("num_classes")
            takes_count = count or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
            if (classes and takes_count) or (count and count.default is count.empty):
                options = options | {"num_classes": classes or usual_classes}
            network = factory(**options)
    except KdvizError:
        raise
    except (Exception, SystemExit) as error:
        raise KdvizError(f"{path}:{function} failed: {type(error).__name__}: {error}") from None
    if not isinstance(network, nn.Module) and callable(network) and not inspect.isclass(network):
        network = Program(network)
    if not isinstance(network, nn.Module):
        raise KdvizError(
            f"{path}:{function} must return an nn.Module, not {type(network).__name__}."
        )
    declare(network, classes=options.get("num_classes", count and count.default))
    return network


def imported_neighbours(path: Path) -> list[Path]:
    """The source files in a factory's folder that it imports, directly or not. Nothing is run."""
    files, folder = [path], path.parent
    for file in files:
        try:
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
        except (OSError, SyntaxError):
            continue  # running the factory will report it
        names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
        names += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module]
        for top in sorted({name.partition(".")[0] for name in names}):
            sources = [*folder.glob(f"{top}.py"), *sorted(folder.glob(f"{top}/**/*.py"))]
            files += [source for source in sources if source not in files]
    return files[1:]


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Put `folder` first on the path, and hide modules that would stand in for its own."""
    shadowed = (_imported | {entry.stem for entry in folder.iterdir()}) - _installed()
    names = [name for name in sys.modules if name.partition(".")[0] in shadowed]
    hidden = {name: sys.modules.pop(name) for name in names}
    modules, paths = set(sys.modules), list(sys.path)
    sys.path[:] = [str(folder), *(entry for entry in paths if entry not in _added_paths)]
    try:
        yield
    finally:
        added = [entry for entry in sys.path if entry not in (*paths, str(folder))]
        own = {entry.stem for place in (str(folder), *added) for entry in Path(place).glob("*")}
        _imported.update(own & (set(sys.modules) - modules))
        _added_paths.update(added)
        sys.path[:] = [*paths, *added]
        sys.modules.update(hidden)


@cache
def _installed() -> set[str]:
    return {*sys.stdlib_module_names, *packages_distributions(), "kdviz", "__main__"}
