"""One-sided tests that an effect is above a stated size. Every finding rests on one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from kdviz.findings import margins
from kdviz.grid import Cells, Floats

LEVEL = 0.01  # each check's chance of a false finding, which its tests share by Bonferroni's rule
POWER = 0.8  # with which an effect at a test's reach is found


@dataclass(frozen=True)
class Effect:
    """An estimate, tested against a size.

    low: its lower bound, if that is above the size. Otherwise it is None.
    reach: the true effect that so many photos would show four times in five.
    """

    estimate: float
    low: float | None
    reach: float

    @property
    def is_shown(self) -> bool:
        return self.low is not None

    @property
    def at_least(self) -> str:
        assert self.low is not None
        return f"{100 * self.estimate:.0f} points, and at least {math.floor(100 * self.low)}"


def paired(more: Cells, fewer: Cells, size: float, tests: int, dependence: float = 1) -> Effect:
    """Test by how much one share of the same photos exceeds another, exactly as the gate does."""
    if not len(more):
        return Effect(math.nan, None, math.inf)
    counts = int((more & ~fewer).sum()), int((fewer & ~more).sum())
    tally, level = margins.Tally(len(more), *counts, dependence), LEVEL / tests
    is_shown = tally.drop > size and margins.is_above(tally, size, level)
    low = margins.lower_bound(tally, level) if is_shown else None
    return Effect(tally.drop, low, _reach(tally, size, level))


def mean(values: Floats, size: float, tests: int, dependence: float = 1, step: float = 1) -> Effect:
    """Test a mean over photos, by Student's bound. NaN values are left out.

    A photo at `step` and one at minus that are added, so that a few equal values prove nothing.
    """
    known = values[np.isfinite(values)]
    if len(known) < 2:
        return Effect(math.nan, None, math.inf)
    padded = np.append(known, [step, -step])
    error = math.sqrt(dependence * padded.var(ddof=1) / len(padded))
    return _tested(float(known.mean()), float(padded.mean()), error, len(known), size, tests)


def apart(more: Cells, fewer: Cells, size: float, tests: int) -> Effect:
    """Test by how much a share exceeds one of other photos, after Agresti and Caffo (2000)."""
    shares = [((own.sum() + 1) / (len(own) + 2), len(own) + 2) for own in (more, fewer)]
    error = math.sqrt(sum(share * (1 - share) / photos for share, photos in shares))
    estimate, centre = float(more.mean() - fewer.mean()), shares[0][0] - shares[1][0]
    return _tested(estimate, centre, error, len(more) + len(fewer), size, tests)


def usual_reach(effects: Iterable[Effect]) -> float:
    """The median reach of a check's tests."""
    return float(np.median([effect.reach for effect in effects] or [math.inf]))


def _tested(
    estimate: float, centre: float, error: float, photos: int, size: float, tests: int
) -> Effect:
    margin = error * float(-stdtrit(photos - 1, LEVEL / tests))
    low = centre - margin
    return Effect(estimate, low if low > size else None, size + margin + ndtri(POWER) * error)


def _reach(tally: margins.Tally, size: float, level: float) -> float:
    """This is the normal approximation. An effect adds to the photos that differ both ways."""
    both_ways = (2 * min(tally.lost, tally.gained) + 1) / (tally.photos + 2)

    def error(effect: float) -> float:
        variance = max(0, min(1, both_ways + abs(effect)) - effect**2)
        return math.sqrt(tally.dependence * variance / tally.photos)

    least = size - float(ndtri(level)) * error(size)
    return least + float(ndtri(POWER)) * error(min(least, 1))
