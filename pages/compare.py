"""Compare: on this photo, or my own, the networks side by side."""

import streamlit as st

from kdviz.reports.wording import kind_of_maps
from kdviz.ui import address, widgets
from kdviz.ui.compare.altering import choose_alteration
from kdviz.ui.compare.editor import show_editor
from kdviz.ui.compare.views import choose_look, choose_show, choose_two, choose_views
from kdviz.ui.offers import Offer
from kdviz.ui.own_photos import Upload
from kdviz.ui.panels import OF_TWO, show_panels
from kdviz.ui.selected_photo import AlteredPhoto, choose_subject, opening_note
from kdviz.ui.shell import notices, session

study = session.study()
scope = session.scope(study)
with st.sidebar:
    session.tell_photos(scope.photos)
    session.choose_planted(study, width="stretch", size="small")
    subject = choose_subject(study, scope)
    shown = subject and choose_alteration(study, scope, subject)
    editable = isinstance(subject, Upload) or (
        subject and subject.is_there and not session.sharing()
    )
    editing = editable and widgets.toggle("Mark the object", "mark")
    two = st.container(horizontal=True)
    views = choose_views(offer := Offer(study, scope.maps, shown))

with st.container(horizontal=True, vertical_alignment="center"):
    altered = shown.alteration.title if isinstance(shown, AlteredPhoto) else None
    notices.heading(subject.name if subject else "Compare", altered or "What does each keep of it?")
    show, look = choose_show(offer, views), choose_look()
if show in OF_TWO:
    with two:
        views = choose_two(study, views, show)
for problem in study.problems:
    notices.problem(problem)
for problem in study.without_maps:
    notices.aside(problem.sentence)
if not (subject and shown and study.mapped):
    notices.note("This needs a network and a photo. Add them on the Study page, or upload a photo.")
    address.end_page()
if not views:
    offer.tell()
    notices.note("There is nothing to compare. Choose otherwise in the sidebar.")
    address.end_page()

if editing:
    editor, panels = st.columns([1, 2.8], gap="medium")
    with editor:
        show_editor(subject)
else:
    panels = st.container()
with panels:
    show_panels(study, scope, shown, views, show, look)
offer.tell()
notices.aside(opening_note(study, scope, subject.address))

shared = "the same bound on its layer" if study.manifest.method == "converged" else "the same mean"
st.caption(
    "A cell that bears little noise before the layer's output moves has low entropy: its "
    f"information is kept. Every map has {shared}, so it shows **where** a layer keeps "
    "information, not how much, and the counts measure contrast within one map."
)
notices.aside(kind_of_maps(views[0].maps.grain))
if subject.label:
    notices.aside(f"Class: {subject.label}")
if subject.credit:
    notices.aside(f"Photo: {subject.credit}")
