"""Likeness for each method, and for each network that is no repeat of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdviz.errors import some
from kdviz.findings.intervals import Interval, crossed_interval
from kdviz.findings.likeness import MEASURES, Likeness
from kdviz.findings.methods import method_runs
from kdviz.grid import Floats
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one method, or one network. `curves` has an interval for each of `epochs`.

    Those are the epochs that all the runs have. `last` is at each run's own last epoch.
    """

    name: str
    runs: list[Likeness]
    epochs: list[int | None]
    curves: dict[str, list[Interval]]
    last: dict[str, Interval]

    @property
    def role(self) -> str:
        return self.runs[0].network.spec.role

    @property
    def note(self) -> str | None:
        """Names the runs that end before the others, if there are any."""
        ends = {one.network: one.ours.epochs[-1] or 0 for one in self.runs}
        early = [
            f"{n.name} at {n.unit} {end}" for n, end in ends.items() if end < max(ends.values())
        ]
        return f"Some runs end early, and count as they ended: {some(early)}." if early else None


def groups(study: Study, likeness: Sequence[Likeness]) -> list[Group]:
    """Group the networks by training method, with the students first."""
    method_of = {n.name: method for method, runs in method_runs(study).items() for n in runs}
    members: dict[str, list[Likeness]] = {}
    for one in sorted(likeness, key=lambda one: one.network.spec.role != "student"):
        name = one.network.name
        lone = f"{name} (one run)" if name in method_of.values() else name
        members.setdefault(method_of.get(name, lone), []).append(one)
    return [_group(name, runs) for name, runs in members.items()]


def _group(name: str, runs: list[Likeness]) -> Group:
    epochs = [e for e in runs[0].ours.epochs if all(e in one.ours.epochs for one in runs)]

    def interval(value: str, every: Sequence[Floats], columns: Sequence[int]) -> Interval:
        measure = MEASURES.get(value, MEASURES["map_likeness"])
        values = np.stack([own[:, column] for own, column in zip(every, columns, strict=True)])
        return measure.bounded(crossed_interval([values])) if runs[1:] else measure.of(values[0])

    at = [[one.ours.epochs.index(epoch) for one in runs] for epoch in epochs]
    curves = {m: [interval(m, [one.curve(m) for one in runs], c) for c in at] for m in MEASURES}
    last = {
        m: interval(m, [one.values[m] for one in runs], [-1] * len(runs)) for m in runs[0].values
    }
    return Group(name, runs, epochs, curves, last)
