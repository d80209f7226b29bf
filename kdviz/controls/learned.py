"""The test of whether a network's maps show something that it learned.

It rests on the object score, and each map in it is made from its own network. It has two parts:

1. The network must score higher than all 19 copies of itself with shuffled weights. If its weights
   are independent random draws, from whatever distribution each tensor has, then it and its copies
   are exchangeable, and it comes first at most once in 20. All 20 get the same one-pass maps.
2. Its stored maps must lead those of 5 freshly initialised copies, by an interval that covers the
   choice of network as well as of photos. Those are the harder rivals, since they follow edges, and
   this part ties the claim to the maps that are shown.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from kdviz.controls.scores import SHUFFLED, PhotoScores, object_score
from kdviz.grid import Cells, Floats

FEWEST_PHOTOS = 5


@dataclass(frozen=True)
class LearnedTest:
    """The outcome of the test, on so many `photos` that have an object score.

    rank: the network's place among itself and its shuffled copies. A tie counts against it.
    lead, low, high: its maps' object score less the fresh copies', with the 95% interval.
    """

    photos: int
    rank: int
    lead: float
    low: float
    high: float

    @property
    def learned(self) -> bool:
        return self.rank == 1 and self.low > 0


def learned_test(scores: Sequence[PhotoScores], foregrounds: Sequence[Cells]) -> LearnedTest | None:
    """Test one network. The result is None where too few photos have what the test takes."""
    rows = [
        object_score(np.stack([one.maps["entropy"].importance, *one.one_pass]), foreground)
        for one, foreground in zip(scores, foregrounds, strict=True)
        if one.one_pass is not None
    ]
    rows = [row for row in rows if np.isfinite(row).all()]
    if len(rows) < FEWEST_PHOTOS:
        return None
    stored, own, shuffled, fresh = np.split(np.array(rows).T, [1, 2, 2 + SHUFFLED])
    rank = 1 + int((shuffled.mean(axis=1) >= own.mean(axis=1)).sum())
    return LearnedTest(len(rows), rank, *lead_interval(stored[0], fresh))


def lead_interval(own: Floats, others: Floats) -> tuple[float, float, float]:
    """Give one network's mean lead over `others`, networks × photos, and its 95% bounds.

    If it were one more of them, its mean would vary as theirs do, hence 1 + 1 / networks. The
    photos' part is added to that, each with its own Student's quantile.
    """
    (networks, photos), leads = others.shape, own - others.mean(axis=0)
    by_network = others.mean(axis=1).std(ddof=1) * math.sqrt(1 + 1 / networks)
    by_photo = leads.std(ddof=1) / math.sqrt(photos)
    reach = math.hypot(
        stdtrit(networks - 1, 0.975) * by_network, stdtrit(photos - 1, 0.975) * by_photo
    )
    lead = float(leads.mean())
    return lead, lead - reach, lead + reach
