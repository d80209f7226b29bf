"""A student beside its baseline and its teacher, at one layer."""

import math
from dataclasses import dataclass

import numpy as np

from kdviz.concepts import count_concepts
from kdviz.dynamics import defined_mean
from kdviz.errors import Problem
from kdviz.findings.comparable import obstacles
from kdviz.findings.conventions import Convention
from kdviz.findings.curves import curves, rho_of
from kdviz.findings.metrics import METRICS, by_photo
from kdviz.findings.prerequisites import NO_FOREGROUNDS, has_foregrounds
from kdviz.findings.stacks import Stack, side_by_side, stack
from kdviz.findings.verdicts import Difference, of_networks
from kdviz.study.networks import Network
from kdviz.study.pairing import NetworkLayer, pairings
from kdviz.study.scope import Scope
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Pair:
    """All three are on the same photos. `teacher` is there if the study has it, fully measured."""

    student: Stack
    baseline: Stack
    teacher: Stack | None
    why_no_photos: Problem | None

    @property
    def name(self) -> str:
        return f"{self.student.network.name} at {self.student.layer}"

    def why_no_data(self, hypothesis: int, b: float) -> str:
        """The cause, where a metric of that hypothesis is undefined on every photo."""
        stacks = self.student, self.baseline
        if self.why_no_photos:
            return self.why_no_photos.sentence
        for one in stacks if hypothesis > 1 else ():
            if len(one.checkpoints) < 2:
                return (
                    f"That needs checkpoints of two epochs or more, and {one.network.name} has one."
                )
            if hypothesis == 2 and np.isnan(one.distances.values).any():
                return str(one.distances.problem or "The weight distance is not measured yet.")
        lacking = [
            one.network.name
            for one in stacks
            for name, values in by_photo(curves(one, b)).items()
            if METRICS[name].hypothesis == hypothesis and np.isnan(values).all()
        ]
        names, where = (
            " or ".join(dict.fromkeys(lacking)),
            " on the object" if hypothesis > 1 else "",
        )
        return f"At b = {b:g}, no photo has a concept{where} for {names}."

    def differences(self, b: float) -> dict[str, Difference]:
        ours, theirs = (by_photo(curves(one, b)) for one in (self.student, self.baseline))
        return of_networks(ours, theirs, obstacles([self.student, self.baseline]))


def pairs(study: Study, scope: Scope, convention: Convention) -> list[Pair]:
    """One for each layer of a student that has a baseline, where both networks are available."""

    def available(place: NetworkLayer | None) -> tuple[Network, str] | None:
        network = study.networks.get(place.network) if place else None
        return (network, place.layer) if network and place else None

    compared = []
    for pairing in pairings(study.manifest):
        student, baseline = available(pairing.student), available(pairing.baseline)
        if not (student and baseline):
            continue
        ours, theirs = side_by_side(study, scope, [student, baseline], convention)
        taught = None
        if teacher := available(pairing.teacher):
            taught = stack(
                study, scope.maps, *teacher, ours.photos, convention, teacher[0].measured[-1:]
            )
        taught = taught if taught and taught.complete.all() else None
        reason = None if ours.photos else _why_no_photos(study, scope, convention)
        compared.append(Pair(ours, theirs, taught, reason))
    return compared


def remeasured_rho(study: Study, one: Stack, b: float) -> float:
    """How low noise alone takes ρ.

    The last checkpoint is measured again and again with new noise, once for each epoch in ρ's
    union, and those maps are treated as if they were epochs.
    """
    convention, last = one.convention, one.checkpoints[-1]
    epochs = sum(convention.in_union(checkpoint.epoch) for checkpoint in one.checkpoints)
    map_keys = [one.maps.repeat(n).key(one.network, last, one.layer) for n in range(epochs)]
    if epochs < 2 or not one.photos or len(study.results.having_maps(map_keys)) < epochs:
        return math.nan
    entropy = study.results.maps(map_keys[::-1], one.photos).entropy
    if np.isnan(entropy[..., 0, 0]).any():
        return math.nan
    counts = count_concepts(entropy, one.foreground, b, convention.pooled_background)
    return float(defined_mean(rho_of(counts.on, convention)[:, -1]))


def _why_no_photos(study: Study, scope: Scope, convention: Convention) -> Problem:
    if not has_foregrounds(study, scope):
        return NO_FOREGROUNDS
    filtered = "" if convention.filter_from_epoch is None else " and passes the authors' filter"
    sentence = f"No photo has a map of both networks at every epoch{filtered}."
    return Problem("not measured", "study", "", sentence)
