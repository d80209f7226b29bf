"""Altered photos beside the maps: do a network's concepts say what it goes by?

The paper reads a high λ as going by the object. Swapping the background tests that directly.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kdviz.data.alterations import PAINTED_OUT, SWAPPED
from kdviz.findings.alterations import AlterationRow
from kdviz.findings.rows import NetworkRow


@dataclass(frozen=True)
class Swap:
    """One layer's concepts, beside its network's loss on other backgrounds and with no object."""

    concepts: NetworkRow
    swapped: AlterationRow
    painted_out: AlterationRow | None


def swaps(networks: Sequence[NetworkRow], rows: Sequence[AlterationRow]) -> list[Swap]:
    """One for each layer that has a λ, of each network whose accuracy is known under the swap."""
    judged = {(r.network, r.alteration): r for r in rows if not math.isnan(r.change)}
    return [
        Swap(one, swapped, judged.get((one.network, PAINTED_OUT.name)))
        for one in networks
        if (swapped := judged.get((one.network, SWAPPED.name))) and not math.isnan(one.ratio)
    ]


def swap_outcomes(
    pairs: Mapping[str, Sequence[NetworkRow]], rows: Sequence[AlterationRow]
) -> list[int]:
    """For each student and its baseline, whether the one with the higher λ loses less in the swap.

    That is 1 if it does, −1 if it loses more, and 0 for a tie.
    """
    outcomes = []
    for networks in pairs.values():
        if len(two := swaps([one for one in networks if one.role != "teacher"], rows)) == 2:
            ratio = two[0].concepts.ratio - two[1].concepts.ratio
            outcomes.append(int(np.sign(ratio * (two[0].swapped.change - two[1].swapped.change))))
    return outcomes
