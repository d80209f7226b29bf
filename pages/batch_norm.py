"""Batch norm: what does this layer do, and why does it matter to the maps?"""

import streamlit as st

from kdviz.files.paths import DEMO
from kdviz.ui.batch_norm import PARTS
from kdviz.ui.shell import notices, session
from kdviz.ui.widgets import choice, section

with st.container(horizontal=True, vertical_alignment="center"):
    notices.heading("Batch norm", "What does it do, and why does it matter?")
    part = choice(list(PARTS), "part")
with section(list(PARTS), part):
    PARTS[part](session.study(DEMO))
