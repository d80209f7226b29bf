"""A network from a user's FILE.py:FUNCTION."""

import ast
import inspect
from pathlib import Path
from typing import TYPE_CHECKING

from kdviz.data.classes import IMAGENET_SIZE
from kdviz.errors import KdvizError
from kdviz.files.code import running

if TYPE_CHECKING:
    from torch import nn


def from_factory(
    path: Path, function: str, classes: int | None, options: dict[str, object]
) -> "nn.Module":
    """The file may import its neighbours. The function gets `num_classes` if it takes that.

    It returns a module or, for a file that another runtime runs, a function of a batch of images.
    """
    from torch import nn

    from kdviz.networks.programs import Program
    from kdviz.networks.readout import declare

    with running(path, function) as factory:
        parameters = inspect.signature(factory).parameters
        count = parameters.get("num_classes")
        takes_count = count or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        if (classes and takes_count) or (count and count.default is count.empty):
            options = options | {"num_classes": classes or IMAGENET_SIZE}
        network = factory(**options)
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
