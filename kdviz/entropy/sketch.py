"""The first preview of a map with grain, from one pass and before the solver is set up."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kdviz.entropy.result import Request
from kdviz.entropy.schedule import solved_entropy
from kdviz.grid import GRID


def sketch(
    output_of: Callable[[Tensor], Tensor], images: Tensor, grain_sizes: Tensor, request: Request
) -> None:
    """Preview the slopes of one grain along one direction, blurred over neighbouring cells.

    A layer that has no map gets no sketch, and the solver then says why.
    """
    random = np.random.default_rng(request.seed)

    def noise_like(values: Tensor) -> Tensor:
        return torch.from_numpy(random.standard_normal(values.shape, np.float32)).to(values.device)

    grainy = (images + grain_sizes * noise_like(images)).requires_grad_()
    output = output_of(grainy).relu() if request.relu else output_of(grainy)
    if not (request.preview and output.requires_grad):
        return
    (gradient,) = torch.autograd.grad(output, grainy, noise_like(output))
    cells = functional.adaptive_avg_pool2d(gradient.square().sum(dim=1, keepdim=True).cpu(), GRID)
    slopes = functional.avg_pool2d(cells, 3, 1, 1, count_include_pad=False)
    maps = solved_entropy(slopes / slopes.mean(dim=(2, 3), keepdim=True), request.entropy_weight)
    if maps.isfinite().all():
        request.preview(maps[:, 0].numpy())
