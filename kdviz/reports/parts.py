"""The Parts page: which parts of things does each network rely on, and which did a student lose?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kdviz.dynamics import defined_mean
from kdviz.errors import listed, plural
from kdviz.findings.diagnosis.checks import ROLE_ORDER
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.parts import Against, Contrast, Group, Keeps, PartVerdict
from kdviz.findings.report import study_scope
from kdviz.findings.verdicts import FEWEST_PHOTOS
from kdviz.parts import PARTS
from kdviz.reports.blocks import (
    Block,
    Cell,
    Choice,
    Row,
    Section,
    Sentence,
    Slot,
    Table,
    present,
    table,
    titled,
)
from kdviz.reports.part_blocks import Differing, Keep, Part, PartCard, PartCards, PartRow, PartRows
from kdviz.reports.wording import interval, number, with_interval
from kdviz.study.parts import NOT_FOUND, StudyParts
from kdviz.study.scope import Scope
from kdviz.study.study import Study

PARTS_HEADING = "Parts", "Which parts of things does each rely on?"
OF = "parts.of", "Network"
WHAT = (
    "A part is a set of cells that look alike across the photos, such as heads, legs or grass. "
    "DINOv2 finds them with no label. Parts are kdviz's own, and no part of the paper."
)
KEEP = (
    "Keep is how far a part's entropy lies below its map's mean, in nats. It is relative: one part "
    "can gain only if others lose."
)
NAMED = 3  # parts in a sentence
DIFFERING = 6  # photos


def parts_page(study: Study, scope: Scope, keeps: Keeps | None) -> list[Block]:
    """`keeps` is None until the study's parts have been found."""
    if keeps is None:
        return [Sentence(WHAT, "plain"), Sentence(NOT_FOUND, "note"), Slot("measuring")]
    lacking = _lacking(keeps)
    if not (views := _views(study, scope, keeps)):
        words = "Parts need photos, and a network with maps of them."
        return present(lacking or Sentence(words, "note"), Slot("measuring"))
    pages = {view.group.name: [*view.lead(), view.rows()] for view in views}
    choice = Choice(*OF, pages, in_files=_in_a_row(views))
    return [lacking, Slot("measuring"), choice] if lacking else [choice, Slot("measuring")]


def parts_section(study: Study, scope: Scope, keeps: Keeps | None) -> Section:
    """The page as a section of a report, which says nothing of parts that are not found."""
    return Section(PARTS_HEADING[1], parts_page(study, scope, keeps) if keeps else [])


def parts_opening(study: Study, scope: Scope, keeps: Keeps | None) -> list[Block]:
    """The sentence and the cards that the page opens with, for the lesson."""
    if not (keeps and (views := _views(study, scope, keeps))):
        return [Sentence(NOT_FOUND, "note")]
    return present(*views[0].lead(explained=False), Sentence(_names_note(keeps.parts).strip()))


def ours(parts: StudyParts) -> str:
    """What must be said wherever parts show."""
    return WHAT + _names_note(parts)


def called(parts: StudyParts, numbers: Sequence[int]) -> str:
    """The first few parts, as they stand in a sentence."""
    names = [f"“{parts.name(n)}”" if n in parts.names else parts.name(n) for n in numbers[:NAMED]]
    return listed(names + [f"{len(numbers) - NAMED} more"] * (len(numbers) > NAMED))


def _names_note(parts: StudyParts) -> str:
    return " The names that came with the parts are model-labelled." * parts.has_model_names


def _lacking(keeps: Keeps) -> Sentence | None:
    if not (lacking := keeps.parts.lacking):
        return None
    words = f"{lacking:,} of {plural(len(keeps.parts.photos), 'photo')} " + (
        "has not been given its parts, and is"
        if lacking == 1
        else "have not been given their parts, and are"
    )
    return Sentence(f"{words} left out. `kdviz measure --parts` does that.", "note")


def _views(study: Study, scope: Scope, keeps: Keeps) -> list["_View"]:
    """One for each network or method that has maps: students first, and teachers last."""
    groups = [one for one in keeps.groups if np.isfinite(one.last).any()]
    pictured = [Part.of(keeps.parts, part) for part in range(PARTS)]
    judged = sorted(
        groups, key=lambda one: (not (one.teacher or one.baseline), ROLE_ORDER[one.role])
    )
    partners = {other.other.name for one in judged for other in _againsts(one)}
    shown = [one for one in judged if _againsts(one) or one.name not in partners]
    return [_View(keeps.parts, pictured, one, study_scope(study, scope)) for one in shown]


