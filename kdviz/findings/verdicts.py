"""How sure a difference between student and baseline is, and what it says of a hypothesis."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from kdviz.dynamics import d_mean
from kdviz.errors import Problem, listed
from kdviz.findings.intervals import CrossedMean, crossed_mean, without_gaps
from kdviz.findings.metrics import METRICS, Metric
from kdviz.grid import Floats

Verdict = Literal["supported", "contradicted", "not settled", "mixed", "no data", "withheld"]
ByPhoto = Mapping[str, Floats]  # one network's value of each metric on each photo

RESAMPLES, FEWEST_RESAMPLES = 2000, 400  # the fewest still give an interval's width to 4%
DRAWS = 10**6  # of photos in all, which large studies reach with fewer resamples
FEWEST_PHOTOS = 5
LEVEL = 0.05  # the chance that any of the six verdicts claims a difference that is not there
ROUNDING = 1e-12


@dataclass(frozen=True)
class Difference:
    """This is student minus baseline, with its 95% interval. What cannot be had is NaN.

    p: the chance of so large a difference where there is none, which `corrected` raises.
    reason: why the verdict is withheld, or is not the one that the interval suggests.
    """

    difference: float
    low: float
    high: float
    verdict: Verdict
    _: KW_ONLY
    p: float = math.nan
    reason: str | None = None


def judged(metric: Metric, observed: float, low: float, high: float, p: float) -> Difference:
    """Give a difference the verdict that it would have as the only one."""
    verdict: Verdict = "no data" if math.isnan(observed) else "not settled"
    if p < LEVEL:
        verdict = "supported" if observed * metric.expected > 0 else "contradicted"
    return Difference(observed, low, high, verdict, p=p)


def corrected(
    differences: Mapping[str, Difference], obstacles: Mapping[str, Problem]
) -> dict[str, Difference]:
    """Withhold the metrics that have an obstacle, and correct the rest for being several.

    By Holm's rule, the least of k values of p is multiplied by k, the next by k − 1, and so on,
    and none falls below the one before. Each interval stays that of its own metric.
    """
    final = dict(differences)
    for name, problem in obstacles.items():
        if final[name].verdict != "no data":
            final[name] = Difference(math.nan, math.nan, math.nan, "withheld", reason=str(problem))
    tested, p = sorted((one.p, name) for name, one in final.items() if not math.isnan(one.p)), 0.0
    for rank, (own, name) in enumerate(tested):
        p = min(1.0, max(p, own * (len(tested) - rank)))
        one = replace(final[name], p=p)
        if p >= LEVEL:
            one = replace(one, verdict="not settled")
            if one.low > ROUNDING or one.high < -ROUNDING:
                reason = (
                    f"The interval of {METRICS[name].symbol} leaves out zero, but among "
                    f"{len(tested)} metrics that could be chance (p = {p:.2f} by Holm's rule)."
                )
                one = replace(one, reason=reason)
        final[name] = one
    return final


def difference(metric: Metric, student: Floats, baseline: Floats) -> Difference:
    """Compare two networks on one metric. Both arrays have one value for each of the same photos.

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
    t = abs(observed) / max(error, ROUNDING) if abs(observed) > ROUNDING else 0
    p = 2 * float(stdtr(photos - 1, -t))
    return judged(metric, observed, observed - reach, observed + reach, p)


def method_difference(ours: Floats, theirs: Floats, paired: bool) -> CrossedMean:
    """Compare two methods, each as seeds × photos. `paired` ones used the same seeds."""
    some = np.isfinite(np.concatenate([ours, theirs])).any(axis=0)
    ours, theirs = without_gaps(ours[:, some]), without_gaps(theirs[:, some])
    found = crossed_mean([ours - theirs] if paired else [ours, -theirs])
    return found if some.sum() >= FEWEST_PHOTOS else CrossedMean(found.mean)


def of_networks(
    student: ByPhoto, baseline: ByPhoto, obstacles: Mapping[str, Problem]
) -> dict[str, Difference]:
    """Return the six verdicts on one trained pair."""
    alone = {name: difference(m, student[name], baseline[name]) for name, m in METRICS.items()}
    return corrected(alone, obstacles)


def of_methods(
    ours: Sequence[ByPhoto],
    theirs: Sequence[ByPhoto],
    paired: bool,
    obstacles: Mapping[str, Problem],
) -> dict[str, Difference]:
    """Return the six verdicts on two methods, over their seeds and the photos."""

    def table(runs: Sequence[ByPhoto], name: str) -> Floats:
        rows = [run[name] for run in runs]
        if name == "d_std":  # a variance is the mean of these
            rows = [np.square(row - d_mean(row)) for row in rows]
        return np.stack(rows)

    alone = {}
    for name, metric in METRICS.items():
        found = method_difference(table(ours, name), table(theirs, name), paired)
        alone[name] = judged(metric, *found.interval, found.p)
    return corrected(alone, obstacles)


def hypothesis(
    number: int, differences: Mapping[str, Difference], why_no_data: str = ""
) -> tuple[Verdict, str]:
    """Return its metrics' common verdict, or else `mixed`, and how each of them came out."""
    own = {name: differences[name] for name, m in METRICS.items() if m.hypothesis == number}
    symbols: dict[Verdict, list[str]] = {}
    for name, one in own.items():
        symbols.setdefault(one.verdict, []).append(METRICS[name].symbol)
    how = "; ".join(f"{verdict} on {listed(names)}" for verdict, names in symbols.items())
    reasons = [why_no_data if one.verdict == "no data" else one.reason for one in own.values()]
    sentences = list(dict.fromkeys(filter(None, reasons)))
    if not sentences or list(symbols) not in (["no data"], ["withheld"]):
        sentences.insert(0, f"{how[0].upper()}{how[1:]}.")
    return next(iter(symbols)) if len(symbols) == 1 else "mixed", " ".join(sentences)
