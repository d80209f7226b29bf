"""What a study lacks, in an order that loads each checkpoint once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from kdviz.entropy.result import SOLVER_VERSIONS
from kdviz.measure.tasks import Errand, Maps, Stride
from kdviz.study.keys import key
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study

OUTDATED = (
    "Some maps were made by another version of the solver. `kdviz measure --refresh` renews them."
)


@dataclass(frozen=True)
class Plan:
    """Of the `wanted` maps, some are `missing`, and some `outdated`: of another solver version.

    `unmoved` is whether a weight distance is not known yet.
    """

    wanted: int
    missing: int
    outdated: int
    unmoved: bool

    @property
    def stored(self) -> int:
        return self.wanted - self.missing


def plan(study: Study, noise: bool = False) -> Plan:
    """`noise` adds the maps of the re-measured ρ: each last checkpoint, a seed for every epoch."""
    wanted = missing = outdated = 0
    unmoved, current = False, SOLVER_VERSIONS[study.manifest.method]
    for network, checkpoint, after in _visits(study):
        unmoved = unmoved or _lacks_stride(study, Stride(network, checkpoint, after))
        for layer, repeat in _stages(network, checkpoint, noise):
            solvers = study.store.solvers(study.source(network, checkpoint, layer, repeat))
            images = study.image_keys(study.counted if repeat else study.listing.photos)
            found = list(map(solvers.get, images))
            wanted += len(found)
            missing += found.count(None)
            outdated += len(found) - found.count(None) - found.count(current)
    return Plan(wanted, missing, outdated, unmoved)


def errands(study: Study, refresh: bool = False, noise: bool = False) -> Iterator[Errand]:
    """Each is drawn up only when it is due, so it leaves out what another process did meanwhile."""
    for network, checkpoint, after in _visits(study):
        if _lacks_stride(study, stride := Stride(network, checkpoint, after)):
            yield stride
        for layer, repeat in _stages(network, checkpoint, noise):
            photos = study.counted if repeat else study.listing.photos
            yield _undone(study, study.errand(network, checkpoint, layer, photos, repeat), refresh)


def _undone(study: Study, errand: Maps, refresh: bool) -> Maps:
    """The errand without the photos that have their map."""
    solvers, current = study.store.solvers(errand.source), SOLVER_VERSIONS[errand.request.method]
    done = {image for image, solver in solvers.items() if solver == current or not refresh}
    return replace(errand, photos={i: p for i, p in errand.photos.items() if i not in done})


def _visits(study: Study) -> Iterator[tuple[Network, Checkpoint, Checkpoint | None]]:
    """Each checkpoint with the one after it, last first: the comparison shows before the curves.

    Runs go two abreast, so that a bench still holds the later checkpoint for the weight distance.
    """
    runs = [network for network in study.networks.values() if len(network.measured) > 1]
    for network in study.networks.values():
        if len(network.measured) == 1:
            yield network, network.measured[0], None
    for first in range(0, len(runs), 2):
        abreast = zip_longest(*map(_backwards, runs[first : first + 2]))
        yield from filter(None, chain.from_iterable(abreast))


def _backwards(network: Network) -> Sequence[tuple[Network, Checkpoint, Checkpoint | None]]:
    afters = [*network.series[1:], None]
    return [(network, *both) for both in zip(network.series, afters, strict=True)][::-1]


def _stages(network: Network, checkpoint: Checkpoint, noise: bool) -> list[tuple[str, int]]:
    """The layers and repeats wanted of a checkpoint."""
    again = noise and checkpoint == network.measured[-1]
    repeats = len(network.measured) if again else int(checkpoint in network.measured)
    return [(layer, repeat) for repeat in range(repeats) for layer in network.spec.layers]


def _lacks_stride(study: Study, stride: Stride) -> bool:
    network, store = stride.network, study.store
    if stride.after:
        return store.movement(stride.checkpoint.weights, stride.after.weights) is None
    layers = network.spec.layers if len(network.measured) > 1 else ()
    return any(store.record("w", key(network.architecture, layer)) is None for layer in layers)
