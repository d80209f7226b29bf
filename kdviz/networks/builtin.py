"""The networks that `kdviz train` builds: a backbone under three fully connected layers.

Each is one flat `nn.Sequential`, so the trainer can cut it at any of its layers.
"""

from collections import OrderedDict
from typing import Any

import torch
from torch import nn

HEAD_WIDTH = 128
WIDTHS_ON_STEM = (64, 96)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            self.shortcut = nn.Sequential(
                nn.AvgPool2d(stride, ceil_mode=True),
                nn.Conv2d(inputs, outputs, 1, bias=False),
                nn.BatchNorm2d(outputs),
            )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        inner = torch.relu(self.bn1(self.conv1(x)))
        return torch.relu(self.bn2(self.conv2(inner)) + self.shortcut(x))


def small_resnet(classes: int) -> nn.Sequential:
    """0.65 M parameters. Its layers are named as in timm's ResNets, to line up with a teacher's."""
    backbone = OrderedDict(
        conv1=nn.Conv2d(3, 32, 7, stride=4, padding=3, bias=False),
        bn1=nn.BatchNorm2d(32),
        act1=nn.ReLU(),
        layer1=Residual(32, 32, 1),
        layer2=Residual(32, 64, 2),
        layer3=Residual(64, 96, 2),
        layer4=Residual(96, 160, 2),
        global_pool=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    )
    return _with_head(OrderedDict(backbone=nn.Sequential(backbone)), 160, classes)


def frozen_backbone(backbone: nn.Module, width: int, classes: int) -> nn.Sequential:
    """A head on a pretrained backbone."""
    return _frozen(_with_head(OrderedDict(backbone=backbone), width, classes))


def on_stem(stem: nn.Module, classes: int) -> nn.Sequential:
    """Two residual blocks and a head, on the first layers of a pretrained network."""
    with torch.no_grad():
        width = stem(torch.zeros(1, 3, 32, 32)).shape[1]
    lower, upper = WIDTHS_ON_STEM
    layers = OrderedDict(
        backbone=stem,
        block1=Residual(width, lower, 2),
        block2=Residual(lower, upper, 2),
        global_pool=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    )
    return _frozen(_with_head(layers, upper, classes))


def _frozen(network: nn.Sequential) -> nn.Sequential:
    """Its `backbone` does not learn, and is left out of its checkpoints."""
    backbone = network.get_submodule("backbone").requires_grad_(False)

    def leave_out(_: nn.Module, state: dict[str, Any], prefix: str, *__: object) -> None:
        for name in backbone.state_dict(prefix=f"{prefix}backbone."):
            del state[name]

    def put_back(_: nn.Module, state: dict[str, Any], prefix: str, *__: object) -> None:
        state.update(backbone.state_dict(prefix=f"{prefix}backbone."))

    network.register_state_dict_post_hook(leave_out)
    network.register_load_state_dict_pre_hook(put_back)
    return network


def _with_head(layers: OrderedDict[str, nn.Module], width: int, classes: int) -> nn.Sequential:
    return nn.Sequential(
        OrderedDict(
            layers,
            fc1=nn.Linear(width, HEAD_WIDTH),
            relu1=nn.ReLU(),
            dropout=nn.Dropout(0.2),
            fc2=nn.Linear(HEAD_WIDTH, HEAD_WIDTH),
            relu2=nn.ReLU(),
            fc3=nn.Linear(HEAD_WIDTH, classes),
        )
    )
