"""What a network takes a picture for."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Prediction:
    """The likeliest of a network's `outputs`, and its softmax probability."""

    output: int
    probability: float
    outputs: int

    def name(self, *choices: Sequence[str] | None) -> str:
        """By the first list of class names that has one for each output."""
        fitting = (names for names in choices if names and len(names) == self.outputs)
        return next((names[self.output] for names in fitting), f"class {self.output}")
