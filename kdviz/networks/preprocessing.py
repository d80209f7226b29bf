"""What a network's files and its library state of its evaluation input, and of how it is built."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
from PIL import Image
from torch import nn

from kdviz.data.images import InputSize, Numbers, on_unit_scale, plain_size, sides
from kdviz.data.inputs import (
    BORDER,
    PRESETS,
    SQUASH,
    SQUEEZE,
    Fit,
    InputSpec,
    Interpolation,
    plain_fit,
)
from kdviz.files.access import read_json
from kdviz.grid import GRID
from kdviz.networks import huggingface
from kdviz.networks.checkpoints import CheckpointFile
from kdviz.networks.names import ModelName

TRIAL_SIDE = 251  # no network's, so a processor that keeps it does not resize
SIZE_KEYS = ("img_size", "input_size", "val_crop_size", "image_size", "crop_size", "size")
# The arguments of timm's training script that shape a network, and their names in `create_model`.
TIMM_ARGUMENTS = {"gp": "global_pool", "global_pool": "global_pool", "bn_eps": "bn_eps"}
IMAGENET = PRESETS["imagenet"]


@dataclass(frozen=True)
class Statement:
    """The fields of an `InputSpec` that one source gives. `origin` names it for the user.

    It is `sure` if it describes these very weights. Otherwise it is only offered in a question.
    """

    origin: str
    values: Mapping[str, Any]
    sure: bool = True


def noted(file: CheckpointFile | None) -> Statement:
    """What the trainer's settings state."""
    settings = file.all_settings if file else {}
    values = _checked(settings)
    if isinstance(scaled := settings.get("val_resize_size"), int) and values["size"]:
        # torchvision's reference script, whose normalisation is fixed.
        fit = _fit(sides(values["size"])[0] / max(1, scaled))
        values = IMAGENET | {key: value for key, value in values.items() if value} | {"fit": fit}
    return Statement("from the checkpoint", values)


def from_library(
    model: ModelName, network: nn.Module, file: CheckpointFile | None
) -> Iterator[Statement]:
    """What the library that owns the architecture states."""
    if model.kind == "hf":
        assert model.path
        yield Statement("from its processor", _from_processor(model.path))
        size = _size(getattr(getattr(network, "config", None), "image_size", None))
        yield Statement("from its config.json", {"size": size})
    elif model.kind == "timm":
        yield Statement("from timm", _from_timm(network, file), file is None or file.is_from_timm)
    elif model.kind == "torchvision":
        from torchvision import models

        recipe = models.get_model_weights(model.name).DEFAULT.transforms()
        values = {
            "size": _size(recipe.crop_size),
            "fit": recipe.crop_size[0] / recipe.resize_size[0],
            "interpolation": recipe.interpolation.value,
            "mean": tuple(recipe.mean),
            "std": tuple(recipe.std),
        }
        yield Statement("from torchvision", {"size": values["size"]} if file else values, not file)
    elif model.kind == "kdviz":
        by_trainer = file is not None and "architecture" in file.settings
        yield Statement("as kdviz trains", IMAGENET | {"fit": SQUEEZE}, by_trainer)


def _from_timm(network: nn.Module, file: CheckpointFile | None) -> dict[str, Any]:
    """What timm's validation would use. It averages three channels' values for grey."""
    from timm.data import resolve_data_config

    own = file.settings.get("pretrained_cfg") if file else None
    config = resolve_data_config(pretrained_cfg=own, model=network)
    if file and file.is_from_timm and not own:
        config |= {key: file.settings[key] for key in config if file.settings.get(key)}
    values = _checked(config)
    if is_grey(network) and values["mean"]:
        values |= {key: (float(np.mean(values[key])),) for key in ("mean", "std")}
    return values


