"""What each network costs, from what `kdviz measure` has stored of its last checkpoint."""

from collections.abc import Iterator

from kdviz.study.results import Cost
from kdviz.study.study import Study


def read_costs(study: Study) -> dict[str, Cost]:
    """Read each network's cost. Those that are not measured are left out."""
    every = ((n.name, study.results.cost(n, n.measured[-1])) for n in study.networks.values())
    return {name: cost for name, cost in every if cost}


def relative_time(cost: Cost, other: Cost | None) -> float | None:
    """One network's time over another's, if they were timed in one run on one device."""
    if other and (cost.timing, cost.device) == (other.timing, other.device):
        return cost.seconds / other.seconds
    return None


def cost_rows(study: Study) -> Iterator[dict[str, object]]:
    """The rows of the report's `cost`. Only those of one `timing` and `device` compare in time."""
    for name, cost in read_costs(study).items():
        yield {"network": name, **vars(cost)}
