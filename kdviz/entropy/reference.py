"""The `reference` solver: the published schedule, literally, on the network as it is."""

from functools import partial
from itertools import count

import numpy as np
from torch import Tensor

from kdviz.entropy.batches import AsyncStatus, to_device
from kdviz.entropy.probe import Counts, Draws, Probe
from kdviz.entropy.result import EntropyMap, Request, maps_of
from kdviz.entropy.schedule import Schedule, entropy, per_image, sampling_error
from kdviz.entropy.start import FIRST, starting_sigma

SAMPLES = 96
LEVEL = 0.004  # nats by which two runs' means differ, as each stops on a whole step


def solve(probe: Probe, request: Request, per_step: Counts | None = None) -> list[EntropyMap]:
    """`per_step` gives each image another number of samples. One with none is left unsolved."""
    per_step = SAMPLES * probe.everyone if per_step is None else per_step
    schedule = Schedule(request.entropy_weight, to_device(per_step > 0, probe.device))
    status = AsyncStatus(schedule.status())
    probe.report = lambda: request.progress(float(status.latest[1].mean()))
    counts = np.where(per_step > 0, SAMPLES, 1)
    squares = probe.changes((FIRST,), starting_sigma(probe), counts, squared=True)
    probe.require_moved(squares.mean(dim=1).cpu().numpy())
    delta2 = per_image(probe.bootstrap_means((FIRST,), squares, counts))
    for step in count():
        probe.require_finite(status.latest)
        if not (counts := per_step * (status.latest[0] == 0)).any():
            break
        sigma = schedule.sigma[:, :1]
        samples = probe.for_samples(
            (step,), counts, partial(_by_sigma, probe, sigma[:, 0]), passes=1
        )
        by_sigma = probe.bootstrap_means((step,), samples, counts)
        schedule.step(by_sigma / (2 * sigma * delta2), ~schedule.done)
        if request.on_step:
            request.on_step(schedule.sigma[:, 0].cpu().numpy())
        status.post(schedule.status())
    replicates = entropy(schedule.nearest)
    results = (replicates[:, 0], sampling_error(replicates), schedule.reached)
    maps, errors, reached = (values.cpu().numpy() for values in results)
    return maps_of(request, maps, np.hypot(errors, LEVEL), reached, probe.passes)


def _by_sigma(probe: Probe, sigma: Tensor, d: Draws) -> Tensor:
    """The derivative of ‖f(x + σ ε) − f(x)‖² by each cell's σ."""
    noise = (probe.pixels(sigma[d.owners]) * d.epsilon).requires_grad_()
    change = probe.change(d, noise)
    return probe.cells(probe.gradient(change, noise, 2 * change.detach()) * d.epsilon)
