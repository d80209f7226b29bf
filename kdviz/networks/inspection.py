"""From whatever a user can say about a network to all that measuring it needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import nn

from kdviz.data.images import normalise
from kdviz.errors import KdvizError
from kdviz.files.limits import INPUT_SIDE
from kdviz.grid import GRID
from kdviz.networks.checkpoints import CheckpointFile, read_checkpoint
from kdviz.networks.epochs import Series, find_series, joined
from kdviz.networks.layers import Layer, survey, trial_batch
from kdviz.networks.loading import count_outputs, load_network, predict, working_size
from kdviz.networks.matching import AVERAGED
from kdviz.networks.names import ModelName
from kdviz.networks.prediction import Prediction
from kdviz.networks.preprocessing import class_names, declared, published, usual_normalisation
from kdviz.networks.recognition import recognise

# What trainers call the networks in a file that holds both.
ALIASES = {"teacher": "teacher", "student": "student|architecture"}


@dataclass(frozen=True, eq=False)
class Inspection:
    """What a network's last checkpoint showed. `notes` say what was assumed."""

    model: ModelName
    series: Series | None
    part: str | None
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    layers: list[Layer]
    default_layer: str
    outputs: int
    classes: list[str] | None
    notes: list[str]

    def input(self, picture: Image.Image) -> torch.Tensor:
        return torch.from_numpy(normalise(picture, self.size, self.mean, self.std))

    def predict(self, network: nn.Module, picture: Image.Image) -> Prediction:
        return predict(network, self.input(picture))


def inspect_network(
    model: ModelName | None,
    checkpoints: Path | None,
    *,
    added: Sequence[Path] = (),
    role: str = "other",
    part: str | None = None,
    size: int | None = None,
    mean: tuple[float, ...] | None = None,
    std: tuple[float, ...] | None = None,
    pretrained: bool = True,
) -> tuple[nn.Module, Inspection]:
    """Whatever is None is found out. A factory named as `model` is run."""
    if size is not None and not GRID <= size <= INPUT_SIDE:
        raise KdvizError(f"The input size must lie between {GRID} and {INPUT_SIDE} px, not {size}.")
    notes = []
    series = (
        joined([find_series(place) for place in (checkpoints, *added)]) if checkpoints else None
    )
    file = read_checkpoint([*series.files.values()][-1]) if series else None
    if file and part is None:
        part = _part_for(role, file)
        if averaged := next((name for name in file.parts() if AVERAGED.search(name)), None):
            notes.append(f"The file also holds averaged weights, as the part {averaged!r}.")
    if model is None:
        if file is None:
            raise KdvizError("Name the network's checkpoints, or a pretrained model.")
        model, others = recognise(file, part)
        if others:
            notes.append(f"Recognised by its shapes, which also fit {', '.join(others)}.")
    settings = file.settings if file else {}
    noted = declared(settings)
    network = load_network(model, file, part, size or noted.size, pretrained)

    known, usual = declared(settings, *published(model)), usual_normalisation(network)
    # An architecture's own configuration is sure only for the weights that were published with it.
    sure = known if file is None or model.kind == "hf" else noted
    if not (mean or sure.mean):
        notes.append(
            "The normalisation is the usual one. Set mean and std if training used another."
        )
    mean, std = mean or known.mean or usual[0], std or known.std or usual[1]
    if len(mean) != len(std) or len(mean) not in (1, 3) or min(std) <= 0:
        raise KdvizError("mean and std need three values each, or one for grey, with std above 0.")
    if size is None:
        size = known.size or working_size(network, len(mean)) or 224
        if not sure.size:
            notes.append(
                f"Nothing gives the input size, so it is {size} px. Set the one trained on."
            )
    outputs = count_outputs(network, len(mean), size)
    layers, default = survey(network, trial_batch(len(mean), size))
    classes = class_names(network, outputs)
    return network, Inspection(
        model, series, part, size, mean, std, layers, default, outputs, classes, notes
    )


def _part_for(role: str, file: CheckpointFile) -> str | None:
    """The part named after the role, or for a student the only one beside a teacher."""
    for depth in range(3):
        names = [name for name in file.parts() if name.count(".") == depth]
        named = {
            who: [n for n in names if re.search(pattern, n) and not AVERAGED.search(n)]
            for who, pattern in ALIASES.items()
        }
        if len(named.get(role, ())) == 1:
            return named[role][0]
        if named["teacher"] and role in ("student", "baseline"):
            others = named["student"] or [n for n in names if n.split(".")[-1] in ("model", "net")]
            return others[0] if len(others) == 1 else None
    return None
