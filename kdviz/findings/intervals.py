"""95% intervals: of a mean or a share over photos, and of a mean over seeds and photos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from kdviz.dynamics import defined_mean
from kdviz.grid import Floats

Z = 1.959964
LEAST_P = 1e-9


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


UNKNOWN = Interval(math.nan, math.nan, math.nan)


def mean_interval(values: Floats) -> Interval:
    """Student's interval. NaN values are left out, and one value gives a mean with no interval."""
    known = values[np.isfinite(values)]
    if len(known) < 2:
        return Interval(float(known[0]) if len(known) else math.nan, math.nan, math.nan)
    mean = float(known.mean())
    reach = float(stdtrit(len(known) - 1, 0.975) * known.std(ddof=1)) / math.sqrt(len(known))
    return Interval(mean, mean - reach, mean + reach)


def share_interval(values: Floats) -> Interval:
    """Wilson's interval for the share of ones among zeros and ones. NaN values are left out."""
    known = values[np.isfinite(values)]
    if not (n := len(known)):
        return UNKNOWN
    share, widening = float(known.mean()), 1 + Z**2 / n
    middle = (share + Z**2 / (2 * n)) / widening
    reach = Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / widening
    return Interval(share, max(0, min(share, middle - reach)), min(1, max(share, middle + reach)))


@dataclass(frozen=True)
class CrossedMean:
    """This is a mean over seeds and photos, with the parts of its variance.

    Each part is a variance and its degrees of freedom. With none, nothing is known of its error.
    """

    mean: float
    parts: Sequence[tuple[float, int]] = ()
    has_two_seeds: bool = False

    @property
    def interval(self) -> Interval:
        """This has Satterthwaite's degrees of freedom, but two seeds would then claim up to 12%."""
        if not self.parts:
            return Interval(self.mean, math.nan, math.nan)
        reach, variance = self._safe_reach(0.05), sum(part for part, _ in self.parts)
        if variance and not self.has_two_seeds:
            freedom = 1 / sum((part / variance) ** 2 / own for part, own in self.parts)
            reach = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
        return Interval(self.mean, self.mean - reach, self.mean + reach)

    @property
    def p(self) -> float:
        """This is the chance of so large a mean where the true one is zero.

        A correction for many tests goes far into the tail, where Satterthwaite's rule claims over
        twice too often with three seeds. So each part gets its own quantile here.
        """
        if not self.parts:
            return math.nan
        if (size := abs(self.mean)) < 1e-12:
            return 1.0
        if self._safe_reach(LEAST_P) <= size:
            return LEAST_P
        return float(brentq(lambda level: self._safe_reach(level) - size, LEAST_P, 1))

    def _safe_reach(self, level: float) -> float:
        return math.sqrt(sum(stdtrit(own, level / 2) ** 2 * part for part, own in self.parts))


def crossed_mean(groups: Sequence[Floats]) -> CrossedMean:
    """Sum the groups' means, where both the seeds and the photos are random.

    Each group is seeds × photos. All have the same photos, and each has seeds of its own. The
    variance is that of each group's seed means, plus that of the photo means, less the residual
    variance that both contain.
    """
    some = np.isfinite(np.concatenate(groups)).any(axis=0)
    if not (photos := int(some.sum())):
        return CrossedMean(math.nan)
    groups = [without_gaps(group[:, some]) for group in groups]
    mean = float(sum(group.mean() for group in groups))
    if photos < 2 or min(map(len, groups)) < 2 or math.isnan(mean):
        return CrossedMean(mean)
    parts = [(group.mean(axis=1).var(ddof=1) / len(group), len(group) - 1) for group in groups]
    by_photo = np.sum([group.mean(axis=0) for group in groups], axis=0).var(ddof=1) / photos
    for group in groups:
        residuals = group - group.mean(axis=0) - group.mean(axis=1, keepdims=True) + group.mean()
        by_photo -= np.square(residuals).sum() / ((len(group) - 1) * (photos - 1) * group.size)
    return CrossedMean(mean, [*parts, (max(0, by_photo), photos - 1)], min(map(len, groups)) == 2)


def crossed_interval(groups: Sequence[Floats]) -> Interval:
    return crossed_mean(groups).interval


def without_gaps(values: Floats) -> Floats:
    """Seeds × photos, with no NaN but the same mean for each seed, and that mean's error.

    A gap takes its seed's mean, and the deviations of that seed's other photos grow to make up
    for it.
    """
    known = np.isfinite(values)
    means = defined_mean(values.T)[:, None]
    growth = values.shape[1] / known.sum(axis=1, keepdims=True).clip(1)
    return np.asarray(means + np.where(known, values - means, 0) * growth)
