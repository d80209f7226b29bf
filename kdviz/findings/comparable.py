"""Whether networks' maps compare. Every verdict that is withheld is withheld for a reason here."""

from collections.abc import Iterator, Sequence

import numpy as np

from kdviz.errors import Problem, some
from kdviz.findings.metrics import METRICS
from kdviz.findings.stacks import Stack

PEAKS = ("d_mean", "d_std")
OVER_TRAINING = (*PEAKS, "rho")


def obstacles(stacks: Sequence[Stack]) -> dict[str, Problem]:
    """Return, for each metric that cannot be compared among these stacks, the first reason why."""
    causes = (
        (tuple(METRICS), _unlike_maps(stacks, slice(-1, None))),
        (OVER_TRAINING, _unlike_maps(stacks, slice(None))),
        (OVER_TRAINING, _unlike_epochs(stacks)),
        (PEAKS, _unlike_distances(stacks)),
    )
    found: dict[str, Problem] = {}
    for metrics, problems in causes:
        if problem := next(problems, None):
            found = dict.fromkeys(metrics, problem) | found
    return found


def _unlike_maps(stacks: Sequence[Stack], epochs: slice) -> Iterator[Problem]:
    """Name the maps at these epochs that are flagged, or from different versions of the solver."""
    for one in stacks:
        if (flagged := one.flagged[:, epochs]).any():
            name, photos = one.network.name, np.flatnonzero(flagged.any(axis=1))
            yield _problem(
                one,
                f"{flagged.sum():,} of the maps of {name} are flagged, on "
                f"{some((one.photos[row].name for row in photos), 3)}. They never reached their "
                "target, so they do not compare. Another layer may do better.",
            )
    versions = {version for one in stacks for version in np.unique(one.version[:, epochs])} - {0}
    if len(versions) > 1:
        yield _problem(
            stacks[0],
            f"These maps are from different versions of the solver ({some(sorted(versions))}), "
            "so they do not compare. `kdviz measure --refresh` renews them.",
        )


def _unlike_epochs(stacks: Sequence[Stack]) -> Iterator[Problem]:
    """ρ falls as more epochs are sampled, and a peak can only lie at a sampled one."""
    epochs = [(one.network.unit, [c.epoch for c in one.checkpoints]) for one in stacks]
    for one, own in zip(stacks, epochs, strict=True):
        if own != epochs[0]:
            yield _problem(
                one,
                f"{stacks[0].network.name} and {one.network.name} were measured at different "
                "epochs, so their ρ and peaks do not compare. Save all runs at the same epochs.",
            )


def _unlike_distances(stacks: Sequence[Stack]) -> Iterator[Problem]:
    """A distance that is summed in fewer strides cuts corners, and so comes out shorter."""

    def strides(one: Stack) -> Sequence[int | None]:
        seen = one.distances.epochs
        return seen[: seen.index(one.checkpoints[-1].epoch) + 1]

    for one in stacks:
        if strides(one) != strides(stacks[0]) and not one.convention.distance_by_step:
            yield _problem(
                one,
                f"The weight distances of {stacks[0].network.name} and {one.network.name} are "
                "summed over different checkpoints, so they do not compare. Save all runs at the "
                "same epochs, or use the Recorder.",
            )


def _problem(one: Stack, sentence: str) -> Problem:
    return Problem("not comparable", "network", one.network.name, sentence)
