"""From a study's stored maps to its report, which the pages draw and the exports write."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kdviz.concepts import countable
from kdviz.data.tags import TAG_PHRASES
from kdviz.errors import listed, some
from kdviz.findings.controls import Controls, control_rows, read_controls, trust, verdict_warning
from kdviz.findings.conventions import PAPER, Convention
from kdviz.findings.curves import curves
from kdviz.findings.likeness import Likeness, likeness_notes, likeness_row, read_likeness
from kdviz.findings.methods import (
    MethodPair,
    concept_rows,
    likeness_rows,
    method_pairs,
    method_stacks,
)
from kdviz.findings.metrics import HYPOTHESES, METRICS, metrics
from kdviz.findings.pairs import Pair, pairs, remeasured_rho
from kdviz.findings.predictions import accuracies
from kdviz.findings.prerequisites import model_labelled_note
from kdviz.findings.rows import (
    DifferenceRow,
    HypothesisRow,
    NetworkRow,
    PairColumns,
    PairRow,
    Report,
    SeedRow,
)
from kdviz.findings.stacks import Stack, own_stack, read_foregrounds
from kdviz.findings.verdicts import hypothesis
from kdviz.measure.planning import OUTDATED, lost_words, plan
from kdviz.study.keys import NOISE_DEVICES
from kdviz.study.pairing import pairing_problems, training_method
from kdviz.study.study import Study
from kdviz.study.unused import setting_warnings


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a report reads, whatever b is: each network's `own` maps, and the pairs."""

    study: Study
    convention: Convention
    own: list[Stack]
    pairs: list[Pair]
    controls: list[Controls]
    likeness: list[Likeness]
    methods: dict[MethodPair, list[Stack]]
    accuracies: dict[str, float]
    notes: list[str]


def gather(study: Study, convention: Convention = PAPER) -> Evidence:
    own = [
        own_stack(study, network, layer, convention)
        for network in study.networks.values()
        for layer in network.spec.layers
    ]
    compared = pairs(study, convention)
    explaining = [one for pair in compared for one in (pair.student, pair.baseline)] or own
    likeness = read_likeness(study)
    return Evidence(
        study,
        convention,
        own,
        compared,
        read_controls(study),
        likeness,
        {pair: method_stacks(study, pair, convention) for pair in method_pairs(study)},
        accuracies(study),
        list(dict.fromkeys([*_notes(study, explaining), *likeness_notes(likeness)])),
    )


def report(evidence: Evidence, b: float) -> Report:
    study, differences, hypotheses = evidence.study, [], []
    for pair in evidence.pairs:
        student, baseline = pair.student, pair.baseline
        names = student.network.name, baseline.network.name, student.layer, baseline.layer
        warning = verdict_warning(evidence.controls, names[:2])
        columns, by_metric = vars(PairColumns(pair.name, *names, warning)), pair.differences(b)
        differences += [
            DifferenceRow(**columns, **vars(difference), metric=name, photos=len(student.photos))
            for name, difference in by_metric.items()
        ]
        lacks_data = any(difference.verdict == "no data" for difference in by_metric.values())
        for number, claim in HYPOTHESES.items():
            reason = pair.why_no_data(number, b) if lacks_data else ""
            verdict, how = hypothesis(number, by_metric, reason)
            hypotheses.append(
                HypothesisRow(**columns, hypothesis=number, claim=claim, verdict=verdict, how=how)
            )

    def row(one: Stack) -> NetworkRow:
        is_last = one.checkpoints[-1] == one.network.measured[-1]
        return network_row(
            study, one, b, evidence.accuracies[one.network.name] if is_last else math.nan
        )

    return Report(
        title=study.title,
        b=b,
        convention=evidence.convention,
        method=study.manifest.method,
        grain=study.grain,
        seed=study.manifest.seed,
        networks=[row(one) for one in evidence.own],
        pairs=[
            PairRow(pair=pair.name, **vars(row(one)))
            for pair in evidence.pairs
            for one in filter(None, (pair.teacher, pair.student, pair.baseline))
        ],
        differences=differences,
        hypotheses=hypotheses,
        seeds=_seed_rows(study, differences),
        controls=[scores for one in evidence.controls for scores in control_rows(one)],
        likeness=[likeness_row(one) for one in evidence.likeness],
        methods=[
            compared
            for pair, stacks in evidence.methods.items()
            for compared in (
                *concept_rows(pair, stacks, b),
                *likeness_rows(pair, evidence.likeness),
            )
        ],
        trust=trust(evidence.controls),
        notes=evidence.notes,
    )


