"""From a study's stored results to its report, which the pages draw and the exports write."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kdviz.dynamics import defined_mean
from kdviz.errors import Problem
from kdviz.findings.alterations import AlterationRow, alteration_rows
from kdviz.findings.conclusions import Comparison, Conclusion, comparisons, conclude
from kdviz.findings.controls import Controls, control_rows, read_controls, trust, trust_row
from kdviz.findings.conventions import PAPER, Convention
from kdviz.findings.cost import cost_rows
from kdviz.findings.curves import curves
from kdviz.findings.diagnosis.case import Readings
from kdviz.findings.diagnosis.checks import Diagnosis, diagnose_students
from kdviz.findings.interventions import PlantedRow, planted_rows
from kdviz.findings.likeness import Likeness, likeness_problems, likeness_row, read_likeness
from kdviz.findings.methods import (
    MethodPair,
    concept_rows,
    likeness_rows,
    method_pairs,
    method_stacks,
)
from kdviz.findings.metrics import HYPOTHESES, metrics
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.pairs import Pair, pairs, remeasured_rho
from kdviz.findings.parts import Keeps, part_rows, read_keeps
from kdviz.findings.predictions import covered, read_predictions
from kdviz.findings.rows import AccuracyRow, ControlRow, MethodRow, NetworkRow, without_nan
from kdviz.findings.stacks import Stack, own_stack
from kdviz.findings.study_problems import study_problems
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.pairing import pairing_problems
from kdviz.study.scope import Scope
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a report reads, whatever b is. `own` has each network's maps by itself.

    `methods` has, for each two methods and each layer, the maps of all their runs. The `problems`
    name no folder of this machine, so no report can.
    """

    study: Study
    scope: Scope
    convention: Convention
    own: list[Stack]
    pairs: list[Pair]
    methods: dict[MethodPair, list[list[Stack]]]
    comparisons: list[Comparison]
    controls: list[Controls]
    likeness: list[Likeness]
    accuracies: dict[str, AccuracyRow]
    problems: list[Problem]
    alterations: list[AlterationRow]

    @property
    def has_maps(self) -> bool:
        return any(np.isfinite(one.entropy[..., 0, 0]).any() for one in self.own)

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        """Each student's diagnosis. It is made on demand, since the Findings page shows none."""
        return diagnose_students(Readings(self.study, self.scope))

    @cached_property
    def keeps(self) -> Keeps | None:
        return read_keeps(self.study, self.scope)


@dataclass(frozen=True, eq=False)
class Report:
    """The evidence at one b.

    `pairs` has each pair's teacher, student and baseline, on the photos and epochs that it shares.
    """

    evidence: Evidence
    b: float
    scope: NumberScope
    conclusions: list[Conclusion]
    networks: list[NetworkRow]
    pairs: dict[str, list[NetworkRow]]
    controls: list[ControlRow]
    methods: list[MethodRow]
    planted: list[PlantedRow]

    @property
    def paired(self) -> list[NetworkRow]:
        return [row for rows in self.pairs.values() for row in rows]

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """The tables of the JSON and the CSV, unrounded, with None for what is undefined."""
        evidence, named = self.evidence, {one.name: one for one in self.conclusions}
        leading = [one for one in self.conclusions if one.comparison.leads]
        single = [
            (named[pair.name], _pair_columns(pair, named[pair.name])) for pair in evidence.pairs
        ]
        tables: dict[str, Iterable[Any]] = {
            "networks": self.networks,
            "pairs": (
                {"pair": name} | vars(row) for name in self.pairs for row in self.pairs[name]
            ),
            "differences": (
                columns | vars(difference) | {"metric": metric}
                for one, columns in single
                for metric, difference in one.differences.items()
            ),
            "hypotheses": (row for one, columns in single for row in _hypotheses(one, columns)),
            "trusted": map(trust_row, evidence.controls),
            "controls": self.controls,
            "likeness": map(likeness_row, evidence.likeness),
            "methods": self.methods,
            "verdicts": (row for one in leading for row in _hypotheses(one, _scope_columns(one))),
            "accuracies": evidence.accuracies.values(),
            "under_planted": self.planted,
            "alterations": evidence.alterations,
            "diagnosis": (row for one in evidence.diagnoses for row in one.rows()),
            "cost": cost_rows(evidence.study),
            "parts": part_rows(evidence.keeps),
            "method_parts": part_rows(evidence.keeps, pooled=True),
        }
        return {name: list(map(_columns, rows)) for name, rows in tables.items()}

    def as_dict(self) -> dict[str, Any]:
        """What `kdviz report --json` prints."""
        evidence, scope, study = self.evidence, self.scope, self.evidence.study
        problems = [*pairing_problems(study.manifest), *evidence.problems]
        problems += likeness_problems(evidence.likeness)
        return {
            "title": study.title,
            "b": self.b,
            "convention": scope.convention,
            "method": study.manifest.method,
            "grain": scope.grain,
            "seed": study.manifest.seed,
            "planted": scope.alteration and scope.alteration.name,
            **self.tables(),
            "trust": trust(evidence.controls),
            "notes": [*dict.fromkeys(map(str, problems))],
        }


def _scope_columns(one: Conclusion) -> dict[str, Any]:
    of, scope = one.comparison, one.scope
    columns = {"students": of.students, "baselines": of.baselines, "seeds": one.seeds}
    where = {"layer": scope.layer, "epoch": scope.epoch, "photos": scope.photos}
    return {**columns, **where, "warning": one.warning, "note": one.note}


