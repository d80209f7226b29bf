"""What a network takes a picture for."""

from collections.abc import Sequence
from dataclasses import dataclass

from kdviz.data.classes import places


def fitting_names(outputs: int, *choices: Sequence[str] | None) -> Sequence[str] | None:
    """The first list of class names that has one for each output."""
    return next((names for names in choices if names and len(names) == outputs), None)


@dataclass(frozen=True)
class Prediction:
    """The likeliest of a network's `outputs`, and its softmax probability."""

    output: int
    probability: float
    outputs: int

    def name(self, classes: Sequence[str] | None) -> str:
        names = fitting_names(self.outputs, classes)
        return names[self.output] if names else f"class {self.output}" if self.outputs else ""

    def is_right(self, classes: Sequence[str] | None, label: str | None) -> bool | None:
        """Judge it against a label in any spelling. A class that the network lacks gives None."""
        if not (self.outputs and classes and label):
            return None
        if label in classes:
            return self.name(classes) == label
        # One number alone does not tell whether it is the dataset's own or ImageNet's.
        place = -1 if label.isdecimal() else places([label], classes)[0]
        return self.name(classes) == classes[place] if place >= 0 else None

    def marked(self, classes: Sequence[str] | None, label: str | None) -> str:
        """The name, after a tick or a cross where it can be judged."""
        mark = {True: "✓ ", False: "✗ ", None: ""}[self.is_right(classes, label)]
        return mark + self.name(classes)


NO_CLASS = Prediction(0, 0.0, 0)  # of a network that puts out a feature. Its name is empty
