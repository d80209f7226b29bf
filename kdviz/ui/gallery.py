"""The Gallery's widgets, and one page of its grid."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from kdviz.concepts import ConceptCounts
from kdviz.errors import KdvizError, plural
from kdviz.figures.colours import colours_of
from kdviz.figures.components import MOST_B, STYLES, aspect, entropy_ramp
from kdviz.findings.gallery import (
    Gallery,
    Order,
    PredictionFilter,
    arranged,
    kept_rows,
    lead_of,
    sort_values,
)
from kdviz.findings.likeness import CHANGES, Likeness
from kdviz.reports.wording import number
from kdviz.study.study import Study
from kdviz.ui import address, components, widgets
from kdviz.ui.compare.views import address_of
from kdviz.ui.selected_photo import thumbnail
from kdviz.ui.shell import session
from kdviz.ui.shell.notices import code_span

PAGE = 12
ALL = "all networks"
ORDERS: dict[Order, str] = {
    "name": "name",
    "λ": "λ, share on the object",
    "N_fg": "N_fg, concepts on the object",
    "gap": "gap, student to baseline",
    "KL": "KL, from the teacher",
    "map likeness": "map likeness, to the teacher",
}
MEANINGS: dict[Order, str] = {
    "λ": "the share of the concepts of {} that lie on the object",
    "N_fg": "the number of concepts that {} has on the object",
    "gap": "how many more or fewer concepts the student has on the object than its baseline",
    "KL": "how far the class probabilities of {} are from its teacher's",
    "map likeness": "how well the map of {} correlates with its teacher's",
}
PAGED = ("page",)  # what a change of filter or order resets


@dataclass(frozen=True, eq=False)
class Selection:
    """`asides` has a few words for each of the gallery's photos. `order` explains their order."""

    columns: list[int]
    rows: NDArray[np.intp]
    asides: list[str]
    order: str = ""


def choose(
    gallery: Gallery, counted: ConceptCounts, usual: list[str], likeness: list[Likeness]
) -> Selection:
    """`usual` names the networks to show unless one is chosen."""
    names = [network.name for network in gallery.networks]
    name = widgets.select("Network", [ALL, *names], "only", resets=PAGED)
    columns = [names.index(shown) for shown in ([name] if name in names else usual)]
    lead = lead_of(gallery, counted, columns, likeness, usual)
    possible = {"name", "λ", "N_fg", *lead.against_teacher, *([] if lead.gap is None else ["gap"])}
    orders = [order for order in ORDERS if order in possible]
    order = widgets.select("Sort by", orders, "sort", resets=PAGED, spell=ORDERS.__getitem__)
    reverse = widgets.toggle("Reverse", "reverse", resets=PAGED)
    classes, labels = sorted({photo.label for photo in gallery.photos if photo.label}), []
    if classes:
        labels = widgets.multiselect("Class", classes, "class", resets=PAGED, placeholder="any")
    outcome: PredictionFilter = widgets.choice(
        get_args(PredictionFilter),
        "prediction",
        "Prediction",
        resets=PAGED,
        help="Of several networks, right means all of them, and wrong at least one.",
        disabled=not np.isfinite(gallery.right).any(),
    )
    change = None
    if lead.against_teacher:
        change = widgets.select_or_any(
            f"{code_span(names[lead.column])} against its teacher",
            CHANGES,
            "change",
            resets=PAGED,
            placeholder="any",
            help=" ".join(f"**{kind}**: {words}." for kind, words in CHANGES.items()),
        )
    values = sort_values(counted, lead, order)
    rows = arranged(values, kept_rows(gallery, columns, lead, labels, outcome, change), reverse)
    asides = [photo.label or "" for photo in gallery.photos]
    for row in np.flatnonzero(np.isfinite(values)):
        if order == "gap" and lead.gap is not None:
            asides[row] = f"gap {lead.gap[row]:+.0f}".replace("-", "−")
        elif order == "λ" or order in lead.against_teacher:
            asides[row] = f"{order} {number(values[row])}"
    explained = ""
    if order != "name":
        meaning = MEANINGS[order].format(names[lead.column])
        explained = f"{'Lowest' if reverse else 'Highest'} first, by {meaning}."
    return Selection(columns, rows, asides, explained)


