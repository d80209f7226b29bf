"""From whatever a user can say about a network to all that measuring it needs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import torch
from PIL import Image
from torch import nn

from kdviz.data.images import (
    Channels,
    InputSize,
    Numbers,
    normalise,
    on_unit_scale,
    sides,
    size_words,
)
from kdviz.errors import KdvizError
from kdviz.files.limits import INPUT_SIDE
from kdviz.grid import GRID
from kdviz.networks import preprocessing
from kdviz.networks.checkpoints import CheckpointFile, read_checkpoint
from kdviz.networks.epochs import Series, find_series, joined
from kdviz.networks.layers import ROUNDING_OFF, Layer, quantisers, survey, trial_batch
from kdviz.networks.loading import count_outputs, load_network, predict, working_size
from kdviz.networks.matching import AVERAGED, OBSERVERS
from kdviz.networks.names import WITH_AUXILIARY_HEADS, ModelName
from kdviz.networks.prediction import Prediction
from kdviz.networks.preprocessing import Preprocessing
from kdviz.networks.readout import readout
from kdviz.networks.recognition import recognise

# What trainers call the networks in a file that holds both.
ALIASES = {"teacher": "teacher", "student": "student|architecture"}
GIVEN = "as given"


@dataclass(frozen=True, eq=False)
class Inspection:
    """What a network's last checkpoint showed. `notes` say what was assumed.

    origins: where the size, the channel order and the normalisation came from, in words.
    classes: the names that the network or its library gives its outputs.
    own_classes: whether those come from its files, and so must go into a study.
    sorts_naturally: whether its trainer numbers class folders as c1, c2, c10.
    """

    model: ModelName
    series: Series | None
    part: str | None
    options: dict[str, Any]
    size: InputSize
    channels: Channels
    mean: Numbers
    std: Numbers
    origins: tuple[str, str, str]
    layers: list[Layer]
    default_layer: str
    outputs: int
    classes: list[str] | None
    own_classes: bool
    sorts_naturally: bool
    notes: list[str]

    def input(self, picture: Image.Image) -> torch.Tensor:
        return torch.from_numpy(normalise(picture, self.size, self.mean, self.std, self.channels))

    def predict(self, network: nn.Module, picture: Image.Image) -> Prediction:
        return predict(network, self.input(picture))

    def class_names(self, labels: Sequence[str]) -> Sequence[str]:
        """Its own, or else the photos' sorted `labels` in the order that its trainer gives them."""
        if self.sorts_naturally and not self.classes:
            from timm.utils import natural_key

            return sorted(labels, key=natural_key)
        return self.classes or labels

    @property
    def input_words(self) -> list[str]:
        """What the network is given, with where each part of that came from."""
        size, channels, normalisation = self.origins
        mean, std = (
            ", ".join(f"{value:g}" for value in values) for values in (self.mean, self.std)
        )
        shape = "" if isinstance(self.size, int) else ", height × width"
        return [
            f"Size: {size_words(self.size)}{shape} ({size})",
            "Channels: grey" if len(self.mean) == 1 else f"Channels: {self.channels} ({channels})",
            f"Mean {mean} and std {std} ({normalisation})",
        ]


def inspect_network(
    model: ModelName | None,
    checkpoints: Path | None,
    *,
    added: Sequence[Path] = (),
    role: str = "other",
    part: str | None = None,
    options: Mapping[str, Any] | None = None,
    size: InputSize | None = None,
    channels: str | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    pretrained: bool = True,
) -> tuple[nn.Module, Inspection]:
    """Whatever is None is found out. A factory named as `model` is run."""
    if size is not None and not GRID <= min(sides(size)) <= max(sides(size)) <= INPUT_SIDE:
        raise KdvizError(f"The input size must lie between {GRID} and {INPUT_SIDE} px, not {size}.")
    series = (
        joined([find_series(place) for place in (checkpoints, *added)]) if checkpoints else None
    )
    file = read_checkpoint([*series.files.values()][-1]) if series else None
    notes: list[str] = []
    if file and part is None:
        part = _part_for(role, file)
        notes += _averages(file)
    if model is None:
        if file is None:
            raise KdvizError("Name the network's checkpoints, or a pretrained model.")
        model, others = recognise(file, part)
        if others:
            notes.append(f"Recognised by its shapes, which also fit {', '.join(others)}.")
    if part and (file is None or model.kind == "hf"):
        notes.append(
            f"The part {part!r} has no effect: it is for a file that holds several networks."
        )
    noted, options = (
        preprocessing.noted(file),
        preprocessing.noted_options(model, file) | dict(options or {}),
    )
    network, assumed = load_network(model, file, part, size or noted.size, options, pretrained)

    given = Preprocessing(GIVEN, size, (mean, std) if mean and std else None, _channels(channels))
    known = [given, noted]
    if not (given.size and given.normalisation and given.channels):
        known += preprocessing.from_libraries(model, network, file)
    sized, ordered, normalised = (
        next((one for one in known if getattr(one, name)), known[-1])
        for name in ("size", "channels", "normalisation")
    )
    mean, std = _normalisation(network, mean, std, normalised, notes)
    size = sized.size or working_size(network, len(mean)) or 224
    if not sized.sure:
        notes.append(
            f"Nothing gives the input size, so it is {size_words(size)}. Set the one trained on."
        )

    outputs, trial = count_outputs(network, len(mean), size), trial_batch(len(mean), size)
    notes += _peculiarities(model, network, trial, bool(file) and "transform_input" not in options)
    own = file.settings.get("label_names") if file else None
    own = list(map(str, own)) if isinstance(own, list) and len(own) == outputs else None
    return network, Inspection(
        model,
        series,
        part,
        options,
        size,
        ordered.channels or "RGB",
        mean,
        std,
        (sized.origin, ordered.origin, normalised.origin),
        *survey(network, trial),
        outputs,
        own or preprocessing.class_names(network, outputs),
        own is not None,
        bool(file and file.is_from_timm),
        list(dict.fromkeys([*notes, *assumed])),
    )


