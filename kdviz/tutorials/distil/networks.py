"""The teacher and the learner of the Distil page. Each has a feature, and then class scores."""

from collections import OrderedDict
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn

from kdviz.tutorials.distil.fashion import CLASSES, SIDE, TEACHER

WIDTH = 64  # of both features, so that one can copy the other
MEAN, STD = 0.22, 0.33  # of the pixels, with their margin
FEATURE = "feature"


def inputs(pixels: NDArray[np.uint8]) -> Tensor:
    return (torch.from_numpy(pixels)[:, None] / 255 - MEAN) / STD


def new_teacher() -> nn.Sequential:
    def block(before: int, after: int) -> list[nn.Module]:
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)]

    layers = [*block(1, 16), *block(16, 32), *block(32, 64)]
    return _classifier(*layers, nn.Flatten(), nn.Linear(64 * (SIDE // 8) ** 2, WIDTH))


@cache
def teacher() -> nn.Sequential:
    network = new_teacher()
    network.load_state_dict(load_file(TEACHER))
    return network.eval().requires_grad_(False)


def new_learner(random: torch.Generator) -> nn.Sequential:
    """One hidden layer, with PyTorch's usual initial weights drawn from `random`."""
    network = _classifier(nn.Flatten(), nn.Linear(SIDE**2, WIDTH))
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            for values in layer.parameters():
                bound = layer.in_features**-0.5
                nn.init.uniform_(values, -bound, bound, generator=random)
    return network


def _classifier(*layers: nn.Module) -> nn.Sequential:
    parts = {FEATURE: nn.Sequential(*layers, nn.ReLU()), "scores": nn.Linear(WIDTH, len(CLASSES))}
    return nn.Sequential(OrderedDict(parts))
