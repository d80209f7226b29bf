"""The buttons of the Findings page: to measure more, and to export."""

from functools import partial

import streamlit as st

from kdviz.errors import KdvizError, plural
from kdviz.exports import formats
from kdviz.exports.site.page import site
from kdviz.exports.site.sample import sample, sample_words
from kdviz.findings.report import Report
from kdviz.measure.planning import missing_controls
from kdviz.reports.findings import REMEASURED
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui.shell import notices, session, status

DOWNLOADS = {
    ".html": "Report, HTML",
    ".csv": "Tables, CSV",
    ".tex": "Tables, LaTeX",
    ".npz": "Maps, NPZ",
}


def offer_controls(study: Study, scope: Scope) -> None:
    missing = session.cached(study, scope, "controls", None, lambda: missing_controls(study, scope))
    if missing and status.may_measure(study):
        st.button(
            "Run the controls",
            on_click=status.starter(study, scope, controls=True),
            help=f"This takes about as long as {plural(missing, 'more map')}.",
        )


def offer_noise(study: Study, scope: Scope) -> None:
    more = status.plan_of(study, scope, noise=True).missing
    if more and status.may_measure(study):
        start = status.starter(study, scope, noise=True)
        st.button(f"Re-measure ρ, with {plural(more, 'more map')}", on_click=start, help=REMEASURED)


def offer_downloads(study: Study, report: Report) -> None:
    with st.popover("Export", icon=":material/download:", width="stretch"):
        _offer_site(study, report.evidence.scope)
        for suffix, label in DOWNLOADS.items():
            make = partial(formats.export, report, suffix)
            name = report.scope.file_name(study.folder.name, suffix)
            st.download_button(label, make, name, on_click="ignore", width="stretch")


def _offer_site(study: Study, scope: Scope) -> None:
    """Offer the site. A download button cannot report an error, so check the sample first."""
    try:
        count = session.cached(study, scope, "site", None, lambda: len(sample(study, scope)))
    except KdvizError as error:
        notices.aside(str(error))
        return
    st.download_button(
        "The study to explore, one file",
        partial(site, study, scope),
        f"{study.folder.name}-site.html",
        on_click="ignore",
        type="primary",
        width="stretch",
    )
    sampled = sample_words(study, scope, count) or ""
    notices.aside(f"It opens in a browser, offline. Making it can take a minute. {sampled}")
