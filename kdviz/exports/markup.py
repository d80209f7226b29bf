"""Blocks as HTML, for the app, the report, the site and notebooks."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from kdviz import __version__
from kdviz.data.images import data_url, resized
from kdviz.data.photos import SHOWN_SIDE, Photo
from kdviz.errors import plural
from kdviz.exports import part_pictures
from kdviz.files.paths import ROOT
from kdviz.findings.diagnosis.finding import Bars
from kdviz.findings.likeness import MEASURES
from kdviz.findings.metrics import HYPOTHESES, METRICS
from kdviz.palette import ROLES, VERDICTS
from kdviz.reports.blocks import (
    Block,
    Cards,
    Choice,
    Columns,
    Facts,
    Figure,
    FindingCard,
    Photos,
    Section,
    Sentence,
    Slot,
    Table,
    Verdict,
    caption,
)
from kdviz.reports.part_blocks import PartCards, PartRows, PartsByEpoch
from kdviz.reports.wording import PAPER, interval, nats, number
from kdviz.study.scope import Scope
from kdviz.study.study import Study

MARKS = {"supported": "✓", "contradicted": "✗", "not settled": "?", "mixed": "◐"}
MARKS |= {"no data": "∅", "withheld": "∅"}
GATE = {
    verdict: {"word": word, "mark": MARKS[like], "colour": VERDICTS[tone]}
    for verdict, word, like, tone in (
        ("pass", "Pass", "supported", "supported"),
        ("worse", "Worse", "contradicted", "contradicted"),
        ("undecided", "Undecided", "not settled", "mixed"),
        (None, "No verdict", "withheld", "withheld"),
    )
}
THUMBNAIL = 112  # pixels
MADE_WITH = f"Made with kdviz {__version__}, after {PAPER}."


def symbols(text: str) -> Markup:
    """The text, escaped, with N_fg and its like set with subscripts."""
    return Markup(re.sub(r"\b([ND])_(fg|bg|mean|std)\b", r"\1<sub>\2</sub>", str(escape(text))))


def toned(colour: str | None) -> Markup:
    """The attributes that give an element's text this colour, with enough contrast to the page."""
    return Markup('data-toned style="--tone: {}"').format(colour) if colour else Markup()


def series_colours(chart: Bars, colours: Mapping[str, str]) -> list[str]:
    """A colour for each series. One that would repeat a later one's is grey."""
    own = [colours[name] for name in chart.series]
    return [ROLES["other"] if one in own[at + 1 :] else one for at, one in enumerate(own)]


def emphasised(text: str) -> Markup:
    """As `symbols`, with **bold** words. The name of a role takes its colour."""

    def bold(words: re.Match[str]) -> str:
        return f"<b {toned(ROLES.get(words[1].lower()))}>{words[1]}</b>"

    return Markup(re.sub(r"\*\*(.+?)\*\*", bold, symbols(text)))


