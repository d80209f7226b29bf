"""Ways of training, each run with several seeds, set against one another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from kdviz.findings.comparable import obstacles
from kdviz.findings.conventions import Convention
from kdviz.findings.curves import curves
from kdviz.findings.intervals import UNKNOWN, Interval
from kdviz.findings.likeness import MEASURES, Likeness
from kdviz.findings.metrics import METRICS, by_photo
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.rows import MethodRow
from kdviz.findings.stacks import Stack, side_by_side
from kdviz.findings.verdicts import ROUNDING, Difference, method_difference, of_methods
from kdviz.grid import Floats
from kdviz.study.networks import Network
from kdviz.study.pairing import layers_beside, methods
from kdviz.study.scope import Scope
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class MethodPair:
    """Two methods' names, and their runs."""

    method: str
    against: str
    ours: list[Network]
    theirs: list[Network]

    @property
    def has_same_seeds(self) -> bool:
        """Whether both methods ran with the same seeds, and so are compared seed by seed."""
        seeds, others = ([n.spec.training_seed for n in runs] for runs in (self.ours, self.theirs))
        return seeds == others and None not in seeds and len(set(seeds)) == len(seeds)


def method_runs(study: Study) -> dict[str, list[Network]]:
    """The available runs of each method in the order of their seeds. Baselines come last."""
    runs = {
        method: sorted(
            (study.networks[name] for name in names if name in study.networks),
            key=lambda network: network.spec.training_seed or 0,
        )
        for method, names in methods(study.manifest).items()
    }
    several = [(method, networks) for method, networks in runs.items() if len(networks) > 1]
    return dict(sorted(several, key=lambda entry: entry[1][0].spec.role == "baseline"))


def method_pairs(study: Study) -> list[MethodPair]:
    both = combinations(method_runs(study).items(), 2)
    return [MethodPair(method, against, ours, theirs) for (method, ours), (against, theirs) in both]


def method_stacks(
    study: Study, scope: Scope, pair: MethodPair, convention: Convention
) -> list[list[Stack]]:
    """For each layer that all the runs have, their maps on the same photos and epochs.

    The distilled layer comes first. With no layer in common, there is one empty list.
    """
    names, spec = [network.name for network in (*pair.ours, *pair.theirs)], pair.ours[0].spec
    layers = sorted(spec.layers, key=lambda layer: layer != spec.distilled_layer)
    choices = (layers_beside(study.manifest, names, layer) for layer in layers)
    places = [
        [(study.networks[n], x) for n, x in m.items()] for m in choices if len(m) == len(names)
    ]
    return [side_by_side(study, scope, own, convention) for own in places] or [[]]


def pooled_differences(
    pair: MethodPair, stacks: Sequence[Stack], b: float
) -> dict[str, Difference]:
    """Return the six metrics of one method minus the other. `stacks` has their runs in order."""
    runs, ours = [by_photo(curves(one, b)) for one in stacks], len(pair.ours)
    return of_methods(runs[:ours], runs[ours:], pair.has_same_seeds, obstacles(stacks))


def concept_rows(pair: MethodPair, stacks: Sequence[Stack], b: float) -> list[MethodRow]:
    """Return a row for each of the paper's six metrics."""
    if not stacks:
        return [_row(pair, metric, None, None, [], UNKNOWN) for metric in METRICS]
    epoch, rows = NumberScope().at(one.checkpoints[-1] for one in stacks).epoch, []
    runs = [by_photo(curves(one, b)) for one in stacks]
    for metric, one in pooled_differences(pair, stacks, b).items():
        values, span = [run[metric] for run in runs], Interval(one.difference, one.low, one.high)
        row = _row(pair, metric, stacks[0].layer, epoch, values, span)
        verdict = row.verdict if one.verdict in ("supported", "contradicted") else one.verdict
        rows.append(replace(row, verdict=verdict, p=one.p, reason=one.reason))
    return rows


def likeness_rows(pair: MethodPair, likeness: Sequence[Likeness]) -> list[MethodRow]:
    """Return a row for each measure of likeness, at each run's last epoch."""
    networks, known = [*pair.ours, *pair.theirs], {one.network.name: one for one in likeness}
    epoch, rows = NumberScope().at(n.measured[-1] for n in networks).epoch, []
    for metric, measure in MEASURES.items():
        values, span = (
            [known[n.name].values[metric][:, -1] for n in networks if n.name in known],
            UNKNOWN,
        )
        if len(values) == len(networks):
            ours, theirs = np.split(np.stack(values), [len(pair.ours)])
            found = method_difference(ours, theirs, pair.has_same_seeds)
            span = measure.bounded_difference(found.interval)
        rows.append(_row(pair, metric, None, epoch, values if span is not UNKNOWN else [], span))
    return rows


def _row(
    pair: MethodPair,
    metric: str,
    layer: str | None,
    epoch: int | None,
    values: Sequence[Floats],
    span: Interval,
) -> MethodRow:
    """Make a row whose verdict is that of its interval. `values` are each run's, by photo."""
    verdict = (
        "higher" if span.low > ROUNDING else "lower" if span.high < -ROUNDING else "not settled"
    )
    return MethodRow(
        method=pair.method,
        against=pair.against,
        metric=metric,
        layer=layer,
        epoch=epoch,
        seeds=len(pair.ours),
        against_seeds=len(pair.theirs),
        photos=int(np.isfinite(values).any(axis=0).sum()),
        difference=span.mean,
        low=span.low,
        high=span.high,
        verdict="no data" if math.isnan(span.mean) else verdict,
    )
