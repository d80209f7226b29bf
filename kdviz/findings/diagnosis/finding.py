"""A finding with its evidence, and what a check gives back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kdviz.data.photos import Photo

if TYPE_CHECKING:
    from kdviz.findings.diagnosis.case import Case

MOST_EXAMPLES, MOST_BARS = 16, 6
# Gravity is the share of the photos at stake. These weigh what is no plain loss on the photos.
GENERAL = 0.5  # the finding names no single cause
INDIRECT = 0.25  # it costs no accuracy on the photos as they are
LEAST_CLASS = 0.1  # a class counts as at least this share of the photos


@dataclass(frozen=True)
class Example:
    """A photo, which may be an altered one, and a few words to stand under it.

    With a `cell`, only that is shown, with what lies around it.
    """

    photo: Photo
    words: str
    cell: int | None = None


@dataclass(frozen=True)
class Bars:
    """A small chart of shares from 0 to 1.

    series: the names of networks. groups: a label, and a share for each series.
    photos: by a group's label, those that a click on it shows.
    """

    title: str
    series: Sequence[str]
    groups: Sequence[tuple[str, Sequence[float]]]
    photos: Mapping[str, Sequence[Example]] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    """One thing that is amiss with a network.

    kind: its name for programs, such as `class-never-predicted`.
    subject: the class, the alteration or the part, if it is about one.
    remedy: the next thing to try in training.
    gravity: the share of the photos at stake, which orders the findings.
    marked: the groups of `bars` that it is about.
    shown: says what the `examples` are.
    """

    kind: str
    subject: str | None
    sentence: str
    evidence: str
    remedy: str
    gravity: float
    bars: Bars | None = None
    marked: Sequence[str] = ()
    examples: Sequence[Example] = ()
    shown: str = ""


@dataclass(frozen=True)
class Outcome:
    """What a check found, or else what it `lacks`, as words that follow "It needs".

    reach: the effect that these photos would show four times in five, as a share.
    """

    findings: Sequence[Finding] = ()
    reach: float = math.nan
    lacks: str = ""


@dataclass(frozen=True)
class Check:
    """`question` is what it asks, and `needs` says the size that a finding must clear."""

    question: str
    needs: str
    run: Callable[["Case"], Outcome]