def network_row(
    study: Study, one: Stack, b: float, measured_accuracy: float = math.nan
) -> NetworkRow:
    """The accuracy that was noted in training goes before the one measured on the photos."""
    is_as_trained = study.tag in (None, "right")
    accuracy = (
        study.store.record("accuracy", one.checkpoints[-1].weights) if is_as_trained else None
    )
    return NetworkRow(
        network=one.network.name,
        role=one.network.spec.role,
        layer=one.layer,
        epochs=[checkpoint.epoch for checkpoint in one.checkpoints],
        accuracy=measured_accuracy if accuracy is None else accuracy,
        **vars(metrics(curves(one, b))),
        remeasured_rho=remeasured_rho(study, one.only(one.complete), b),
        exact_distance=one.distances.exact,
    )


def _seed_rows(study: Study, differences: Sequence[DifferenceRow]) -> list[SeedRow]:
    repeats: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for row in differences:
        method = training_method(study.manifest, row.student)
        if method and math.isfinite(row.difference):
            repeats[method, row.layer, row.metric].append(row.difference)
    return [
        SeedRow(
            students=method,
            layer=layer,
            metric=metric,
            seeds=len(values),
            mean=float(np.mean(values)),
            deviation=float(np.std(values, ddof=1)),
            lowest=min(values),
            highest=max(values),
            as_expected=sum(value * METRICS[metric].expected > 0 for value in values),
        )
        for (method, layer, metric), values in repeats.items()
        if len(values) > 1
    ]


def _notes(study: Study, stacks: Sequence[Stack]) -> Iterator[str]:
    yield from pairing_problems(study.manifest)
    yield from setting_warnings(study.manifest)
    yield from (*study.listing.left_out, *study.listing.notes)
    yield from study.problems
    if study.tag:
        yield f"The photos are measured with {TAG_PHRASES[study.tag]}."
    yield from _mixed_noise(study)
    todo = plan(study)
    if todo.missing:
        flag = "" if study.grain == study.manifest.grain else f" --grain {study.grain:g}"
        yield f"{todo.missing} of {todo.wanted} maps are missing. Run `kdviz measure{flag}`."
    if todo.lost:
        yield lost_words(todo.lost)
    if todo.outdated:
        yield OUTDATED
    if unclassed := len(study.photos) - len(study.counted):
        yield f"Photos of no class, left out of every mean: {unclassed}."
    if lost := (~countable(read_foregrounds(study, study.counted)[0])).sum():
        yield f"Photos with no foreground or no background, left out of every mean: {lost}."
    if words := model_labelled_note(study, study.counted):
        yield words
    students = {
        n: network.spec for n, network in study.networks.items() if network.spec.role == "student"
    }
    seeded = [n for n, spec in students.items() if spec.training_seed is not None]
    undeclared = [name for name in seeded if not training_method(study.manifest, name)]
    if len({students[name].training_seed for name in undeclared}) > 1:
        yield (
            f"{some(undeclared)} have training seeds, but are not pooled. "
            "Give the repeats of one method the same `training_method`."
        )
    for one in stacks:
        yield from one.notes


def _mixed_noise(study: Study) -> Iterator[str]:
    drawn = [entry.split() for entry in study.store.records(NOISE_DEVICES)]
    if len({device for _, device in drawn}) < 2:
        return
    networks = study.networks.values()
    own = {study.map_key(n, c, x) for n in networks for c in n.measured for x in n.spec.layers}
    if len(devices := sorted({device for map_key, device in drawn if map_key in own})) > 1:
        yield (
            f"The maps were measured on {listed(devices)}, which draw different noise from one "
            "seed. So not every epoch has the same noise, and ρ can come out a little low."
        )
