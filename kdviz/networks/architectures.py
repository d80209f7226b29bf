"""This module builds a network from its name."""

import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from typing import Any
from urllib.error import URLError

import torch
from safetensors.torch import load_file
from torch import nn

from kdviz.data.classes import IMAGENET_SIZE
from kdviz.data.images import InputSize, sides
from kdviz.errors import KdvizError, suggest
from kdviz.files.paths import STEMS
from kdviz.networks import builtin
from kdviz.networks.factories import from_factory
from kdviz.networks.names import (
    FROZEN,
    PAPER_NETWORKS,
    SMALL_RESNET,
    STEM,
    TRAINABLE,
    WITH_AUXILIARY_HEADS,
    ModelName,
)

# These are the classes of error with which urllib and Hugging Face's hub client fail to connect.
OFFLINE = {"ConnectionError", "TimeoutError", "TransportError", "LocalEntryNotFoundError"}


def build(
    model: ModelName, classes: int | None = None, pretrained: bool = False, **options: Any
) -> nn.Module:
    """Build the network, with `options` for its constructor. A factory is run without asking."""
    if model.kind == "factory":
        assert model.path
        return from_factory(model.path, model.name, classes, options)
    if classes is not None:
        options["num_classes"] = classes
    if model.kind == "timm":
        return from_timm(model.name, pretrained, options)
    if model.kind == "torchvision":
        return _from_torchvision(model.name, pretrained, options)
    return _own(model.name, classes or IMAGENET_SIZE, pretrained, options.get("size", 224))


def sized(model: ModelName, size: InputSize | None) -> dict[str, Any]:
    """Give the option for another input size, to a network that is built for a single one."""
    if size and model.kind == "kdviz":
        return {"size": size}
    if size and model.kind == "timm":
        import timm

        config = timm.get_pretrained_cfg(model.name.partition(".")[0])
        if config and config.fixed_input_size and config.input_size[1:] != sides(size):
            return {"img_size": size}
    return {}


def _own(name: str, classes: int, pretrained: bool, size: InputSize) -> nn.Module:
    """One of the paper's networks is `pretrained` in its lower layers only, ready to fine-tune."""
    if name in PAPER_NETWORKS:
        from kdviz.networks import paper

        network = paper.paper_network(name, classes, size)
        if pretrained:
            source = from_timm if name.startswith("resnet") else _from_torchvision
            paper.load_imagenet(network, source(name, True, {}))
        return network
    if name.startswith(FROZEN):
        backbone = deepcopy(_backbone(name.removeprefix(FROZEN)))
        width = getattr(backbone, "head_hidden_size", backbone.num_features)
        assert isinstance(width, int)
        return builtin.frozen_backbone(backbone, width, classes)
    if name.startswith(STEM):
        resnet, _, last = name.removeprefix(STEM).rpartition("/")
        return builtin.on_stem(deepcopy(pretrained_stem(resnet, last)), classes)
    if f"kdviz:{name}" == SMALL_RESNET:
        return builtin.small_resnet(classes)
    raise KdvizError(f"kdviz builds no {name!r}. {suggest(f'kdviz:{name}', TRAINABLE)}")


@lru_cache(maxsize=1)
def _backbone(name: str) -> nn.Module:
    """Build the backbone that a run's checkpoints share, and use up no random numbers."""
    with torch.random.fork_rng(devices=[]):
        return from_timm(name, True, {"num_classes": 0})


@lru_cache(maxsize=1)
def pretrained_stem(backbone: str, last: str) -> nn.Sequential:
    """Build a timm ResNet up to and including `last`, such as layer2 or layer3.0.

    Its weights are rounded to float16. That makes the demo's small enough to ship, so that the
    demo's learners run with no download.
    """
    import timm

    shipped = STEMS / f"{backbone}-{last}.safetensors"
    with torch.random.fork_rng(devices=[]):
        whole = from_timm(backbone, not shipped.is_file(), {"num_classes": 0})
    if not isinstance(whole, timm.models.ResNet):
        raise KdvizError(f"A stem is the start of one of timm's ResNets, and {backbone} is none.")
    ends = [name for name, _ in whole.named_modules() if re.fullmatch(r"layer\d(\.\d+)?", name)]
    if last not in ends:
        raise KdvizError(f"A stem of {backbone} cannot end at {last!r}. {suggest(last, ends)}")
    stem = _up_to(whole, last)
    if shipped.is_file():
        stem.load_state_dict(load_file(shipped))
    return stem.half().float().eval()


def _up_to(module: nn.Module, last: str) -> nn.Sequential:
    name, _, within = last.partition(".")
    children = list(module.named_children())
    layers = OrderedDict(children[: [child for child, _ in children].index(name) + 1])
    if within:
        layers[name] = _up_to(layers[name], within)
    return nn.Sequential(layers)


def from_timm(name: str, pretrained: bool, options: dict[str, Any]) -> nn.Module:
    import timm

    if not timm.is_model(name):
        raise KdvizError(f"timm has no model {name!r}. {suggest(name, timm.list_models())}")
    tagged = timm.list_pretrained(f"{name.partition('.')[0]}.*")
    if "." in name and name not in tagged:
        raise KdvizError(f"timm has no weights {name!r}. {suggest(name, tagged)}")
    with _fetching(f"timm:{name}", pretrained):
        network: nn.Module = timm.create_model(name, pretrained=pretrained, **options)
    return network


def _from_torchvision(name: str, pretrained: bool, options: dict[str, Any]) -> nn.Module:
    from torchvision import models

    known = models.list_models(models)
    if name not in known:
        raise KdvizError(f"torchvision has no classifier {name!r}. {suggest(name, known)}")
    if name in WITH_AUXILIARY_HEADS and not pretrained:
        options = {"init_weights": False, **options}
    with _fetching(f"torchvision:{name}", pretrained):
        network: nn.Module = models.get_model(
            name, weights="DEFAULT" if pretrained else None, **options
        )
    return network


@contextmanager
def _fetching(name: str, pretrained: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has errors of its own
        if pretrained and _is_offline(error):
            raise KdvizError(
                f"Cannot download the pretrained weights of {name} ({type(error).__name__}). "
                "They are fetched once and then kept: connect to the internet and try again."
            ) from None
        wanted = " with its pretrained weights" if pretrained else ""
        raise KdvizError(f"Cannot build {name}{wanted}: {error}") from None


def _is_offline(error: BaseException) -> bool:
    """Tell whether the error, or one that led to it, is a failure to reach a server."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if kinds & OFFLINE or type(error) is URLError:  # its subclass is a server's answer
        return True
    cause = error.__cause__ or error.__context__
    return cause is not None and _is_offline(cause)
