"""The parts of the Likeness page."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import streamlit as st

from kdviz.concepts import count_concepts
from kdviz.entropy.result import grain_words
from kdviz.exports import sheets
from kdviz.figures.likeness import classes_figure, layers_figure, measures_figure
from kdviz.findings.gallery import arranged, read_gallery
from kdviz.findings.likeness import CHANGES, Change, ClassChange, Likeness, by_class, likeness_row
from kdviz.findings.predictions import covered
from kdviz.findings.summaries import Group, closest
from kdviz.study.study import Study
from kdviz.ui import address, controls, gallery
from kdviz.ui.shell import notices, session
from kdviz.ui.training import QUIET

MOST_CLASSES = 12  # in the chart
KIND, CLASS = "likeness.photos", "likeness.class"


def show_measures(study: Study, groups: Sequence[Group]) -> None:
    if words := closest(groups):
        notices.note(words)
    st.plotly_chart(
        measures_figure(groups), key="measures", config=QUIET, alt=words or "The five measures"
    )
    notices.table(study, sheets.likeness_summary(groups))
    row = likeness_row(groups[0].runs[0])
    known = not math.isnan(row.teacher_accuracy)
    notices.aside(
        f"Outputs are of {row.photos:,} photos, and maps of {row.map_photos:,}, "
        f"{grain_words(study.grain)}."
        + (f" The teacher gets {row.teacher_accuracy:.1%} right." if known else "")
    )
    pooled = any(group.runs[1:] for group in groups)
    st.caption(
        "Bands and ranges are 95% intervals. A baseline never saw the teacher, so it shows how "
        "much likeness comes for free. So does the correlation with the teacher's maps of "
        f"**other photos**. {sheets.OVER_SEEDS if pooled else sheets.ONE_SAMPLE}"
    )


def show_changes(group: Group, one: Likeness) -> None:
    """By class. `one` is the run of the group whose photos are shown."""
    notices.network_heading(f"What {group.name} lost and gained", group.role)
    if not (rows := by_class(group.runs)):
        notices.note("This needs photos with classes that both networks know.")
        return
    lost, gained, inherited = (sum(getattr(row, change) for row in rows) for change in CHANGES)
    mistakes = int(np.isfinite(one.changes["inherited"]).sum())
    opening = f"On average over {len(group.runs)} seeds, it" if group.runs[1:] else "It"
    st.markdown(
        f"{opening} loses **{round(lost, 1):g}** photos that the teacher gets right, gains "
        f"**{round(gained, 1):g}**, and repeats **{round(inherited, 1):g}** of the teacher's "
        f"{mistakes} mistakes."
    )
    st.plotly_chart(
        classes_figure(shown := rows[:MOST_CLASSES]),
        key="classes",
        config=QUIET,
        on_select=partial(_take_bar, shown),
        selection_mode="points",
        alt="Photos lost, gained and inherited, by class",
    )
    more = f" These are the {len(shown)} of {len(rows):,} that lost most." if rows != shown else ""
    st.caption(f"Click a bar to see its photos below.{more}")


def _take_bar(rows: Sequence[ClassChange]) -> None:
    for point in st.session_state["classes"]["selection"]["points"][:1]:
        change, label = list(CHANGES)[point["curve_number"]], rows[point["point_index"]].label
        address.change({KIND: change, CLASS: label, "page": None})


def show_layers(one: Likeness) -> None:
    notices.network_heading("Layer against layer", one.network.spec.role)
    words = (
        "CKA is 1 where two layers tell the photos apart in the same way, and 0 where not at all."
    )
    if one.layer_cka is None:
        notices.note("This needs the last checkpoint's outputs on five photos or more.")
        return
    figure = layers_figure(one.layer_cka, one.network.name, one.teacher.name)
    st.plotly_chart(figure, key="layers cka", config=QUIET, alt=words)
    st.caption(words)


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
