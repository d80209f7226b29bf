"""Diagnosis: what did the student lose, why, and may it ship?"""

from functools import partial

import streamlit as st

from kdviz.exports.sheet import sheet_of
from kdviz.findings.diagnosis.case import Readings
from kdviz.findings.diagnosis.checks import candidates, diagnose, references
from kdviz.findings.predictions import covered
from kdviz.measure.planning import can_measure_outputs, pending_cost, pending_outputs
from kdviz.reports.blocks import Verdict
from kdviz.reports.diagnosis import AGAINST, DIAGNOSIS_HEADING, NEEDS_TWO, OF, diagnosis_page
from kdviz.study.training_photos import training_place
from kdviz.ui import address, widgets
from kdviz.ui.blocks import Page
from kdviz.ui.shell import notices, session, status

study = session.study()
scope = study.scope()
notices.heading(*DIAGNOSIS_HEADING)
if not (candidates(study) and scope.photos):
    notices.note(f"{NEEDS_TWO} Add them on the Study page.")
    address.end_page()

with st.sidebar:
    session.tell_photos(covered(study, scope))
    name = widgets.select(OF[1], [n.name for n in candidates(study)], OF[0], resets=AGAINST[:1])
    network = study.networks[name]
    other = widgets.select(AGAINST[1], [n.name for n in references(study, network)], AGAINST[0])
    readings = session.cached(study, scope, "readings", None, lambda: Readings(study, scope))
    blocks = session.cached(
        study,
        scope,
        f"diagnosis {(name, other)}",
        None,
        lambda: diagnosis_page(diagnose(readings, network, study.networks[other])),
    )
    if any(isinstance(block, Verdict) and block.verdict for block in blocks):
        st.download_button(
            "One page to send",
            partial(sheet_of, study, name, other),
            f"{study.folder.name}-verdict.html",
            help="The verdict, its reasons and the cost, on one A4 page to print.",
            icon=":material/description:",
            on_click="ignore",
            width="stretch",
        )


def lacks_results() -> bool:
    if can_measure_outputs(study, scope) or pending_cost(study):
        return True
    is_named = study.index.spec and training_place(study.index.spec)
    altered = next(pending_outputs(study, scope, True), None)
    return bool(altered or (is_named and not study.index.training()))


def offer_measuring() -> None:
    if status.may_measure(study) and session.cached(study, scope, "to judge", None, lacks_results):
        start = status.starter(study, scope, maps=False)
        st.button("Measure what is missing", type="primary", on_click=start)


Page(study, scope, st.sidebar, {"measuring": offer_measuring}).draw(blocks)
