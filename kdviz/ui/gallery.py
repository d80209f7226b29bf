"""The Gallery's controls, and one page of its grid."""

import math
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from kdviz.concepts import ConceptCounts
from kdviz.errors import KdvizError
from kdviz.exports.sheets import number
from kdviz.figures.palette import ROLES
from kdviz.files.paths import ROOT
from kdviz.findings.gallery import (
    Gallery,
    Order,
    Outcome,
    arranged,
    kept_rows,
    lead_of,
    sort_values,
)
from kdviz.findings.likeness import CHANGES, Likeness
from kdviz.study.study import Study
from kdviz.ui import components
from kdviz.ui.controls import choice
from kdviz.ui.selected_photo import thumbnail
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


@dataclass(frozen=True, eq=False)
class Selection:
    """`asides` has a few words for each of the gallery's photos."""

    columns: list[int]
    rows: NDArray[np.intp]
    asides: list[str]


def choose(
    gallery: Gallery, counted: ConceptCounts, usual: list[str], likeness: list[Likeness]
) -> Selection:
    """`usual` names the networks to show unless one is chosen."""
    bound: dict[str, Any] = {"bind": "query-params", "on_change": to_first_page}
    names = [network.name for network in gallery.networks]
    name = st.selectbox("Network", [ALL, *names], key="only", **bound)
    columns = [names.index(shown) for shown in ([name] if name in names else usual)]
    lead = lead_of(gallery, counted, columns, likeness)
    classes = sorted({photo.label for photo in gallery.photos if photo.label})
    labels = (
        st.multiselect("Class", classes, key="class", placeholder="any", **bound) if classes else []
    )
    outcome: Outcome = choice(
        get_args(Outcome),
        "prediction",
        "Prediction",
        help="Of several networks, right means all of them, and wrong at least one.",
        disabled=not np.isfinite(gallery.right).any(),
        on_change=to_first_page,
    )
    change = None
    if lead.against_teacher:
        change = st.selectbox(
            f"{code_span(names[lead.column])} against its teacher",
            CHANGES,
            None,
            key="change",
            placeholder="any",
            help=" ".join(f"**{kind}**: {words}." for kind, words in CHANGES.items()),
            **bound,
        )
    possible = {"name", "λ", "N_fg", *lead.against_teacher, *([] if lead.gap is None else ["gap"])}
    orders = [order for order in ORDERS if order in possible]
    order = st.selectbox(
        "Sort by",
        orders,
        format_func=ORDERS.__getitem__,
        key="sort",
        help="Highest first. Of several networks, the first student's values count. "
        "The gap is its N_fg minus the baseline's.",
        **bound,
    )
    reverse = st.toggle("Reverse", key="reverse", **bound)
    values = sort_values(counted, lead, order)
    rows = arranged(values, kept_rows(gallery, columns, lead, labels, outcome, change), reverse)
    asides = [photo.label or "" for photo in gallery.photos]
    for row in np.flatnonzero(np.isfinite(values)):
        if order == "gap" and lead.gap is not None:
            asides[row] = f"gap {lead.gap[row]:+.0f}".replace("-", "−")
        elif order in lead.against_teacher:
            asides[row] = f"{order} {number(values[row])}"
    return Selection(columns, rows, asides)


@st.fragment
def show_page(study: Study, gallery: Gallery, counted: ConceptCounts, chosen: Selection) -> None:
    """A fragment: turning a page reads its twelve photos, and nothing else of the study."""
    grid, rows = st.container(), paginated(chosen.rows)
    with grid:
        show_cards(study, gallery, counted, replace(chosen, rows=rows))


def paginated(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Draws the pages' numbers, and returns the rows of the chosen page."""
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="center"):
        page = st.pagination(math.ceil(len(rows) / PAGE), key="page", bind="query-params")
        shown = rows[(first := PAGE * (page - 1)) : first + PAGE]
        st.caption(
            f"{first + 1:,} to {first + len(shown):,} of {len(rows):,} photos", width="content"
        )
    return shown


def show_cards(study: Study, gallery: Gallery, counted: ConceptCounts, chosen: Selection) -> None:
    """A click opens the photo on Compare."""
    labelled = study.model_labelled([gallery.photos[row] for row in chosen.rows])
    data = {
        "photos": [
            _card(study, gallery, counted, chosen, row)
            | {"labelled": gallery.photos[row].name in labelled}
            for row in chosen.rows.tolist()
        ],
        "styles": components.STYLES,
        "scale": components.entropy_ramp(study.manifest.method),
    }
    clicked = components.mount("gallery", data=data, on_open_change=lambda: None).get("open")
    if clicked in study.photos:
        st.session_state.pop("upload", None)
        st.switch_page(ROOT / "pages" / "compare.py", query_params={"photo": clicked})


def to_first_page() -> None:
    st.session_state["page"] = 1


def _card(
    study: Study, gallery: Gallery, counted: ConceptCounts, chosen: Selection, row: int
) -> dict[str, Any]:
    photo = gallery.photos[row]
    aside = "" if photo.name.startswith(f"{chosen.asides[row]}/") else chosen.asides[row]
    try:
        picture = thumbnail(study.image_keys([photo])[0], photo)
    except KdvizError:
        picture, aside = "", "cannot be read"
    return {
        "name": photo.name,
        "aside": aside,
        "credit": photo.credit,
        "picture": picture,
        "views": [_view(gallery, counted, row, column) for column in chosen.columns],
    }


def _view(gallery: Gallery, counted: ConceptCounts, row: int, column: int) -> dict[str, Any]:
    network, at = gallery.networks[column], (row, column)
    view: dict[str, Any] = {
        "name": network.name,
        "layer": gallery.layers[column],
        "colour": ROLES[network.spec.role],
        "prediction": gallery.predictions[row][column],
    }
    if np.isnan(gallery.entropy[at][0, 0]):
        return view | {"note": "no map yet"}
    if np.isnan(counted.n_fg[at]):
        return view | {"note": "no object marked", "entropy": gallery.entropy[at].ravel().tolist()}
    on, off = (cells[at].ravel().astype(int).tolist() for cells in (counted.on, counted.off))
    ratio = counted.ratio[at]
    counts = {"nFg": counted.n_fg[at], "nBg": counted.n_bg[at]}
    return (
        view | counts | {"on": on, "off": off, "ratio": "" if np.isnan(ratio) else f"λ {ratio:.2f}"}
    )
