"""Tests of a drop in accuracy against a margin, for two networks on the same photos.

Each photo is lost (only the reference gets it right), gained (only the candidate does) or neither,
so the counts are trinomial. As in Tango's test (1998), the chance of a gain is estimated under the
drop that is being tested. The tail is then summed exactly: the normal approximation errs far too
often where few photos differ, and in the far tails that many classes need.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import bdtrc, betaln, ndtr, ndtri

GateVerdict = Literal["pass", "worse", "undecided"]
ClassVerdict = Literal["pass", "worse", "undecided", "too few photos"]

PASS_LEVEL = 0.05  # the chance of a false pass
WORSE_LEVEL = 0.025  # the chance of a false "worse" overall, and again for all the classes together
TINY = 1e-15  # keeps a chance off 0 and 1, which have no logarithm


class Tally(NamedTuple):
    """These count the photos, and those that only the reference or only the candidate has right.

    dependence: the factor by which photos that vary together widen the variance of the drop.
    """

    photos: int
    lost: int
    gained: int
    dependence: float = 1

    @property
    def drop(self) -> float:
        return (self.lost - self.gained) / self.photos

    @property
    def reversed(self) -> "Tally":
        return Tally(self.photos, self.gained, self.lost, self.dependence)


@lru_cache(maxsize=2**16)
def chance_of_as_much(tally: Tally, drop: float) -> float:
    """Return the chance of losing so many more than are gained, if the true drop is `drop`.

    Half a photo is added to each cell of the 2 × 2 table, after Agresti and Min (2005), so that a
    few photos with no gain do not prove that there can be none.
    """
    photos, lost, gained = tally.photos + 2, tally.lost + 0.5, tally.gained + 0.5
    linear = (2 * photos - lost + gained) * drop - lost - gained
    root = math.sqrt(max(0, linear**2 + 8 * photos * gained * drop * (1 - drop)))
    gaining = min(max((root - linear) / (4 * photos), TINY), 1 - TINY)
    losing = min(max((gaining + drop) / (1 - gaining), 0), 1)  # of the photos not gained

    n, reach = tally.photos, 10 + 8 * math.sqrt(tally.photos * gaining)
    won = np.arange(max(0, int(n * gaining - reach)), min(n, int(n * gaining + reach)) + 1)
    ways = -betaln(won + 1, n - won + 1) - math.log(n + 1)
    weights = np.exp(ways + won * math.log(gaining) + (n - won) * math.log1p(-gaining))
    too_few = won + tally.lost - tally.gained - 1
    chance = float(weights @ bdtrc(too_few.clip(-1, n - won), n - won, losing))
    if tally.dependence == 1:
        return chance
    return float(ndtr(ndtri(min(1, max(0, chance))) / math.sqrt(tally.dependence)))


def is_above(tally: Tally, drop: float, level: float) -> bool:
    """Tell whether the true drop is shown to be above `drop`, which its lower bound then is."""
    return chance_of_as_much(tally, drop) < level


def is_within(tally: Tally, margin: float) -> bool:
    """Tell whether the true drop is shown to be within the margin, as its upper bound then is."""
    return is_above(tally.reversed, -margin, PASS_LEVEL)


def lower_bound(tally: Tally, level: float) -> float:
    """Return the drop below which the counts have a chance of less than `level`."""
    if tally.gained == tally.photos:
        return -1.0
    return float(brentq(lambda drop: chance_of_as_much(tally, drop) - level, -1, 1, xtol=1e-7))


def upper_bound(tally: Tally) -> float:
    return -lower_bound(tally.reversed, PASS_LEVEL)


def class_level(classes: int) -> float:
    """The classes share their chance of a false "worse", by Bonferroni's rule."""
    return WORSE_LEVEL / classes


def overall_verdict(tally: Tally, margin: float) -> GateVerdict:
    if is_above(tally, margin, WORSE_LEVEL):
        return "worse"
    return "pass" if is_within(tally, margin) else "undecided"


def class_verdict(tally: Tally, margin: float, classes: int) -> ClassVerdict:
    """A class is undecided if its drop is above the margin and beyond chance, but no more is shown.

    Few test sets can show that every class is within its margin, so "too few photos" stops no pass.
    """
    if is_above(tally, margin, class_level(classes)):
        return "worse"
    if tally.drop > margin and is_above(tally, 0, class_level(classes)):
        return "undecided"
    return "pass" if is_within(tally, margin) else "too few photos"


def total(classes: Sequence[Tally]) -> Tally:
    photos, lost, gained, dependence = zip(*classes, strict=True)
    return Tally(sum(photos), sum(lost), sum(gained), max(dependence))


def verdict(classes: Sequence[Tally], margin: float, class_margin: float) -> GateVerdict:
    """Return the gravest verdict: that over all photos, or that of a class."""
    own = {class_verdict(one, class_margin, len(classes)) for one in set(classes)}
    own.add(overall_verdict(total(classes), margin))
    return "worse" if "worse" in own else "undecided" if "undecided" in own else "pass"
