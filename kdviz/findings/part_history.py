"""The concepts on each part through training: the paper's second and third hypotheses, by part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kdviz import dynamics
from kdviz.findings.stacks import Stack
from kdviz.grid import GRID, Floats
from kdviz.parts import PARTS
from kdviz.study.parts import StudyParts

LEAST_SHARE = 0.05  # of a part's cells. With fewer concepts at every epoch, it was never learned


@dataclass(frozen=True, eq=False)
class PartHistory:
    """One network, or the mean of a method's runs. The arrays are epochs × parts.

    held: the share of a part's cells, over all photos, that are concepts.
    dropped: the share that were concepts at an earlier epoch, and are none now.
    trained: for each epoch, whether it counts. As in ρ, epoch 0 does not.
    """

    name: str
    unit: str
    seeds: int
    epochs: Sequence[int | None]
    trained: Sequence[bool]
    held: Floats
    dropped: Floats

    def peak(self, part: int) -> int | None:
        """The place of the epoch with most concepts on the part, or None if it is never learned."""
        held = np.where(self.trained, self.held[:, part], 0)
        return int(dynamics.peak(held)) if held.max() >= LEAST_SHARE else None

    def learned(self, part: int) -> int | None:
        """The place of the first epoch that has half of the peak's concepts."""
        if (peak := self.peak(part)) is None:
            return None
        enough = self.held[:, part] >= self.held[peak, part] / 2
        return int(np.argmax(enough & np.array(self.trained)))

    def rho(self, part: int) -> float:
        """The share of the concepts tried on the part that the last epoch holds."""
        held, dropped = self.held[-1, part], self.dropped[-1, part]
        return float(held / (held + dropped)) if held + dropped else np.nan

    def tried_at_most(self, part: int) -> float:
        return float((self.held + self.dropped)[:, part].max())


def part_histories(
    parts: StudyParts, runs: Mapping[str, Sequence[Stack]], b: float
) -> list[PartHistory]:
    """Give a history for each method, or for each of its runs if their epochs differ.

    Each stack must be `complete`, and `parts` must cover its photos.
    """
    histories = []
    for method, stacks in runs.items():
        is_pooled = len({tuple(c.epoch for c in one.checkpoints) for one in stacks}) == 1
        named = {method: stacks} if is_pooled else {one.network.name: [one] for one in stacks}
        for name, own in named.items():
            network, epochs = own[0].network, [c.epoch for c in own[0].checkpoints]
            trained = [own[0].convention.in_union(epoch) for epoch in epochs]
            shares = np.mean([_shares(parts, one, trained, b) for one in own], axis=0)
            of_runs = name, network.unit, len(own)
            histories.append(PartHistory(*of_runs, epochs, trained, shares[0], shares[1]))
    return histories


def _shares(parts: StudyParts, one: Stack, trained: Sequence[bool], b: float) -> Floats:
    """What is held and what is dropped, as 2 × epochs × parts."""
    rows = {photo.key: row for row, photo in enumerate(parts.photos)}
    numbers = parts.cells.numbers[[rows[photo.key] for photo in one.photos]]
    members = (numbers.reshape(-1, GRID**2, 1) == np.arange(PARTS)).astype(np.float32)
    counts = one.count(b)
    held = counts.on | counts.off
    dropped = dynamics.tried(held & np.array(trained)[:, None, None]) & ~held
    sums = [(own.reshape(*own.shape[:2], GRID**2) @ members).sum(axis=0) for own in (held, dropped)]
    return np.asarray(np.stack(sums) / members.sum(axis=(0, 1)).clip(1), dtype=float)
