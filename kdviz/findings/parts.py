"""How much each network keeps of each part, and which differences between them may be claimed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from kdviz.dynamics import defined_mean
from kdviz.errors import Problem
from kdviz.findings.comparable import obstacles
from kdviz.findings.intervals import (
    UNKNOWN,
    Interval,
    crossed_interval,
    crossed_mean,
    mean_interval,
)
from kdviz.findings.methods import method_runs
from kdviz.findings.stacks import Stack, mapped, stack
from kdviz.findings.verdicts import FEWEST_PHOTOS, LEVEL, ROUNDING
from kdviz.grid import Floats
from kdviz.parts import PARTS, keep
from kdviz.study.networks import Network
from kdviz.study.pairing import Partner, likeness_layers, partner, teacher_of
from kdviz.study.parts import StudyParts, read_parts
from kdviz.study.scope import Scope
from kdviz.study.study import Study

FLOOR = 0.5  # of the spread of a map's cells. `benchmarks/parts.py --floor` shows why

PartVerdict = Literal["gained", "lost", "not settled", "no data", "withheld"]


@dataclass(frozen=True, eq=False)
class Contrast:
    """One network's keep of a part less another's, with its 95% interval, and on each photo."""

    part: int
    span: Interval
    verdict: PartVerdict
    by_photo: Floats

    @property
    def is_claim(self) -> bool:
        return self.verdict in ("gained", "lost")


def floor_of(maps: Sequence[NDArray[np.floating]]) -> float:
    """The difference in nats that two seeds of one recipe stay below, for maps like these.

    Twins differ more where maps have more contrast, so it is a share of their cells' deviation.
    """
    return FLOOR * float(defined_mean(np.concatenate([m.std(axis=(-2, -1)).ravel() for m in maps])))


def contrasts(ours: Floats, theirs: Floats, floor: float) -> list[Contrast]:
    """Compare the keeps of some runs with those of their partners, as runs × photos × parts.

    A claim must pass Holm's rule over the parts. Over several runs the interval covers seeds and
    photos. For one pair it covers the photos alone, so the difference must also exceed `floor`.
    """
    differences = ours - theirs
    tests = [_tested(differences[..., part]) for part in range(PARTS)]
    tested = sorted((p, part) for part, (_, p) in enumerate(tests) if not math.isnan(p))
    passed = np.cumprod([p * (len(tested) - rank) < LEVEL for rank, (p, _) in enumerate(tested)])
    beyond_chance = {part for _, part in tested[: int(passed.sum())]}

    def verdict(part: int, mean: float) -> PartVerdict:
        if part in beyond_chance and abs(mean) > floor:
            return "gained" if mean > 0 else "lost"
        return "no data" if math.isnan(mean) else "not settled"

    return [
        Contrast(part, span, verdict(part, span.mean), defined_mean(differences[..., part]))
        for part, (span, _) in enumerate(tests)
    ]


def _tested(values: Floats) -> tuple[Interval, float]:
    """The mean of runs × photos with its interval, and its chance where the true one is zero."""
    if (photos := int(np.isfinite(values).any(axis=0).sum())) < FEWEST_PHOTOS:
        return Interval(float(defined_mean(values.ravel())), math.nan, math.nan), math.nan
    if len(values) > 1:
        found = crossed_mean([values])
        return found.interval, found.p
    span, error = mean_interval(values[0]), np.nanstd(values, ddof=1) / math.sqrt(photos)
    return span, 2 * float(stdtr(photos - 1, -abs(span.mean) / max(error, ROUNDING)))


@dataclass(frozen=True, eq=False)
class Run:
    """One network's maps at its last epoch, and its `keep` as photos × parts."""

    stack: Stack
    keep: Floats

    @property
    def network(self) -> Network:
        return self.stack.network


@dataclass(frozen=True, eq=False)
class Against:
    """Some runs set against their teacher's or their baseline's, with a contrast for each part.

    `floor` is None where the intervals cover several seeds. With a `problem`, all is withheld.
    """

    other: "Group"
    contrasts: list[Contrast]
    floor: float | None
    problem: Problem | None

    def most(self, verdict: PartVerdict) -> list[Contrast]:
        """The parts with this verdict, the largest difference first."""
        own = (one for one in self.contrasts if one.verdict == verdict)
        return sorted(own, key=lambda one: -abs(one.span.mean))


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one method, or one network."""

    name: str
    runs: list[Run]
    teacher: Against | None = None
    baseline: Against | None = None

    @property
    def role(self) -> str:
        return self.runs[0].network.spec.role

    @property
    def first_run(self) -> str:
        return self.runs[0].network.name

    @property
    def last(self) -> Floats:
        """The keep at each run's last epoch, as runs × photos × parts."""
        return np.stack([run.keep for run in self.runs])

    def keep(self, part: int) -> Interval:
        values = self.last[..., part]
        return crossed_interval([values]) if self.runs[1:] else mean_interval(values[0])

    def photos(self, part: int) -> int:
        """The number of photos that have the part, and a map."""
        return int(np.isfinite(self.last[..., part]).any(axis=0).sum())

    def relied_on(self) -> list[Contrast]:
        """The gained parts that it keeps by more than the floor, while its teacher does not."""
        if not (against := self.teacher):
            return []
        floor = floor_of([run.stack.entropy[:, -1] for run in (*self.runs, *against.other.runs)])
        return [
            one
            for one in against.most("gained")
            if self.keep(one.part).low > floor >= against.other.keep(one.part).mean
        ]