def _channels(text: str | None) -> Channels | None:
    orders: tuple[Channels, ...] = get_args(Channels)
    if text and text.upper() not in orders:
        raise KdvizError(f"The order of the channels is RGB or BGR, not {text!r}.")
    return next((order for order in orders if text and order == text.upper()), None)


def _normalisation(
    network: nn.Module,
    mean: Numbers | None,
    std: Numbers | None,
    known: Preprocessing,
    notes: list[str],
) -> tuple[Numbers, Numbers]:
    """`known` fills in what is not given. Its three channels are averaged for a grey network."""
    assert known.normalisation
    others = known.normalisation
    if preprocessing.is_grey(network) and known.origin != GIVEN:
        others = (
            (round(sum(others[0]) / len(others[0]), 3),),
            (round(sum(others[1]) / len(others[1]), 3),),
        )
    if not known.sure:
        notes.append(
            "The normalisation is the usual one. Set mean and std if training used another."
        )
    if mean or std:
        scaled = on_unit_scale(mean or (0,), std or (1,))
        if scaled != (mean or (0,), std or (1,)):
            notes.append(
                "The mean and std are for pixels from 0 to 255, so they were divided by 255."
            )
        mean, std = mean and scaled[0], std and scaled[1]
    mean, std = mean or others[0], std or others[1]
    if len(mean) != len(std) or len(mean) not in (1, 3) or min(std) <= 0:
        raise KdvizError("mean and std need three values each, or one for grey, with std above 0.")
    return mean, std


def _peculiarities(
    model: ModelName, network: nn.Module, trial: torch.Tensor, unsure: bool
) -> Iterator[str]:
    if model.kind == "torchvision" and model.name in WITH_AUXILIARY_HEADS:
        advice = (
            " The file does not say. If it was fine-tuned from torchvision's weights, give the "
            "option transform_input=true."
        )
        yield (
            "Its transform_input is "
            f"{'on' if network.transform_input else 'off'}.{advice if unsure else ''}"
        )
    if quantisers(network):
        yield ROUNDING_OFF
    if (outputs := readout(network, trial)).applied:
        yield "Its outputs are probabilities already, and are taken as they are."
    if outputs.independent:
        yield (
            "It is multi-label: the prediction is its likeliest label, with that label's own "
            "probability."
        )


def _averages(file: CheckpointFile) -> Iterator[str]:
    if file.trained_part:
        yield (
            "These are the trained weights. The file also holds their average, as the part "
            "'state_dict'."
        )
    elif averaged := next((name for name in file.parts() if AVERAGED.search(name)), None):
        yield f"The file also holds averaged weights, as the part {averaged!r}."
    if any(OBSERVERS.search(key) for key in file.tensors):
        yield ROUNDING_OFF


def _part_for(role: str, file: CheckpointFile) -> str | None:
    """The part named after the role, or for a student the only one beside a teacher."""
    within = file.trained_part
    parts = [name.removeprefix(f"{within}.") for name in file.parts(within) if name != within]
    return ".".join(filter(None, [within, _named_after(role, parts)])) or None


def _named_after(role: str, parts: list[str]) -> str | None:
    for depth in range(3):
        names = [name for name in parts if name.count(".") == depth]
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
