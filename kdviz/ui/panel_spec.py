"""What one panel shows, apart from its photo."""

from dataclasses import dataclass

from PIL import Image

from kdviz.data.images import data_url, resized
from kdviz.entropy.result import EntropyMap
from kdviz.grid import Floats
from kdviz.measure.on_demand import Mapped
from kdviz.measure.tasks import MapTask, map_task
from kdviz.networks.prediction import Prediction
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.scope import MapSpec
from kdviz.study.study import Study

PREVIEW = 800  # pixels a side
Measured = tuple[EntropyMap, Prediction | None]


@dataclass(frozen=True)
class PanelSpec:
    """What one panel shows: a layer of a network at one checkpoint."""

    study: Study
    network: Network
    checkpoint: Checkpoint
    layer: str
    maps: MapSpec
    across: str = "networks"  # what tells it from the panels beside it

    @property
    def map_key(self) -> str:
        return self.task().map_key

    @property
    def name(self) -> str:
        return self._words[self.across]

    @property
    def detail(self) -> str:
        return " · ".join(
            words for kind, words in self._words.items() if words and kind != self.across
        )

    @property
    def _words(self) -> dict[str, str]:
        epoch = self.checkpoint.epoch
        when = "" if epoch is None else f"{self.network.unit} {epoch}"
        return {
            "networks": self.network.name,
            "epochs": when,
            "layers": self.layer,
            "grain": self.maps.words,
        }

    def task(self) -> MapTask:
        return map_task(self.maps, self.network, self.checkpoint, self.layer)

    def keep(self, mapped: Mapped) -> Floats:
        """Store the network's layers and classes, if the study lacks them."""
        if not self.study.results.layers(self.network):
            self.study.results.put(mapped.of_network)
        return mapped.map.entropy


def square_url(picture: Image.Image, side: int) -> str:
    """The square that the networks see."""
    return data_url(resized(picture, side), "jpeg")
