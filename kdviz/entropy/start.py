"""What is learned at σ = 0.01: δ², and the ways in which the feature moves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kdviz.entropy.batches import to_device
from kdviz.entropy.probe import Counts, Draws, Probe, Stage
from kdviz.entropy.schedule import START, per_image
from kdviz.grid import GRID, Cells

DELTA_ERROR, NARROW_DELTA_ERROR = 0.08, 0.03  # the relative errors to which δ² is sampled
FIRST_SAMPLES, MOST_SAMPLES = 10, 256  # of δ²
NARROW_SAMPLES, SHIFTED_SAMPLES = 32, 24  # at least, since a few understate their own spread
NARROW = 0.45  # the relative spread of one sample of δ², as with ten equal axes
SHIFTED = 0.05  # of δ²
MAIN_AXES = 4
FIRST, AXES, MORE = range(100, 103)  # stages


@dataclass(frozen=True)
class Start:
    """squares: samples of ‖f(x + noise) − f(x)‖², images × samples.
    delta2: δ² for each image and replicate, shaped to divide images × replicates × 16 × 16.
    axes: for each image orthonormal rows, the directions in which the feature moves most.
    narrow: whether a few of those hold most of the movement. Errors then have heavy tails.
    shifted: whether a fair share of the movement is the same for all noise.
    """

    squares: Tensor
    delta2: Tensor
    axes: Tensor
    narrow: Cells
    shifted: Cells


def starting_sigma(probe: Probe) -> Tensor:
    return probe.images.new_full((len(probe.images), GRID, GRID), START)


def initial_estimate(probe: Probe) -> Start:
    counts = FIRST_SAMPLES * probe.everyone
    changes = probe.changes((FIRST,), starting_sigma(probe), counts)
    squares, first = changes.square().sum(dim=2), changes.cpu()
    delta2 = squares.mean(dim=1).cpu()
    centred = first - first.mean(dim=1, keepdim=True)
    # By the spread alone, since a constant offset may be the rounding of fused layers.
    probe.require_moved(centred.square().sum(dim=2).mean(dim=1).numpy())
    axes = torch.linalg.svd(centred, full_matrices=False).Vh[:, : FIRST_SAMPLES - 1]
    # Gaussian changes' squared norms vary by twice the mean square of their products in pairs.
    others = ~torch.eye(FIRST_SAMPLES, dtype=torch.bool)
    products = (centred @ centred.mT)[:, others]
    return Start(
        squares,
        per_image(probe.bootstrap_means((FIRST,), squares, counts)),
        axes.to(probe.device),
        narrow=(2 * (products / delta2[:, None]).square().mean(dim=1) > NARROW**2).numpy(),
        shifted=((first @ first.mT)[:, others].mean(dim=1) > SHIFTED * delta2).numpy(),
    )


def refine_delta2(probe: Probe, start: Start, tightness: float = 1) -> Start:
    """An error in δ² changes the contrast of the whole map, so it is sampled to a set precision."""
    goal = tightness * np.where(start.narrow, NARROW_DELTA_ERROR, DELTA_ERROR)
    draw = _with_control_variate(probe, start)
    rows = zip(start.squares.cpu().numpy(), start.narrow, strict=True)
    squares = [row[:0] if narrow else row for row, narrow in rows]

    fewest = np.select([start.narrow, start.shifted], [NARROW_SAMPLES, SHIFTED_SAMPLES])

    def lacking(row: np.ndarray, error: float, least: int) -> int:
        if len(row) < least:
            return least - len(row)
        needed = min(MOST_SAMPLES / tightness**2, (row.std(ddof=1) / row.mean() / error) ** 2)
        return max(8, len(row) // 4) if len(row) < needed else 0

    turn = 0
    while (more := np.array(list(map(lacking, squares, goal, fewest)))).any():
        drawn = draw((MORE, turn := turn + 1), more).cpu().numpy()
        probe.require_finite(drawn)
        squares = [
            np.append(row, new[:n]) for row, new, n in zip(squares, drawn, more, strict=True)
        ]
    counts = np.array([len(row) for row in squares])
    padded = to_device(
        np.stack([np.pad(r, (0, counts.max() - len(r))) for r in squares]), probe.device
    )
    return replace(
        start, squares=padded, delta2=per_image(probe.bootstrap_means((MORE,), padded, counts))
    )


def _with_control_variate(probe: Probe, start: Start) -> Callable[[Stage, Counts], Tensor]:
    """Draws values whose mean is δ², and which for a narrow feature vary far less than plain ones.

    With G the gradients of the feature along its main axes, ‖G n‖² follows ‖f(x + n) − f(x)‖²
    closely, and its mean is known to be σ² ‖G‖², however poor a guess G is: a control variate.
    """
    if not start.narrow.any():
        return lambda stage, counts: probe.changes(stage, starting_sigma(probe), counts, True)

    def along_axes(d: Draws) -> Tensor:
        noise = (START * torch.cat([d.epsilon, -d.epsilon])).requires_grad_()
        change = probe.change(d, noise)
        both = probe.gradient(change, noise, start.axes[d.owners, d.slots].repeat(2, 1))
        return both.reshape(2, len(d.owners), -1).mean(dim=0)

    counts = min(MAIN_AXES, start.axes.shape[1]) * start.narrow
    gradients = START * probe.for_samples((AXES,), counts, along_axes, passes=2, width=2)
    known_mean = gradients.square().sum(dim=(1, 2))

    def controlled(d: Draws) -> Tensor:
        linear = (gradients[d.owners] @ d.epsilon.flatten(1)[..., None]).square().sum(dim=(1, 2))
        plain = probe.change(d, START * d.epsilon).square().sum(dim=1)
        return plain - linear + known_mean[d.owners]

    return lambda stage, counts: probe.for_samples(stage, counts, controlled, passes=0.5)
