"""The `converged` solver: equation 1 solved, the most entropy for which D ≤ 1.5 δ².

At the optimum every cell's σ² ∂D/∂σ² is the same, so each round moves ln σ toward that, and all
cells together toward the bound. On a linear network, where D = Σ a_i σ_i², the answer is
σ_i² = 1.5 δ² / (256 a_i).
"""

import math

import numpy as np

from kdviz.entropy.batches import to_device
from kdviz.entropy.estimates import odd_share, sample_pairs
from kdviz.entropy.probe import Probe
from kdviz.entropy.result import GAUSSIAN, EntropyMap, Request
from kdviz.entropy.schedule import HIGHEST, LOWEST, START
from kdviz.entropy.start import initial_estimate, refine_delta2
from kdviz.grid import GRID, Floats

BOUND = 1.5
PAIRS = 4
APPROACH, AVERAGED = 40, 60  # rounds to get there, and rounds whose mean is the map
LONG_STEP, SHORT_STEP = 0.2, 0.1
MOST_PULL = 4  # a cap on one round's pull, against the rare wild sample
LAST_SAMPLES = 256
LARGEST_SHIFT = 0.2  # nats. A map that needs more to meet the bound had not settled


def solve(probe: Probe, request: Request) -> list[EntropyMap]:
    """For one image. κ plays no part: the bound takes its place."""
    done = 0
    probe.report = lambda: request.progress(done / (APPROACH + AVERAGED))
    start, one = refine_delta2(probe, initial_estimate(probe)), probe.everyone
    delta2 = start.delta2.flatten().cpu().numpy()
    bound = BOUND * float(delta2[0])
    log_sigma = np.full((GRID, GRID), math.log(START))
    usual_cost, path, pulls, powers = 0.0, [], [], []
    for done in range(APPROACH + AVERAGED):
        sigma = to_device(np.exp(log_sigma)[None], probe.device)
        pairs = sample_pairs(probe, (done,), sigma, start.axes, PAIRS * one, one > 0)
        odd = pairs.slopes.mean(dim=1) * odd_share(pairs.agreed.sum(1), pairs.disputed.sum(1))
        cost = (sigma**2 * (odd + pairs.even.mean(dim=1)))[0].cpu().numpy().astype(float)
        probe.require_finite(cost)
        free = log_sigma < math.log(HIGHEST)
        now = abs(cost[free].mean()) if free.any() else bound / GRID**2
        usual_cost = (usual_cost + now) / 2 if done else now
        unevenness = (now - cost) / max(usual_cost, np.finfo(float).tiny)
        pull = unevenness + (1 - float(pairs.distortion.mean()) / bound) / 2
        step = LONG_STEP if done < APPROACH else SHORT_STEP
        log_sigma = _clamped(log_sigma + step * pull.clip(-MOST_PULL, MOST_PULL))
        if done >= APPROACH:
            path.append(log_sigma)
            pulls.append(unevenness * free)
            powers.append(2 * cost.sum() / bound)

    # The mean map is smoother than any on the way, so it is set onto the bound once more.
    log_sigma, power = np.mean(path, axis=0), float(np.clip(np.mean(powers), 1, 4))  # D ∝ σ^power
    sigma = to_device(np.exp(log_sigma)[None], probe.device)
    loads = probe.changes((done + 1, 0), sigma, LAST_SAMPLES * one, True)[0].cpu().numpy() / bound
    shift = -math.log(loads.mean()) / power
    level_variance = (
        loads.var() / loads.mean() ** 2 / len(loads) + delta2.var() / delta2.mean() ** 2
    )
    cell_variance = np.var(pulls, axis=0).mean() / AVERAGED
    result = EntropyMap(
        entropy=_clamped(log_sigma + shift * free) + GAUSSIAN,
        error=math.sqrt(cell_variance + level_variance) / power,
        reached=abs(shift) < LARGEST_SHIFT,
        passes=float(probe.passes[0]),
        method=request.solver,
        solver=request.version,
    )
    return [result]


def _clamped(log_sigma: Floats) -> Floats:
    return log_sigma.clip(math.log(LOWEST), math.log(HIGHEST))
