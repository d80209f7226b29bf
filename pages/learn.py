"""The lesson: what is an entropy map, and what does distillation change?"""

import streamlit as st

from kdviz.ui import address, widgets
from kdviz.ui.learn import frame
from kdviz.ui.learn.scenes import Scene
from kdviz.ui.learn.steps import STEPS
from kdviz.ui.selected_photo import StudyPhoto, choose_photo, opening_note, opening_photo
from kdviz.ui.shell import notices, session

name = frame.choose_step("The lesson", "step", list(STEPS))
step, place = STEPS[name], list(STEPS).index(name)
study = session.study(step.study)
scope = session.scope(study, step.kind)
if "grain" not in step.widgets:
    scope = study.scope(0 if step.kind else None, scope.planted)

with st.sidebar:
    photo = (
        choose_photo(study, scope, step.photo)
        if "photo" in step.widgets
        else opening_photo(study, scope)
    )
    b = session.threshold_slider(study) if "b" in step.widgets else session.threshold(study)
    if "grain" in step.widgets:
        session.choose_grain(step.study)
    address.keep("photo")

with frame.heading(step.title, step.equation, step.symbols):
    frame.offer_next("step", list(STEPS), name)
notices.lead(step.idea, task=step.task)
with widgets.section(list(STEPS), name), st.container(key=f"step-{place + 1}", gap="xsmall"):
    step.show(Scene(StudyPhoto(study, photo), scope, b))
if "photo" in step.widgets:
    chosen = "" if step.photo else opening_note(study, scope, photo.name)
    notices.aside(f"{chosen} Photo: {photo.credit}".strip())
