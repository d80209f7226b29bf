"""Whether the photos speak against an order of classes that kdviz has worked out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kdviz.data.classes import places
from kdviz.errors import Problem, QuestionError
from kdviz.files.access import replacing
from kdviz.files.digests import key
from kdviz.files.paths import user_folder

CLEAR = 3  # standard errors. With nothing lost, that takes nine photos
MOST_TYPED = 600  # characters of a list of names. A longer one goes into a file

Indices = NDArray[np.intp]


def natural(name: str) -> list[object]:
    """The key by which timm sorts class folders: c1, c2, c10, in any letter case."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())]


@dataclass(frozen=True)
class Dispute:
    """Another order of a network's classes is clearly more accurate than the one worked out.

    `right` and `instead` count the photos that it gets right in each order, of so many `photos`.
    """

    names: Sequence[str]
    better: Sequence[str]
    right: int
    instead: int
    photos: int

    @property
    def evidence(self) -> str:
        return (
            "Nothing names its outputs, and the photos speak against the order of classes that "
            f"kdviz worked out. In that order it is right on {self.right:,} of {self.photos:,} "
            f"photos, and in another on {self.instead:,}."
        )

    def problem(self, network: str) -> Problem:
        sentence = f"{network} has no accuracy. {self.evidence} `kdviz measure` prints that order."
        return Problem("ambiguous", "network", network, sentence)

    def question(self) -> QuestionError:
        return QuestionError(
            f"{self.evidence} Give the order that it was trained with. The first here is the more "
            "accurate, and the second is kdviz's.",
            [{"classes": _typed(order)} for order in (self.better, self.names)],
        )


def dispute(names: Sequence[str], labels: Sequence[str | None], said: ArrayLike) -> Dispute | None:
    """`labels` are the classes of some photos, and `said` the likeliest output for each, or −1."""
    if not (better := better_order(names, labels, said)):
        return None
    counts = (places(labels, names) >= 0) & (np.asarray(said) >= 0)
    right, instead = (int((places(labels, o) == said)[counts].sum()) for o in (names, better))
    return Dispute(names, better, right, instead, int(counts.sum()))


def better_order(
    names: Sequence[str], labels: Sequence[str | None], said: ArrayLike
) -> list[str] | None:
    """Try the orders in which trainers sort, and then the one that fits the outputs best.

    That one is fitted on half of each class and scored on the other half, both ways round, since
    with few photos of each class some order fits even random outputs.
    """
    truth, outputs = places(labels, names), np.asarray(said, np.intp)
    counts = (truth >= 0) & (outputs >= 0)
    truth, outputs = truth[counts], outputs[counts]
    best = own = np.arange(len(names))  # for each class, its output
    for order in (sorted(names), sorted(names, key=natural), sorted(names, key=str.lower)):
        other = places(names, order)
        if _is_clearly_better(truth, other[truth] == outputs, best[truth] == outputs):
            best = other
    half, crossed = truth.argsort(kind="stable").argsort() % 2 == 0, np.empty_like(truth)
    for part in (half, ~half):
        crossed[part] = _fitted(truth[~part], outputs[~part], best)[truth[part]]
    if _is_clearly_better(truth, crossed == outputs, best[truth] == outputs):
        best = _fitted(truth, outputs, best)
    return None if (best == own).all() else [names[place] for place in best.argsort()]


def _fitted(truth: Indices, outputs: Indices, start: Indices) -> Indices:
    """Each class takes the free output that most of its photos get. In doubt it keeps its own."""
    pairs, sizes = Counter(zip(truth.tolist(), outputs.tolist(), strict=True)), np.bincount(truth)
    ranked = sorted(pairs, key=lambda p: (-pairs[p] / (sizes[p[0]] + 1), start[p[0]] != p[1]))
    order, free = np.full_like(start, -1), np.ones(len(start), bool)
    for label, output in (*ranked, *enumerate(start)):
        if order[label] < 0 and free[output]:
            order[label], free[output] = output, False
    order[order < 0] = np.flatnonzero(free)
    return order


def _is_clearly_better(truth: Indices, right: NDArray[np.bool_], before: NDArray[np.bool_]) -> bool:
    """Every class counts alike, and two must gain.

    So a network that gives one answer to two classes, or to all, is not taken for misordered.
    """
    gains = (right.astype(int) - before) / np.bincount(truth)[truth]
    gaining = (np.bincount(truth, gains) > 0).sum()
    return bool(gaining > 1 and gains.sum() + 1e-9 >= CLEAR * np.sqrt(np.square(gains).sum()))


def _typed(names: Sequence[str]) -> str:
    """The names as `--classes` takes them."""
    if len(text := ",".join(names)) <= MOST_TYPED and text.count(",") < len(names):
        return text
    with replacing(path := user_folder() / "classes" / f"{key(names)[:8]}.txt") as draft:
        draft.write_text("\n".join(names) + "\n", encoding="utf-8")
    return str(path)
