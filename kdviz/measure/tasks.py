"""Work for a bench, as plain data that can cross to a worker."""

from dataclasses import dataclass

from kdviz.data.photos import Photo
from kdviz.entropy.result import Request
from kdviz.study.networks import Checkpoint, Network


@dataclass(frozen=True)
class Maps:
    """Maps of one layer of one checkpoint. `source` is their key, and `photos` go by theirs."""

    network: Network
    checkpoint: Checkpoint
    layer: str
    request: Request
    source: str
    photos: dict[str, Photo]


@dataclass(frozen=True)
class Stride:
    """How the weights moved from `checkpoint` to `after`, and the parameters behind each layer."""

    network: Network
    checkpoint: Checkpoint
    after: Checkpoint | None


Errand = Maps | Stride
