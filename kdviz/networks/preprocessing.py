"""What is known of the input a network was trained on, and of the names of its outputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD
from kdviz.networks.architectures import IMAGENET_CLASSES
from kdviz.networks.huggingface import read_json
from kdviz.networks.names import ModelName

SIZE_KEYS = ("img_size", "input_size", "val_crop_size", "image_size", "crop_size", "size")


@dataclass(frozen=True)
class Preprocessing:
    """Each is None where nothing says."""

    size: int | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None


def declared(*sources: Mapping[str, Any]) -> Preprocessing:
    """Read from trainers' settings or libraries' configurations. The first that says, holds."""
    size = next(filter(None, (_side(s.get(key)) for s in sources for key in SIZE_KEYS)), None)
    for source in sources:
        for prefix in ("", "image_"):
            mean, std = _numbers(source.get(f"{prefix}mean")), _numbers(source.get(f"{prefix}std"))
            if mean and std:
                return Preprocessing(size, mean, std)
    return Preprocessing(size)


def usual_normalisation(network: nn.Module) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """ImageNet's, averaged for a network whose first convolution takes one channel."""
    first = next((m for m in network.modules() if isinstance(m, nn.Conv2d)), None)
    if first is not None and first.in_channels == 1:
        return (round(sum(IMAGENET_MEAN) / 3, 3),), (round(sum(IMAGENET_STD) / 3, 3),)
    return IMAGENET_MEAN, IMAGENET_STD


def class_names(network: nn.Module, outputs: int) -> list[str] | None:
    """A Hugging Face model's own names, or ImageNet's for a network with 1,000 outputs."""
    named = getattr(getattr(network, "config", None), "id2label", None)
    if isinstance(named, dict) and len(named) == outputs and named.get(0) != "LABEL_0":
        return [str(name) for _, name in sorted(named.items())]
    if outputs == IMAGENET_CLASSES:
        from torchvision.models import ResNet18_Weights

        return list(ResNet18_Weights.DEFAULT.meta["categories"])
    return None


def published(model: ModelName) -> Iterator[Mapping[str, Any]]:
    """The configurations that come with an architecture."""
    if model.kind == "timm":
        import timm

        if config := timm.get_pretrained_cfg(model.name):
            yield vars(config)
    elif model.kind == "torchvision":
        from torchvision import models

        yield vars(models.get_model_weights(model.name).DEFAULT.transforms())
    elif model.kind == "hf" and model.path:
        files = (model.path / "preprocessor_config.json", model.path / "config.json")
        yield from (read_json(file) for file in files if file.is_file())


def _side(value: object) -> int | None:
    if isinstance(value, Mapping):
        value = value.get("height", value.get("shortest_edge"))
    if isinstance(value, list | tuple) and value:
        value = value[-1]
    return value if isinstance(value, int) and value >= 16 else None


def _numbers(value: object) -> tuple[float, ...] | None:
    if isinstance(value, list | tuple) and all(isinstance(v, int | float) for v in value):
        return tuple(map(float, value)) or None
    return None
