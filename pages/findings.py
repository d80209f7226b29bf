"""Findings: do the three hypotheses hold here, and how sure is that?"""

import streamlit as st

from kdviz.entropy.result import grain_words
from kdviz.exports import sheets
from kdviz.files.paths import ROOT
from kdviz.findings.conclusions import conclusions
from kdviz.findings.conventions import CONVENTIONS
from kdviz.findings.report import gather, report
from kdviz.study.pairing import pairing_problems, runs_beside
from kdviz.ui import findings, shortcut
from kdviz.ui.controls import choice, select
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
    concluded = {one.name: one for one in conclusions(study.manifest, tables)}
    conclusion = next(iter(concluded.values()), None)
    with chooser:
        session.choose_tag(study, width="stretch", size="small")
        if len(concluded) > 1:
            conclusion = concluded[select("Student", concluded, "pair")]
    pair = next((p for p in evidence.pairs if conclusion and p.name == conclusion.pairs[0]), None)
    findings.offer_downloads(study, tables)

notices.heading("Findings", "Do the three hypotheses hold here, and how sure is that?")
findings.show_summary(study, tables, conclusion)
if study.tag:
    shortcut.show_table(study, b)
problems = list(pairing_problems(study.manifest))
for text in problems:
    notices.problem(text)
if not (conclusion and pair):
    notices.table(study, sheets.unpaired(tables))
else:
    findings.show_verdicts(conclusion)
    whose = conclusion.name if conclusion.seeds > 1 else pair.title
    notices.aside(f"{whose}, on {conclusion.photos} photos, {grain_words(study.grain)}.")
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
    findings.show_controls(study, tables, runs_beside(study.manifest, student))
if pair and pair.student.photos:
    findings.show_sweep(pair, b)
    if len(pair.student.checkpoints) > 1:
        findings.show_noise(study, tables)
findings.show_tables(study, tables)
