"""Learn: what is an entropy map, and what does distillation change?"""

import streamlit as st

from kdviz.ui import address, widgets
from kdviz.ui.learn.scenes import Scene
from kdviz.ui.learn.steps import STEPS
from kdviz.ui.selected_photo import StudyPhoto, choose_photo
from kdviz.ui.shell import notices, session

labels = {name: f"{number} {name}" for number, name in enumerate(STEPS, start=1)}
name = address.one("step", STEPS, "Noise", labels.__getitem__)
step, place = STEPS[name], list(STEPS).index(name)
study = session.study(step.study)
scope = session.scope(study, step.kind)
if "grain" not in step.widgets:
    scope = study.scope(0 if step.kind else None, scope.planted)

with st.sidebar:
    tied = widgets.bound("step", name, "Noise", spell=labels.get)
    widgets.radio("The lesson", STEPS, format_func=labels.__getitem__, **tied)
    photo = (
        choose_photo(scope.photos, step.photo)
        if "photo" in step.widgets
        else scope.photos.counted[0]
    )
    b = session.threshold_slider(study) if "b" in step.widgets else session.threshold(study)
    if "grain" in step.widgets:
        session.choose_grain(step.study)
    address.keep("photo")

with st.container(horizontal=True, vertical_alignment="center"):
    notices.heading(step.title, "")
    with st.popover("The equation"):
        st.latex(step.equation)
        st.caption(step.symbols)
    for following in list(STEPS)[place + 1 : place + 2]:
        change = ({"step": labels[following]},)
        st.button(f"Next: {following}", type="primary", on_click=address.change, args=change)
notices.lead(step.idea, task=step.task)
with widgets.section(list(STEPS), name), st.container(key=f"step-{place + 1}", gap="xsmall"):
    step.show(Scene(StudyPhoto(study, photo), scope, b))
if "photo" in step.widgets:
    notices.aside(f"Photo: {photo.credit}")
