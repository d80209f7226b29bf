"""Parts: which parts of things does each network rely on, and which did the student lose?"""

from functools import partial

import streamlit as st

from kdviz.reports.parts import PARTS_HEADING, parts_page
from kdviz.ui import address, parts, widgets
from kdviz.ui.blocks import Page
from kdviz.ui.shell import notices, session

study = session.study()
scope = session.scope(study)
notices.heading(*PARTS_HEADING)
for problem in study.problems:
    notices.problem(problem)
if not scope.photos:
    notices.note("Parts are found from photos. Add them on the Study page.")
    address.end_page()

keeps = parts.keeps_of(study, scope)
with st.sidebar:
    session.tell_photos(scope.photos)
    session.choose_planted(study, width="stretch", size="small")
    choices = st.container()
    naming = keeps and not session.sharing() and widgets.toggle("Name the parts", "naming")
    if keeps:
        parts.offer_finding_anew(study, scope)

with widgets.section(["naming", "page"], "naming" if naming else "page"):
    if keeps and naming:
        address.keep("parts.of")
        parts.show_naming(study, keeps.parts)
    else:
        compose = partial(parts_page, study, scope, keeps)
        slots = {"measuring": partial(parts.offer_finding, study, scope)}
        Page(study, scope, choices, slots).draw(
            session.cached(study, scope, "parts page", None, compose)
        )
