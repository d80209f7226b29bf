"""The rows of a report's tables. A number that is undefined is NaN."""

import math
from dataclasses import dataclass
from typing import Any

from kdviz.findings.metrics import Metrics


@dataclass(frozen=True)
class _NetworkColumns:
    network: str
    role: str
    layer: str
    epochs: list[int | None]
    accuracy: float
    accuracy_is_noted: bool


@dataclass(frozen=True)
class NetworkRow(Metrics, _NetworkColumns):
    """One layer of one network, on its own photos and epochs."""

    remeasured_rho: float
    exact_distance: bool


@dataclass(frozen=True)
class AccuracyRow:
    """A last checkpoint's accuracy on the study's `photos`, and the one noted in its training."""

    network: str
    epoch: int | None
    photos: int
    accuracy: float
    noted_accuracy: float


@dataclass(frozen=True)
class ControlRow:
    """The scores of one kind of map, with 95% intervals over photos.

    class_: the class score. Its column is `class`.
    entropy_is: how the network's entropy maps stand to this kind.
    learned: on the `entropy` row, the answer of `controls/learned.py`, or None if it has none.
    outdated: whether format 1 stored the scores. Its Grad-CAM was of a layer that may be coarser.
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
    class_: float
    class_low: float
    class_high: float
    entropy_is: str | None
    learned: bool | None
    grad_cam_layer: str | None
    outdated: bool


@dataclass(frozen=True)
class TrustRow:
    """Whether one network's maps show what was learned, and why. The rest is its `LearnedTest`."""

    network: str
    learned: bool | None
    reason: str
    photos: int = 0
    rank: int | None = None
    lead: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class MethodRow:
    """One metric of `method` minus that of `against`, with a 95% interval over seeds and photos.

    A measure of likeness has no `layer`. `epoch` is None unless all the runs are at the same one.
    """

    method: str
    against: str
    metric: str
    layer: str | None
    epoch: int | None
    seeds: int
    against_seeds: int
    photos: int
    difference: float
    low: float
    high: float
    verdict: str
    p: float = math.nan
    reason: str | None = None


def without_nan(values: dict[str, Any]) -> dict[str, Any]:
    return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in values.items()}
