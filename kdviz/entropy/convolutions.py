"""Two convolutions that a CPU does quicker than PyTorch's, for weights that stay fixed.

Both give PyTorch's values and input gradients, to float32 rounding.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Convolution = Callable[[Tensor], Tensor]

# Winograd's F(4, 3), at the points 0, ±1, ±2 and ∞: four outputs from six products, not twelve.
INPUTS = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
WEIGHTS_24THS = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
OUTPUTS = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
FEWEST_CHANNELS, SMALLEST_SIDE = 128, 7  # below these, the transforms cost what the products save
TILE_VALUES = 2**20  # worked on at once, so that they stay in the cache


def quickest(conv: nn.Conv2d, weight: Tensor, bias: Tensor | None, side: int) -> Convolution:
    """`conv` with another weight and bias, for inputs whose shorter side is `side`."""
    weight = weight.contiguous(memory_format=torch.channels_last)

    def direct(x: Tensor) -> Tensor:
        return functional.conv2d(
            x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups
        )

    if weight.device.type != "cpu" or conv.groups != 1 or conv.dilation != (1, 1):
        return direct
    if (
        (conv.kernel_size, conv.stride, conv.padding) == ((3, 3), (1, 1), (1, 1))
        and min(weight.shape[:2]) >= FEWEST_CHANNELS
        and side >= SMALLEST_SIDE
    ):
        return winograd(weight, bias)
    if conv.in_channels <= 4 and conv.stride == (2, 2) and not isinstance(conv.padding, str):
        return stem(direct, weight, conv.padding)
    return direct


def winograd(weight: Tensor, bias: Tensor | None) -> Convolution:
    """A 3 × 3 convolution with padding 1, by Lavin and Gray's algorithm on 4 × 4 tiles."""
    into, scale, back = map(weight.new_tensor, (INPUTS, WEIGHTS_24THS, OUTPUTS))
    taps = weight.permute(3, 2, 1, 0).reshape(9, -1)
    products = (torch.kron(scale, scale) / 24**2 @ taps).view(36, weight.shape[1], -1)

    def forward(x: Tensor) -> Tensor:
        y = _tiled(x, into, products, back)
        return y if bias is None else y.add_(bias[:, None, None])

    # The gradient is the convolution with the kernel turned round. Turning each tile does the same.
    turned = into.flip(1), products.mT, back.flip(0)
    return lambda x: _Linear.apply(x, forward, lambda gradient: _tiled(gradient, *turned))


def _tiled(x: Tensor, into: Tensor, products: Tensor, back: Tensor) -> Tensor:
    count, channels, height, width = x.shape
    rows, columns, outputs = -(-height // 4), -(-width // 4), products.shape[2]
    y = x.new_empty(count, rows, 4, columns, 4, outputs)
    at_once = max(1, max(TILE_VALUES, products.numel()) // (36 * rows * columns * channels))
    for part, place in zip(x.split(at_once), y.split(at_once), strict=True):
        margins = (0, 0, 1, 4 * columns + 1 - width, 1, 4 * rows + 1 - height)
        padded = functional.pad(part.permute(0, 2, 3, 1), margins)
        # Down the tiles and then across them, and after the products the other way round.
        down = into @ padded.unfold(1, 6, 4).movedim(-1, 0).reshape(6, -1)
        tiles = down.view(6, -1, 4 * columns + 2, channels).unfold(2, 6, 4)
        spectra = (into @ tiles.movedim(-1, 0).reshape(6, -1)).view(36, -1, channels)
        sums = back @ (back @ (spectra @ products).view(6, -1)).view(4, 6, -1)
        place.copy_(sums.view(4, 4, -1, rows, columns, outputs).permute(2, 3, 1, 4, 0, 5))
    whole = y.view(count, 4 * rows, 4 * columns, outputs)[:, :height, :width].permute(0, 3, 1, 2)
    return whole.contiguous(memory_format=torch.channels_last).detach()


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
