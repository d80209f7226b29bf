"""Which axes of a layer's output are its images, channels and positions, and pooling the last."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, Node
from torch.nn import functional

from kdviz.networks.graph import operation, upstream
from kdviz.networks.layers import recording
from kdviz.networks.readout import traced
from kdviz.networks.running import evaluating, run

WIDEST = 2048  # values of a feature. A wider one with positions is averaged over neighbours
MOST_EXTRA_TOKENS = 8  # before the patches: for the class, for distillation, and registers
CHANNEL_AXES = {
    "Convolution": 1,
    "NativeGroupNorm": 1,
    "Addmm": -1,
    "Mm": -1,
    "NativeLayerNorm": -1,
}


@dataclass(frozen=True)
class Layout:
    """The axes of a layer's output. `channels` is None where it has no positions."""

    images: int
    channels: int | None

    def narrowed(self, output: Tensor, batch: Tensor) -> Tensor:
        """A copy of the output for `batch`, as images × at most about `WIDEST` values."""
        if self.channels is None:
            return output.movedim(self.images, 0).reshape(len(batch), -1).clone()
        values = output.movedim((self.images, self.channels), (0, 1))
        if len(values) > len(batch):  # each image is cut into windows
            values = values.unflatten(0, (len(batch), -1)).movedim(1, 2).flatten(2)
        elif values.ndim > 4:
            values = values.flatten(2)
        if values[0].numel() > WIDEST:
            values = _pooled(values, batch.shape[2] / batch.shape[3])
        return values.reshape(len(batch), -1).clone()


def _pooled(values: Tensor, aspect: float) -> Tensor:
    """Average images × channels × positions over neighbours. `aspect` is height over width."""
    places = max(1, WIDEST // values.shape[1])
    if values.ndim == 4:
        window = [-(-length // math.isqrt(places)) for length in values.shape[2:]]
        return functional.avg_pool2d(values, window, ceil_mode=True).flatten(2)
    tokens = values.shape[2]
    width = max(1, math.floor(math.sqrt(tokens / aspect) + 1e-9))
    extra = tokens - (height := round(aspect * width)) * width
    if not (height and 0 <= extra <= MOST_EXTRA_TOKENS):
        return functional.avg_pool1d(values, -(-tokens // places), ceil_mode=True)
    patches = _pooled(values[..., extra:].unflatten(2, (height, width)), aspect)
    return torch.cat([values[..., : min(extra, 1)], patches], dim=2)


def layouts(model: nn.Module, layers: list[str], image: Tensor) -> dict[str, Layout]:
    """The layout of each layer that gives something for each image. They stay with the model."""
    known: dict[str, Layout | None] = vars(model).setdefault("kdviz_layouts", {})
    if new := [layer for layer in layers if layer not in known]:
        with recording(model, new) as one:
            traced(model, image)
        with recording(model, new) as two, evaluating(model), torch.no_grad():
            run(model, image[[0, 0]])
        known |= {layer: _layout(one.get(layer), two.get(layer)) for layer in new}
    return {layer: layout for layer in layers if (layout := known[layer])}


def _layout(one: Tensor | None, two: Tensor | None) -> Layout | None:
    """Compare a layer's output for one image with that for two."""
    if one is None or two is None or one.ndim != two.ndim:
        return None
    grown = [axis for axis in range(one.ndim) if one.shape[axis] != two.shape[axis]]
    if len(grown) != 1:
        return None
    axes = [axis for axis in range(one.ndim) if axis != grown[0] and one.shape[axis] > 1]
    return Layout(grown[0], channel_axis(one, axes) if len(axes) > 1 else None)


def channel_axis(tensor: Tensor, axes: list[int]) -> int:
    """Which of these axes holds the channels of a tensor that autograd has recorded.

    The nearest convolution, linear layer or norm behind the tensor has channels on a known axis.
    The even and the odd slices of the tensor's channel axis depend on different ones of those,
    while slices of positions all depend on the same. With no record, PyTorch's order holds.
    """
    noise = torch.randn(tensor.shape, generator=torch.Generator().manual_seed(0)).to(tensor.device)

    def dependence(maker: Node, axis: int, parity: int) -> Tensor:
        slices = noise.clone()
        slices.movedim(axis, 0)[parity::2] = 0
        (gradient,) = torch.autograd.grad(tensor, [GradientEdge(maker, 0)], slices, True)
        return gradient.movedim(CHANNEL_AXES[operation(maker)], 0).flatten(1).square().sum(dim=1)

    for maker in filter(_has_channels, upstream(tensor.grad_fn)):
        both = torch.stack([dependence(maker, axis, parity) for axis in axes for parity in (0, 1)])
        both = both.unflatten(0, (len(axes), 2))
        overlaps = both.amin(dim=1).sum(dim=1) / both.amax(dim=1).sum(dim=1)
        if overlaps.isfinite().all():  # a residual branch that starts at zero has no effect
            return axes[int(overlaps.argmin())]
    return axes[0] if tensor.ndim == 4 else axes[-1]


def _has_channels(node: Node) -> bool:
    if (axis := CHANNEL_AXES.get(operation(node))) is None:
        return False
    is_over_channels = len(getattr(node, "_saved_normalized_shape", [0])) == 1
    return is_over_channels and bool(node._input_metadata[0].shape[axis] > 1)
