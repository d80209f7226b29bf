"""`entropy_map`: the way in to the solvers."""

import math

import torch
from torch import nn

from kdviz.entropy import converged, fast, reference
from kdviz.entropy.probe import probing
from kdviz.entropy.result import EntropyMap, Progress
from kdviz.errors import KdvizError, suggest
from kdviz.grid import GRID
from kdviz.networks.devices import choose_device

SOLVERS = {"fast": fast.solve, "reference": reference.solve, "converged": converged.solve}


def entropy_map(
    model: nn.Module,
    image: torch.Tensor,
    layer: str,
    method: str = "fast",
    seed: int = 0,
    *,
    entropy_weight: float = 6,
    relu: bool = False,
    device: str | torch.device | None = None,
    progress: Progress | None = None,
) -> EntropyMap:
    """Measure how much noise each cell of a 16 × 16 grid bears before a layer's output moves.

    model: any module. It is measured in eval mode and float32, and left as it was.
    image: a normalised float tensor, C × H × W.
    layer: a name from `model.named_modules()`. Of a module that runs twice, the last call counts;
        of a tuple or dict, the first float tensor.
    method: "fast"; "reference" for the published schedule step by step; or "converged" for the
        paper's equation 1 solved to the end, which is another map and takes no κ.
    entropy_weight: κ, the weight of entropy against the feature's movement.
    relu: put a ReLU on the layer's output first, as the paper's authors do.
    device: CUDA, MPS or the CPU, whichever is there first, unless one is named.
    progress: called with the fraction done, 0 to 1. An exception from it ends the work cleanly.
    """
    if method not in SOLVERS:
        raise KdvizError(f"There is no method {method!r}. {suggest(method, SOLVERS)}")
    if not (isinstance(image, torch.Tensor) and image.ndim == 3 and image.is_floating_point()):
        raise KdvizError("The image must be one normalised float tensor, C × H × W.")
    if min(image.shape[1:]) < GRID:
        raise KdvizError(
            f"The image is {' × '.join(map(str, image.shape))}. "
            f"It must be C × H × W, with at least {GRID} pixels a side."
        )
    if not image.isfinite().all():
        raise KdvizError("The image has values that are not finite. Check its normalisation.")
    if not 0 < entropy_weight < math.inf:
        raise KdvizError(f"The entropy weight must be above 0, not {entropy_weight}.")
    if not 0 <= seed < 2**63:
        raise KdvizError(f"The seed must lie between 0 and 2⁶³ − 1, not {seed}.")
    report = progress or (lambda _: None)
    with probing(model, image, layer, relu, seed, choose_device(device)) as probe:
        result = SOLVERS[method](probe, entropy_weight, report)
    report(1.0)
    return result
