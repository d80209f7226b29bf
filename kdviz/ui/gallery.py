"""The Gallery's controls, and one page of its grid."""

import math
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from kdviz.concepts import ConceptCounts
from kdviz.errors import KdvizError
from kdviz.figures.palette import ROLES
from kdviz.files.paths import ROOT
from kdviz.findings.gallery import Gallery, Order, Outcome, arranged, gaps
from kdviz.study.study import Study
from kdviz.ui import components
from kdviz.ui.controls import choice
from kdviz.ui.selected_photo import thumbnail

PAGE = 12
ALL = "all networks"
ORDERS: dict[Order, str] = {
    "name": "name",
    "λ": "λ, share on the object",
    "N_fg": "N_fg, concepts on the object",
    "gap": "gap, student to baseline",
}


@dataclass(frozen=True, eq=False)
class Selection:
    columns: list[int]
    rows: NDArray[np.intp]
    order: Order


def choose(gallery: Gallery, counted: ConceptCounts) -> Selection:
    bound: dict[str, Any] = {"bind": "query-params", "on_change": _to_first_page}
    names = [network.name for network in gallery.networks]
    name = st.selectbox("Network", [ALL, *names], key="only", **bound)
    columns = [names.index(name)] if name in names else list(range(len(names)))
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
        on_change=_to_first_page,
    )
    orders = [order for order in ORDERS if order != "gap" or gallery.pair]
    order = st.selectbox(
        "Sort by",
        orders,
        format_func=ORDERS.__getitem__,
        key="sort",
        help="Highest first. Of several networks, λ and N_fg are the student's. "
        "The gap is its N_fg minus the baseline's.",
        **bound,
    )
    reverse = st.toggle("Reverse", key="reverse", **bound)
    rows = arranged(gallery, counted, columns, labels, outcome, order, reverse)
    return Selection(columns, rows, order)


@st.fragment
def show_page(study: Study, gallery: Gallery, counted: ConceptCounts, chosen: Selection) -> None:
    """A fragment: turning a page reads its twelve photos, and nothing else of the study."""
    grid, pages = st.container(), math.ceil(len(chosen.rows) / PAGE)
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="center"):
        first = PAGE * (st.pagination(pages, key="page", bind="query-params") - 1)
        rows = chosen.rows[first : first + PAGE]
        st.caption(
            f"{first + 1:,} to {first + len(rows):,} of {len(chosen.rows):,} photos",
            width="content",
        )
    data = {
        "photos": [_card(study, gallery, counted, chosen, int(row)) for row in rows],
        "styles": components.STYLES,
        "scale": components.entropy_ramp(study.manifest.method),
    }
    with grid:
        clicked = components.mount("gallery", data=data, on_open_change=lambda: None).get("open")
    if clicked in study.photos:
        st.session_state.pop("upload", None)
        st.switch_page(ROOT / "pages" / "compare.py", query_params={"photo": clicked})


def _to_first_page() -> None:
    st.session_state["page"] = 1


def _card(
    study: Study, gallery: Gallery, counted: ConceptCounts, chosen: Selection, row: int
) -> dict[str, Any]:
    photo = gallery.photos[row]
    aside = photo.label or ""
    if chosen.order == "gap" and math.isfinite(gap := gaps(gallery, counted)[row]):
        aside = f"gap {gap:+.0f}".replace("-", "−")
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
        return view | {"note": "not measured yet"}
    if np.isnan(counted.n_fg[at]):
        return view | {"note": "no object marked", "entropy": gallery.entropy[at].ravel().tolist()}
    on, off = (cells[at].ravel().astype(int).tolist() for cells in (counted.on, counted.off))
    ratio = counted.ratio[at]
    counts = {"nFg": counted.n_fg[at], "nBg": counted.n_bg[at]}
    return (
        view | counts | {"on": on, "off": off, "ratio": "" if np.isnan(ratio) else f"λ {ratio:.2f}"}
    )
