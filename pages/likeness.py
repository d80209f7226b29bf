"""Likeness: how like its teacher is the student, and what did it lose?"""

from functools import partial

import streamlit as st

from kdviz.findings.likeness import read_likeness
from kdviz.findings.predictions import covered
from kdviz.reports.likeness import LIKENESS_HEADING, likeness_page
from kdviz.ui.blocks import Page
from kdviz.ui.shell import notices, session, status

study = session.study()
scope = session.scope(study)
notices.heading(*LIKENESS_HEADING)
with st.sidebar:
    session.tell_photos(covered(study, scope), scope.photos)
    session.choose_planted(study, width="stretch", size="small")
    choices = st.container()
blocks = session.cached(
    study,
    scope,
    "likeness page",
    None,
    lambda: likeness_page(study, scope, read_likeness(study, scope, every_epoch=True)),
)
slots = {"measuring": partial(status.offer_measuring, study, scope)}
Page(study, scope, choices, slots).draw(blocks)
