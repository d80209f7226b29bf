"""The `reference` method: the published schedule, literally."""

import numpy as np

from kdviz.entropy.probe import Probe, portions
from kdviz.entropy.result import SOLVER_VERSIONS, EntropyMap, Progress
from kdviz.entropy.schedule import START, Schedule, by_track, entropy, sampling_error

SAMPLES = 96


def solve(probe: Probe, entropy_weight: float, progress: Progress) -> EntropyMap:
    schedule = Schedule(entropy_weight)
    start = probe.distortions(probe.changes(START, SAMPLES))
    delta2 = by_track(start, probe.resampler)[:, None, None]
    while not schedule.done:
        sigma = schedule.sigma[0]
        batches = []
        for count in portions(SAMPLES, probe.batch):
            progress(schedule.progress)
            epsilon = probe.noise(count)
            noise = (probe.pixels(sigma) * epsilon).requires_grad_()
            change = probe.change(noise)
            batches.append(
                probe.cells(probe.gradient(change, noise, 2 * change.detach()) * epsilon)
            )
        by_sigma = by_track(np.concatenate(batches), probe.resampler)  # the derivative of D by σ
        schedule.step(by_sigma / (2 * sigma * delta2))
    tracks = entropy(schedule.nearest)
    return EntropyMap(
        entropy=tracks[0],
        error=sampling_error(tracks),
        reached=schedule.reached,
        passes=probe.passes,
        method="reference",
        solver=SOLVER_VERSIONS["reference"],
    )
