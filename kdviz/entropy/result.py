"""What a solver is asked for, and what it returns. Reading it needs no PyTorch."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kdviz.entropy.display import map_html
from kdviz.errors import KdvizError
from kdviz.grid import Cells, Floats

# Raise a solver's version with any change that moves its maps. Stored maps record it.
CLOSED_FORM = "closed form"  # which `fast` uses with grain
SOLVER_VERSIONS = {"fast": 2, CLOSED_FORM: 3, "reference": 2, "converged": 2}
GAUSSIAN = 0.5 * math.log(2 * math.pi * math.e)  # H − ln σ
TOLERANCE = 0.04  # nats RMS of sampling error, above which `fast` spends more
ROUGH = 0.06  # enough for a map that is only set against a quite different one
GRAIN, MOST_GRAIN = 0.5, 2.0  # the grain to use, and the most that leaves anything of a photo
WITH_GRAIN, AS_PUBLISHED = "With grain", "As published"
LEAST_CONTRAST = 0.4  # so that a dark photo's grain is still far larger than the noise

Progress = Callable[[float], None]
Preview = Callable[[Floats], None]  # gets the best guess so far, images × 16 × 16


def ignore_progress(_: float) -> None:
    """Progress that nobody follows."""


@dataclass(frozen=True)
class Request:
    """`entropy_map` explains the settings. Only `fast` takes a tolerance and gives previews."""

    solver: str = "fast"
    seed: int = 0
    entropy_weight: float = 6
    relu: bool = False
    tolerance: float = TOLERANCE
    grain: float = 0.0
    progress: Progress = ignore_progress
    preview: Preview | None = None
    on_step: Preview | None = None  # gets σ after each step of the first run

    @property
    def algorithm(self) -> str:
        return CLOSED_FORM if self.solver == "fast" and self.grain else self.solver

    @property
    def version(self) -> int:
        return SOLVER_VERSIONS[self.algorithm]


def require_grain(grain: float) -> float:
    if not 0 <= grain <= MOST_GRAIN:
        raise KdvizError(
            f"The grain must lie between 0 and {MOST_GRAIN:g}, not {grain}. "
            f"{GRAIN} is the value to use, and 0 gives the paper's map."
        )
    return float(grain)


def grain_words(grain: float) -> str:
    """Which kind of map a figure or a table shows."""
    return f"with grain {grain:g}" if grain else "as published"


def grain_kind(grain: float) -> str:
    """The label of the switch, which is also its value in an address."""
    return WITH_GRAIN if grain else AS_PUBLISHED


def span(progress: Progress, begin: float, end: float) -> Progress:
    """The progress of one stage, reported as part of the whole."""
    return lambda fraction: progress(begin + (end - begin) * fraction)


@dataclass(frozen=True, eq=False)
class EntropyMap:
    """Where a layer keeps information about an image.

    entropy: 16 × 16, in nats. A low cell bears little noise, so its information is kept.
    error: the estimated RMS distance from the solver's exact map, in nats.
    reached: whether the mean entropy got to −2.8, or for `converged` D to its bound. If not,
        the map does not compare with others.
    passes: the work spent, in forward-and-backward passes of one image.
    method, solver: the solver's name and its version.
    """

    entropy: Floats
    error: float
    reached: bool
    passes: float
    method: str
    solver: int

    def _repr_html_(self) -> str:
        return map_html(self.entropy, self.method, self.error, self.reached)


def maps_of(
    request: Request, entropy: Floats, errors: Floats, reached: Cells, passes: Floats
) -> list[EntropyMap]:
    """One map for each row of the arrays."""
    return [
        EntropyMap(h.astype(float), float(e), bool(r), float(p), request.solver, request.version)
        for h, e, r, p in zip(entropy, errors, reached, passes, strict=True)
    ]


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def require_effect(request: Request) -> Request:
    """Refuse a setting that was changed, and that the solver does not take."""
    unused = {
        "tolerance": request.solver in ("reference", "converged")
        and request.tolerance != TOLERANCE,
        "entropy weight": request.solver == "converged"
        and request.entropy_weight != Request().entropy_weight,
    }
    for name in filter(unused.get, unused):
        raise KdvizError(
            f"The method {request.solver} takes no {name}, so that has no effect. Leave it out."
        )
    return request
