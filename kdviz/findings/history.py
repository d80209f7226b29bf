"""One photo through one network's training: its concepts at each epoch, and its detours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kdviz import dynamics
from kdviz.findings.curves import Curves, concept_cells, curves
from kdviz.findings.stacks import Stack
from kdviz.grid import Cells


@dataclass(frozen=True, eq=False)
class History:
    """on, off: the concepts on the object and off it, epochs × 16 × 16.
    kept, dropped: of those tried on the object, 16 × 16. As in ρ, epoch 0 does not count.
    first: the index of the epoch at which a cell on the object was first learned, or −1.
    """

    name: str
    role: str
    unit: str
    curves: Curves
    on: Cells
    off: Cells
    kept: Cells
    dropped: Cells
    first: NDArray[np.intp]

    @property
    def moments(self) -> list[str]:
        return [f"{self.unit} {epoch}" for epoch in self.curves.epochs]


def history(one: Stack, b: float) -> History:
    """Of a stack that holds one photo."""
    counted, (concepts,), (foreground,) = (
        curves(one, b),
        concept_cells(one, one.entropy, b),
        one.foreground,
    )
    on = concepts & foreground
    learned = on & np.array([epoch != 0 for epoch in counted.epochs])[:, None, None]
    return History(
        one.network.name,
        one.network.spec.role,
        one.network.unit,
        counted,
        on,
        concepts & ~foreground,
        kept=on[-1],
        dropped=learned.any(axis=0) & ~on[-1],
        first=dynamics.first_learned(learned),
    )
