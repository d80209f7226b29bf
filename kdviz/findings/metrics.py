"""The paper's six metrics, and which way it expects each to go."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kdviz import dynamics
from kdviz.findings.curves import Curves, defined_mean
from kdviz.grid import Floats


@dataclass(frozen=True)
class Metric:
    """`statistic` takes one value a photo, along the first axis.

    `expected` is the sign that the paper's hypothesis gives to student minus baseline.
    """

    symbol: str
    words: str
    hypothesis: int
    expected: int
    statistic: Callable[[Floats], Floats]


METRICS = {
    "n_fg": Metric("N_fg", "concepts on the object", 1, +1, defined_mean),
    "n_bg": Metric("N_bg", "concepts off the object", 1, -1, defined_mean),
    "ratio": Metric("λ", "share on the object", 1, +1, defined_mean),
    "d_mean": Metric("D_mean", "distance at the peak", 2, -1, dynamics.d_mean),
    "d_std": Metric("D_std", "variance of that distance", 2, -1, dynamics.d_std),
    "rho": Metric("ρ", "share kept to the end", 3, +1, defined_mean),
}
HYPOTHESES = {
    1: "The student learns more of the object",
    2: "The student learns concepts together",
    3: "The student takes fewer detours",
}


@dataclass(frozen=True)
class Metrics:
    """N_fg, N_bg, λ and ρ at the last epoch, and D_mean and D_std, over `photos` photos.

    A photo with no concept is left out of λ, and one that never had a foreground concept out of ρ.
    """

    n_fg: float
    n_bg: float
    ratio: float
    d_mean: float
    d_std: float
    rho: float
    photos: int
    without_ratio: int
    without_rho: int


def by_photo(c: Curves) -> dict[str, Floats]:
    """What each metric is a statistic of. Peaks come only from photos counted at every epoch."""
    whole = np.isfinite(c.n_fg).all(axis=1) & (len(c.epochs) > 1)
    peaks = c.distance[dynamics.peak(c.n_fg[whole])]
    last = {name: getattr(c, name)[:, -1] for name in ("n_fg", "n_bg", "ratio", "rho")}
    return last | {"d_mean": peaks, "d_std": peaks}


def metrics(c: Curves) -> Metrics:
    values = by_photo(c)
    photos = int(np.isfinite(values["n_fg"]).sum())
    return Metrics(
        **{
            name: float(metric.statistic(values[name])) if len(values[name]) else math.nan
            for name, metric in METRICS.items()
        },
        photos=photos,
        without_ratio=photos - int(np.isfinite(values["ratio"]).sum()),
        without_rho=len(values["d_mean"]) - int(np.isfinite(values["rho"]).sum()),
    )
