"""A student beside its baseline and its teacher, at one layer."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdviz import dynamics
from kdviz.findings.curves import concept_cells, curves, defined_mean
from kdviz.findings.distances import Convention
from kdviz.findings.metrics import METRICS, by_photo
from kdviz.findings.stacks import Stack, matching_layer, read_maps, side_by_side, stack
from kdviz.findings.verdicts import Difference, difference
from kdviz.study.study import Study

SWEEP = tuple(round(0.025 * step, 3) for step in range(2, 21))  # values of b


@dataclass(frozen=True, eq=False)
class Pair:
    """All three are on the same photos. `teacher` is there if the study has it, fully measured."""

    student: Stack
    baseline: Stack
    teacher: Stack | None

    @property
    def name(self) -> str:
        return f"{self.student.network.name} at {self.student.layer}"

    def differences(self, b: float) -> dict[str, Difference]:
        ours, theirs = (by_photo(curves(one, b)) for one in (self.student, self.baseline))
        return {
            name: difference(metric, ours[name], theirs[name]) for name, metric in METRICS.items()
        }

    def sweep(self, b: float) -> dict[float, dict[str, Difference]]:
        """How the differences move with b, the present one included."""
        return dict(sorted(({b: self.differences(b)} | self._swept).items()))

    @cached_property
    def _swept(self) -> dict[float, dict[str, Difference]]:
        return {value: self.differences(value) for value in SWEEP}


def pairs(study: Study, convention: Convention) -> list[Pair]:
    found = []
    for name, student in study.networks.items():
        baseline, teacher = (
            study.networks.get(study.manifest.partner(name, role) or "")
            for role in ("baseline", "teacher")
        )
        if student.spec.role != "student" or baseline is None:
            continue
        for layer in student.spec.layers:
            ours, theirs = side_by_side(
                study, [student, baseline], layer, study.counted, convention
            )
            taught = None
            if teacher:
                own = matching_layer(teacher, student, layer)
                taught = stack(study, teacher, own, ours.photos, convention, teacher.measured[-1:])
            found.append(Pair(ours, theirs, taught if taught and taught.complete.all() else None))
    return found


def remeasured_rho(study: Study, one: Stack, b: float) -> float:
    """ρ of the last checkpoint alone, measured with as many seeds as ρ's union has epochs.

    Nothing is learned or dropped between those maps, so all that keeps this below 1 is noise.
    """
    authors, last = one.convention == "authors", one.checkpoints[-1]
    epochs = sum(authors or checkpoint.epoch != 0 for checkpoint in one.checkpoints)
    map_keys = [study.map_key(one.network, last, one.layer, repeat) for repeat in range(epochs)]
    if epochs < 2 or not one.photos or not all(map(study.store.solvers, map_keys[::-1])):
        return math.nan
    entropy = read_maps(study, map_keys[::-1], one.photos)[0]
    if np.isnan(entropy[..., 0, 0]).any():
        return math.nan
    shares = dynamics.rho(concept_cells(one, entropy, b) & one.foreground[:, None])[:, -1]
    return float(defined_mean(np.nan_to_num(shares) if authors else shares))
