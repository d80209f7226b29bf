"""Ways of training, each run with several seeds, set against one another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kdviz.dynamics import d_mean
from kdviz.findings.conventions import Convention
from kdviz.findings.curves import curves
from kdviz.findings.intervals import Interval, crossed_interval, without_gaps
from kdviz.findings.likeness import MEASURES, Likeness
from kdviz.findings.metrics import METRICS, by_photo
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.rows import MethodRow
from kdviz.findings.stacks import Stack, side_by_side
from kdviz.findings.verdicts import FEWEST_PHOTOS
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


def method_difference(ours: Floats, theirs: Floats, paired: bool) -> Interval:
    """Each is seeds × photos. Runs are `paired` where the two methods used the same seeds."""
    some = np.isfinite(np.concatenate([ours, theirs])).any(axis=0)
    ours, theirs = without_gaps(ours[:, some]), without_gaps(theirs[:, some])
    span = crossed_interval([ours - theirs] if paired else [ours, -theirs])
    return span if some.sum() >= FEWEST_PHOTOS else Interval(span.mean, math.nan, math.nan)


def concept_rows(pair: MethodPair, stacks: Sequence[Stack], b: float) -> list[MethodRow]:
    """The paper's six metrics."""
    values = {one.network.name: by_photo(curves(one, b)) for one in stacks}
    for own in values.values():  # a variance is the mean of these
        own["d_std"] = np.square(own["d_std"] - d_mean(own["d_std"]))
    layer = stacks[0].layer if stacks else None
    epoch = NumberScope().at(one.checkpoints[-1] for one in stacks).epoch
    return [
        _row(pair, m, {name: own[m] for name, own in values.items()}, layer, epoch) for m in METRICS
    ]


def likeness_rows(pair: MethodPair, likeness: Sequence[Likeness]) -> list[MethodRow]:
    """The measures of likeness, at each run's last epoch."""
    epoch = NumberScope().at(n.measured[-1] for n in (*pair.ours, *pair.theirs)).epoch
    return [
        _row(pair, m, {one.network.name: one.values[m][:, -1] for one in likeness}, None, epoch)
        for m in MEASURES
    ]


def _row(
    pair: MethodPair, metric: str, values: dict[str, Floats], layer: str | None, epoch: int | None
) -> MethodRow:
    """`values` has each run's value for each photo."""
    span, photos = Interval(math.nan, math.nan, math.nan), 0
    if all(network.name in values for network in (*pair.ours, *pair.theirs)):
        ours, theirs = (
            np.stack([values[n.name] for n in runs]) for runs in (pair.ours, pair.theirs)
        )
        seeds, others = ([n.spec.training_seed for n in runs] for runs in (pair.ours, pair.theirs))
        paired = seeds == others and None not in seeds and len(set(seeds)) == len(seeds)
        span = method_difference(ours, theirs, paired)
        if metric in MEASURES:
            span = MEASURES[metric].bounded_difference(span)
        photos = int(np.isfinite(np.concatenate([ours, theirs])).any(axis=0).sum())
    verdict = "higher" if span.low > 1e-12 else "lower" if span.high < -1e-12 else "not settled"
    return MethodRow(
        method=pair.method,
        against=pair.against,
        metric=metric,
        layer=layer,
        epoch=epoch,
        seeds=len(pair.ours),
        against_seeds=len(pair.theirs),
        photos=photos,
        difference=span.mean,
        low=span.low,
        high=span.high,
        verdict="no data" if math.isnan(span.mean) else verdict,
    )
