"""A network and the one that it is judged against, as the arrays that the checks read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from kdviz.data.alterations import Alteration
from kdviz.data.classes import places
from kdviz.data.photos import Photo
from kdviz.findings.alterations import Altered, read_alterations
from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.finding import MOST_EXAMPLES, Bars, Example
from kdviz.findings.likeness import output_order
from kdviz.findings.neighbours import ACCURACY_DEPENDENCE, Features, feature_layers
from kdviz.findings.parts import Keeps, read_keeps
from kdviz.findings.predictions import Predictions, covered, read_predictions
from kdviz.grid import Cells, Floats
from kdviz.study.networks import Network
from kdviz.study.pairing import partner, teacher_of
from kdviz.study.scope import Scope
from kdviz.study.study import Study

Indices = NDArray[np.intp]
LABELS = "photos with classes, and outputs of both networks"
ALTERED = "altered photos with classes, which `kdviz measure` runs"
TEACHER = "the student's own teacher to be judged against"
UNALTERED = "As they are"
BEHIND = 0.03  # in accuracy. A network that is no further behind needs no explanation


class Readings:
    """Reads what is stored of each network's last checkpoint once, for all of its cases."""

    def __init__(self, study: Study, scope: Scope) -> None:
        self.study, self.scope, self.photos = study, scope, covered(study, scope).counted
        self._predictions: dict[str, Predictions] = {}
        self._altered: dict[str, list[Altered]] = {}

    def predictions(self, network: Network) -> Predictions:
        if network.name not in self._predictions:
            own = read_predictions(self.study, network, self.photos, network.measured[-1:])
            self._predictions[network.name] = own
        return self._predictions[network.name]

    def altered(self, network: Network) -> list[Altered]:
        if network.name not in self._altered:
            self._altered[network.name] = read_alterations(self.study, self.scope, network)
        return self._altered[network.name]

    @cached_property
    def keeps(self) -> Keeps | None:
        return read_keeps(self.study, self.scope)

    def features(self, network: Network, layer: str) -> Features:
        return Features(self.study.results, network, network.measured[-1], layer, self.photos)


@dataclass(frozen=True, eq=False)
class Answers:
    """What two networks take the same photos for, as places in `classes`.

    rows: of the photos that both have answered, among those that were read.
    truth: each photo's class, or −1 where it has none that the reference knows.
    """

    classes: Sequence[str]
    rows: Indices
    ours: Indices
    theirs: Indices
    truth: Indices

    @classmethod
    def of(cls, ours: Predictions, theirs: Predictions) -> "Answers":
        """Classes are matched by name. There are no rows where that cannot be done."""
        classes = [theirs.name(output) for output in range(theirs.outputs)]
        we, they = ours.output[:, 0], theirs.output[:, 0]
        if ours.classes and theirs.classes:
            as_theirs = places(ours.classes, theirs.classes)
            extra = np.flatnonzero(as_theirs < 0)
            as_theirs[extra] = len(classes) + np.arange(len(extra))
            classes += [ours.classes[output] for output in extra]
        elif (order := output_order(ours, theirs)) is not None:
            as_theirs = np.argsort(order)
        else:
            return cls([], *[np.zeros(0, np.intp)] * 4)
        first = {name: place for place, name in reversed(list(enumerate(classes)))}
        same = np.array([*(first[name] for name in classes), -1])  # two outputs can share a name
        rows = np.flatnonzero((we >= 0) & (they >= 0))
        said = as_theirs[we[rows]], they[rows], theirs.truth[rows]
        return cls(classes, rows, *(same[own] for own in said))

    @cached_property
    def judged(self) -> Cells:
        return self.truth >= 0

    @property
    def wanted(self) -> Indices:
        """The photos' classes or, where none has one, the reference's answers."""
        return self.truth if self.judged.any() else self.theirs

    @cached_property
    def right(self) -> tuple[Cells, Cells]:
        """Whether the network is right and whether the reference is, on the `judged` photos."""
        return (self.ours == self.truth)[self.judged], (self.theirs == self.truth)[self.judged]

    @cached_property
    def named(self) -> tuple[Indices, Indices]:
        """On how many photos the network names each class, and the reference."""
        ours, theirs = (
            np.bincount(a, minlength=len(self.classes)) for a in (self.ours, self.theirs)
        )
        return ours, theirs

    @cached_property
    def neglected(self) -> Cells:
        """For each class, whether the network names it at most half as often as the reference."""
        return (2 * self.named[0] <= self.named[1]) & (self.named[1] > 0)


@dataclass(frozen=True, eq=False)
class Reaction:
    """Both networks under one alteration, on the photos that are judged with it and without.

    ours, theirs: whether each is right, as 2 × photos: before the alteration, and after it.
    said: what the network takes each altered photo for.
    """

    alteration: Alteration
    photos: Sequence[Photo]
    ours: Cells
    theirs: Cells
    said: Sequence[str]

    @property
    def losses(self) -> tuple[Floats, Floats]:
        """For each photo, 1 where the alteration makes it wrong and −1 where right."""
        ours, theirs = (own[0].astype(float) - own[1] for own in (self.ours, self.theirs))
        return ours, theirs

    def examples(self, chosen: Cells) -> list[Example]:
        rows = [r for r in np.flatnonzero(chosen).tolist() if self.photos[r].has_picture][
            :MOST_EXAMPLES
        ]
        return [
            Example(self.photos[r], f"{'✓' if self.ours[1, r] else '✗'} {self.said[r]}")
            for r in rows
        ]