def _pair_columns(pair: Pair, one: Conclusion) -> dict[str, Any]:
    names = {
        "pair": pair.name,
        "student": one.comparison.students,
        "baseline": one.comparison.baselines,
    }
    layers = {"layer": pair.student.layer, "baseline_layer": pair.baseline.layer}
    return {
        **names,
        **layers,
        "epoch": one.scope.epoch,
        "photos": one.scope.photos,
        "warning": one.warning,
    }


def _hypotheses(one: Conclusion, columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for n, (verdict, how) in one.hypotheses.items():
        yield columns | {"hypothesis": n, "claim": HYPOTHESES[n], "verdict": verdict, "how": how}


def _columns(row: Any) -> dict[str, Any]:
    """A row's fields. One that is a dict gives a column for each key, such as `accuracy_wrong`."""
    columns: dict[str, Any] = {}
    for name, value in (row if isinstance(row, dict) else asdict(row)).items():
        is_dict = isinstance(value, dict)
        columns |= (
            {f"{name}_{k}": v for k, v in value.items()} if is_dict else {name.rstrip("_"): value}
        )
    return without_nan(columns)


def study_scope(study: Study, scope: Scope, b: float | None = None) -> NumberScope:
    """What all of a report's numbers share."""
    units = dict.fromkeys(
        n.unit for n in study.networks.values() if n.measured[-1].epoch is not None
    )
    return NumberScope(
        unit=" or ".join(units) or "epoch", alteration=scope.alteration, grain=scope.maps.grain, b=b
    )


def gather(study: Study, scope: Scope, convention: Convention = PAPER) -> Evidence:
    own = [
        own_stack(study, scope, network, layer, convention)
        for network in study.networks.values()
        for layer in network.spec.layers
    ]
    paired = pairs(study, scope, convention)
    methods = {pair: method_stacks(study, scope, pair, convention) for pair in method_pairs(study)}
    compared = comparisons(study.manifest, paired, methods)
    explaining = [one for pair in paired for one in (pair.student, pair.baseline)] or own
    likeness = read_likeness(study, scope)
    problems = study_problems(study, scope, explaining)
    of_maps = own, paired, methods, compared, read_controls(study, scope)
    of_outputs = likeness, _accuracies(study, scope), problems, alteration_rows(study, scope)
    return Evidence(study, scope, convention, *of_maps, *of_outputs)


def report(evidence: Evidence, b: float) -> Report:
    study, scopes = evidence.study, evidence.study.scopes(evidence.scope.maps.grain)
    scope = replace(study_scope(study, evidence.scope, b), convention=evidence.convention.name)

    def row(one: Stack) -> NetworkRow:
        is_last = one.checkpoints[-1] == one.network.measured[-1]
        measured = evidence.accuracies[one.network.name].accuracy
        return network_row(study, evidence.scope, one, b, measured if is_last else math.nan)

    return Report(
        evidence=evidence,
        b=b,
        scope=scope,
        conclusions=[conclude(one, scope, evidence.controls) for one in evidence.comparisons],
        networks=[row(one) for one in evidence.own],
        pairs={
            pair.name: [row(one) for one in (pair.teacher, pair.student, pair.baseline) if one]
            for pair in evidence.pairs
        },
        controls=[scores for one in evidence.controls for scores in control_rows(one)],
        methods=[
            compared
            for pair, layers in evidence.methods.items()
            for compared in (
                *(own for stacks in layers for own in concept_rows(pair, stacks, b)),
                *likeness_rows(pair, evidence.likeness),
            )
        ],
        planted=[row for one in scopes for row in planted_rows(study, one, b)],
    )


def network_row(
    study: Study, scope: Scope, one: Stack, b: float, measured_accuracy: float = math.nan
) -> NetworkRow:
    """A stack's metrics. The accuracy that was noted in training goes before the measured one."""
    noted = _noted_accuracy(study, scope, one.network, one.checkpoints[-1])
    return NetworkRow(
        network=one.network.name,
        role=one.network.spec.role,
        layer=one.layer,
        epochs=[checkpoint.epoch for checkpoint in one.checkpoints],
        accuracy=measured_accuracy if math.isnan(noted) else noted,
        accuracy_is_noted=not math.isnan(noted),
        **vars(metrics(curves(one, b))),
        remeasured_rho=remeasured_rho(study, one.only(one.complete), b),
        exact_distance=one.distances.exact,
    )


def _noted_accuracy(study: Study, scope: Scope, network: Network, checkpoint: Checkpoint) -> float:
    """The accuracy that training noted. It holds only for photos that are as in training."""
    noted = study.results.noted_accuracies(network) if scope.is_as_trained else {}
    return noted.get(checkpoint, math.nan)


def _accuracies(study: Study, scope: Scope) -> dict[str, AccuracyRow]:
    """Each network's last checkpoint, on all the photos that can be judged."""
    photos, rows = covered(study, scope).counted, {}
    for name, network in study.networks.items():
        last = network.measured[-1]
        right = read_predictions(study, network, photos, [last]).right[:, 0]
        measured = int(np.isfinite(right).sum()), float(defined_mean(right))
        noted = _noted_accuracy(study, scope, network, last)
        rows[name] = AccuracyRow(name, last.epoch, *measured, noted)
    return rows
