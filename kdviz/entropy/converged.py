"""The `converged` method: equation 1 solved, the most entropy for which D ≤ 1.5 δ².

At the optimum every cell's σ² ∂D/∂σ² is the same, so each round moves ln σ toward that, and all
cells together toward the bound. On a linear network, where D = Σ a_i σ_i², the answer is
σ_i² = 1.5 δ² / (256 a_i).
"""

import math
from functools import partial

import numpy as np

from kdviz.entropy.estimates import agreement, measure_start, sample_pairs
from kdviz.entropy.probe import Probe
from kdviz.entropy.result import SOLVER_VERSIONS, EntropyMap, Progress, span
from kdviz.entropy.schedule import HIGHEST, LOWEST, START, entropy
from kdviz.grid import GRID, Floats

BOUND = 1.5
PAIRS = 4
APPROACH, AVERAGED = 40, 60  # rounds to get there, and rounds whose mean is the map
LONG_STEP, SHORT_STEP = 0.2, 0.1
MOST_PULL = 4  # a cap on one round's pull, against the rare wild sample
LAST_SAMPLES = 256
LARGEST_SHIFT = 0.2  # nats. A map that needs more to meet the bound had not settled


def solve(probe: Probe, entropy_weight: float, progress: Progress) -> EntropyMap:
    """κ plays no part: the bound takes its place."""
    start = measure_start(probe, span(progress, 0, 0.05))
    bound = BOUND * start.delta2[0].item()
    log_sigma = np.full((GRID, GRID), math.log(START))
    usual_cost, path, pulls, powers = 0.0, [], [], []
    for done in range(APPROACH + AVERAGED):
        sigma = np.exp(log_sigma)
        report = partial(span(progress, 0.05, 0.95), done / (APPROACH + AVERAGED))
        sums, distortions = sample_pairs(probe, sigma, start, PAIRS, report)
        odd, bend, even = sums.mean(axis=0)
        cost = sigma**2 * (agreement(odd, bend) * odd + even)
        free = log_sigma < math.log(HIGHEST)
        now = abs(cost[free].mean()) if free.any() else bound / GRID**2
        usual_cost = (usual_cost + now) / 2 if done else now
        unevenness = (now - cost) / max(usual_cost, np.finfo(float).tiny)
        pull = unevenness + (1 - distortions.mean() / bound) / 2
        step = LONG_STEP if done < APPROACH else SHORT_STEP
        log_sigma = _clamped(log_sigma + step * pull.clip(-MOST_PULL, MOST_PULL))
        if done >= APPROACH:
            path.append(log_sigma)
            pulls.append(unevenness * free)
            powers.append(2 * cost.sum() / bound)

    # The mean map is smoother than any on the way, so it is set onto the bound once more.
    log_sigma, power = np.mean(path, axis=0), float(np.clip(np.mean(powers), 1, 4))  # D ∝ σ^power
    loads = probe.distortions(probe.changes(np.exp(log_sigma), LAST_SAMPLES)) / bound
    shift = -math.log(loads.mean()) / power
    level_variance = (
        loads.var() / loads.mean() ** 2 / len(loads) + start.delta2.var() / start.delta2.mean() ** 2
    )
    cell_variance = np.var(pulls, axis=0).mean() / AVERAGED
    return EntropyMap(
        entropy=entropy(np.exp(_clamped(log_sigma + shift * free))),
        error=math.sqrt(cell_variance + level_variance) / power,
        reached=abs(shift) < LARGEST_SHIFT,
        passes=probe.passes,
        method="converged",
        solver=SOLVER_VERSIONS["converged"],
    )


def _clamped(log_sigma: Floats) -> Floats:
    return log_sigma.clip(math.log(LOWEST), math.log(HIGHEST))
