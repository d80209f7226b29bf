"""Draws a report page's blocks in the app."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from kdviz.concepts import count_concepts
from kdviz.data.photos import Photo
from kdviz.exports import markup
from kdviz.figures.colours import colours_of
from kdviz.figures.curves import QUIET
from kdviz.findings.gallery import read_gallery
from kdviz.reports.blocks import (
    Block,
    Choice,
    Columns,
    Figure,
    Photos,
    Section,
    Sentence,
    Slot,
    caption,
)
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui import address, gallery, widgets
from kdviz.ui.compare.views import address_of
from kdviz.ui.shell import notices, session


class _AppHtml(markup.Html):
    def __init__(self, study: Study) -> None:
        super().__init__(colours_of(study.manifest), with_pictures=True)
        self.study = study

    def link(self, photo: Photo, part: int, layers: Mapping[str, str]) -> Markup:
        """A link to Compare, which `history.js` follows without loading the app again."""
        view = {"photo": photo.name, "show": "parts", "part": part}
        href = address.link("compare", view | address_of(self.study, dict(layers)))
        return Markup('href="{}" data-address').format(href)


@dataclass
class Page:
    """One run of a report page. Its choices go in `sidebar`, and `slots` fill its slots by name."""

    study: Study
    scope: Scope
    sidebar: DeltaGenerator
    slots: Mapping[str, Callable[[], None]]
    chosen: dict[str, str] = field(default_factory=dict)

    def draw(
        self, blocks: Sequence[Block], depth: int = 0, row: DeltaGenerator | None = None
    ) -> None:
        """`depth` counts the sections around these blocks. `row` has the inline choices so far."""
        for block in blocks:
            match block:
                case Sentence(tone="warning"):
                    notices.problem(block.text)
                case Sentence(tone="note"):
                    notices.note(block.text)
                case Sentence(tone="aside"):
                    notices.aside(block.text)
                case Figure():
                    _figure(block)
                case Photos():
                    _photos(self.study, self.scope, block)
                case Slot():
                    self.slots[block.name]()
                case Section(folded=True):
                    with st.expander(block.title):
                        self.draw(block.blocks, depth + 1)
                case Section():
                    colour = (
                        colours_of(self.study.manifest)[block.network] if block.network else None
                    )
                    notices.section_heading(block.title, depth, colour)
                    self.draw(block.blocks, depth + 1)
                case Columns():
                    columns = st.columns(len(block.blocks), gap="large")
                    for column, inside in zip(columns, block.blocks, strict=True):
                        with column:
                            self.draw([inside], depth)
                case Choice():
                    place = (row or st.container(horizontal=True)) if block.inline else None
                    self.draw(block.options[self._choose(block, place)], depth, place)
                case _:
                    st.html(_AppHtml(self.study).draw([block]))

    def _choose(self, choice: Choice, place: DeltaGenerator | None) -> str:
        if len(choice.options) == 1:
            return next(iter(choice.options))
        if choice.name not in self.chosen:
            with place or self.sidebar:
                chosen = widgets.select(choice.label, choice.options, choice.name, choice.usual)
            self.chosen[choice.name] = chosen
        return self.chosen[choice.name]


def _figure(figure: Figure) -> None:
    def follow() -> None:
        for point in st.session_state[figure.name]["selection"]["points"][:1]:
            address.change(
                {**figure.links[point["curve_number"]][point["point_index"]], "page": None}
            )

    st.plotly_chart(
        figure.draw(),
        key=figure.name,
        config=QUIET,
        on_select=follow if figure.links else "ignore",
        selection_mode="points",
        alt=caption(figure),
    )
    notices.aside(
        caption(figure) + (" Click a bar to see its photos below." if figure.links else "")
    )


def _photos(study: Study, scope: Scope, block: Photos) -> None:
    """One page of cards, under the widgets that choose the set and the class."""
    with st.container(horizontal=True, vertical_alignment="bottom", width=640):
        name = widgets.choice(
            list(block.sets), f"{block.name}.photos", "Photos", resets=gallery.PAGED
        )
        label = widgets.select_or_any(
            "Class",
            block.labels,
            f"{block.name}.class",
            gallery.PAGED,
            placeholder="any class",
            width=280,
        )
    count = sum(label in (None, photo.label) for photo in block.sets[name])
    kept = [photo for photo in block.shown(name) if label in (None, photo.label)]
    fewer = f", of which {len(kept):,} can be shown" * (len(kept) < count)
    notices.aside(f"{block.words[name]}: {count:,}{fewer}")
    if kept:
        grid = st.container()
        photos = [kept[row] for row in gallery.paginated(np.arange(len(kept)))]
        cards = read_gallery(study, scope.maps, block.networks[-1][1], photos)
        counted = count_concepts(cards.entropy, cards.foreground, session.threshold(study))
        columns = [cards.networks.index(network) for network, _ in block.networks]
        asides = [photo.label or "" for photo in photos]
        with grid:
            chosen = gallery.Selection(columns, np.arange(len(photos)), asides)
            gallery.show_cards(study, cards, counted, chosen)
