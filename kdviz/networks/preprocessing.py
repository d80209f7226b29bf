"""What is known of the input a network was trained on, of how it is built, and of its classes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image
from torch import nn

from kdviz.data.images import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Channels,
    InputSize,
    Numbers,
    on_unit_scale,
    plain_size,
)
from kdviz.grid import GRID
from kdviz.networks import huggingface
from kdviz.networks.architectures import IMAGENET_CLASSES
from kdviz.networks.checkpoints import CheckpointFile
from kdviz.networks.names import ModelName

TRIAL_SIDE = 251  # no network's, so a processor that keeps it does not resize
SIZE_KEYS = ("img_size", "input_size", "val_crop_size", "image_size", "crop_size", "size")
# The arguments of timm's training script that shape a network, and their names in `create_model`.
TIMM_ARGUMENTS = {"gp": "global_pool", "global_pool": "global_pool", "bn_eps": "bn_eps"}


@dataclass(frozen=True)
class Preprocessing:
    """What one source says of the input: None for the rest. `origin` names it for the user.

    It is `sure` if it describes these very weights, and not just their architecture.
    """

    origin: str
    size: InputSize | None = None
    normalisation: tuple[Numbers, Numbers] | None = None
    channels: Channels | None = None
    sure: bool = True


def noted(file: CheckpointFile | None) -> Preprocessing:
    """In the trainer's settings."""
    settings = (file.settings | (file.settings.get("pretrained_cfg") or {})) if file else {}
    size = next(filter(None, (_size(settings.get(key)) for key in SIZE_KEYS)), None)
    mean, std = _numbers(settings.get("mean")), _numbers(settings.get("std"))
    return Preprocessing(
        "from the checkpoint", size, on_unit_scale(mean, std) if mean and std else None
    )


def from_libraries(
    model: ModelName, network: nn.Module, file: CheckpointFile | None
) -> Iterator[Preprocessing]:
    """What the library that owns the network says, and last what is usual."""
    if model.kind == "hf":
        yield from _from_processor(model)
        size = _size(getattr(getattr(network, "config", None), "image_size", None))
        yield Preprocessing("from its config.json", size)
    elif model.kind == "timm":
        from timm.data import resolve_model_data_config

        config = resolve_model_data_config(network)
        sure = file is None or file.is_from_timm
        numbers = tuple(config["mean"]), tuple(config["std"])
        origin = "from timm" if sure else "assumed, as in timm"
        yield Preprocessing(origin, _size(config["input_size"]), numbers, "RGB", sure)
    elif model.kind == "torchvision":
        from torchvision import models

        recipe = models.get_model_weights(model.name).DEFAULT.transforms()
        origin = "assumed, as in torchvision" if file else "from torchvision"
        numbers = tuple(recipe.mean), tuple(recipe.std)
        yield Preprocessing(origin, _size(recipe.crop_size), numbers, "RGB", file is None)
    yield Preprocessing("assumed", None, (IMAGENET_MEAN, IMAGENET_STD), "RGB", sure=False)


def _from_processor(model: ModelName) -> Iterator[Preprocessing]:
    """Read off what the processor makes of a black, a white and a red picture."""
    assert model.path
    pictures = [
        Image.new("RGB", (TRIAL_SIDE, TRIAL_SIDE), colour) for colour in ("black", "white", "red")
    ]
    if (pixels := huggingface.processed(model.path, pictures)) is None:
        return
    height, width = pixels.shape[-2:]
    black, white, red = pixels[:, :, height // 2, width // 2].double()
    std = 1 / (white - black)
    mean, spread = (
        tuple(float(f"{v:z.6g}") for v in values.tolist()) for values in (-black * std, std)
    )
    channels: Channels = "BGR" if int(((red - black) * std).argmax()) == 2 else "RGB"
    size = None if (height, width) == pictures[0].size else plain_size([height, width])
    yield Preprocessing("from its processor", size, (mean, spread), channels)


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


def class_names(network: nn.Module, outputs: int) -> list[str] | None:
    """A Hugging Face model's own names, or ImageNet's for a network with 1,000 outputs."""
    named = getattr(getattr(network, "config", None), "id2label", None)
    if isinstance(named, dict) and len(named) == outputs and named.get(0) != "LABEL_0":
        return [str(name) for _, name in sorted(named.items())]
    if outputs == IMAGENET_CLASSES:
        from torchvision.models import ResNet18_Weights

        return list(ResNet18_Weights.DEFAULT.meta["categories"])
    return None


def _size(value: object) -> InputSize | None:
    """Of a number, or of the last two of channels, height and width."""
    lengths = list(value)[-2:] if isinstance(value, list | tuple) else [value]
    known = [length for length in lengths if isinstance(length, int) and length >= GRID]
    return plain_size(known) if known and known == lengths else None


def _numbers(value: object) -> Numbers | None:
    if isinstance(value, list | tuple) and all(isinstance(v, int | float) for v in value):
        return tuple(map(float, value)) or None
    return None
