"""A quicker input gradient for a network's first convolution on a CPU, for fixed weights.

It gives PyTorch's values and input gradients, to float32 rounding.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Convolution = Callable[[Tensor], Tensor]


def quickest(conv: nn.Conv2d, weight: Tensor, bias: Tensor | None) -> Convolution:
    """`conv` with another weight and bias."""
    weight = weight.contiguous(memory_format=torch.channels_last)

    def direct(x: Tensor) -> Tensor:
        return functional.conv2d(
            x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups
        )

    if weight.device.type != "cpu" or conv.groups != 1 or conv.dilation != (1, 1):
        return direct
    if conv.in_channels <= 4 and conv.stride == (2, 2) and not isinstance(conv.padding, str):
        return stem(direct, weight, conv.padding)
    return direct


def stem(direct: Convolution, weight: Tensor, padding: tuple[int, ...]) -> Convolution:
    """A first convolution of stride 2, whose gradient has too few channels to fill a vector.

    Taking the four pixels of each 2 × 2 block as channels gives four times as many.
    """
    even = functional.pad(weight, (0, weight.shape[3] % 2, 0, weight.shape[2] % 2))
    blocks = functional.pixel_unshuffle(even, 2).transpose(0, 1).flip(2, 3)
    blocks = blocks.contiguous(memory_format=torch.channels_last)
    reach = (blocks.shape[2] - 1, blocks.shape[3] - 1)

    def convolve(x: Tensor) -> Tensor:
        (top, left), (height, width) = padding, x.shape[2:]

        def backward(gradient: Tensor) -> Tensor:
            wide = functional.pixel_shuffle(functional.conv2d(gradient, blocks, padding=reach), 2)
            right, bottom = left + width - wide.shape[3], top + height - wide.shape[2]
            return functional.pad(wide, (-left, right, -top, bottom))

        return _Linear.apply(x, direct, backward)

    return convolve


class _Linear(torch.autograd.Function):
    """An affine map with its transpose given. It keeps no activation."""

    apply: Callable[[Tensor, Convolution, Convolution], Tensor]

    @staticmethod
    def forward(context: Any, x: Tensor, forward: Convolution, backward: Convolution) -> Tensor:
        context.transpose = backward
        return forward(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transpose(*gradients), None, None