def _from_processor(folder: Path) -> dict[str, Any]:
    """Read off what the processor makes of a black, a white and a red picture."""
    pictures = [
        Image.new("RGB", (TRIAL_SIDE, TRIAL_SIDE), colour) for colour in ("black", "white", "red")
    ]
    if (pixels := huggingface.processed(folder, pictures)) is None:
        return {}
    height, width = pixels.shape[-2:]
    black, white, red = pixels[:, :, height // 2, width // 2].double()
    std = 1 / (white - black)
    mean, spread = (
        tuple(float(f"{v:z.6g}") for v in values.tolist()) for values in (-black * std, std)
    )
    is_reversed = int(((red - black) * std).argmax()) == 2
    size, unresized = plain_size([height, width]), (height, width) == pictures[0].size
    colours = InputSpec(size, None, "bilinear", "BGR" if is_reversed else "RGB", mean, spread)
    return vars(colours) | {"size": None} if unresized else vars(_fitted_as(folder, colours))


def _fitted_as(folder: Path, colours: InputSpec) -> InputSpec:
    """Find the fit that gives the processor's own pixels of a picture of noise, if any does.

    Each processor reads its settings in a way of its own, so they only say what to try.
    """
    noise = np.random.default_rng(0).integers(0, 256, (TRIAL_SIDE, 4 * TRIAL_SIDE // 3, 3), "uint8")
    picture = Image.fromarray(noise)
    wanted = huggingface.processed(folder, [picture])
    if wanted is None or wanted.shape[-2:] != sides(colours.size):
        return colours
    settings, side = read_json(folder / "preprocessor_config.json"), sides(colours.size)[0]
    size = settings.get("size", side)
    lengths = {side, *(size.values() if isinstance(size, dict) else [size])}
    scaled = {
        int(length / share)
        for length in lengths
        for share in (1, 0.875, settings.get("crop_pct") or 1)
        if isinstance(length, int)
    }
    fits = {_fit(side / length, mode) for length in scaled for mode in ("center", "squash")}
    filters: tuple[Interpolation, ...] = ("bilinear", "bicubic", "nearest", "lanczos")
    errors = {}
    for resizer, fit, name in product(("transformers", None), filter(None, fits), filters):
        spec = replace(colours, fit=fit, interpolation=name, resizer=resizer)  # type: ignore[arg-type]
        with suppress(NotImplementedError):  # an older torchvision has no Lanczos for tensors
            errors[spec] = np.abs(spec.for_outputs(picture) - wanted[0].numpy()).mean()
    best = min(errors, key=errors.__getitem__)
    return best if errors[best] * 255 * min(colours.std) < 1 else colours


def noted_options(model: ModelName, file: CheckpointFile | None) -> dict[str, Any]:
    """The arguments with which timm built the network, where it noted them."""
    if not (file and file.is_from_timm and model.kind == "timm"):
        return {}
    settings = file.settings
    options = {name: settings[key] for key, name in TIMM_ARGUMENTS.items() if settings.get(key)}
    for key in ("model_kwargs", "model_args"):
        options |= settings[key] if isinstance(settings.get(key), Mapping) else {}
    return {
        name: value
        for name, value in options.items()
        if value is not None and name != "num_classes"
    }


def is_grey(network: nn.Module) -> bool:
    first = next((m for m in network.modules() if isinstance(m, nn.Conv2d)), None)
    return first is not None and first.in_channels == 1


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The input among a trainer's settings. What cannot be read is None, and so is asked for."""
    mean, std = _numbers(settings.get("mean")), _numbers(settings.get("std"))
    scaled = on_unit_scale(mean, std) if mean and std else (mean, std)
    interpolation = settings.get("interpolation")
    return {
        "size": next(filter(None, (_size(settings.get(key)) for key in SIZE_KEYS)), None),
        "fit": _fit(settings.get("crop_pct"), settings.get("crop_mode")),
        "interpolation": interpolation if interpolation in get_args(Interpolation) else None,
        "mean": scaled[0],
        "std": scaled[1],
    }


def _fit(share: object, mode: object = None) -> Fit | None:
    """The fit of timm's `crop_pct` and `crop_mode`."""
    if mode == BORDER:
        return BORDER if share == 1 else None
    with suppress(ValueError):
        return plain_fit(f"{SQUASH}{share}" if mode == "squash" else share)
    return None


def _size(value: object) -> InputSize | None:
    """The size that is a number, or the last two of channels, height and width."""
    lengths = list(value)[-2:] if isinstance(value, list | tuple) else [value]
    known = [length for length in lengths if isinstance(length, int) and length >= GRID]
    return plain_size(known) if known and known == lengths else None


def _numbers(value: object) -> Numbers | None:
    if isinstance(value, list | tuple) and all(isinstance(v, int | float) for v in value):
        return tuple(map(float, value)) or None
    return None
