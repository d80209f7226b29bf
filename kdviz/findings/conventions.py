"""Where the paper's text and its authors' scripts differ. docs/method.md has the same table."""

from dataclasses import dataclass
from typing import Literal

from kdviz.errors import KdvizError, suggest

ConventionName = Literal["paper", "authors"]


@dataclass(frozen=True)
class Convention:
    """pooled_background: H̄ is taken over all photos of a checkpoint, not for each photo.
    own_weight_only: w is the layer's own weight, not every parameter that its output depends on.
    distance_by_step: the weight distance is summed over optimiser steps, not over epochs.
    first_union_epoch: the first epoch whose concepts count as tried, in ρ's union.
    no_concept_is_zero: a photo without concepts has λ and ρ of 0 and peaks at the first epoch.
        Otherwise it is left out of those metrics, and counted.
    filter_from_epoch: photos are dropped whose foreground entropy is above the background's at
        this epoch or a later one. None drops no photo.
    """

    name: ConventionName
    pooled_background: bool
    own_weight_only: bool
    distance_by_step: bool
    first_union_epoch: int
    no_concept_is_zero: bool
    filter_from_epoch: int | None

    def in_union(self, epoch: int | None) -> bool:
        return epoch is None or epoch >= self.first_union_epoch


PAPER = Convention(
    "paper",
    pooled_background=False,
    own_weight_only=False,
    distance_by_step=False,
    first_union_epoch=1,
    no_concept_is_zero=False,
    filter_from_epoch=None,
)
AUTHORS = Convention(
    "authors",
    pooled_background=True,
    own_weight_only=True,
    distance_by_step=True,
    first_union_epoch=0,
    no_concept_is_zero=True,
    filter_from_epoch=40,
)
CONVENTIONS: dict[str, Convention] = {one.name: one for one in (PAPER, AUTHORS)}


def convention_named(name: str) -> Convention:
    if name not in CONVENTIONS:
        raise KdvizError(f"There is no convention {name!r}. {suggest(name, CONVENTIONS)}")
    return CONVENTIONS[name]
