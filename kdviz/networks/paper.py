"""The paper's seven networks, each a flat `nn.Sequential` that ends in fc1, fc2 and fc3."""

from collections import OrderedDict

import torch
from torch import nn
from torchvision import models

from kdviz.data.images import InputSize, sides, size_words
from kdviz.errors import KdvizError

PLAIN_WIDTH, RESNET_WIDTH = 4096, 2048


def paper_network(name: str, classes: int, size: InputSize) -> nn.Sequential:
    """In AlexNet and VGG the last feature map goes whole into fc1, which so depends on `size`."""
    with torch.device("meta"):  # torchvision's own classifier is large, and not wanted
        source = models.get_model(name)
        if name.startswith("resnet"):
            trunk = nn.Sequential(OrderedDict(list(source.named_children())[:-2]))
            layers = OrderedDict(backbone=trunk, conv1=_convolution(), conv2=_convolution())
            layers |= {"pool": nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())}
            inputs = width = RESNET_WIDTH
        else:
            layers = OrderedDict(backbone=source.features, flatten=nn.Sequential(nn.Flatten()))
            try:
                inputs, width = (
                    source.features(torch.empty(1, 3, *sides(size))).numel(),
                    PLAIN_WIDTH,
                )
            except RuntimeError:
                raise KdvizError(f"{name} needs a larger input than {size_words(size)}.") from None
        head = OrderedDict(
            fc1=nn.Linear(inputs, width),
            relu1=nn.ReLU(),
            dropout1=nn.Dropout(),
            fc2=nn.Linear(width, width),
            relu2=nn.ReLU(),
            dropout2=nn.Dropout(),
            fc3=nn.Linear(width, classes),
        )
        network = nn.Sequential(OrderedDict([*layers.items(), *head.items()]))
    return network.to_empty(device="cpu").apply(_initialise)


def load_imagenet(network: nn.Sequential, pretrained: nn.Module) -> None:
    """Take the convolutions, and those of fc1 and fc2 that the pretrained network has too."""
    trunk = network.get_submodule("backbone")
    if hasattr(pretrained, "features"):
        trunk.load_state_dict(pretrained.get_submodule("features").state_dict())
        theirs = [m for m in pretrained.modules() if isinstance(m, nn.Linear)]
        if theirs[0].weight.shape == network.get_parameter("fc1.weight").shape:
            for name, layer in zip(("fc1", "fc2"), theirs, strict=False):
                network.get_submodule(name).load_state_dict(layer.state_dict())
    else:
        state = pretrained.state_dict()
        trunk.load_state_dict({key: state[key] for key in trunk.state_dict()})


def _convolution() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(RESNET_WIDTH, RESNET_WIDTH, 3, padding=1, bias=False),
        nn.BatchNorm2d(RESNET_WIDTH),
        nn.ReLU(),
    )


def _initialise(module: nn.Module) -> None:
    """He's initialisation, without which networks that lack batch norm barely start to learn."""
    if isinstance(module, nn.Conv2d):
        nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
        if module.bias is not None:
            nn.init.zeros_(module.bias)
    elif isinstance(module, nn.Linear | nn.BatchNorm2d):
        module.reset_parameters()
