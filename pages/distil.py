"""Distil: what is distillation? Train a student, now."""

import streamlit as st

from kdviz.files.paths import ROOT
from kdviz.tutorials.distil.fashion import CREDIT
from kdviz.ui import widgets
from kdviz.ui.distil import SCENES
from kdviz.ui.learn import frame
from kdviz.ui.shell import notices

name = frame.choose_step("Distil", "scene", list(SCENES))
scene = SCENES[name]
with frame.heading(scene.title, scene.equation, scene.symbols):
    if not frame.offer_next("scene", list(SCENES), name) and st.button(
        "Next: The lesson", type="primary"
    ):
        st.switch_page(ROOT / "pages" / "learn.py")
notices.lead(scene.idea, task=scene.task)
with widgets.section(list(SCENES), name), st.container(gap="xsmall"):
    scene.show()
with st.sidebar:
    notices.aside(CREDIT)
