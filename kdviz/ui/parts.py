"""What only the app can do with parts: find them, find them anew, and name them."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from kdviz.errors import KdvizError, plural
from kdviz.exports import markup
from kdviz.figures.colours import colours_of
from kdviz.findings.parts import Keeps, read_keeps
from kdviz.measure.planning import without_parts
from kdviz.parts import PARTS
from kdviz.reports.part_blocks import Part
from kdviz.study.parts import LONGEST_NAME, StudyParts, name_part
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui import widgets
from kdviz.ui.shell import notices, session, status

DOWNLOAD = "The first time, this downloads DINOv2-small, which takes 88 MB."


def keeps_of(study: Study, scope: Scope) -> Keeps | None:
    return session.cached(study, scope, "keeps", None, lambda: read_keeps(study, scope))


def offer_finding(study: Study, scope: Scope) -> None:
    """A button for the parts that are missing, and those for any maps that are."""
    is_found = study.results.centres() is not None
    todo = session.cached(study, scope, "without parts", None, lambda: len(without_parts(study)))
    if todo and status.may_measure(study):
        label = (
            f"Give {plural(todo, 'photo its', 'photos their')} parts"
            if is_found
            else "Find the parts"
        )
        st.button(label, type="primary", help=DOWNLOAD, on_click=_finder(study, scope, parts=True))
    if todo:
        status.measuring_progress(study.folder, "parts")
    if status.plan_of(study, scope).missing:
        status.offer_measuring(study, scope)


def offer_finding_anew(study: Study, scope: Scope) -> None:
    if status.may_measure(study) and any(photo.is_there for photo in scope.photos):
        with st.popover("Find the parts anew", icon=":material/refresh:", width="stretch"):
            st.markdown(
                "Added photos are given the parts that are there. Find them anew when those no "
                "longer fit the photos. **A part that changes loses its name.** The same photos "
                "give the same parts."
            )
            st.button("Find them anew", on_click=_finder(study, scope, new_parts=True))


def show_naming(study: Study, parts: StudyParts) -> None:
    """Each part's pictures, beside a box for its name. A name is stored as it is entered."""
    notices.aside("A name is stored with the study when you press Enter. An empty one is removed.")
    refused: dict[int, str] = st.session_state.setdefault("refused names", {})

    def take(part: int, text: str) -> None:
        try:
            name_part(study, part, text)
        except KdvizError as error:
            refused[part] = str(error)

    html = markup.Html(colours_of(study.manifest))
    for part in range(PARTS):
        pictures, box = st.columns([2, 1], vertical_alignment="center")
        pictures.html(markup.PART_MACROS.pictures(Part.of(parts, part), html))
        name = parts.names[part].text if part in parts.names else ""
        tied = widgets.showing(f"name of part {part}", name, partial(take, part))
        with box:
            st.text_input(f"Part {part}", max_chars=LONGEST_NAME, placeholder="no name", **tied)
            if part in refused:
                notices.problem(refused.pop(part))


def _finder(study: Study, scope: Scope, **asked: bool) -> Callable[[], None]:
    return status.starter(study, scope, maps=False, alterations=False, **asked)
