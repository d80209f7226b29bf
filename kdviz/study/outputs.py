"""A checkpoint's outputs on all photos, set against its teacher's, as the store keeps them.

Logits and features would take gigabytes, so they are compared a block of photos at a time, and
only a few numbers for each photo are stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from kdviz.study.keys import key
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.pairing import likeness_layers, teacher_of
from kdviz.study.study import Study

OUTPUTS = "outputs"  # the first word of these records' kinds


@dataclass(frozen=True)
class Comparison:
    """`layers` are the network's and the teacher's, for CKA. `classes` are the study's.

    With no teacher, a checkpoint gets its predictions alone.
    """

    network: Network
    checkpoint: Checkpoint
    teacher: Network | None
    layers: tuple[str, str] | None
    classes: tuple[str, ...] | None

    @property
    def is_last(self) -> bool:
        return self.checkpoint == self.network.measured[-1]

    @property
    def without_teacher(self) -> Self:
        return replace(self, teacher=None, layers=None)

    @property
    def kind(self) -> str:
        """The kind of its records, from all that they are made from but the images."""
        own, parts = self.network.spec, list[object]([self.network.input_key(self.checkpoint)])
        if self.teacher:
            theirs = self.teacher.spec
            parts += [self.teacher.input_key(self.teacher.measured[-1]), self.layers]
            parts += [own.relu, theirs.relu]
            if own.classes != theirs.classes:
                parts += [own.classes, theirs.classes, self.classes]
        return f"{OUTPUTS} {key(*parts)}"


@dataclass(frozen=True)
class Block:
    """One record. Lists follow `images`, and hold None for what is undefined.

    hsic: the pseudo-values of HSIC(x, y), HSIC(x, x) and HSIC(y, y), x being the network's feature.
    layers, layer_cka: for a last checkpoint, some layers of each network, and the CKA of each pair.
    """

    images: list[str]
    kl: list[float | None] | None = None
    hsic: list[list[float | None]] | None = None
    layers: list[list[str]] | None = None
    layer_cka: list[list[float | None]] | None = None


def comparisons(study: Study, network: Network) -> list[Comparison]:
    """One for each measured checkpoint."""
    manifest = study.manifest
    teacher = study.networks.get(teacher_of(manifest, network.name) or "")
    layers = likeness_layers(manifest, network.name, teacher.name) if teacher else None
    return [Comparison(network, c, teacher, layers, manifest.classes) for c in network.measured]


def read_blocks(study: Study, comparison: Comparison) -> list[Block]:
    """Oldest first."""
    return [Block(**values) for values in study.store.records(comparison.kind).values()]


def output_order(
    ours: Sequence[str] | None, theirs: Sequence[str] | None, outputs: int, their_outputs: int
) -> list[int] | None:
    """For each of their outputs, the index of ours for the same class. None if the classes differ.

    Networks with as many outputs are taken to have the same classes, unless both name theirs.
    """
    if outputs != their_outputs:
        return None
    if ours is None or theirs is None or list(ours) == list(theirs):
        return list(range(outputs))
    return [ours.index(name) for name in theirs] if sorted(ours) == sorted(theirs) else None
