"""What a solver returns. Reading it needs no PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass

from kdviz.grid import Floats

# Raise a method's version with any change that moves its maps. Stored maps record it.
SOLVER_VERSIONS = {"fast": 1, "reference": 1, "converged": 1}

Progress = Callable[[float], None]


def span(progress: Progress, begin: float, end: float) -> Progress:
    """The progress of one stage, reported as part of the whole."""
    return lambda fraction: progress(begin + (end - begin) * fraction)


@dataclass(frozen=True, eq=False)
class EntropyMap:
    """Where a layer keeps information about an image.

    entropy: 16 × 16, in nats. A low cell bears little noise, so its information is kept.
    error: the estimated RMS distance from the method's exact map, in nats.
    reached: whether the mean entropy got to −2.8, or for `converged` D to its bound. If not,
        the map does not compare with others.
    passes: the work spent, in forward-and-backward passes of one image.
    method, solver: the method and its version.
    """

    entropy: Floats
    error: float
    reached: bool
    passes: float
    method: str
    solver: int