def _againsts(group: Group) -> list[Against]:
    return [one for one in (group.teacher, group.baseline) if one]


def _in_a_row(views: Sequence["_View"]) -> list[Block]:
    """All the views, for a file that cannot switch. Only the first has the rows of pictures."""
    first, *others = views
    blocks: list[Block] = [*first.lead(), first.rows()]
    for view in (one for one in others if one.group.role != "baseline"):
        blocks += [*view.lead(explained=False), titled(view.table(), folded=True)]
    return blocks


@dataclass(frozen=True, eq=False)
class _View:
    """One network or method, beside its teacher and its baseline where it has them."""

    parts: StudyParts
    pictured: Sequence[Part]
    group: Group
    shared: NumberScope

    def lead(self, explained: bool = True) -> list[Block]:
        problems = dict.fromkeys(str(one.problem) for one in _againsts(self.group) if one.problem)
        return present(
            PartCards(self.sentence(), self._cards()),
            *(Sentence(words, "warning") for words in problems),
            Sentence(" ".join([self._scope.sentence, *[ours(self.parts), KEEP] * explained])),
        )

    def sentence(self) -> str:
        group, teacher, baseline = self.group, self.group.teacher, self.group.baseline
        if not _againsts(group):
            return f"{group.name} keeps most of {called(self.parts, self._by_keep[:NAMED])}."
        relied, said = [one.part for one in group.relied_on()], []
        if teacher and relied:
            parts = called(self.parts, relied)
            said.append(f"relies on {parts}, and {teacher.other.name} does not")
        kinds: list[tuple[Against | None, PartVerdict, str]] = [
            (teacher, "lost", "less"),
            (teacher, "gained", "more"),
            (baseline, "gained", "more"),
        ]
        for against, verdict, way in kinds:
            known = relied if against is teacher else []
            if against and (own := [c.part for c in against.most(verdict) if c.part not in known]):
                parts = called(self.parts, own)
                said.append(f"keeps {way} of {parts} than {against.other.name} does")
        if said:
            return f"{group.name} {'. It '.join(said)}."
        other = _againsts(group)[0]
        outcome = "The parts are withheld" if other.problem else "No part is settled"
        return f"{outcome}, between {group.name} and {other.other.name}."

    def rows(self) -> PartRows:
        rows = [
            PartRow(
                self.pictured[part],
                self.group.photos(part),
                self._keeps(part, self._groups),
                list(self._claims(part)),
                *self._differing(part),
            )
            for part in self._order
        ]
        firsts = (one.runs[0] for one in self._groups)
        layers = {run.network.name: run.stack.layer for run in firsts}
        return PartRows(rows, layers, self.table())

    def table(self) -> Table:
        def difference(one: Contrast) -> Cell:
            return with_interval(one.span, verdict=one.verdict)

        def row(part: int) -> Row:
            return {
                "Part": self.parts.name(part),
                "Photos": f"{self.group.photos(part):,}",
                **{f"Keep, {one.name}": with_interval(one.keep(part)) for one in self._groups},
                **{
                    f"{self.group.name} − {one.other.name}": difference(one.contrasts[part])
                    for one in _againsts(self.group)
                },
            }

        title = f"Keep by part, of {self.group.name}"
        return table(title, map(row, self._order), 1, self._scope, self._rule)

    @property
    def _groups(self) -> list[Group]:
        teacher, baseline = self.group.teacher, self.group.baseline
        return [
            one
            for one in (teacher and teacher.other, self.group, baseline and baseline.other)
            if one
        ]

    @property
    def _scope(self) -> NumberScope:
        runs = self.group.runs
        photos = int(np.isfinite(self.group.last).any(axis=(0, 2)).sum())
        name = self.group.name + f", {len(runs)} seeds" * (len(runs) > 1)
        own = replace(self.shared, runs=name, layer=runs[0].stack.layer, photos=photos)
        return own.at(run.stack.checkpoints[-1] for run in runs)

    @property
    def _rule(self) -> str:
        """What the intervals cover, and what a claim must pass."""
        covered = "the seeds and the photos" if self.group.runs[1:] else "the photos alone"
        words = f"The 95% intervals cover {covered}."
        if againsts := _againsts(self.group):
            words += " A claim is corrected for the number of parts, by Holm's rule."
        floors = [f"{number(one.floor)} against {one.other.name}" for one in againsts if one.floor]
        if floors:
            words += (
                " Two seeds of one recipe differ too, so it must also exceed a floor in nats: "
                f"{listed(floors)}."
            )
        return words

    @property
    def _by_keep(self) -> list[int]:
        means = np.array([self.group.keep(part).mean for part in range(PARTS)])
        return [int(part) for part in np.argsort(-means, kind="stable")]

    @property
    def _order(self) -> list[int]:
        """The claims come first, from the largest down, and then what is kept most."""
        claims = [c for one in _againsts(self.group) for c in one.contrasts if c.is_claim]
        first = [one.part for one in sorted(claims, key=lambda one: -abs(one.span.mean))]
        return list(dict.fromkeys([*first, *self._by_keep]))

    def _keeps(self, part: int, groups: Sequence[Group]) -> list[Keep]:
        return [Keep(one.name, one.first_run, one.keep(part)) for one in groups]

    def _claims(self, part: int) -> Iterator[tuple[str, str]]:
        for against in _againsts(self.group):
            if (one := against.contrasts[part]).is_claim:
                is_more = one.verdict == "gained"
                words = f"{'▲' if is_more else '▼'} {number(one.span.mean, True)}"
                run = (self.group if is_more else against.other).first_run
                yield f"{words} against {against.other.name}", run

    def _cards(self) -> list[PartCard]:
        group, teacher, baseline = self.group, self.group.teacher, self.group.baseline
        if not _againsts(group):
            return [
                PartCard(
                    "Kept most", "", group.first_run, self.pictured[p], self._keeps(p, [group])
                )
                for p in self._by_keep[:NAMED]
                if group.photos(p)
            ]
        kinds: list[tuple[str, Against | None, PartVerdict]] = [
            ("Lost", teacher, "lost"),
            ("Gained", teacher, "gained"),
            ("Beyond its baseline", baseline, "gained"),
        ]
        cards = [
            self._card(title, one, way) for title, one, way in kinds if one and not one.problem
        ]
        return [card for _, card in sorted(cards, key=lambda sized: -sized[0])]

    def _card(self, title: str, against: Against, verdict: PartVerdict) -> tuple[float, PartCard]:
        """The card, and the size of its claim."""
        sign, other = 1 if verdict == "gained" else -1, against.other
        if claims := against.most(verdict):
            first, *rest = claims
            words = f"{_amount(first)} against {other.name}."
            if rest:
                words += f" Also {called(self.parts, [one.part for one in rest])}."
            run = (self.group if sign > 0 else other).first_run
            keeps = self._keeps(first.part, self._groups)
            return sign * first.span.mean, PartCard(
                title, words, run, self.pictured[first.part], keeps
            )
        tested = [one for one in against.contrasts if not math.isnan(one.span.low)]
        if not tested:
            return 0, PartCard(title, f"A claim needs {FEWEST_PHOTOS} photos with maps of both.")
        top = max(tested, key=lambda one: sign * one.span.mean)
        nearest = f" The largest is {called(self.parts, [top.part])}: {_amount(top)}."
        return 0, PartCard(title, "No part is settled." + nearest * (sign * top.span.mean > 0))

    def _differing(self, part: int) -> tuple[str, list[Differing]]:
        """Photos differ from the teacher, or from the baseline where only that claim is settled."""
        againsts = [one for one in _againsts(self.group) if not one.problem]
        against = min(againsts, key=lambda one: not one.contrasts[part].is_claim, default=None)
        by_photo = {one: defined_mean(one.last[..., part]) for one in self._groups}
        name, values = called(self.parts, [part]), by_photo[self.group]
        shown = f"The photos in which {self.group.name} keeps most of {name}."
        if against and not math.isnan((one := against.contrasts[part]).span.mean):
            values = -one.by_photo if one.span.mean < 0 else one.by_photo
            shown = (
                f"{self.group.name} against {against.other.name}: {_amount(one)}, {one.verdict}. "
                f"These photos go furthest that way. Under each are the keeps of {name}."
            )
        photos = self.parts.photos
        rows = [r for r in np.argsort(-values) if np.isfinite(values[r]) and photos[r].is_there]
        return shown, [
            Differing(
                photos[row],
                self.parts.cells.numbers[row] == part,
                [(one.name, one.first_run, float(own[row])) for one, own in by_photo.items()],
            )
            for row in rows[:DIFFERING]
        ]


def _amount(one: Contrast) -> str:
    return f"{number(one.span.mean, True)} nats ({interval(one.span.low, one.span.high)})"
