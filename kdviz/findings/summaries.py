"""Likeness for each method, and for each network that is no repeat of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdviz.entropy.result import grain_words
from kdviz.errors import listed
from kdviz.findings.intervals import Interval, crossed_interval
from kdviz.findings.likeness import CHANGES, MEASURES, ClassChange, Likeness, likeness_row
from kdviz.findings.methods import method_runs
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


def groups(study: Study, likeness: Sequence[Likeness]) -> list[Group]:
    """Students first."""
    method_of = {n.name: method for method, runs in method_runs(study).items() for n in runs}
    members: dict[str, list[Likeness]] = {}
    for one in sorted(likeness, key=lambda one: one.network.spec.role != "student"):
        name = one.network.name
        lone = f"{name} (one run)" if name in method_of.values() else name
        members.setdefault(method_of.get(name, lone), []).append(one)
    return [_group(name, runs) for name, runs in members.items()]


def _group(name: str, runs: list[Likeness]) -> Group:
    epochs = [e for e in runs[0].ours.epochs if all(e in one.ours.epochs for one in runs)]

    def interval(value: str, columns: Sequence[int]) -> Interval:
        measure = MEASURES.get(value, MEASURES["map_likeness"])
        values = np.stack([one.values[value][:, c] for one, c in zip(runs, columns, strict=True)])
        return measure.bounded(crossed_interval([values])) if runs[1:] else measure.of(values[0])

    at = [[one.ours.epochs.index(epoch) for one in runs] for epoch in epochs]
    curves = {value: [interval(value, columns) for columns in at] for value in MEASURES}
    last = {value: interval(value, [-1] * len(runs)) for value in runs[0].values}
    return Group(name, runs, epochs, curves, last)


def closest(every: Sequence[Group]) -> str | None:
    """Which is closest to its teacher by each measure, in words."""
    students = [group for group in every if group.role == "student"]
    among_students, among_all = _leaders(students), _leaders(every)
    if among_students and among_students != among_all:
        return f"Closest student: {among_students} With the baselines counted: {among_all}"
    return among_all and f"Closest to the teacher: {among_all}"


def _leaders(every: Sequence[Group]) -> str | None:
    """A lead is clear where its interval does not overlap that of the next."""
    leads: dict[str, list[str]] = {}
    clear = []
    for name, measure in MEASURES.items():
        known = [(g.last[name], g.name) for g in every if not math.isnan(g.last[name].mean)]
        known.sort(key=lambda entry: entry[0].mean, reverse=measure.higher_is_closer)
        if name != "accuracy" and len({round(span.mean, 3) for span, _ in known}) > 1:
            (first, leader), (second, _) = known[:2]
            title = measure.title if measure.title.isupper() else measure.title.lower()
            leads.setdefault(leader, []).append(title)
            if first.low > second.high or first.high < second.low:
                clear.append(title)
    clauses = "; ".join(f"{name} by {listed(titles)}" for name, titles in leads.items())
    certainty = f"clear for {listed(clear)}" if clear else "the intervals overlap"
    return f"{clauses} ({certainty})." if leads else None


def coverage_words(study: Study, every: Sequence[Group]) -> str:
    row = likeness_row(every[0].runs[0])
    known = not math.isnan(row.teacher_accuracy)
    return (
        f"Outputs are of {row.photos:,} photos, and maps of {row.map_photos:,}, "
        f"{grain_words(study.grain)}."
        + (f" The teacher gets {row.teacher_accuracy:.1%} right." if known else "")
    )


def change_words(group: Group, one: Likeness, rows: Sequence[ClassChange]) -> str:
    """`rows` are the group's by class, and `one` is any of its runs."""
    lost, gained, inherited = (round(sum(getattr(r, kind) for r in rows), 1) for kind in CHANGES)
    mistakes = int(np.isfinite(one.changes["inherited"]).sum())
    opening = f"On average over {len(group.runs)} seeds, it" if group.runs[1:] else "It"
    return (
        f"{opening} loses {lost:g} photos that the teacher gets right, gains {gained:g}, "
        f"and repeats {inherited:g} of the teacher's {mistakes} mistakes."
    )
