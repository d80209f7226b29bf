"""A study's findings as plain data: what `kdviz report --json` prints and exports start from."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np

from kdviz.errors import KdvizError, suggest
from kdviz.findings.curves import curves
from kdviz.findings.distances import Convention
from kdviz.findings.metrics import HYPOTHESES, METRICS, metrics
from kdviz.findings.pairs import Pair, pairs, remeasured_rho
from kdviz.findings.stacks import Stack, countable, read_foregrounds, side_by_side, stack
from kdviz.findings.verdicts import hypothesis
from kdviz.measure.planning import OUTDATED, plan
from kdviz.study.study import Study

Row = dict[str, Any]
Report = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a report reads, whatever b is: each network's `own` maps, and the pairs."""

    study: Study
    convention: Convention
    own: list[Stack]
    pairs: list[Pair]
    notes: list[str]


def gather(study: Study, convention: Convention = "paper") -> Evidence:
    if convention not in (known := get_args(Convention)):
        raise KdvizError(f"There is no convention {convention!r}. {suggest(convention, known)}")
    # The authors' filter works on photos measured at every epoch. Otherwise all photos count.
    own = [
        side_by_side(study, [network], layer, study.counted, convention)[0]
        if convention == "authors"
        else stack(study, network, layer, study.counted)
        for network in study.networks.values()
        for layer in network.spec.layers
    ]
    compared = pairs(study, convention)
    explaining = [one for pair in compared for one in (pair.student, pair.baseline)] or own
    return Evidence(study, convention, own, compared, [*dict.fromkeys(_notes(study, explaining))])


def report(evidence: Evidence, b: float) -> Report:
    """Settings, notes, and five tables as lists of rows. Undefined values are None."""
    study = evidence.study
    tables = {"networks": [network_row(study, one, b) for one in evidence.own]}
    tables |= {"pairs": [], "differences": [], "hypotheses": []}
    for pair in evidence.pairs:
        for table, row in _pair_rows(study, pair, b):
            tables[table].append(row)
    tables["seeds"] = _seed_rows(study, tables["differences"])
    return {
        "title": study.title,
        "b": b,
        "convention": evidence.convention,
        "method": study.manifest.method,
        "seed": study.manifest.seed,
        **{table: [without_nan(row) for row in rows] for table, rows in tables.items()},
        "notes": evidence.notes,
    }


def network_row(study: Study, one: Stack, b: float) -> Row:
    return {
        "network": one.network.name,
        "role": one.network.spec.role,
        "layer": one.layer,
        "epochs": [checkpoint.epoch for checkpoint in one.checkpoints],
        "accuracy": study.store.record("accuracy", one.checkpoints[-1].weights),
        **asdict(metrics(curves(one, b))),
        "remeasured_rho": remeasured_rho(study, one.only(one.complete), b),
        "exact_distance": one.distances.exact,
    }


def _pair_rows(study: Study, pair: Pair, b: float) -> Iterator[tuple[str, Row]]:
    for one in filter(None, (pair.teacher, pair.student, pair.baseline)):
        yield "pairs", {"pair": pair.name, **network_row(study, one, b)}
    which = {
        "pair": pair.name,
        "student": pair.student.network.name,
        "baseline": pair.baseline.network.name,
        "layer": pair.student.layer,
    }
    differences = pair.differences(b)
    for name, found in differences.items():
        yield (
            "differences",
            {**which, "metric": name, **asdict(found), "photos": len(pair.student.photos)},
        )
    for number, claim in HYPOTHESES.items():
        verdict, how = hypothesis(number, differences)
        yield (
            "hypotheses",
            {**which, "hypothesis": number, "claim": claim, "verdict": verdict, "how": how},
        )


def _seed_rows(study: Study, differences: Sequence[Row]) -> list[Row]:
    """Students are of one kind if their seeds differ, and their names only in a final number."""
    kinds: dict[tuple[str, str, str], dict[int, float]] = defaultdict(dict)
    for row in differences:
        seed = study.networks[row["student"]].spec.training_seed
        if seed is not None and math.isfinite(row["difference"]):
            kind = re.sub(r"[-_ ]*(seed|run)?[-_ ]*\d+$", "", row["student"])
            kinds[kind, row["layer"], row["metric"]][seed] = row["difference"]
    return [
        {
            "students": kind,
            "layer": layer,
            "metric": metric,
            "seeds": len(values),
            "mean": float(np.mean(values)),
            "deviation": float(np.std(values, ddof=1)),
            "lowest": min(values),
            "highest": max(values),
            "as_expected": sum(value * METRICS[metric].expected > 0 for value in values),
        }
        for (kind, layer, metric), by_seed in kinds.items()
        if len(values := list(by_seed.values())) > 1
    ]


def _notes(study: Study, stacks: Sequence[Stack]) -> Iterator[str]:
    yield from study.listing.left_out
    yield from (f"{name}: {reason}" for name, reason in study.unavailable.items())
    todo = plan(study)
    if todo.missing:
        yield f"{todo.missing} of {todo.wanted} maps are missing. Run `kdviz measure`."
    if todo.outdated:
        yield OUTDATED
    if unclassed := len(study.photos) - len(study.counted):
        yield f"Photos of no class, left out of every mean: {unclassed}."
    if lost := (~countable(read_foregrounds(study, study.counted)[0])).sum():
        yield f"Photos with no foreground or no background, left out of every mean: {lost}."
    for one in stacks:
        yield from one.notes


def without_nan(row: Row) -> Row:
    return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in row.items()}
