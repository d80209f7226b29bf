"""What the Distil page asks for, and what it gets. Reading it needs no PyTorch."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kdviz.grid import Floats
from kdviz.tutorials.distil.fashion import CLASSES, tested_and_pool

STEPS = 750  # from about 830 on, Adam's means for dead units are subnormal floats, and slow
ROLES = ("student", "baseline")


@dataclass(frozen=True)
class Recipe:
    """How a student and its baseline are trained. The seed draws their pictures and weights.

    label_weight: the share of the student's loss that comes from the labels.
    omitted: a class of which neither sees a picture.
    copies_feature: the student learns from the teacher's feature, and not from its probabilities.
    """

    pictures: int
    seed: int
    temperature: float = 4
    label_weight: float = 0
    omitted: int | None = None
    copies_feature: bool = False


@dataclass(frozen=True, eq=False)
class Distilled:
    """A student and its baseline so far. Each dictionary is by role.

    accuracy: on the test pictures, at each of `steps`.
    answers: the class that it now gives to each test picture.
    maps, likeness: once a student has copied the feature, the entropy of each network's on the
        example of each class, 10 × 16 × 16, and the CKA of a learner's with the teacher's.
    """

    recipe: Recipe
    steps: list[int]
    accuracy: dict[str, list[float]]
    answers: dict[str, NDArray[np.int64]]
    maps: dict[str, Floats] = field(default_factory=dict)
    likeness: dict[str, float] = field(default_factory=dict)

    @property
    def lead(self) -> float:
        """The student's accuracy less the baseline's."""
        return self.accuracy["student"][-1] - self.accuracy["baseline"][-1]

    def answers_to(self, label: int, role: str) -> Floats:
        """The share of a class's test pictures that a learner takes for each class."""
        given = self.answers[role][tested_and_pool()[0].labels == label]
        return np.bincount(given, minlength=len(CLASSES)) / len(given)
