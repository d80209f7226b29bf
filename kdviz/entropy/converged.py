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
from kdviz.grid import GRID

BOUND = 1.5
PAIRS = 4
APPROACH, AVERAGED = 40, 60  # rounds to get there, and rounds whose mean is the map
LONG_STEP, SHORT_STEP = 0.2, 0.1
MOST_EXCESS = 4  # a cap on one round's pull, against the rare wild sample
BLOCKS = 4


def solve(probe: Probe, entropy_weight: float, progress: Progress) -> EntropyMap:
    """κ plays no part: the bound takes its place."""
    start = measure_start(probe, span(progress, 0, 0.05))
    bound = BOUND * start.delta2[0].item()
    log_sigma = np.full((GRID, GRID), math.log(START))
    usual_cost, path, loads = 0.0, [], []
    for done in range(APPROACH + AVERAGED):
        sigma = np.exp(log_sigma)
        report = partial(span(progress, 0.05, 1), done / (APPROACH + AVERAGED))
        sums, distortions = sample_pairs(probe, sigma, start, PAIRS, report)
        odd, bend, even = sums.mean(axis=0)
        cost = sigma**2 * (agreement(odd, bend) * odd + even)
        free = log_sigma < math.log(HIGHEST)
        now = abs(cost[free].mean()) if free.any() else bound / GRID**2
        usual_cost = (usual_cost + now) / 2 if done else now
        loads.append(distortions.mean() / bound)
        pull = (now - cost) / max(usual_cost, np.finfo(float).tiny) + (1 - loads[-1]) / 2
        step = LONG_STEP if done < APPROACH else SHORT_STEP
        log_sigma = log_sigma + step * pull.clip(-MOST_EXCESS, MOST_EXCESS)
        log_sigma = log_sigma.clip(math.log(LOWEST), math.log(HIGHEST))
        path.append(log_sigma)
    blocks = np.reshape(path[APPROACH:], (BLOCKS, -1, GRID, GRID)).mean(axis=1)
    level_error = start.delta2.std() / start.delta2.mean() / 2  # σ goes as δ
    return EntropyMap(
        entropy=entropy(np.exp(blocks.mean(axis=0))),
        error=math.sqrt(blocks.var(axis=0, ddof=1).mean() / BLOCKS + level_error**2),
        reached=abs(float(np.mean(loads[APPROACH:])) - 1) < 0.2,
        passes=probe.passes,
        method="converged",
        solver=SOLVER_VERSIONS["converged"],
    )
