"""A network's weight distance through training, from the movements that its study has stored."""

from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

import numpy as np

from kdviz.dynamics import weight_distance
from kdviz.errors import Problem
from kdviz.findings.conventions import PAPER, Convention
from kdviz.grid import Floats
from kdviz.study.networks import Network
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Distances:
    """The distance at each epoch whose weights were seen: NaN if unknown. `problem` may say why."""

    epochs: tuple[int | None, ...]
    values: Floats
    exact: bool = False
    problem: Problem | None = None


def distances(
    study: Study, network: Network, layer: str, convention: Convention = PAPER
) -> Distances:
    steps = network.steps or network.series
    epochs = [checkpoint.epoch for checkpoint in steps]
    unknown = Distances(tuple(epochs), np.full(len(epochs), np.nan))
    w = study.results.parameters(network, layer)
    stored = (study.results.movement(a.weights, z.weights) for a, z in pairwise(steps))
    movements = list(filter(None, takewhile(bool, stored)))  # a new checkpoint has none yet
    if not movements or w is None:
        return unknown

    def withheld(reason: str) -> Distances:
        sentence = (
            f"The weight distance of {network.name} cannot be given under `{convention.name}`: "
            f"{reason}."
        )
        return replace(unknown, problem=Problem("not measured", "network", network.name, sentence))

    if convention.own_weight_only and (w := [f"{layer}.weight"])[0] not in movements[0].names:
        return withheld(f"the layer {layer} has no weight")
    if convention.distance_by_step:
        if not all(movement.by_step for movement in movements):
            return withheld("its optimiser steps were not recorded")
        movements = [replace(m, strides=m.by_step or ()) for m in movements]

    seen = epochs[:1]
    for end, movement in zip(epochs[1:], movements, strict=False):
        assert end is not None
        seen += range(end - len(movement.strides) + 1, end + 1)
    exact = network.unit == "epoch" and seen == list(range(len(seen)))
    sentence = (
        f"The weight distance of {network.name} is a lower bound: it is measured between its "
        f"checkpoints, from the first there is ({network.unit} {seen[0]})."
    )
    later = epochs[len(movements) + 1 :]
    values = np.append(weight_distance(movements, set(w)), np.full(len(later), np.nan))
    problem = None if exact else Problem("remark", "network", network.name, sentence)
    return Distances((*seen, *later), values, exact, problem)
