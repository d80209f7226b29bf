"""`entropy_map`: the way in to the solvers."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from kdviz.entropy import closed_form, converged, fast, reference
from kdviz.entropy.probe import probing
from kdviz.entropy.result import (
    CLOSED_FORM,
    GRAIN,
    TOLERANCE,
    EntropyMap,
    Progress,
    Request,
    ignore_progress,
    require_effect,
    require_grain,
    span,
)
from kdviz.errors import KdvizError, suggest
from kdviz.files.limits import INPUT_SIDE
from kdviz.grid import GRID
from kdviz.networks.devices import choose_device
from kdviz.networks.running import ROUNDING_OFF, quantisers

SOLVERS = {"fast": fast.solve, "reference": reference.solve, "converged": converged.solve}
TIGHTEST = 0.01


def entropy_map(
    model: nn.Module,
    image: torch.Tensor,
    layer: str,
    method: str = "fast",
    seed: int = 0,
    *,
    entropy_weight: float = 6,
    relu: bool = False,
    tolerance: float = TOLERANCE,
    grain: float = GRAIN,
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
    tolerance: the sampling error, in nats RMS, that "fast" works to get below.
    grain: measure on the photo with this much grain added, as a multiple of its contrast. This is
        kdviz's own addition, and finds the object far better than 0, which gives the paper's map.
    device: CUDA, MPS or the CPU, whichever is there first, unless one is named.
    progress: called with the fraction done, 0 to 1. An exception from it ends the work cleanly.
    """
    if not (isinstance(image, torch.Tensor) and image.ndim == 3 and image.is_floating_point()):
        raise KdvizError("The image must be one normalised float tensor, C × H × W.")
    request = Request(
        method, seed, entropy_weight, relu, tolerance, grain, progress or ignore_progress
    )
    require_effect(request)
    if quantisers(model):
        warnings.warn(ROUNDING_OFF, stacklevel=2)
    return entropy_maps(model, image[None], layer, request, choose_device(device))[0]


def entropy_maps(
    model: nn.Module,
    images: torch.Tensor,
    layer: str,
    request: Request,
    device: torch.device,
    names: Sequence[str] = (),
) -> list[EntropyMap]:
    """The maps of N × C × H × W images, which share their batches. One with no map stops all.

    With grain, each photo has noise of its own, which follows from its entry in `names`.
    """
    _check(images, request)
    solve = closed_form.solve if request.algorithm == CLOSED_FORM else SOLVERS[request.solver]
    size = 1 if request.solver == "converged" else len(images)
    maps: list[EntropyMap] = []
    for done in range(0, len(images), size):
        progress = span(request.progress, done / len(images), (done + size) / len(images))
        part, quick = slice(done, done + size), request.solver != "reference"
        with probing(model, images[part], layer, request, device, quick, names[part]) as probe:
            maps += solve(probe, replace(request, progress=progress))
    request.progress(1.0)
    return maps


def _check(images: torch.Tensor, request: Request) -> None:
    if request.solver not in SOLVERS:
        raise KdvizError(
            f"There is no method {request.solver!r}. {suggest(request.solver, SOLVERS)}"
        )
    if not GRID <= min(images.shape[2:]) <= max(images.shape[2:]) <= INPUT_SIDE:
        raise KdvizError(
            f"The image is {' × '.join(map(str, images.shape[1:]))}. It must be C × H × W, "
            f"with at least {GRID} pixels a side and at most {INPUT_SIDE}."
        )
    if not images.isfinite().all():
        raise KdvizError("The image has values that are not finite. Check its normalisation.")
    if not 0 < request.entropy_weight < math.inf:
        raise KdvizError(f"The entropy weight must be above 0, not {request.entropy_weight}.")
    require_grain(request.grain)
    if not 0 <= request.seed < 2**63:
        raise KdvizError(f"The seed must lie between 0 and 2⁶³ − 1, not {request.seed}.")
    if not TIGHTEST <= request.tolerance <= 1:
        raise KdvizError(
            f"The tolerance must lie between {TIGHTEST} and 1 nats, not {request.tolerance}. "
            "For less error than that, use the reference method."
        )
