"""Likeness: how like its teacher is the student, and what did it lose?"""

import streamlit as st

from kdviz.findings.likeness import likeness_notes, read_likeness
from kdviz.findings.methods import likeness_rows, method_pairs
from kdviz.findings.summaries import groups
from kdviz.study.pairing import pairing_problems
from kdviz.ui import address, likeness
from kdviz.ui.controls import choose_seed, select
from kdviz.ui.methods import show_methods
from kdviz.ui.shell import notices, session, status

study = session.study()
notices.heading("Likeness", "How like its teacher is the student, and what did it lose?")
every = session.cached(
    study, "likeness curves", None, lambda: read_likeness(study, every_epoch=True)
)
if not (every and study.photos):
    notices.note("This needs photos, a teacher and a student. Add them on the Study page.")
    for text in pairing_problems(study.manifest):
        notices.problem(text)
    address.end_page()

named = session.cached(study, "groups", None, lambda: {g.name: g for g in groups(study, every)})
with st.sidebar:
    session.choose_tag(study, width="stretch", size="small")
    group = named[select("Look closer at", named, "likeness.of")]
    pictured = choose_seed(study)
    run = next((one for one in group.runs if one.network.name in pictured), group.runs[0])

for text in dict.fromkeys(likeness_notes(every)):
    notices.aside(text)
status.offer_measuring(study)
likeness.show_measures(study, list(named.values()))
show_methods(study, [row for pair in method_pairs(study) for row in likeness_rows(pair, every)])

changes, layers = st.columns([1.3, 1], gap="large")
with changes:
    likeness.show_changes(group, run)
with layers:
    likeness.show_layers(run)
likeness.show_photos(study, run)
