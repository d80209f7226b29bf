"""The 95% interval of a mean over photos."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from kdviz.grid import Floats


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
