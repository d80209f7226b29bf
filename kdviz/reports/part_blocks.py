"""The blocks that show parts. `exports/templates/parts.html` draws them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from kdviz.data.photos import Photo
from kdviz.findings.intervals import Interval
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.part_history import PartHistory
from kdviz.grid import Cells
from kdviz.study.parts import StudyParts

if TYPE_CHECKING:
    from kdviz.reports.blocks import Table

PICTURES = 8  # of a part


@dataclass(frozen=True)
class Part:
    """A part is known by its `typical` cells, each given as a photo and a place in it."""

    number: int
    name: str
    typical: Sequence[tuple[Photo, int]]

    @classmethod
    def of(cls, parts: StudyParts, number: int, pictures: int = PICTURES) -> Self:
        return cls(number, parts.name(number), parts.typical(number, pictures))


@dataclass(frozen=True)
class Keep:
    """One network's keep of a part, in nats. It has the colour of the network named `run`."""

    network: str
    run: str
    span: Interval


@dataclass(frozen=True)
class PartCard:
    """The largest claim of one kind, in the colour of `run`. With no claim it has no part."""

    title: str
    words: str
    run: str | None = None
    part: Part | None = None
    keeps: Sequence[Keep] = ()


@dataclass(frozen=True)
class PartCards:
    """A sentence, over a card for each kind of claim."""

    sentence: str
    cards: Sequence[PartCard]

    @property
    def ends(self) -> tuple[float, float]:
        return _ends(keep for card in self.cards for keep in card.keeps)


@dataclass(frozen=True, eq=False)
class Differing:
    """A photo in which networks differ on a part, with the part's cells and their keeps there."""

    photo: Photo
    cells: Cells
    keeps: Sequence[tuple[str, str, float]]


@dataclass(frozen=True)
class PartRow:
    """`claims` are each a few words and a run that keeps more. `shown` describes `differing`."""

    part: Part
    photos: int
    keeps: Sequence[Keep]
    claims: Sequence[tuple[str, str]]
    shown: str
    differing: Sequence[Differing]


@dataclass(frozen=True)
class PartRows:
    """A row for each part. `table` has the same numbers, for a file that holds no pictures.

    `layers` has the networks that a click on a photo sets side by side, each with its layer.
    """

    rows: Sequence[PartRow]
    layers: Mapping[str, str]
    table: "Table"

    @property
    def ends(self) -> tuple[float, float]:
        return _ends(keep for row in self.rows for keep in row.keeps)

    @property
    def credits(self) -> list[str]:
        """A line for each pictured photo that has a credit."""
        photos = [photo for row in self.rows for photo, _ in row.part.typical]
        photos += [one.photo for row in self.rows for one in row.differing]
        return sorted({f"{photo.name}: {photo.credit}" for photo in photos if photo.credit})


@dataclass(frozen=True)
class PartsByEpoch:
    """A small chart of concepts against epochs, for each of these parts and each history."""

    parts: Sequence[Part]
    histories: Sequence[PartHistory]
    scope: NumberScope
    words: str

    @property
    def top(self) -> float:
        """The share of a part's cells at the top of every chart."""
        return max(one.tried_at_most(part.number) for one in self.histories for part in self.parts)


def _ends(keeps: Iterable[Keep]) -> tuple[float, float]:
    """The ends of an axis that holds zero and these intervals."""
    values = [0, *(value for keep in keeps for value in keep.span)]
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return (low, high) if high > low else (-1, 1)
