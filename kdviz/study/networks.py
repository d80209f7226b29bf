"""A study's networks and their checkpoints, with what identifies each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kdviz.errors import Problem
from kdviz.files.digests import key
from kdviz.networks.epochs import Unit
from kdviz.networks.names import ModelName
from kdviz.networks.shards import cut_short, is_whole, shards
from kdviz.study.manifest import NetworkSpec


@dataclass(frozen=True)
class Checkpoint:
    """`weights` identifies the tensors. With no `path` they are pretrained or a factory's."""

    epoch: int | None
    path: Path | None
    weights: str

    @property
    def is_there(self) -> bool:
        return self.path is None or self.path.exists()


@dataclass(frozen=True)
class Network:
    """One network of a study, as its files stand.

    architecture: identifies the function that the weights are put into.
    series: every checkpoint that there is or was. measured: those that the study measures.
    newest: the last checkpoint that the run saved, or why that cannot be used.
    steps: the checkpoints that the weight distance is summed over, where not the whole series.
    factory_key: for a factory's network, the name under which its `Signature` is stored.
    """

    name: str
    spec: NetworkSpec = field(hash=False)  # its options are a dict
    model: ModelName
    architecture: str
    series: tuple[Checkpoint, ...]
    measured: tuple[Checkpoint, ...]
    unit: Unit
    newest: Checkpoint | Problem
    factory_key: str | None = None
    steps: tuple[Checkpoint, ...] | None = None

    def at(self, epoch: int | None) -> Checkpoint:
        """The checkpoint nearest to an epoch. A teacher stays as it is while students learn."""
        if epoch is None or not self.follows_training:
            return self.measured[-1]
        return min(self.series, key=lambda checkpoint: abs((checkpoint.epoch or 0) - epoch))

    @property
    def follows_training(self) -> bool:
        return len(self.series) > 1 and (self.spec.role != "teacher" or len(self.measured) > 1)

    @property
    def controlled(self) -> tuple[Checkpoint, str]:
        """Where the controls score its maps: at its last measured checkpoint and first layer."""
        return self.measured[-1], self.spec.layers[0]

    def input_key(self, checkpoint: Checkpoint) -> str:
        """Identifies the function from a photo to the network's outputs."""
        return key(self.architecture, checkpoint.weights, *self.spec.input.key_parts)

    def judged(self) -> Checkpoint | Problem:
        """The newest checkpoint if its files are there and whole right now, or else why not."""
        if isinstance(self.newest, Problem) or self.newest.path is None:
            return self.newest
        for file in shards(self.newest.path):
            if not file.exists():
                return gone(self.name, file)
            if not is_whole(file):
                return unreadable(self.name, file)
        return self.newest


def weights_key(digests: Sequence[str], part: str | None) -> str:
    """Identifies a checkpoint's tensors, from the digests of its files."""
    digest = key(*digests) if digests[1:] else digests[0]
    return key(digest, part) if part else digest


def gone(network: str, path: Path) -> Problem:
    return Problem("gone", "checkpoint", network, f"{network}: there is no file at {path} now.")


def unreadable(network: str, path: Path) -> Problem:
    return Problem("unreadable", "checkpoint", network, f"{network}: {cut_short(path)}")


def diverged(network: str, path: Path) -> Problem:
    sentence = f"{network}: {path} has weights that are not finite, so it is left out."
    return Problem("not finite", "checkpoint", network, sentence)