TEMPLATES = Environment(
    loader=PackageLoader("kdviz.exports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(symbols=symbols, nats=nats)
TEMPLATES.tests.update(nan=math.isnan)
TEMPLATES.globals.update(
    METRICS=METRICS,
    HYPOTHESES=HYPOTHESES,
    WORDS={metric.symbol: metric.words for metric in METRICS.values()}
    | {measure.title: measure.words for measure in MEASURES.values()},
    MARKS=MARKS,
    GATE=GATE,
    IN_A_ROW=8,
    MOST_OF_A_KIND=8,
    toned=toned,
    series_colours=series_colours,
    VERDICTS=VERDICTS,
    MADE_WITH=MADE_WITH,
    caption=caption,
    interval=interval,
    number=number,
    plural=plural,
    veil=part_pictures.veil,
)
MACROS: Any = TEMPLATES.get_template("blocks.html").module
PART_MACROS: Any = TEMPLATES.get_template("parts.html").module


class Html:
    """Draws blocks as HTML that needs no script. A subclass adds what its file can show.

    `colours` are a study's, as `colours_of` gives them.
    """

    def __init__(self, colours: Mapping[str, str], with_pictures: bool = False) -> None:
        self.colours, self.with_pictures = colours, with_pictures

    def draw(self, blocks: Sequence[Block], level: int = 2) -> Markup:
        """The blocks, with headings of this level. A section that draws nothing is left out."""
        return Markup().join(self._block(block, level) for block in blocks)

    def chart(self, figure: Figure) -> Markup:
        return Markup()

    def photos(self, photos: Photos) -> Markup:
        return Markup()

    def picture(self, photo: Photo, cell: int | None = None) -> Markup:
        """The attribute by which an image shows a photo, or one of its cells."""
        return Markup('src="{}"').format(small_picture(photo, cell))

    def link(self, photo: Photo, part: int, layers: Mapping[str, str]) -> Markup:
        """The attributes by which a link opens a photo's part on Compare, where there is one."""
        return Markup()

    def choice(self, choice: Choice, level: int) -> Markup:
        return self.draw(choice.fixed, level)

    def _block(self, block: Block, level: int) -> Markup:
        match block:
            case Sentence():
                return Markup(MACROS.sentence(block.text, block.tone))
            case Facts():
                return Markup(MACROS.facts(block))
            case Cards():
                return Markup(MACROS.cards(block))
            case Verdict():
                return Markup(MACROS.verdict(block))
            case FindingCard():
                return Markup(MACROS.finding(block, self))
            case Bars():
                return Markup(MACROS.rows(block, (), self))
            case PartCards():
                return Markup(PART_MACROS.cards(block, self))
            case PartRows():
                return Markup(PART_MACROS.rows(block, self))
            case PartsByEpoch():
                return Markup(PART_MACROS.by_epoch(block, self))
            case Table():
                return Markup(MACROS.table(block, self.colours))
            case Figure():
                return (chart := self.chart(block)) and chart + MACROS.sentence(caption(block))
            case Photos():
                return self.photos(block)
            case Section():
                inside = self.draw(block.blocks, level + 1)
                return inside and Markup(MACROS.section(block, inside, level, self.colours))
            case Columns():
                return Markup('<div class="kdviz-columns">{}</div>').format(
                    self.draw(block.blocks, level)
                )
            case Choice():
                return self.choice(block, level)
            case Slot():
                return Markup()


def small_picture(photo: Photo, cell: int | None) -> str:
    return thumbnail(photo) if cell is None else part_pictures.crop(photo, cell)


@lru_cache(maxsize=2048)
def thumbnail(photo: Photo, altered_at: int = SHOWN_SIDE) -> str:
    """A small picture as a data URL. It is grey where the photo cannot be read."""
    return data_url(resized(part_pictures.picture_or_grey(photo, altered_at), THUMBNAIL), "jpeg")


def stylesheet(name: str) -> str:
    return (ROOT / "assets" / name).read_text("utf-8")


def gallery_heading(scope: Scope) -> str:
    return "Do they look at the tag?" if scope.planted else "What does each network look at?"


def colour_key(
    scope: Scope, opening: str = "In training, a coloured corner gave the class away:"
) -> Markup:
    """What the colours of the photos' planted alteration stand for, if they have one."""
    entry = Markup('<span><i style="background: rgb{1}"></i>{0}</span>')
    colours = scope.alteration.colours if scope.alteration else {}
    keys = Markup().join(entry.format(*one) for one in colours.items())
    return keys and Markup('<p class="kdviz-tags"><span>{}</span>{}</p>').format(opening, keys)


def gallery_lead(study: Study, has_foreground: bool) -> str:
    """Who the study's networks are, and what their pictures show. It is for `emphasised`."""
    roles = {network.spec.role for network in study.networks.values()}
    sentences = {
        "The **teacher** taught the **student**.": {"teacher", "student"} <= roles,
        "The **baseline** learned from labels alone.": "baseline" in roles,
        "Marked cells are **concepts**: what each relies on.": has_foreground,
        "Bright cells are what each relies on.": not has_foreground,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
