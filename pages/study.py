"""Study: load my checkpoints and images."""

import streamlit as st

from kdviz.ui import address
from kdviz.ui.shell import notices, session
from kdviz.ui.study.form import show_form
from kdviz.ui.study.overview import show_opener, show_overview
from kdviz.ui.widgets import choice, section

TABS = OVERVIEW, EDIT, NEW, OPEN = "This study", "Edit", "New study", "Open another"

if session.sharing():  # the shell leaves this page out for visitors. This is the second lock
    address.end_page()

with st.container(horizontal=True, vertical_alignment="center"):
    notices.heading("Study", "Load your own checkpoints and images.")
    tab = choice(TABS, "tab")
with section(TABS, tab):
    if tab == NEW:
        show_form(None)
    elif tab == OPEN:
        show_opener()
    elif tab == OVERVIEW:
        show_overview(session.study())
    elif session.study().read_only:
        notices.note("This study is read-only. Copy its folder to change it, or make a new study.")
    else:
        show_form(session.study())