@st.fragment
def show_page(study: Study, gallery: Gallery, counted: ConceptCounts, chosen: Selection) -> None:
    """A fragment: turning a page reads its twelve photos, and nothing else of the study."""
    grid, rows = st.container(), paginated(chosen.rows)
    with grid:
        show_cards(study, gallery, counted, replace(chosen, rows=rows))


def paginated(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Draws the pages' numbers, and returns the rows of the chosen page."""
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="center"):
        pages = range(1, math.ceil(len(rows) / PAGE) + 1)
        page = address.one("page", pages, 1)
        widgets.pagination(len(pages), **widgets.bound("page", page, 1, pages))
        shown = rows[(first := PAGE * (page - 1)) : first + PAGE]
        st.caption(
            f"{first + 1:,} to {first + len(shown):,} of {plural(len(rows), 'photo')}",
            width="content",
        )
    return shown


def show_cards(study: Study, gallery: Gallery, counted: ConceptCounts, chosen: Selection) -> None:
    """Draw a card for each photo, which links to Compare with the same networks and layers.

    The browser redraws the cards while b is dragged. Their order follows when it is let go.
    """

    view = address_of(study, {gallery.networks[c].name: gallery.layers[c] for c in chosen.columns})
    remarks = study.foregrounds.remarks([gallery.photos[row] for row in chosen.rows])
    colours = colours_of(study.manifest)
    data = {
        "photos": [
            _card(gallery, counted, chosen, row, colours)
            | {"remark": remark}
            | {"link": address.link("compare", {"photo": gallery.photos[row].name} | view)}
            for row, remark in zip(chosen.rows.tolist(), remarks, strict=True)
        ],
        "oneLayer": len({gallery.layers[column] for column in chosen.columns} - {""}) <= 1,
        "b": session.threshold(study),
        "mostB": max(MOST_B, study.manifest.b),
        "styles": STYLES,
        "scale": entropy_ramp(study.manifest.method),
    }
    components.mount("gallery", data, b=partial(session.take_threshold, study))


def _card(
    gallery: Gallery, counted: ConceptCounts, chosen: Selection, row: int, colours: dict[str, str]
) -> dict[str, Any]:
    photo = gallery.photos[row]
    aside = "" if photo.name.startswith(f"{chosen.asides[row]}/") else chosen.asides[row]
    aside = aside if photo.is_there else "no picture here"
    try:
        picture = thumbnail(photo)
    except KdvizError:
        picture, aside = "", "cannot be read"
    return {
        "name": photo.name,
        "aside": aside,
        "credit": photo.credit,
        "picture": picture,
        "foreground": gallery.foreground[row].ravel().tolist(),
        "views": [_view(gallery, counted, row, column, colours) for column in chosen.columns],
    }


def _view(
    gallery: Gallery, counted: ConceptCounts, row: int, column: int, colours: dict[str, str]
) -> dict[str, Any]:
    network, at = gallery.networks[column], (row, column)
    view: dict[str, Any] = {
        "name": network.name,
        "layer": gallery.layers[column],
        "aspect": aspect(network),
        "colour": colours[network.name],
        "prediction": gallery.predictions[row][column],
    }
    if np.isnan(gallery.entropy[at][0, 0]):
        return view | {"note": "no map yet" if network.spec.layers else "has no maps"}
    if np.isnan(counted.n_fg[at]):
        return view | {"note": "no object marked", "entropy": gallery.entropy[at].ravel().tolist()}
    depth = counted.background_mean[at] - gallery.entropy[at].astype(float)
    return view | {"depth": depth.clip(min=0).ravel().tolist()}  # shorter, and b is never negative
