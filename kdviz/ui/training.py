"""The parts of the Training page."""

from collections.abc import Sequence
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from kdviz.data.photos import Photo
from kdviz.exports import sheets
from kdviz.figures.animation import training_gif
from kdviz.figures.curves import CHARTS, PEAKS, accuracy_figure, mean_line, peaks_figure
from kdviz.findings.curves import curves
from kdviz.findings.history import History, history
from kdviz.findings.metrics import METRICS
from kdviz.findings.report import network_row, without_nan
from kdviz.findings.stacks import Stack, side_by_side
from kdviz.study.networks import Network
from kdviz.study.study import Study
from kdviz.ui.scrubber import show_histories
from kdviz.ui.selected_photo import StudyPhoto
from kdviz.ui.shell import notices, session

QUESTION = "How did the concepts come and go?"
QUIET = {"displayModeBar": False}


def learners(study: Study) -> list[Network]:
    """The networks that were measured at more than one epoch."""
    return [network for network in study.networks.values() if len(network.measured) > 1]


def histories_of(study: Study, layer: str, b: float, photo: Photo) -> list[History]:
    """Of the learners that share the first one's epochs. None, if the photo cannot be counted."""
    stacks = side_by_side(study, learners(study), layer, [photo])
    found = [history(one, b) for one in stacks if one.photos]
    return [one for one in found if one.moments == found[0].moments]


def show_photo(study: Study, layer: str, b: float, photo: Photo) -> None:
    histories = histories_of(study, layer, b, photo)
    with st.container(horizontal=True, vertical_alignment="center"):
        notices.heading(photo.name, QUESTION)
        if histories:
            gif = partial(_gif, photo, histories, b)
            name = f"{photo.path.stem}.gif"
            st.download_button(
                "GIF", gif, name, "image/gif", on_click="ignore", icon=":material/download:"
            )
    if histories:
        show_histories(StudyPhoto(study, photo), histories)
    else:
        notices.note(
            "To play through this photo, it needs a map at every epoch, and both object and "
            "background cells, which you can mark on Compare."
        )
    if photo.credit:
        notices.aside(f"Photo: {photo.credit}")


def show_curves(study: Study, layer: str, b: float, photo: Photo | None) -> None:
    """Of one photo, or of all that count."""
    networks, photos = learners(study), [photo] if photo else study.counted
    read = partial(side_by_side, study, networks, layer, photos)
    stacks = read() if photo else session.cached(study, "stacks", layer, read)
    shown = len(stacks[0].photos)
    if shown:
        st.subheader("This photo" if photo else f"Mean of {shown:,} photos", anchor=False)
        _charts(study, stacks, b)
        _table(study, stacks, b)
    if shown < len(photos):
        notices.note(
            f"{len(photos) - shown} of {len(photos)} photos are left out. Curves need a map at "
            "every epoch, and both object and background cells, which you can mark on Compare."
        )
    for text in dict.fromkeys(text for one in stacks for text in one.notes):
        notices.note(text)


def show_chart(figure: go.Figure, title: str, words: str) -> None:
    st.markdown(f"##### {title}")
    st.plotly_chart(figure, key=title, config=QUIET, alt=f"{title}. {words}")
    st.caption(words)


def _gif(photo: Photo, histories: Sequence[History], b: float) -> bytes:
    return training_gif(photo.picture(), histories, b, photo.credit)


def _charts(study: Study, stacks: Sequence[Stack], b: float) -> None:
    lines = [mean_line(one.network.name, one.network.spec.role, curves(one, b)) for one in stacks]
    unit = stacks[0].network.unit
    for column, (draw, title, words) in zip(st.columns([1.25, 1, 1]), CHARTS, strict=True):
        with column:
            show_chart(draw(lines, unit), title, words)
    peaks, accuracy = st.columns(2)
    with peaks:
        show_chart(peaks_figure(lines), *PEAKS)
    known = [study.accuracies(one.network) for one in stacks]
    with accuracy:
        if any(known):
            words = "On held-out photos, as the trainer or the Recorder noted it."
            show_chart(accuracy_figure(lines, known, unit), "Accuracy", words)
        else:
            st.markdown("##### Accuracy")
            st.caption(
                "Not known. `kdviz train` notes it, and so does a Recorder that is given it."
            )


def _table(study: Study, stacks: Sequence[Stack], b: float) -> None:
    rows = [without_nan(network_row(study, one, b)) for one in stacks]
    notices.table(study, sheets.metrics_sheet("The six metrics", rows, tuple(METRICS), brief=True))
    for text in sheets.lacking(rows):
        notices.aside(text)
