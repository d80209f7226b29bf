"""Training: how did the concepts come and go?"""

import streamlit as st

from kdviz.ui import address, training
from kdviz.ui.offers import Offer
from kdviz.ui.selected_photo import choose_photo, opening_note
from kdviz.ui.shell import notices, session, status
from kdviz.ui.widgets import choice, choose_layer, choose_seed

study = session.study()
scope = session.scope(study)
learners = training.learners(study)
if not (learners and scope.photos):
    notices.heading("Training", training.QUESTION)
    notices.note(
        "Curves need photos, and a network with checkpoints of two epochs or more. "
        "Give it a folder of epochs on the Study page."
    )
for problem in study.without_maps:
    notices.aside(problem.sentence)
if not (learners and scope.photos):
    address.end_page()
offered = (offer := Offer(study, scope.maps)).networks(learners, epochs=2)
if not offered:
    notices.heading("Training", training.QUESTION)
    notices.note(
        f"There are no curves of the maps {scope.maps.words}: those are not stored, and the "
        "earlier checkpoints are not here. Choose another kind of map in the sidebar."
    )
    address.end_page()

with st.sidebar:
    session.tell_photos(scope.photos)
    session.choose_planted(study, width="stretch", size="small")
    photo = choose_photo(study, scope)
    notices.aside(opening_note(study, scope, photo.name))
    shown = choose_seed(study, offered)
    layer = choose_layer(study, [network.name for network in learners], "curves")
    b = session.threshold_slider(study)
    over = choice(["all photos", "one photo"], "over", "Curves for")


@st.fragment(run_every=5 if status.is_measuring(study.folder) else None)
@notices.show_user_errors()
def fill_in() -> None:
    scope = session.scope(now := session.study())
    training.show_photo(now, scope, layer, b, photo, shown)
    training.show_curves(now, scope, layer, b, offered, photo if over == "one photo" else None)


fill_in()
offer.tell()
status.offer_measuring(study, scope)

st.caption(
    "The paper expects a student to hold more concepts on the object than its baseline, to reach "
    "its peak sooner, and to take fewer detours. Sampling noise alone keeps ρ below 1."
)
if over == "all photos" and (unclassed := len(scope.photos) - len(scope.photos.counted)):
    st.caption(f"Photos of no class, left out of the means: {unclassed}.")
