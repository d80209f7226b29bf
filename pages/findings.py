"""Findings: do the three hypotheses hold here, and how sure is that?"""

import streamlit as st

from kdviz.entropy.result import grain_words
from kdviz.exports import sheets
from kdviz.files.paths import ROOT
from kdviz.findings.conventions import CONVENTIONS
from kdviz.findings.report import gather, report
from kdviz.study.pairing import by_seed, pairing_problems
from kdviz.ui import findings
from kdviz.ui.controls import choice
from kdviz.ui.shell import notices, session, status

study = session.study()
with st.sidebar:
    chooser = st.container()
    b = session.threshold_slider(study)
    name = choice(
        list(CONVENTIONS),
        "convention",
        "Convention",
        help="The paper's text, or its authors' scripts. Those pool the background over photos, "
        "take one layer's weight step by step, start ρ at epoch 0, and drop some photos.",
    )
    evidence = session.cached(study, "stacks", (name,), lambda: gather(study, CONVENTIONS[name]))
    tables = report(evidence, b)
    compared = {pair.name: pair for pair in evidence.pairs}
    pair = next(iter(compared.values()), None)
    if len(compared) > 1:
        pair = compared[chooser.selectbox("Student", compared, key="pair", bind="query-params")]
    findings.offer_downloads(study, tables)

notices.heading("Findings", "Do the three hypotheses hold here, and how sure is that?")
findings.show_trust(study, tables)
problems = list(pairing_problems(study.manifest))
for text in problems:
    notices.problem(text)
if pair is None:
    if not problems:
        notices.aside("Verdicts need a student and its baseline. Add them on the Study page.")
    notices.table(study, sheets.unpaired(tables))
else:
    findings.show_verdicts(tables, pair)
    notices.aside(
        f"{pair.title}, on {len(pair.student.photos)} photos, {grain_words(study.grain)}."
    )
if tables.likeness and not (pair and pair.student.photos):
    label = "Likeness compares a student with its teacher, and needs no masks or baseline"
    st.page_link(ROOT / "pages" / "likeness.py", label=label, icon=":material/arrow_forward:")
for text in sheets.remarks(tables):
    if text not in problems:
        notices.aside(text)
status.offer_measuring(study)

findings.show_seeds(study, tables)
if tables.controls:
    student = pair.student.network.name if pair else ""
    runs = [*by_seed(study.manifest).values()] or [list(study.networks)]
    findings.show_controls(study, tables, next((r for r in runs if student in r), runs[0]))
if pair and pair.student.photos:
    findings.show_sweep(pair, b)
    if len(pair.student.checkpoints) > 1:
        findings.show_noise(study, tables)
findings.show_tables(study, tables)