@dataclass(frozen=True, eq=False)
class Keeps:
    """`networks` has each network by itself. `groups` pools the repeats of each method."""

    parts: StudyParts
    networks: list[Group]
    groups: list[Group]


def read_keeps(study: Study, scope: Scope) -> Keeps | None:
    """The keeps on the photos that count, or None until the study's parts have been found."""
    if (parts := read_parts(study, scope.photos.counted)) is None:
        return None
    manifest, read = study.manifest, dict[tuple[str, str], Run]()
    method_of = {n.name: method for method, runs in method_runs(study).items() for n in runs}

    def run(name: str, layer: str) -> Run:
        if (name, layer) not in read:
            network = study.networks[name]
            checkpoints = mapped(study, scope.maps, network, layer)[-1:]
            one = stack(study, scope.maps, network, layer, parts.photos, checkpoints=checkpoints)
            read[name, layer] = Run(one, keep(one.entropy, parts.cells.numbers)[:, 0])
        return read[name, layer]

    def partner_of(own: Run, role: Partner) -> Run | None:
        name, is_student = own.network.name, own.network.spec.role == "student"
        other = teacher_of(manifest, name) if role == "teacher" else None
        other = partner(manifest, name, role) if is_student else other
        layers = likeness_layers(manifest, name, other) if other in study.mapped else None
        return run(other, layers[1]) if other and layers and layers[0] == own.stack.layer else None

    def against(runs: list[Run], role: Partner) -> Against | None:
        theirs = [other for own in runs if (other := partner_of(own, role))]
        if len(theirs) < len(runs):
            return None
        distinct = list(dict.fromkeys(theirs))
        names = [one.network.name for one in distinct]
        name = " and ".join(dict.fromkeys(method_of.get(n, n) if names[1:] else n for n in names))
        return _against(runs, theirs, Group(name, distinct))

    def group(name: str, runs: list[Run]) -> Group:
        return Group(name, runs, against(runs, "teacher"), against(runs, "baseline"))

    alone = {name: group(name, [run(name, _layer(study, name))]) for name in study.mapped}
    pooled = [
        group(method, [alone[network.name].runs[0] for network in runs])
        for method, runs in method_runs(study).items()
        if all(network.name in alone for network in runs)
    ]
    in_pooled = {one.network.name for own in pooled for one in own.runs}
    lone = [one for name, one in alone.items() if name not in in_pooled]
    return Keeps(parts, list(alone.values()), [*pooled, *lone])


def _layer(study: Study, name: str) -> str:
    """The layer at which a network meets its teacher or its first student, or else its first."""
    manifest = study.manifest
    for own in (name, *study.mapped):
        teacher = teacher_of(manifest, own)
        layers = likeness_layers(manifest, own, teacher) if teacher else None
        if layers and name in (own, teacher):
            return layers[own != name]
    return manifest.networks[name].layers[0]


def _against(ours: Sequence[Run], theirs: Sequence[Run], other: Group) -> Against:
    """A teacher is given. A lone baseline is one draw of a seed, and so needs the floor too."""
    stacks = [run.stack for run in (*ours, *other.runs)]
    is_repeated = len(ours) > 1 and (len(other.runs) > 1 or other.role == "teacher")
    floor = None if is_repeated else floor_of([one.entropy[:, -1] for one in stacks])
    own, partners = (np.stack([run.keep for run in runs]) for runs in (ours, theirs))
    found = contrasts(own, partners, floor or 0)
    if problem := obstacles(stacks).get("n_fg"):
        found = [Contrast(one.part, UNKNOWN, "withheld", one.by_photo * np.nan) for one in found]
    return Against(other, found, floor, problem)


@dataclass(frozen=True)
class PartRow:
    """The keep of a part in nats, by one network or one method, and that less its teacher's.

    photos: those that have the part. low, high: the 95% interval of the difference.
    floor: what a difference of one pair must exceed. It is None over several `seeds`.
    """

    part: int
    name: str | None
    name_is_model_labelled: bool
    network: str
    layer: str
    seeds: int
    photos: int
    keep: float
    keep_low: float
    keep_high: float
    teacher: str | None
    difference: float
    low: float
    high: float
    verdict: str | None
    floor: float | None
    reason: str | None


def part_rows(keeps: Keeps | None, pooled: bool = False) -> Iterator[PartRow]:
    """Give a row for each part and network or, if `pooled`, each method that has repeats."""
    if keeps is None:
        return
    for group in [one for one in keeps.groups if one.runs[1:]] if pooled else keeps.networks:
        against = group.teacher
        for part in range(PARTS):
            name, one = keeps.parts.names.get(part), against and against.contrasts[part]
            yield PartRow(
                part,
                name.text if name else None,
                bool(name and name.is_model_labelled),
                group.name,
                group.runs[0].stack.layer,
                len(group.runs),
                group.photos(part),
                *group.keep(part),
                against.other.name if against else None,
                *(one.span if one else UNKNOWN),
                one.verdict if one else None,
                against.floor if against else None,
                str(against.problem) if against and against.problem else None,
            )
