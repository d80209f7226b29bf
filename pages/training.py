"""Training: how did the concepts come and go?"""

import streamlit as st

from kdviz.study.measuring import plan
from kdviz.ui import notices, session, status, training
from kdviz.ui.subjects import StudyPhoto, choose_photo

study = session.study()
learners = training.learners(study)
if not (learners and study.photos):
    notices.heading("Training", training.QUESTION)
    notices.note(
        "Curves need photos, and a network with checkpoints of two epochs or more. "
        "Give it a folder of epochs on the Study page."
    )
    st.stop()

with st.sidebar:
    scope = st.segmented_control(
        "Curves for", ["all photos", "one photo"], default="all photos", required=True,
        key="over", bind="query-params", width="stretch",
    )  # fmt: skip
    photo = choose_photo(study) if scope == "one photo" else None
    layer = st.selectbox("Layer", learners[0].spec.layers, key="curves", bind="query-params")
    b = session.threshold_slider(study)
    if photo:
        st.image(
            StudyPhoto(study, photo).preview, width=180, alt="The photo that the curves are of"
        )

photos = [photo] if photo else study.counted
refresh = 5 if status.is_measuring(study.folder) else None
st.fragment(training.show_curves, run_every=refresh)(study, layer, b, photos)
status.offer_measuring(study, plan(study))

st.caption(
    "The paper expects a student to hold more concepts on the object than its baseline, to reach "
    "its peak sooner, and to take fewer detours. Sampling noise alone keeps ρ below 1."
)
if not photo and (unclassed := len(study.photos) - len(photos)):
    st.caption(f"Photos of no class, left out of the means: {unclassed}.")
