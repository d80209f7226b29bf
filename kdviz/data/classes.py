"""The one place that decides whether two names are one class."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray


def places(names: Iterable[str | None], among: Sequence[str]) -> NDArray[np.intp]:
    """For each name, the index of the first of `among` that is the same class, or −1."""
    first = {name: place for place, name in reversed(list(enumerate(among)))}
    return np.array([first.get(name or "", -1) for name in names], dtype=np.intp)