@dataclass(frozen=True, eq=False)
class Case:
    """`network` is judged against `reference`, each at its last measured checkpoint."""

    readings: Readings
    network: Network
    reference: Network

    @property
    def study(self) -> Study:
        return self.readings.study

    @property
    def names(self) -> tuple[str, str]:
        return self.network.name, self.reference.name

    @property
    def is_taught(self) -> bool:
        """Whether the network is a student, and the reference its teacher."""
        is_student = self.network.spec.role == "student"
        return is_student and teacher_of(self.study.manifest, self.names[0]) == self.names[1]

    @cached_property
    def of_baseline(self) -> "Case | None":
        """The student's baseline against the same teacher, if it has answered any photo."""
        name = self.is_taught and partner(self.study.manifest, self.network.name, "baseline")
        baseline = self.study.networks.get(name or "")
        if baseline and (self.readings.predictions(baseline).output >= 0).any():
            return Case(self.readings, baseline, self.reference)
        return None

    @property
    def predictions(self) -> tuple[Predictions, Predictions]:
        return self.readings.predictions(self.network), self.readings.predictions(self.reference)

    @cached_property
    def features(self) -> tuple[Features, Features] | None:
        """The features that stand in for classes, where either network has none."""
        layers = feature_layers(self.study, (self.network, self.reference), self.predictions)
        if not (layers and all(layers)):
            return None
        read = self.readings.features
        return read(self.network, layers[0]), read(self.reference, layers[1])

    @property
    def dependence(self) -> float:
        return ACCURACY_DEPENDENCE if self.features else 1

    @cached_property
    def answers(self) -> Answers:
        """With no classes, a network takes a photo for the class of its nearest other photo."""
        if not self.features:
            return Answers.of(*self.predictions)
        both = self.features[0].usable & self.features[1].usable
        return Answers.of(self.features[0].predictions(both), self.features[1].predictions(both))

    @cached_property
    def shortfall(self) -> float:
        """How far its accuracy is below the reference's. With no labels, their disagreement."""
        answers = self.answers
        if answers.judged.any():
            return float(answers.right[1].mean() - answers.right[0].mean())
        return float((answers.ours != answers.theirs).mean()) if len(answers.rows) else 0

    @cached_property
    def is_behind(self) -> bool:
        """Whether its shortfall is large enough to explain, and beyond chance."""
        if self.shortfall <= BEHIND or not self.answers.judged.any():
            return self.shortfall > BEHIND
        ours, theirs = self.answers.right
        return effects.paired(theirs, ours, 0, 1, self.dependence).is_shown

    @cached_property
    def reactions(self) -> list[Reaction]:
        theirs = {one.alteration: one for one in self.readings.altered(self.reference)}
        pairs = ((one, theirs.get(one.alteration)) for one in self.readings.altered(self.network))
        every = (_reaction(ours, other) for ours, other in pairs if other)
        return [one for one in every if one.photos]

    def examples(self, chosen: Cells) -> list[Example]:
        """Some of the `answers`' photos with the network's answer, its surest first."""
        answers, among = self.answers, np.flatnonzero(chosen)
        sureness = np.nan_to_num(self.predictions[0].probability[answers.rows[among], 0])
        there = (
            Example(photo, f"✗ {answers.classes[answers.ours[at]]}")
            for at in among[np.argsort(-sureness, kind="stable")]
            if (photo := self.readings.photos[answers.rows[at]]).is_there
        )
        return list(islice(there, MOST_EXAMPLES))

    def bars(self, title: str, groups: Iterable[tuple[str, float, float]]) -> Bars:
        """Each group is a label, the network's share and the reference's."""
        series = self.reference.name, self.network.name
        return Bars(title, series, [(label, (theirs, ours)) for label, ours, theirs in groups])

    @cached_property
    def altered_bars(self) -> Bars:
        """Accuracy on the photos as they are, and under each alteration."""
        widest = max(self.reactions, key=lambda one: len(one.photos))
        groups = [(UNALTERED, widest.ours[0].mean(), widest.theirs[0].mean())]
        groups += [
            (r.alteration.title, r.ours[1].mean(), r.theirs[1].mean()) for r in self.reactions
        ]
        return self.bars("Accuracy on altered photos", groups)

    def reaction_words(self, one: Reaction) -> str:
        (a, b), (c, d) = one.ours.mean(axis=1), one.theirs.mean(axis=1)
        return (
            f"On {len(one.photos):,} photos {one.alteration.words}, it goes from {a:.0%} right to "
            f"{b:.0%}, and {self.reference.name} from {c:.0%} to {d:.0%}."
        )


def _reaction(ours: Altered, theirs: Altered) -> Reaction:
    right = np.stack([p.right[:, 0] for one in (ours, theirs) for p in (one.before, one.after)])
    rows = np.flatnonzero(np.isfinite(right).all(axis=0))
    photos = [ours.altered_photos[row] for row in rows]
    said = [ours.after.name(output) for output in ours.after.output[rows, 0]]
    return Reaction(ours.alteration, photos, right[:2, rows] == 1, right[2:, rows] == 1, said)
