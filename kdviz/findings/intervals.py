"""95% intervals: of a mean or a share over photos, and of a mean over seeds and photos."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from kdviz.dynamics import defined_mean
from kdviz.grid import Floats

Z = 1.959964


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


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
        return Interval(math.nan, math.nan, math.nan)
    share, widening = float(known.mean()), 1 + Z**2 / n
    middle = (share + Z**2 / (2 * n)) / widening
    reach = Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / widening
    return Interval(share, max(0, min(share, middle - reach)), min(1, max(share, middle + reach)))


def crossed_interval(groups: Sequence[Floats]) -> Interval:
    """For the sum of the groups' means, where both the seeds and the photos are random.

    Each group is seeds × photos. All have the same photos, and each has seeds of its own. The
    variance is that of each group's seed means, plus that of the photo means, less the residual
    variance that both contain. The degrees of freedom are Satterthwaite's.
    """
    some = np.isfinite(np.concatenate(groups)).any(axis=0)
    if not (photos := int(some.sum())):
        return Interval(math.nan, math.nan, math.nan)
    groups = [without_gaps(group[:, some]) for group in groups]
    mean = float(sum(group.mean() for group in groups))
    if photos < 2 or min(map(len, groups)) < 2 or math.isnan(mean):
        return Interval(mean, math.nan, math.nan)
    parts = [(group.mean(axis=1).var(ddof=1) / len(group), len(group) - 1) for group in groups]
    by_photo = np.sum([group.mean(axis=0) for group in groups], axis=0).var(ddof=1) / photos
    for group in groups:
        residuals = group - group.mean(axis=0) - group.mean(axis=1, keepdims=True) + group.mean()
        by_photo -= np.square(residuals).sum() / ((len(group) - 1) * (photos - 1) * group.size)
    parts.append((max(0, by_photo), photos - 1))
    if (variance := sum(part for part, _ in parts)) <= 0:
        return Interval(mean, mean, mean)
    freedom = 1 / sum((part / variance) ** 2 / own for part, own in parts)
    reach = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    if min(map(len, groups)) == 2:  # Satterthwaite's would claim up to 12%, so each part gets its t
        reach = math.sqrt(sum(stdtrit(own, 0.975) ** 2 * part for part, own in parts))
    return Interval(mean, mean - reach, mean + reach)


def without_gaps(values: Floats) -> Floats:
    """Seeds × photos, with no NaN but the same mean for each seed, and that mean's error.

    A gap takes its seed's mean, and the deviations of that seed's other photos grow to make up
    for it.
    """
    known = np.isfinite(values)
    means = defined_mean(values.T)[:, None]
    growth = values.shape[1] / known.sum(axis=1, keepdims=True).clip(1)
    return np.asarray(means + np.where(known, values - means, 0) * growth)
