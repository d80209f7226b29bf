"""Maps and predictions from one task, keyed for the store."""

from dataclasses import dataclass, field

from kdviz.entropy.result import EntropyMap
from kdviz.errors import KdvizError
from kdviz.networks.prediction import Prediction
from kdviz.study.keys import UNUSABLE


class UnusableCheckpointError(KdvizError):
    """Weights that can never be measured, such as those of a run that diverged."""

    def __init__(self, weights: str, message: str) -> None:
        super().__init__(message)
        self.weights = weights


@dataclass
class ResultBatch:
    """Rows for the store, by their keys. `failed` means that the checkpoint cannot be used.

    `problems` make `kdviz measure` fail in the end, and `warnings` do not.
    """

    maps: dict[tuple[str, str], EntropyMap] = field(default_factory=dict)
    predictions: dict[tuple[str, str], Prediction] = field(default_factory=dict)
    records: dict[tuple[str, str], object] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failed: bool = False

    def note(self, error: KdvizError) -> None:
        """The study leaves an unusable checkpoint out from then on."""
        if isinstance(error, UnusableCheckpointError):
            self.records[UNUSABLE, error.weights] = True
