"""The parts of the Findings page."""

from functools import partial

import streamlit as st

from kdviz.entropy.result import grain_words
from kdviz.errors import KdvizError
from kdviz.exports import formats, markup, sheets
from kdviz.exports.site.page import site
from kdviz.exports.site.sample import sample, sample_words
from kdviz.figures.controls import CONTROLS_LEGEND, controls_figure
from kdviz.figures.verdicts import SWEEP_LEGEND, sweep_figure
from kdviz.findings.conclusions import Conclusion
from kdviz.findings.metrics import METRICS
from kdviz.findings.pairs import Pair
from kdviz.findings.rows import Report
from kdviz.measure.planning import missing_controls
from kdviz.study.study import Study
from kdviz.ui.controls import select
from kdviz.ui.methods import show_methods
from kdviz.ui.shell import notices, session, status

DOWNLOADS = {
    ".html": "Report, HTML",
    ".csv": "Tables, CSV",
    ".tex": "Tables, LaTeX",
    ".npz": "Maps, NPZ",
}


def show_summary(study: Study, report: Report, conclusion: Conclusion | None) -> None:
    st.html(markup.summary(study.manifest, report, conclusion))
    missing = session.cached(study, "controls", None, lambda: missing_controls(study))
    if missing and status.may_measure(study):
        st.button(
            "Run the controls",
            on_click=partial(status.start_measuring, study.folder, study.grain, controls=True),
            help=f"This takes about as long as {missing:,} more maps.",
        )


def show_controls(study: Study, report: Report, names: list[str]) -> None:
    """The figure shows the networks in `names`, and the table all."""
    st.subheader(f"Can the maps {grain_words(report.grain)} be trusted?", anchor=False)
    roles = {name: network.spec.role for name, network in study.networks.items()}
    figure = controls_figure([row for row in report.controls if row.network in names], roles)
    st.plotly_chart(figure, key="controls", config={"displayModeBar": False}, alt=report.trust)
    st.caption(f"{CONTROLS_LEGEND} {sheets.CONTROLS}")
    with st.expander("The scores as a table"):
        notices.table(study, sheets.controls(report))


def show_verdicts(conclusion: Conclusion) -> None:
    st.html(markup.hypothesis_cards(conclusion))
    caveat = sheets.OVER_SEEDS if conclusion.seeds > 1 else sheets.ONE_SAMPLE
    st.caption(f"{markup.CARDS_LEGEND} **{caveat}**")


def show_seeds(study: Study, report: Report) -> None:
    show_methods(study, [row for row in report.methods if row.metric in METRICS])
    if (seeds := sheets.seeds(report)).rows:
        with st.expander(seeds.title):
            st.html(markup.table(seeds))


def show_sweep(pair: Pair, b: float) -> None:
    st.subheader("How the verdicts move with b", anchor=False)
    notices.aside(pair.title)
    figure = sweep_figure(pair.sweep(b), b)
    st.plotly_chart(figure, key="sweep", config={"displayModeBar": False}, alt=SWEEP_LEGEND)
    st.caption(SWEEP_LEGEND)


def show_noise(study: Study, report: Report) -> None:
    sheet = sheets.noise(report)
    st.subheader(sheet.title, anchor=False)
    if sheet.rows:
        notices.table(study, sheet)
    st.caption(sheets.REMEASURED)
    more = status.plan_of(study, noise=True).missing
    if more and status.may_measure(study):
        start = partial(status.start_measuring, study.folder, study.grain, noise=True)
        st.button(f"Re-measure ρ, with {more:,} more maps", on_click=start)


def show_tables(study: Study, report: Report) -> None:
    """The study's tables, each over the paper's own for a dataset and network to choose."""
    st.subheader(f"This study, {grain_words(report.grain)}, beside the paper", anchor=False)
    rows = sheets.paper_rows(3)
    with st.container(horizontal=True):
        datasets, networks = (
            [*dict.fromkeys(row[k] for row in rows)] for k in ("dataset", "network")
        )
        dataset = select("The paper's dataset", datasets, "dataset")
        network = select("The paper's network", networks, "network", networks[2])
    _show_sheet(study, sheets.table_3(report))
    _show_sheet(study, sheets.paper_table(3, dataset=dataset, network=network))
    ours, theirs = st.columns([1.2, 1], gap="large")
    with ours:
        _show_sheet(study, sheets.table_2(report))
    with theirs:
        _show_sheet(study, sheets.paper_table(2, dataset=dataset))
    st.caption(f"{sheets.CONTRAST} The paper's figures are from {sheets.PAPER}.")


def _show_sheet(study: Study, sheet: sheets.Sheet) -> None:
    st.markdown(f"##### {sheet.title}")
    if sheet.rows:
        notices.table(study, sheet)
    else:
        st.caption("It has no rows for this.")


def offer_downloads(study: Study, report: Report) -> None:
    report = report.without_folders() if session.sharing() else report
    with st.popover("Export", icon=":material/download:", width="stretch"):
        _offer_site(study)
        for suffix, label in DOWNLOADS.items():
            make = partial(formats.export, study, report, suffix)
            st.download_button(
                label, make, f"{study.folder.name}{suffix}", on_click="ignore", width="stretch"
            )


def _offer_site(study: Study) -> None:
    """It cannot report an error once it is pressed, so the sample is checked first."""
    try:
        count = session.cached(study, "site", None, lambda: len(sample(study)))
    except KdvizError as error:
        notices.aside(str(error))
        return
    st.download_button(
        "The study to explore, one file",
        partial(site, study),
        f"{study.folder.name}-site.html",
        on_click="ignore",
        type="primary",
        width="stretch",
    )
    sampled = sample_words(study, count) or ""
    notices.aside(f"It opens in a browser, offline. Making it can take a minute. {sampled}")
