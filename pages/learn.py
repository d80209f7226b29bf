"""Learn: what is an entropy map, and what does distillation change?"""

import streamlit as st

from kdviz.exports import sheets
from kdviz.files.paths import DEMO
from kdviz.findings.conventions import PAPER
from kdviz.findings.pairs import pairs
from kdviz.ui.controls import section
from kdviz.ui.learn import STEPS, Scene
from kdviz.ui.selected_photo import StudyPhoto, choose_photo
from kdviz.ui.shell import notices, session

demo = session.study(DEMO)
labels = [f"{number} {name}" for number, name in enumerate(STEPS, start=1)]
with st.sidebar:
    label = st.radio("The lesson, on the demo's networks", labels, key="step", bind="query-params")
    photo = choose_photo(demo)
    b = session.threshold_slider(demo)

place = labels.index(label)
step = list(STEPS.values())[place]

notices.heading(step.title, f"Step {place + 1} of {len(labels)}")
st.markdown(f"{step.idea}  \n:blue-badge[Try] {step.task}")
(pair,) = session.cached(demo, "lesson", None, lambda: pairs(demo, PAPER))
with section(labels, label), st.container(key=f"step-{place}"):
    step.show(Scene(StudyPhoto(demo, photo), pair, b))

with st.expander("The equation"):
    st.latex(step.equation)
    st.caption(step.symbols)
if following := labels[place + 1 : place + 2]:
    st.button(
        f"Next: {following[0][2:]}",
        type="primary",
        on_click=lambda: st.session_state.update(step=following[0]),
    )
notices.aside(sheets.kind_of_maps(demo.grain))
notices.aside(f"Photo: {photo.credit}")
