"""How sure a difference between student and baseline is, and what it says of a hypothesis."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from kdviz.errors import listed
from kdviz.findings.metrics import METRICS, Metric
from kdviz.grid import Floats

Verdict = Literal["supported", "contradicted", "not settled", "mixed", "no data"]

RESAMPLES, FEWEST_RESAMPLES = 2000, 400  # the fewest still give an interval's width to 4%
DRAWS = 10**6  # of photos in all, which large studies reach with fewer resamples
FEWEST_PHOTOS = 5


@dataclass(frozen=True)
class Difference:
    """Student minus baseline with its 95% interval. Each is NaN where it cannot be had."""

    difference: float
    low: float
    high: float
    verdict: Verdict


def difference(metric: Metric, student: Floats, baseline: Floats) -> Difference:
    """Both arrays have one value a photo, for the same photos.

    Every resample draws the same photos for both networks and computes the metric anew. The
    interval is the resamples' spread, widened by Student's t: their plain percentiles claim
    too many differences on the 20 to 50 photos of a study.
    """
    observed = float(metric.statistic(student) - metric.statistic(baseline))
    photos = int(min(np.isfinite(student).sum(), np.isfinite(baseline).sum()))
    if photos < FEWEST_PHOTOS:
        return Difference(observed, math.nan, math.nan, "not settled" if photos else "no data")
    resamples = np.clip(DRAWS // len(student), FEWEST_RESAMPLES, RESAMPLES)
    drawn = np.random.default_rng(0).integers(len(student), size=(len(student), resamples))
    resampled = metric.statistic(student[drawn]) - metric.statistic(baseline[drawn])
    error = float(np.nanstd(resampled)) * math.sqrt(photos / (photos - 1))
    reach = float(stdtrit(photos - 1, 0.975)) * error
    verdict: Verdict = "not settled"
    if abs(observed) > max(reach, 1e-12):
        verdict = "supported" if observed * metric.expected > 0 else "contradicted"
    return Difference(observed, observed - reach, observed + reach, verdict)


def hypothesis(
    number: int, differences: Mapping[str, Difference], why_no_data: str = ""
) -> tuple[Verdict, str]:
    """Its metrics' common verdict, or else `mixed`; and in words how each of them came out."""
    symbols: dict[Verdict, list[str]] = {}
    for name, metric in METRICS.items():
        if metric.hypothesis == number:
            symbols.setdefault(differences[name].verdict, []).append(metric.symbol)
    how = "; ".join(f"{verdict} on {listed(names)}" for verdict, names in symbols.items())
    how = f"{how[0].upper()}{how[1:]}."
    if list(symbols) == ["no data"]:
        how = why_no_data or how
    elif "no data" in symbols:
        how = f"{how} {why_no_data}".strip()
    return next(iter(symbols)) if len(symbols) == 1 else "mixed", how
