"""From whatever a user can say about a network to all that measuring it needs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import nn

from kdviz.data.images import sides, size_words
from kdviz.data.inputs import PRESETS, InputSpec
from kdviz.errors import KdvizError, plural
from kdviz.files.limits import INPUT_SIDE
from kdviz.grid import GRID
from kdviz.networks import preprocessing
from kdviz.networks.epochs import Series
from kdviz.networks.layers import Layer, survey
from kdviz.networks.loading import USUAL_SIZES, count_outputs, load_network, sizes_taken
from kdviz.networks.names import ModelName
from kdviz.networks.onnx_files import input_shape
from kdviz.networks.output_names import own_names
from kdviz.networks.preprocessing import IMAGENET, Statement
from kdviz.networks.readout import Readout, readout
from kdviz.networks.recognition import identify
from kdviz.networks.running import ROUNDING_OFF, quantisers, trial_batch

PRESET = "from the preset"


@dataclass(frozen=True, eq=False)
class Inspection:
    """What a network's last checkpoint showed.

    origins: where each field of `input` came from, in words.
    unknown: the fields that nothing states, with the value that is usual for each. `input` is fit
        for listing layers before these are settled, and for nothing else.
    outputs: how many classes it tells apart. classes: its own names for them.
    sorts_naturally: whether its trainer numbers class folders as c1, c2, c10.
    """

    model: ModelName
    series: Series | None
    part: str | None
    options: dict[str, Any]
    input: InputSpec
    origins: dict[str, str]
    unknown: dict[str, Any]
    layers: list[Layer]
    default_layer: str
    readout: Readout
    outputs: int
    classes: tuple[str, ...] | None
    sorts_naturally: bool
    notes: list[str]

    @property
    def has_preset(self) -> bool:
        return PRESET in self.origins.values()

    @property
    def input_words(self) -> list[str]:
        """What the network is given, with where each part of that came from."""
        spec = self.input
        mean, std = (", ".join(f"{v:g}" for v in values) for values in (spec.mean, spec.std))
        shape = "" if isinstance(spec.size, int) else ", height × width"
        lines = {
            "size": f"Size: {size_words(spec.size)}{shape}",
            "fit": f"Fit: {spec.fit_words}{f', {spec.interpolation}' if spec.fit else ''}",
            "mean": f"{'Grey' if len(spec.mean) == 1 else spec.channels}, with mean {mean} and "
            f"std {std}",
        }
        return [
            f"{line} ({self.origins[key]})" if key in self.origins else line
            for key, line in lines.items()
        ]


def inspect_network(
    model: ModelName | None,
    checkpoints: Path | None,
    *,
    added: Sequence[Path] = (),
    role: str = "other",
    part: str | None = None,
    options: Mapping[str, Any] | None = None,
    pretrained: bool = True,
    preset: str | None = None,
    preset_gives_way: bool = False,
    **given: Any,
) -> tuple[nn.Module, Inspection]:
    """Load a network and find out whatever is None. A factory named as `model` is run.

    `given` are fields of its `InputSpec`. They go before the preset, and that before the network's
    own files, unless it gives way to files that state the whole input.
    """
    size = given.get("size")
    if size is not None and not GRID <= min(sides(size)) <= max(sides(size)) <= INPUT_SIDE:
        raise KdvizError(f"The input size must lie between {GRID} and {INPUT_SIDE} px, not {size}.")
    found = identify(model, checkpoints, added, role, part, options)
    model, file, part = found.model, found.file, found.part
    noted = preprocessing.noted(file)
    options = preprocessing.noted_options(model, file) | dict(options or {})
    size = size or noted.values["size"]
    network, unused = load_network(model, file, part, size, options, pretrained, ask=True)

    stated = [Statement("from the file", {"size": input_shape(network)[1]}), noted]
    try:
        stated += preprocessing.from_library(model, network, file)
    except KdvizError:  # a processor that cannot be run
        if not (preset or given.get("mean")):
            raise
    is_whole = {"fit", "mean", "std"} <= _merged(one for one in stated if one.sure)[0].keys()
    preset = None if preset_gives_way and is_whole else preset
    spec, origins, unknown = _input(network, Statement("as given", given), preset, stated)

    outputs = count_outputs(network, len(spec.mean), spec.size)
    trial = trial_batch(len(spec.mean), spec.size)
    return network, Inspection(
        model,
        found.series,
        part,
        options,
        spec,
        origins,
        unknown,
        *survey(network, trial),
        readout(network, trial),
        outputs,
        own_names(model, network, file, outputs),
        bool(file and file.is_from_timm),
        [*found.notes, *unused, *_peculiarities(network, trial)],
    )


def _input(
    network: nn.Module, given: Statement, preset: str | None, stated: list[Statement]
) -> tuple[InputSpec, dict[str, str], dict[str, Any]]:
    """The input, where each field of it came from, and the usual value of each other field."""
    chosen = dict(PRESETS.get(preset or "", {}))
    usual = IMAGENET | _merged(one for one in stated if not one.sure)[0]
    if preprocessing.is_grey(network) or input_shape(network)[0] == 1:
        chosen |= {"mean": None, "std": None}
        usual |= {"mean": (0.5,), "std": (0.5,)}
    values, origins = _merged([given, Statement(PRESET, chosen), *(s for s in stated if s.sure)])
    channels = len(values.get("mean", usual["mean"]))
    if "size" not in values:
        sizes = list(islice(sizes_taken(network, channels), 2))
        usual["size"] = usual.get("size") or (sizes or USUAL_SIZES)[0]
        if len(sizes) == 1:
            values["size"], origins["size"] = sizes[0], "the one that it takes"
        elif preset:
            values["size"], origins["size"] = usual["size"], PRESET
    if given.values.get("fit"):
        values.setdefault("interpolation", "bilinear")
    elif "fit" not in values and not given.values.get("interpolation"):
        usual["interpolation"] = values.pop("interpolation", usual["interpolation"])
    for key in ("mean", "std"):
        usual[key] = (3 * usual[key])[: len(values.get("mean") or values.get("std") or usual[key])]
    keys = ("size", "fit", "interpolation", "mean", "std")
    unknown = {key: usual[key] for key in keys if key not in values}
    plain: dict[str, Any] = {"fit": None, "interpolation": "bilinear", "channels": "RGB"}
    spec = InputSpec(**usual | plain | values)
    if len(spec.mean) != len(spec.std) or len(spec.mean) not in (1, 3) or min(spec.std) <= 0:
        raise KdvizError("mean and std need three values each, or one for grey, with std above 0.")
    if len(spec.mean) == 1 and spec.channels != "RGB":
        raise KdvizError("The order of the channels has no effect, because the input is grey.")
    return spec, origins, unknown


def _merged(statements: Iterable[Statement]) -> tuple[dict[str, Any], dict[str, str]]:
    """Each field from the first statement that has it, and the origin of each."""
    values: dict[str, Any] = {}
    origins = {}
    for one in statements:
        for key, value in one.values.items():
            if value and key not in values:
                values[key], origins[key] = value, one.origin
    return values, origins


def _peculiarities(network: nn.Module, trial: torch.Tensor) -> Iterator[str]:
    if quantisers(network):
        yield ROUNDING_OFF
    if (outputs := readout(network, trial)).applied:
        yield "Its outputs are probabilities already, and are taken as they are."
    if not outputs.has_classes:
        yield f"It has no classes, and puts out a feature of {plural(outputs.width, 'value')}."
    if outputs.independent:
        yield (
            "It is multi-label: the prediction is its likeliest label, with that label's own "
            "probability."
        )
