"""The paper's six metrics, and which way it expects each to go."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kdviz import dynamics
from kdviz.dynamics import defined_mean
from kdviz.findings.curves import Curves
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

    `without_ratio` photos have no concept, and are left out of λ. Those that never had a foreground
    concept are left out of ρ and of the peaks, and counted in `without_rho` and `without_peak`.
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
    without_peak: int


def by_photo(c: Curves) -> dict[str, Floats]:
    """For each metric, the value of each photo that it is a statistic of, or NaN."""
    last = {name: getattr(c, name)[:, -1] for name in ("n_fg", "n_bg", "ratio", "rho")}
    return last | {"d_mean": c.peak_distance, "d_std": c.peak_distance}


def metrics(c: Curves) -> Metrics:
    values = by_photo(c)
    defined = {name: int(np.isfinite(column).sum()) for name, column in values.items()}
    followed = int(np.isfinite(c.n_fg).all(axis=1).sum()) if len(c.epochs) > 1 else 0
    return Metrics(
        **{name: float(metric.statistic(values[name])) for name, metric in METRICS.items()},
        photos=defined["n_fg"],
        without_ratio=defined["n_fg"] - defined["ratio"],
        without_rho=followed - defined["rho"],
        without_peak=followed - int(c.has_peak.sum()),
    )
