"""What a number is of. Captions, columns and file names are written from it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from kdviz.data.alterations import Alteration
from kdviz.entropy.result import grain_words
from kdviz.errors import plural
from kdviz.study.networks import Checkpoint, Network


@dataclass(frozen=True)
class NumberScope:
    """The runs, layer, epoch, photos, kind of map and alteration that a number is of.

    A field stays empty where the number does not depend on it, or its table has a column for it.
    `epochs` has several where the runs end at different ones, and `unit` is what they count.
    """

    runs: str = ""
    layer: str | None = None
    epochs: tuple[int, ...] = ()
    unit: str = "epoch"
    photos: int | None = None
    alteration: Alteration | None = None
    grain: float | None = None
    b: float | None = None
    convention: str = "paper"

    def of_two(self, network: Network, other: Network) -> Self:
        """The same scope, of one run against another. The run's training seed is named."""
        seed = network.spec.training_seed if network.spec.training_method else None
        runs = f"{network.name} against {other.name}"
        return replace(self, runs=runs if seed is None else f"{runs}, seed {seed}")

    def at(self, checkpoints: Iterable[Checkpoint]) -> Self:
        """The same scope, at these checkpoints' epochs."""
        epochs = {checkpoint.epoch for checkpoint in checkpoints}
        return replace(self, epochs=tuple(sorted(e for e in epochs if e is not None)))

    @property
    def of_outputs(self) -> "NumberScope":
        """The same scope, for a number that needs no map."""
        return replace(self, grain=None, b=None, convention="paper")

    @property
    def epoch(self) -> int | None:
        """The epoch, if all the runs are at the same one."""
        return self.epochs[0] if len(self.epochs) == 1 else None

    def __str__(self) -> str:
        first, last = self.epochs[:1], self.epochs[1:][-1:]
        parts = [
            self.runs,
            self.layer and f"at {self.layer}",
            first and f"{self.unit} {first[0]}" + (f" to {last[0]}, by run" if last else ""),
            self.photos is not None and f"on {plural(self.photos, 'photo')}",
            self.alteration and self.alteration.words,
            self.grain is not None and f"maps {grain_words(self.grain)}",
            self.b is not None and f"b = {self.b:g} nats",
            self.convention != "paper" and f"{self.convention} convention",
        ]
        return ", ".join(part for part in parts if part)

    @property
    def sentence(self) -> str:
        """The words as the opening of a caption."""
        words = f"of {self}" if self.runs else str(self)
        return words and f"{words[0].upper()}{words[1:]}."

    def file_name(self, stem: str, suffix: str) -> str:
        """A name such as `birds-with-a-wrong-tag-maps-as-published.csv`."""
        return "-".join([stem, *re.findall(r"[\w.]+", str(self))]) + suffix
