"""Quicker convolutions on a CPU, for fixed weights.

They give PyTorch's values and input gradients, to float32 rounding.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from kdviz.networks.devices import layout_on

Convolution = Callable[[Tensor], Tensor]


def quickest(conv: nn.Conv2d, weight: Tensor, bias: Tensor | None) -> Convolution:
    """Give `conv` with another weight and bias."""
    weight = weight.contiguous(memory_format=layout_on(weight.device))

    def direct(x: Tensor) -> Tensor:
        return functional.conv2d(
            x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups
        )

    if weight.device.type != "cpu" or conv.groups != 1 or conv.dilation != (1, 1):
        return direct
    if (conv.kernel_size, conv.stride, conv.padding) == ((1, 1), (1, 1), (0, 0)):
        return pointwise(weight.flatten(1), bias)
    is_strided = conv.stride[0] == conv.stride[1] > 1
    if conv.in_channels <= 4 and is_strided and not isinstance(conv.padding, str):
        return stem(direct, weight, conv.padding, conv.stride[0])
    return direct


def pointwise(matrix: Tensor, bias: Tensor | None) -> Convolution:
    """Run a 1 × 1 convolution as one matrix product. On one thread PyTorch takes image by image."""

    def product(x: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        # Detached, or the result would count as a view, which nothing may change in place.
        return functional.linear(x.movedim(-3, -1), matrix, bias).movedim(-1, -3).detach()

    return lambda x: _Linear.apply(
        x,
        lambda x: product(x, matrix, bias),
        lambda gradient: product(gradient, matrix.T.to(gradient.dtype), None),
    )


def stem(direct: Convolution, weight: Tensor, padding: tuple[int, ...], stride: int) -> Convolution:
    """Speed up a strided first convolution, whose gradient has too few channels to fill a vector.

    Taking the pixels of each stride × stride block as channels gives stride² times as many.
    """
    whole = functional.pad(weight, (0, -weight.shape[3] % stride, 0, -weight.shape[2] % stride))
    blocks = functional.pixel_unshuffle(whole, stride).transpose(0, 1).flip(2, 3)
    blocks = blocks.contiguous(memory_format=torch.channels_last)
    reach = (blocks.shape[2] - 1, blocks.shape[3] - 1)

    def convolve(x: Tensor) -> Tensor:
        (top, left), (height, width) = padding, x.shape[-2:]

        def backward(gradient: Tensor) -> Tensor:
            narrow = functional.conv2d(gradient, blocks.to(gradient.dtype), padding=reach)
            wide = functional.pixel_shuffle(narrow, stride)
            right, bottom = left + width - wide.shape[-1], top + height - wide.shape[-2]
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
