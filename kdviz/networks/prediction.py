"""What a network takes a picture for."""

from collections.abc import Sequence
from dataclasses import dataclass


def fitting_names(outputs: int, *choices: Sequence[str] | None) -> Sequence[str] | None:
    """The first list of class names that has one for each output."""
    return next((names for names in choices if names and len(names) == outputs), None)


@dataclass(frozen=True)
class Prediction:
    """The likeliest of a network's `outputs`, and its softmax probability."""

    output: int
    probability: float
    outputs: int

    def name(self, *choices: Sequence[str] | None) -> str:
        names = fitting_names(self.outputs, *choices)
        return names[self.output] if names else f"class {self.output}" if self.outputs else ""

    def is_right(self, classes: Sequence[str] | None, label: str | None) -> bool | None:
        """None where the label is none of the network's classes."""
        return self.name(classes) == label if self.outputs and label in (classes or ()) else None

    def marked(self, classes: Sequence[str] | None, label: str | None) -> str:
        """The name, after a tick or a cross where it can be judged."""
        mark = {True: "✓ ", False: "✗ ", None: ""}[self.is_right(classes, label)]
        return mark + self.name(classes)


NO_CLASS = Prediction(0, 0.0, 0)  # of a network that puts out a feature. Its name is empty
