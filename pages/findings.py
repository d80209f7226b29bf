"""Findings: do the three hypotheses hold here, and how sure is that?"""

from collections.abc import Callable
from functools import partial

import streamlit as st

from kdviz.files.paths import ROOT
from kdviz.findings.conventions import CONVENTIONS
from kdviz.findings.predictions import covered
from kdviz.findings.report import gather, report
from kdviz.reports.findings import FINDINGS_HEADING, findings_page
from kdviz.ui import findings
from kdviz.ui.blocks import Page
from kdviz.ui.shell import notices, session, status
from kdviz.ui.widgets import choice

study = session.study()
scope = session.scope(study)
with st.sidebar:
    session.tell_photos(covered(study, scope), scope.photos)
    session.choose_planted(study, width="stretch", size="small")
    choices = st.container()
    b = session.threshold_slider(study)
    name = choice(
        list(CONVENTIONS),
        "convention",
        "Convention",
        help="The paper's text, or its authors' scripts. Those pool the background over photos, "
        "take one layer's weight step by step, start ρ at epoch 0, and drop some photos.",
    )
    evidence = session.cached(
        study, scope, "stacks", (name,), lambda: gather(study, scope, CONVENTIONS[name])
    )
    tables = report(evidence, b)
    findings.offer_downloads(study, tables)


def offer_more() -> None:
    if evidence.likeness and not any(one.leads for one in evidence.comparisons):
        label = "Likeness compares a student with its teacher, and needs no masks or baseline"
        st.page_link(ROOT / "pages" / "likeness.py", label=label, icon=":material/arrow_forward:")
    status.offer_measuring(study, scope)


notices.heading(*FINDINGS_HEADING)
slots: dict[str, Callable[[], None]] = {
    "controls": partial(findings.offer_controls, study, scope),
    "measuring": offer_more,
    "noise": partial(findings.offer_noise, study, scope),
}
Page(study, scope, choices, slots).draw(findings_page(tables))
