"""Grad-CAM (Selvaraju et al., ICCV 2017), for convolutional networks and vision transformers."""

import math
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from kdviz.errors import NoMapError
from kdviz.grid import Floats, cell_means
from kdviz.networks.graph import upstream
from kdviz.networks.layers import first_tensor
from kdviz.networks.readout import Readout, readout
from kdviz.networks.running import evaluating, run

LEAST_SIDE = 4  # positions. A coarser layer gives a wash that peaks in a corner


def grad_cam(model: nn.Module, image: Tensor) -> tuple[Floats, str]:
    """Give ReLU(Σ_k α_k A_k) for the predicted class, as each cell's mean, and the name of A.

    A is the last layer of at least 4 × 4 that no skip connection goes round, and α_k is the mean of
    ∂logit/∂A_k over its positions. Where only a class token is read, the last patch tokens have no
    gradient. A is then the last layer norm whose patches have one, the input of the last attention.
    """
    aspect, way = image.shape[1] / image.shape[2], readout(model, image[None])
    if not way.has_classes:
        raise NoMapError("Grad-CAM explains a class, and this network has none.")
    outputs: list[tuple[str, Tensor]] = []
    norms: list[tuple[str, Tensor]] = []

    def note(name: str, module: nn.Module, _: object, output: object) -> None:
        tensor = first_tensor(output)
        if tensor is None or not tensor.requires_grad:
            return
        if (grid := _as_grid(tensor, aspect)) is not None and min(grid.shape[2:]) >= LEAST_SIDE:
            outputs.append((name, tensor))
            if "Norm" in type(module).__name__:
                norms.append((name, tensor))

    with ExitStack() as hooks, evaluating(model), torch.enable_grad():
        for name, module in model.named_modules():
            hooks.enter_context(module.register_forward_hook(partial(note, name)))
        logits = class_logits(way, run(model, image[None].clone().requires_grad_()))
        if outputs and logits.requires_grad:
            logit = logits.max()
            whole = (output for output in reversed(outputs) if not _goes_round(logit, output[1]))
            for name, tensor in [next(whole, outputs[-1]), *reversed(norms)]:
                if (cam := _weighted(logit, tensor, aspect)) is not None:
                    pixels = functional.interpolate(cam, image.shape[1:], mode="bilinear")
                    return cell_means(pixels[0, 0].cpu().numpy()), name
    raise NoMapError("Grad-CAM needs a layer of at least 4 × 4 that the prediction depends on.")


def class_logits(way: Readout, output: object) -> Tensor:
    """Take one image's logits from a network's output. One with no classes has none.

    A lone logit for yes gets one for no. After a softmax, the logarithms stand in for the logits.
    """
    values = way.pick(output).flatten()
    if not way.has_classes:
        return values[:0]
    if way.applied:
        is_sigmoid = way.independent or len(values) == 1
        values = values.logit(1e-7) if is_sigmoid else values.clamp(min=1e-30).log()
    return torch.cat([-values, values]) if len(values) == 1 else values


def _goes_round(logit: Tensor, activation: Tensor) -> bool:
    """Tell whether any path from the image to the logit avoids the activation.

    The weights take no gradient here, so every path that autograd recorded starts at the image.
    """
    nodes = upstream(logit.grad_fn, past=lambda node: node is not activation.grad_fn)
    return any(hasattr(node, "variable") for node in nodes)


def _weighted(logit: Tensor, activation: Tensor, aspect: float) -> Tensor | None:
    """Give ReLU(Σ_k α_k A_k), or None if the logit does not depend on A's positions."""
    (gradient,) = torch.autograd.grad(logit, activation, retain_graph=True, allow_unused=True)
    grid = _as_grid(activation.detach(), aspect)
    slopes = None if gradient is None else _as_grid(gradient, aspect)
    if grid is None or slopes is None or not slopes.any():
        return None
    return (slopes.mean(dim=(2, 3), keepdim=True) * grid).sum(dim=1, keepdim=True).relu()


def _as_grid(tensor: Tensor, aspect: float) -> Tensor | None:
    """Arrange one image's activations as 1 × channels × height × width, if they have positions.

    `aspect` is the image's height over its width. Strides keep it to within rounding.
    """

    def fits(height: int, width: int) -> bool:
        return height == width if aspect == 1 else abs(height - aspect * width) <= max(1, aspect)

    match tensor.shape:
        case (1, _, height, width) if fits(height, width):
            return tensor if height * width > 1 else None
        case (1, height, width, _) if fits(height, width) and height * width > 1:
            return tensor.permute(0, 3, 1, 2)
        case (1, tokens, channels) | (tokens, 1, channels) if tokens >= 4 and channels > 1:
            width = max(1, math.floor(math.sqrt(tokens / aspect) + 1e-9))
            height = min(round(aspect * width), tokens // width)
            patches = tensor.reshape(tokens, channels)[-height * width :]  # class tokens come first
            return patches.T.reshape(1, channels, height, width)
    return None
