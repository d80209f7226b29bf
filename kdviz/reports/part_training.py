"""Parts against epochs: what was learned first, and what was tried and dropped."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdviz.findings.number_scope import NumberScope
from kdviz.findings.part_history import LEAST_SHARE, PartHistory, part_histories
from kdviz.findings.stacks import Stack
from kdviz.parts import PARTS
from kdviz.reports.blocks import Block, Section, Sentence
from kdviz.reports.part_blocks import Part, PartsByEpoch
from kdviz.reports.parts import called, ours
from kdviz.study.pairing import training_method
from kdviz.study.parts import StudyParts, read_parts
from kdviz.study.study import Study

TITLE = "What was learned first, and what was tried and dropped"
PICTURES = 3
HOW = (
    "A bar is the share of a part's cells that are concepts, on the object or off it. Its hatched "
    "top was a concept at an earlier epoch, and has been dropped. ★ marks the peak, and ρ is the "
    "share of those tried that the last epoch holds. Sampling noise alone drops some."
)


def parts_in_training(study: Study, stacks: Sequence[Stack], scope: NumberScope) -> Section:
    """The section is empty unless the study has parts. `scope` gives b."""
    assert scope.b is not None
    runs: dict[str, list[Stack]] = {}
    for one in _one_layer_each(stacks):
        if one.checkpoints[1:] and one.complete.any():
            name = one.network.name
            method = training_method(study.manifest, name) or name
            runs.setdefault(method, []).append(one.only(one.complete))
    every = [one for own in runs.values() for one in own]
    parts = read_parts(study, list(dict.fromkeys(p for one in every for p in one.photos)))
    if not parts or parts.lacking == len(parts.photos):
        return Section(TITLE, [])
    histories = part_histories(parts, runs, scope.b)
    layers = " and ".join(dict.fromkeys(one.layer for one in every))
    scope = replace(scope, layer=layers, photos=len(parts.photos) - parts.lacking)
    return Section(TITLE, _blocks(parts, histories, scope))


def _one_layer_each(stacks: Sequence[Stack]) -> list[Stack]:
    """Students come first. Each network stands at its distilled layer, or else at its first."""
    distilled = {one.network.spec.distilled_layer for one in stacks}
    chosen: dict[str, Stack] = {}
    for one in sorted(stacks, key=lambda one: one.layer not in distilled):
        chosen.setdefault(one.network.name, one)
    return sorted(chosen.values(), key=lambda one: one.network.spec.role != "student")


def _blocks(parts: StudyParts, histories: Sequence[PartHistory], scope: NumberScope) -> list[Block]:
    def place(part: int) -> tuple[float, float]:
        learned, most = histories[0].learned(part), max(h.held[:, part].max() for h in histories)
        return math.inf if learned is None else learned, -most

    learned = [p for p in range(PARTS) if any(h.peak(p) is not None for h in histories)]
    never = f"concepts on {LEAST_SHARE:.0%} of their cells"
    if not learned:
        return [Sentence(f"{scope.sentence} No parts ever have {never}.", "note")]
    order = sorted(learned, key=place)
    words = [HOW]
    words += ["A method's bars are the mean of its seeds."] * any(h.seeds > 1 for h in histories)
    if rest := PARTS - len(order):
        others = "part never has" if rest == 1 else f"{rest} parts never have"
        words.append(f"The other {others} {never}.")
    pictured = [Part.of(parts, part, PICTURES) for part in order]
    return [
        *(Sentence(_told(parts, one), "plain") for one in histories),
        Sentence(
            "A part counts as learned once it has half of the concepts that it has at its peak. "
            f"The rows are in the order in which {histories[0].name} learns them."
        ),
        PartsByEpoch(pictured, histories, scope, " ".join([*words, ours(parts)])),
    ]


def _told(parts: StudyParts, one: PartHistory) -> str:
    """The part that gets most concepts, and the part that loses most."""
    fullest = int(one.held[np.array(one.trained)].max(axis=0).argmax())
    if (place := one.learned(fullest)) is None:
        return f"{one.name} learns no part."
    words = (
        f"{one.name} has concepts most often on {called(parts, [fullest])}, which it learns by "
        f"{one.unit} {one.epochs[place]}."
    )
    most = int(one.dropped[-1].argmax())
    if (share := one.dropped[-1, most]) >= LEAST_SHARE:
        words += f" It tries and drops {share:.0%} of {called(parts, [most])}, its largest detour."
    return words
