"""The parts of the Likeness page."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import streamlit as st

from kdviz.concepts import count_concepts
from kdviz.exports import sheets
from kdviz.figures.likeness import (
    LAYERS_LEGEND,
    MEASURES_LEGEND,
    MOST_CLASSES,
    NO_CLASSES,
    NO_LAYERS,
    classes_figure,
    classes_legend,
    layers_figure,
    measures_figure,
)
from kdviz.findings.gallery import arranged, read_gallery
from kdviz.findings.likeness import CHANGES, Change, ClassChange, Likeness, by_class
from kdviz.findings.predictions import covered
from kdviz.findings.summaries import Group, change_words, closest, coverage_words
from kdviz.study.study import Study
from kdviz.ui import address, controls, gallery
from kdviz.ui.shell import notices, session
from kdviz.ui.training import QUIET

KIND, CLASS = "likeness.photos", "likeness.class"


def show_measures(study: Study, groups: Sequence[Group]) -> None:
    if words := closest(groups):
        notices.note(words)
    st.plotly_chart(
        measures_figure(groups), key="measures", config=QUIET, alt=words or "The five measures"
    )
    notices.table(study, sheets.likeness_summary(groups))
    notices.aside(coverage_words(study, groups))
    st.caption(f"{MEASURES_LEGEND} {sheets.seeds_caveat(groups)}")


def show_changes(group: Group, one: Likeness) -> None:
    """By class. `one` is the run of the group whose photos are shown."""
    notices.network_heading(f"What {group.name} lost and gained", group.role)
    if not (rows := by_class(group.runs)):
        notices.note(NO_CLASSES)
        return
    st.markdown(change_words(group, one, rows))
    st.plotly_chart(
        classes_figure(shown := rows[:MOST_CLASSES]),
        key="classes",
        config=QUIET,
        on_select=partial(_take_bar, shown),
        selection_mode="points",
        alt="Photos lost, gained and inherited, by class",
    )
    st.caption(f"Click a bar to see its photos below. {classes_legend(rows)}")


def _take_bar(rows: Sequence[ClassChange]) -> None:
    for point in st.session_state["classes"]["selection"]["points"][:1]:
        change, label = list(CHANGES)[point["curve_number"]], rows[point["point_index"]].label
        address.change({KIND: change, CLASS: label, "page": None})


def show_layers(one: Likeness) -> None:
    notices.network_heading("Layer against layer", one.network.spec.role)
    if one.layer_cka is None:
        notices.note(NO_LAYERS)
        return
    figure = layers_figure(one.layer_cka, one.network.name, one.teacher.name)
    st.plotly_chart(figure, key="layers cka", config=QUIET, alt=LAYERS_LEGEND)
    st.caption(LAYERS_LEGEND)


def show_photos(study: Study, one: Likeness) -> None:
    """Those furthest from the teacher's probabilities come first."""
    if not (labels := sorted(row.label for row in by_class([one]))):
        return
    with st.container(horizontal=True, vertical_alignment="bottom", width=640):
        change: Change = controls.choice(list(CHANGES), KIND, "Photos", resets=gallery.PAGED)
        label = controls.select_or_any(
            "Class", labels, CLASS, gallery.PAGED, placeholder="any class", width=280
        )
    keep = (one.changes[change] == 1) & [label in (None, photo.label) for photo in one.photos]
    rows = arranged(one.values["kl"][:, -1], keep)
    notices.aside(f"{one.network.name}, where {CHANGES[change]}: {len(rows):,}")
    if len(rows):
        grid, whole = st.container(), covered(study)
        photos = [one.photos[row] for row in gallery.paginated(rows)]
        cards = read_gallery(
            whole, one.layers[0] if one.layers else one.network.spec.layers[0], photos
        )
        counted = count_concepts(cards.entropy, cards.foreground, session.threshold(study))
        columns = [cards.networks.index(network) for network in (one.teacher, one.network)]
        asides = [photo.label or "" for photo in photos]
        with grid:
            chosen = gallery.Selection(columns, np.arange(len(photos)), asides)
            gallery.show_cards(whole, cards, counted, chosen)
