"""What painting out cells does to a network's feature and to its prediction."""

from collections.abc import Callable, Mapping, Sequence

import torch
from PIL import Image
from torch import Tensor, nn

from kdviz.controls.pictures import painted_out
from kdviz.controls.results import Removal
from kdviz.controls.scores import Scored, most_and_least, removal_score
from kdviz.grid import Floats
from kdviz.networks.layers import evaluating, tap
from kdviz.networks.loading import predict, probabilities


def without_most_and_least(picture: Image.Image, importance: Floats) -> list[Image.Image]:
    """The picture with the top fifth of its cells painted out, and with the bottom fifth."""
    return [painted_out(picture, cells) for cells in most_and_least(importance)]


def feature_movements(
    model: nn.Module,
    layer: str,
    relu: bool,
    prepare: Callable[[Image.Image], Tensor],
    picture: Image.Image,
    changed: Sequence[Image.Image],
) -> list[float]:
    """‖f(changed) − f(picture)‖ / ‖f(picture)‖ for each changed picture. No grain is added."""
    with evaluating(model), torch.no_grad():
        output_of = tap(model, layer, prepare(picture)[None])
        outputs = (output_of(prepare(one)[None]) for one in (picture, *changed))
        clean, *features = (output.relu() if relu else output for output in outputs)
        return [float((f - clean).norm() / clean.norm().clamp(min=1e-12)) for f in features]


def scored(
    model: nn.Module,
    layer: str,
    relu: bool,
    prepare: Callable[[Image.Image], Tensor],
    picture: Image.Image,
    importances: Mapping[str, Floats],
) -> dict[str, Scored]:
    """Each of several maps of one picture, with its removal score."""
    painted = [p for one in importances.values() for p in without_most_and_least(picture, one)]
    moved = feature_movements(model, layer, relu, prepare, picture, painted)
    ratios = map(removal_score, moved[::2], moved[1::2])
    return dict(zip(importances, map(Scored.of, importances.values(), ratios), strict=True))


def paint_it_out(
    model: nn.Module,
    layer: str,
    relu: bool,
    prepare: Callable[[Image.Image], Tensor],
    picture: Image.Image,
    importance: Floats,
) -> list[Removal]:
    """Without the top fifth of the cells, and without the bottom fifth."""
    painted = without_most_and_least(picture, importance)
    moved = feature_movements(model, layer, relu, prepare, picture, painted)
    whole = predict(model, prepare(picture))
    return [
        Removal(
            one,
            cells,
            movement,
            predict(model, prepare(one)),
            whole.probability,
            float(probabilities(model, prepare(one))[whole.output]),
        )
        for one, cells, movement in zip(painted, most_and_least(importance), moved, strict=True)
    ]
