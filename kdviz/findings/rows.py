"""The rows of a report's tables. A number that is undefined is NaN."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from kdviz.errors import without_folders
from kdviz.findings.conventions import Convention
from kdviz.findings.metrics import Metrics
from kdviz.findings.verdicts import Difference, Verdict

TABLES = (
    "networks",
    "pairs",
    "differences",
    "hypotheses",
    "seeds",
    "controls",
    "likeness",
    "methods",
)


@dataclass(frozen=True)
class _NetworkColumns:
    network: str
    role: str
    layer: str
    epochs: list[int | None]
    accuracy: float


@dataclass(frozen=True)
class NetworkRow(Metrics, _NetworkColumns):
    """One layer of one network, on its own photos and epochs."""

    remeasured_rho: float
    exact_distance: bool


@dataclass(frozen=True)
class _PairName:
    pair: str


@dataclass(frozen=True)
class PairRow(NetworkRow, _PairName):
    """A pair's teacher, student or baseline, on the photos and epochs that the pair shares."""


@dataclass(frozen=True)
class PairColumns(_PairName):
    """`warning` is set where the controls show that the pair's maps cannot be trusted."""

    student: str
    baseline: str
    layer: str
    baseline_layer: str
    warning: str | None


@dataclass(frozen=True)
class DifferenceRow(Difference, PairColumns):
    metric: str
    photos: int


@dataclass(frozen=True)
class HypothesisRow(PairColumns):
    hypothesis: int
    claim: str
    verdict: Verdict
    how: str


@dataclass(frozen=True)
class SeedRow:
    """One metric's difference over the repeats of the training method `students`."""

    students: str
    layer: str
    metric: str
    seeds: int
    mean: float
    deviation: float
    lowest: float
    highest: float
    as_expected: int


@dataclass(frozen=True)
class ControlRow:
    """The scores of one kind of map, with 95% intervals over photos.

    `entropy_is` says how the network's entropy maps stand to this kind.
    """

    network: str
    layer: str
    map: str
    photos: int
    removal: float
    removal_low: float
    removal_high: float
    object_photos: int
    object: float
    object_low: float
    object_high: float
    entropy_is: str | None


@dataclass(frozen=True)
class LikenessRow:
    """A network's last checkpoint against its teacher's, with 95% intervals over photos.

    `lost` and `gained` are numbers of photos. `shared_mistakes` is a share of `teacher_mistakes`.
    """

    network: str
    role: str
    teacher: str
    layer: str | None
    teacher_layer: str | None
    photos: int
    map_photos: int
    teacher_accuracy: float
    teacher_mistakes: int
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    agreement: float
    agreement_low: float
    agreement_high: float
    kl: float
    kl_low: float
    kl_high: float
    cka: float
    cka_low: float
    cka_high: float
    map_likeness: float
    map_likeness_low: float
    map_likeness_high: float
    other_maps: float
    other_maps_low: float
    other_maps_high: float
    lost: float
    lost_low: float
    lost_high: float
    gained: float
    gained_low: float
    gained_high: float
    shared_mistakes: float
    shared_mistakes_low: float
    shared_mistakes_high: float


@dataclass(frozen=True)
class MethodRow:
    """One metric of `method` minus that of `against`, with a 95% interval over seeds and photos."""

    method: str
    against: str
    metric: str
    seeds: int
    against_seeds: int
    photos: int
    difference: float
    low: float
    high: float
    verdict: str


@dataclass(frozen=True)
class Report:
    title: str
    b: float
    convention: Convention
    method: str
    grain: float
    seed: int
    networks: list[NetworkRow]
    pairs: list[PairRow]
    differences: list[DifferenceRow]
    hypotheses: list[HypothesisRow]
    seeds: list[SeedRow]
    controls: list[ControlRow]
    likeness: list[LikenessRow]
    methods: list[MethodRow]
    trust: str
    notes: list[str]

    def without_folders(self) -> Self:
        """For a file that leaves this machine. Only the notes can name a path."""
        return replace(self, notes=list(map(without_folders, self.notes)))

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """Each table's rows as plain dicts, with None for what is undefined."""
        return {name: [without_nan(asdict(row)) for row in getattr(self, name)] for name in TABLES}

    def as_dict(self) -> dict[str, Any]:
        """What `kdviz report --json` prints."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | self.tables() | {"convention": self.convention.name}


def without_nan(values: dict[str, Any]) -> dict[str, Any]:
    return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in values.items()}
