"""The open study at a glance, and opening another."""

from pathlib import Path

import streamlit as st

from kdviz.data.images import size_words
from kdviz.data.layouts.listing import Listing
from kdviz.dynamics import defined_mean
from kdviz.entropy.result import grain_words
from kdviz.errors import KdvizError, plural, some
from kdviz.files.access import within
from kdviz.files.paths import MANIFEST
from kdviz.findings.predictions import covered, read_predictions
from kdviz.findings.prerequisites import missing_prerequisites
from kdviz.reports.blocks import Table
from kdviz.reports.wording import percent
from kdviz.study import authoring
from kdviz.study.manifest import read_manifest
from kdviz.study.networks import Network
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui.shell import notices, session, status

HEADINGS = ("Network", "Architecture", "Checkpoints", "Measured at", "Layers", "Input", "Accuracy")


def show_overview(study: Study) -> None:
    scope = session.scope(study)
    notices.network_heading(study.title, "other")
    networks = study.networks.values()
    rows = session.cached(
        study, scope, "overview", None, lambda: [_row(study, scope, n) for n in networks]
    )
    notices.table(study, Table("Networks", HEADINGS, rows, 1))
    for warning in (*study.problems, *missing_prerequisites(study)):
        notices.problem(warning)
    for remark in st.session_state.get(f"remarks {study.folder}", ()):  # of the last save
        notices.note(remark)
    status.measuring_progress(study.folder, "overview")
    todo = status.plan_of(study, scope)
    wanted = f"{plural(todo.wanted, 'map')} {grain_words(scope.maps.grain)}"
    stored = f" {todo.stored:,} of {wanted} {'is' if todo.stored == 1 else 'are'} stored."
    maps = "" if status.is_measuring(study.folder) else stored
    notices.note(f"{_photo_words(study, scope)}.{maps}")
    if left_out := [problem for problem in scope.photos.problems if problem.kind == "left out"]:
        notices.aside(f"Left out: {some(left_out, 3)}")
    status.offer_measuring(study, scope)
    if study.read_only:
        notices.aside("This study is read-only. New maps and edits go to your own data folder.")
    else:
        notices.aside(f"Saved in {study.folder}")


def _photo_words(study: Study, scope: Scope) -> str:
    listing, sample = Listing(covered(study, scope).listed), scope.photos.listed
    marked = session.cached(study, scope, "marked", None, lambda: study.foregrounds.marked(sample))
    return authoring.describe_listing(listing, marked, len(sample))


def _row(study: Study, scope: Scope, network: Network) -> list[str]:
    shapes = study.results.layers(network)
    layers = (
        f"{layer} ({' × '.join(map(str, shapes[layer]))})" if layer in shapes else layer
        for layer in network.spec.layers
    )
    epochs = [checkpoint.epoch for checkpoint in network.measured if checkpoint.epoch is not None]
    photos = covered(study, scope).counted
    right = read_predictions(study, network, photos, network.measured[-1:]).right
    spec = network.spec
    fit = f": {spec.input.fit_words}" if spec.fit else ""
    return [
        network.name,
        network.spec.model,
        str(len(network.series)) if network.series[0].path else "pretrained",
        f"{network.unit} {some(epochs, 12)}" if epochs else "its weights",
        ", ".join(layers) or "none, so no maps",
        f"{size_words(spec.size)}, {spec.channels}{fit}",
        percent(float(defined_mean(right)[0])),
    ]


def show_opener() -> None:
    with st.form("open", border=False):
        text = st.text_input(f"The folder that holds its `{MANIFEST}`").strip().strip("\"'")
        if st.form_submit_button("Open", type="primary"):
            try:
                folder = within(Path(), text).resolve()
                folder = folder.parent if folder.name == MANIFEST else folder
                read_manifest(folder)
            except KdvizError as error:
                notices.problem(error)
                return
            session.switch_to(folder)
