"""The app's figures as functions, for notebooks and papers."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import TypeVar

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from PIL import Image

from kdviz.concepts import find_concepts
from kdviz.data.images import open_picture
from kdviz.entropy.result import EntropyMap
from kdviz.errors import KdvizError
from kdviz.figures.curves import mean_line, training_figure
from kdviz.figures.plates import Panel, map_panels, plate
from kdviz.files.access import expanded
from kdviz.findings.curves import Curves
from kdviz.grid import GRID, Cells, foreground_cells
from kdviz.palette import printed, scale_for, shades
from kdviz.study.authoring import role_for

T = TypeVar("T")
Picture = Image.Image | str | PathLike[str]
Map = EntropyMap | ArrayLike


def plot_overlay(
    photo: Picture, entropy: Map, foreground: ArrayLike | None = None, b: float = 0.2
) -> Image.Image:
    """The photo, the map over it and, with a `foreground`, its concepts.

    `photo` is a file or a Pillow image: the whole of what the network saw, at any size.
    `entropy` is an `EntropyMap`, or 16 × 16 in nats. `foreground` is true on the object, and is
    16 × 16 or a mask of the photo.
    """
    picture = _picture(photo)
    panels = _panels(picture, entropy, _cells(foreground), b)
    return plate([[Panel(picture, "The photo"), *panels]], picture.size[::-1])


def plot_side_by_side(
    photo: Picture, maps: Mapping[str, Map], foreground: ArrayLike | None = None, b: float = 0.2
) -> Image.Image:
    """A column for each named map, on one scale. The arguments are those of `plot_overlay`.

    A name that starts with teacher, student or baseline has a colour of that role.
    """
    picture, cells, columns = _picture(photo), _cells(foreground), []
    for name, colour in _colours(_named(maps, "maps", "a map")).items():
        first, *rest = _panels(picture, maps[name], cells, b)
        columns.append([replace(first, title=name, colour=printed(colour)), *rest])
    return plate(list(zip(*columns, strict=True)), picture.size[::-1])


def plot_curves(curves: Mapping[str, Curves]) -> go.Figure:
    """N_fg, weight distance and ρ through training, each a mean over the photos.

    `curves` has a name for each result of a study's `curves`. Colours follow the names.
    """
    named = _named(curves, "curves", 'study.curves("student")')
    for name, one in named.items():
        if not isinstance(one, Curves) or len(one.epochs) < 2:
            raise KdvizError(f"{name} needs `study.curves` of a network with two epochs or more.")
    lines = [
        mean_line(name, role_for(name), named[name], colour=colour)
        for name, colour in _colours(named).items()
    ]
    return training_figure(lines, " or ".join(dict.fromkeys(one.unit for one in named.values())))


def _colours(named: Mapping[str, object]) -> dict[str, str]:
    return shades({name: role_for(name) for name in named})


def _named(given: Mapping[str, T], argument: str, example: str) -> dict[str, T]:
    if not (isinstance(given, Mapping) and given):
        raise KdvizError(f'`{argument}` takes a dict, such as {{"student": {example}}}.')
    return {str(name): value for name, value in given.items()}


def _picture(photo: Picture) -> Image.Image:
    if isinstance(photo, Image.Image):
        return photo.convert("RGB")
    if isinstance(photo, str | PathLike):
        return open_picture(expanded(photo))
    raise KdvizError(
        f"The photo must be a file or a Pillow image, not {type(photo).__name__}. "
        "Give it as it was before it was normalised."
    )


def _cells(foreground: ArrayLike | None) -> Cells | None:
    if foreground is None:
        return None
    mask = np.asarray(foreground)
    if mask.ndim != 2 or mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1, 255)).all():
        raise KdvizError(
            "The foreground must be height × width, true on the object and false elsewhere. "
            "For a grey mask, give `np.array(mask) > 127`."
        )
    return foreground_cells(mask > 0)


def _panels(picture: Image.Image, given: Map, cells: Cells | None, b: float) -> list[Panel]:
    values, method = (given.entropy, given.method) if isinstance(given, EntropyMap) else (given, "")
    entropy = np.asarray(values, dtype=float)
    if entropy.shape != (GRID, GRID):
        raise KdvizError(
            f"A map is 16 × 16, not {entropy.shape}. Of a study's maps, take [photo, epoch]."
        )
    if not np.isfinite(entropy).all():
        raise KdvizError("The map has values that are not finite. In a study, it is not measured.")
    concepts = None if cells is None else find_concepts(entropy, cells, b)
    if concepts and concepts.undefined:
        raise KdvizError(f"{concepts.undefined} Leave out `foreground` to draw the map alone.")
    return map_panels(picture, entropy, scale_for(method), concepts)
