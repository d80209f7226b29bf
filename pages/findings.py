"""Findings: do the three hypotheses hold here, and how sure is that?"""

import streamlit as st

from kdviz.exports import sheets
from kdviz.findings.distances import Convention
from kdviz.findings.report import gather, report
from kdviz.ui import findings
from kdviz.ui.controls import choice
from kdviz.ui.shell import notices, session, status

CONVENTIONS: tuple[Convention, ...] = ("paper", "authors")

study = session.study()
with st.sidebar:
    chooser = st.container()
    b = session.threshold_slider(study)
    convention = choice(
        CONVENTIONS,
        "convention",
        "Convention",
        help="The paper's text, or its authors' scripts. Those pool the background over photos, "
        "take one layer's weight step by step, start ρ at epoch 0, and drop some photos.",
    )
    evidence = session.cached(study, "stacks", (convention,), lambda: gather(study, convention))
    found = report(evidence, b)
    compared = {pair.name: pair for pair in evidence.pairs}
    pair = next(iter(compared.values()), None)
    if len(compared) > 1:
        pair = compared[chooser.selectbox("Student", compared, key="pair", bind="query-params")]
    findings.offer_downloads(study, found)

notices.heading("Findings", "Do the three hypotheses hold here, and how sure is that?")
if pair is None:
    notices.note("Verdicts need a student and its baseline. Add them on the Study page.")
    for sheet in sheets.sheets(found):
        notices.table(study, sheet)
else:
    findings.show_verdicts(found, pair)
    notices.aside(
        f"{pair.name} against {pair.baseline.network.name}, on {len(pair.student.photos)} photos."
    )
for text in sheets.remarks(found):
    notices.aside(text)
status.offer_measuring(study)

if pair and pair.student.photos:
    findings.show_sweep(pair, b)
    if len(pair.student.checkpoints) > 1:
        findings.show_noise(study, found)
findings.show_tables(study, found)
