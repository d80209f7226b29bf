"""Which of a study's results are meant: the kind of map, and the photos with their alteration."""

from dataclasses import dataclass, field, replace
from typing import Self

from kdviz.data.alterations import Alteration
from kdviz.entropy.result import TOLERANCE, Request, grain_words
from kdviz.files.digests import key
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.photo_sets import PhotoIndex, PhotoSet


@dataclass(frozen=True)
class MapSpec:
    """A kind of map. A study can hold several, each under keys of its own."""

    solver: str
    grain: float
    seed: int
    tolerance: float = TOLERANCE

    @property
    def words(self) -> str:
        return grain_words(self.grain)

    @property
    def version(self) -> int:
        """The solver's present version. Stored maps of another are outdated."""
        return Request(self.solver, grain=self.grain).version

    def repeat(self, number: int) -> Self:
        """The same kind of map with other noise, for the re-measured ρ. Repeat 0 is this one."""
        return replace(self, seed=(self.seed + number) % 2**63)

    def request(self, network: Network) -> Request:
        spec = network.spec
        return Request(
            self.solver, self.seed, spec.entropy_weight, spec.relu, self.tolerance, self.grain
        )

    def key(self, network: Network, checkpoint: Checkpoint, layer: str) -> str:
        """Identifies all that a map is made from, but for the photo."""
        settings = [self.solver, network.spec.relu, float(network.spec.entropy_weight), self.seed]
        settings += [] if self.tolerance == TOLERANCE else [self.tolerance]
        settings += ["grain", self.grain] if self.grain else []
        return key(network.input_key(checkpoint), layer, *settings)


@dataclass(frozen=True)
class Scope:
    """`planted` names the alteration that all the photos carry, in a study that has any."""

    maps: MapSpec
    planted: str | None
    _index: PhotoIndex = field(compare=False, repr=False)

    @property
    def alteration(self) -> Alteration | None:
        return self._index.planted[self.planted] if self.planted else None

    @property
    def is_as_trained(self) -> bool:
        """Whether the photos are like those of training, so that what it noted holds for them."""
        return self.planted == next(iter(self._index.planted), None)

    @property
    def photos(self) -> PhotoSet:
        """The sample that gets maps."""
        return self._index.photos(True, self.planted)

    @property
    def all_photos(self) -> PhotoSet:
        """The photos that get outputs. Listing them reads each file that is new."""
        return self._index.photos(False, self.planted)
