"""Grad-CAM (Selvaraju et al., ICCV 2017), for convolutional networks and vision transformers."""

import math
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn import functional

from kdviz.errors import NoMapError
from kdviz.grid import Floats, cell_means
from kdviz.networks.layers import evaluating, first_tensor, run
from kdviz.networks.readout import readout


def grad_cam(model: nn.Module, image: Tensor) -> Floats:
    """ReLU(Σ_k α_k A_k) for the predicted class, as the mean over each of the 16 × 16 cells.

    A is the last layer that has positions, and α_k is the mean over them of ∂logit/∂A_k. Where
    only a class token is read, the last patch tokens have no gradient. A is then the last layer
    norm whose patches have one, the input of the last attention.
    """
    outputs: list[tuple[nn.Module, Tensor]] = []
    aspect, applied = image.shape[1] / image.shape[2], readout(model, image[None]).applied

    def note(module: nn.Module, _: object, output: object) -> None:
        tensor = first_tensor(output)
        if tensor is not None and tensor.requires_grad and _as_grid(tensor, aspect) is not None:
            outputs.append((module, tensor))

    with ExitStack() as hooks, evaluating(model), torch.enable_grad():
        for module in model.modules():
            hooks.enter_context(module.register_forward_hook(note))
        logits = first_tensor(run(model, image[None].clone().requires_grad_()))
        if logits is not None and applied:
            logits = logits.logit(1e-7) if logits.numel() == 1 else logits
        norms = [tensor for module, tensor in outputs if "Norm" in type(module).__name__]
        for tensor in [outputs[-1][1], *reversed(norms)] if outputs else []:
            grid, gradient = _as_grid(tensor.detach(), aspect), _gradient(logits, tensor, aspect)
            if grid is not None and gradient is not None and gradient.any():
                weighted = gradient.mean(dim=(2, 3), keepdim=True) * grid
                cam = weighted.sum(dim=1, keepdim=True).relu()
                pixels = functional.interpolate(cam, image.shape[1:], mode="bilinear")
                return cell_means(pixels[0, 0].cpu().numpy())
    raise NoMapError("Grad-CAM needs a layer with positions that the prediction depends on.")


def _gradient(logits: Tensor | None, activation: Tensor, aspect: float) -> Tensor | None:
    """Of the predicted class's logit, as a grid. A lone logit stands for yes, or below 0 for no."""
    if logits is None or not logits.requires_grad:
        return None
    score = logits.abs().sum() if logits.numel() == 1 else logits.max()
    (gradient,) = torch.autograd.grad(score, activation, retain_graph=True, allow_unused=True)
    return None if gradient is None else _as_grid(gradient, aspect)


def _as_grid(tensor: Tensor, aspect: float) -> Tensor | None:
    """One image's activations as 1 × channels × height × width, if they have positions.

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
