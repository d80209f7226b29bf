"""Likeness: how like its teacher is the student, and what did it lose?"""

import streamlit as st

from kdviz.findings.likeness import read_likeness
from kdviz.reports.likeness import LIKENESS_HEADING, likeness_page
from kdviz.ui.blocks import Page
from kdviz.ui.shell import notices, session, status

study = session.study()
notices.heading(*LIKENESS_HEADING)
with st.sidebar:
    session.choose_tag(study, width="stretch", size="small")
    choices = st.container()
blocks = session.cached(
    study,
    "likeness page",
    None,
    lambda: likeness_page(study, read_likeness(study, every_epoch=True)),
)
Page(study, choices, {"measuring": lambda: status.offer_measuring(study)}).draw(blocks)
