"""The typed blocks that a report page is made of.

One function composes each page, and thin renderers draw it: `ui/blocks.py` in the app, and
`exports/markup.py`, `text.py` and `latex.py` in files. All text is plain, even users' names.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import plotly.graph_objects as go

from kdviz.data.photos import Photo
from kdviz.findings.conclusions import Conclusion
from kdviz.findings.diagnosis.finding import Bars, Finding
from kdviz.findings.margins import GateVerdict
from kdviz.findings.number_scope import NumberScope
from kdviz.reports.part_blocks import PartCards, PartRows, PartsByEpoch
from kdviz.study.networks import Network

Cell = str | tuple[str, ...]  # a value, and what stands under it in small print
Row = Mapping[str, Cell]  # by heading
BLANK = "–"


@dataclass(frozen=True)
class Sentence:
    """An `aside` is small print, a `note` stands out, and a `warning` is an alert."""

    text: str
    tone: Literal["plain", "aside", "note", "warning"] = "aside"


@dataclass(frozen=True)
class Facts:
    """A few terms, each with one sentence."""

    lines: Mapping[str, str]


@dataclass(frozen=True)
class Cards:
    """A card for each hypothesis, with its verdict and its metrics' intervals."""

    conclusion: Conclusion
    words: str


@dataclass(frozen=True)
class Verdict:
    """The gate's verdict, or None where it cannot judge. The first of the `lines` stands open."""

    verdict: GateVerdict | None
    headline: str
    lines: Sequence[str]


@dataclass(frozen=True)
class FindingCard:
    """The findings of one kind, from the gravest down. `place` is the card's number on its page."""

    place: int
    findings: Sequence[Finding]

    @property
    def marked(self) -> set[str]:
        return {label for finding in self.findings for label in finding.marked}


@dataclass(frozen=True)
class Table:
    """Rounded values in rows, which the first `labels` columns name. `words` explain them.

    A table with no `scope` holds no numbers of this study. Text and LaTeX leave it out.
    """

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int
    scope: NumberScope | None = None
    words: str = ""


def table(
    title: str, rows: Iterable[Row], labels: int, scope: NumberScope | None = None, words: str = ""
) -> Table:
    """A table of these rows, without the rows and columns that have no value."""
    kept = [row for row in rows if any(cell != BLANK for cell in [*row.values()][labels:])]
    every = list(kept[0]) if kept else []
    headings = [heading for heading in every if any(row[heading] != BLANK for row in kept)]
    cells = [[row[heading] for heading in headings] for row in kept]
    return Table(title, headings, cells, len({*every[:labels]} & {*headings}), scope, words)


@dataclass(frozen=True)
class Figure:
    """A chart, which is drawn only where it is shown. `name` is unique on its page.

    `links` has, by trace and point, the parameters of the address that a click sets.
    """

    name: str
    draw: Callable[[], go.Figure]
    scope: NumberScope
    words: str
    links: Sequence[Sequence[Mapping[str, str]]] = ()


@dataclass(frozen=True)
class Photos:
    """Named sets of photos, each photo under these networks at these layers.

    A reader chooses a set by the parameter `NAME.photos`, and a class by `NAME.class`. `words`
    says what each set is. A file that cannot switch shows a few photos of the first.
    """

    name: str
    networks: Sequence[tuple[Network, str]]
    sets: Mapping[str, Sequence[Photo]]
    words: Mapping[str, str]

    @property
    def labels(self) -> list[str]:
        return sorted({photo.label for own in self.sets.values() for photo in own if photo.label})

    def shown(self, of_set: str) -> list[Photo]:
        return [photo for photo in self.sets[of_set] if photo.is_there]

    def by_class(self, of_set: str) -> dict[str, list[str]]:
        """The names of one set's photos, by their class."""
        names: dict[str, list[str]] = {}
        for photo in self.sets[of_set]:
            names.setdefault(photo.label or "", []).append(photo.name)
        return names

    def link(self, of_set: str, label: str) -> dict[str, str]:
        """The parameters that show one class of one set, for a figure's `links`."""
        return {f"{self.name}.photos": of_set, f"{self.name}.class": label}


@dataclass(frozen=True)
class Slot:
    """A place that the app fills, as with a button. Files leave it out."""

    name: str


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, in the colour of a `network`. A `folded` one opens on a click.

    The app reads a folded section's title as Markdown, so that takes no name of a user's.
    """

    title: str
    blocks: Sequence["Block"]
    folded: bool = False
    network: str | None = None


@dataclass(frozen=True)
class Columns:
    """Blocks side by side, where there is room."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Choice:
    """Alternatives, of which the address's parameter `name` chooses one.

    Choices of one name share a widget, which is in the sidebar unless it stands `inline`. A file
    that cannot switch holds `in_files`, or else the `usual` option, which defaults to the first.
    """

    name: str
    label: str
    options: Mapping[str, Sequence["Block"]]
    in_files: Sequence["Block"] | None = None
    usual: str | None = None
    inline: bool = False

    @property
    def fixed(self) -> Sequence["Block"]:
        usual = self.options[self.usual or next(iter(self.options))]
        return usual if self.in_files is None else self.in_files


Block = (
    Sentence
    | Facts
    | Cards
    | Verdict
    | FindingCard
    | Bars
    | PartCards
    | PartRows
    | PartsByEpoch
    | Table
    | Figure
    | Photos
    | Slot
    | Section
    | Columns
    | Choice
)


def present(*blocks: Block | None) -> list[Block]:
    """The blocks that have something to say."""
    kept: list[Block] = []
    for block in blocks:
        match block:
            case None | Sentence(text="") | Table(rows=[]) | Section(blocks=[]):
                pass
            case Choice(options=options) if not any(options.values()):
                pass
            case _:
                kept.append(block)
    return kept


def titled(block: Table, folded: bool = False) -> Section:
    """A table under its own title."""
    return Section(block.title, present(block), folded)


def walk(blocks: Sequence[Block], every_option: bool = False) -> Iterator[Block]:
    """Each block and all that it holds, in reading order. A choice is fixed as in a file."""
    for block in blocks:
        yield block
        if isinstance(block, Section | Columns):
            yield from walk(block.blocks, every_option)
        elif isinstance(block, PartRows):
            yield block.table
        elif isinstance(block, Choice):
            for option in block.options.values() if every_option else [block.fixed]:
                yield from walk(option, every_option)


def caption(block: Table | Figure | Cards) -> str:
    """What the block's numbers are of, and then how to read them."""
    scope = block.conclusion.scope if isinstance(block, Cards) else block.scope
    return " ".join(filter(None, [scope.sentence if scope else "", block.words]))
