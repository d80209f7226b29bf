"""What the Training page is made of."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from kdviz.data.photos import Photo
from kdviz.dynamics import defined_mean
from kdviz.errors import plural, some
from kdviz.figures.animation import training_gif
from kdviz.figures.colours import colours_of
from kdviz.figures.curves import (
    CHARTS,
    PEAKS,
    QUIET,
    Line,
    accuracy_figure,
    mean_line,
    peaks_figure,
    pooled,
)
from kdviz.findings.curves import curves
from kdviz.findings.history import History, histories_of
from kdviz.findings.predictions import covered, read_predictions
from kdviz.findings.prerequisites import foreground_note
from kdviz.findings.report import network_row, study_scope
from kdviz.findings.stacks import Stack, stack
from kdviz.reports.blocks import present
from kdviz.reports.part_training import parts_in_training
from kdviz.reports.tables import lacking, metrics_table
from kdviz.study.networks import Network
from kdviz.study.pairing import by_seed, layers_beside, methods, training_method
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui.blocks import Page
from kdviz.ui.scrubber import show_histories
from kdviz.ui.selected_photo import StudyPhoto
from kdviz.ui.shell import notices, session

QUESTION = "How did the concepts come and go?"


def learners(study: Study) -> list[Network]:
    """The networks that were measured at more than one epoch."""
    return [network for network in study.mapped.values() if len(network.measured) > 1]


def learners_at(study: Study, layer: str) -> list[tuple[Network, str]]:
    """Each learner that has a layer to match the chosen one, with that layer."""
    matched = layers_beside(study.manifest, [network.name for network in learners(study)], layer)
    return [(study.networks[name], own) for name, own in matched.items()]


def show_photo(
    study: Study, scope: Scope, layer: str, b: float, photo: Photo, names: list[str]
) -> None:
    layers = [place for place in learners_at(study, layer) if place[0].name in names]
    histories = histories_of(study, scope.maps, layers, photo, b)
    labelled, shared = foreground_note(study, [photo]), study_scope(study, scope)
    seeds = {network.spec.training_seed for network, _ in layers if by_seed(study.manifest)}
    own = replace(shared, runs=f"training seed {some(seeds - {None})}" if seeds - {None} else "")
    with st.container(horizontal=True, vertical_alignment="center"):
        notices.heading(photo.name, f"{QUESTION} {str(own).capitalize()}.")
        if histories:
            gif = partial(
                _gif, photo, histories, colours_of(study.manifest), b, str(shared), labelled
            )
            name = own.file_name(photo.path.stem, ".gif")
            st.download_button(
                "GIF", gif, name, "image/gif", on_click="ignore", icon=":material/download:"
            )
    if histories:
        show_histories(StudyPhoto(study, photo), histories)
    else:
        own_stacks = [stack(study, scope.maps, network, x, [photo]) for network, x in layers]
        notices.note(" ".join(["This photo cannot be played through.", *_left_out(own_stacks)]))
    if labelled:
        notices.aside(labelled)
    if photo.credit:
        notices.aside(f"Photo: {photo.credit}")


def show_curves(
    study: Study, scope: Scope, layer: str, b: float, offered: Collection[str], photo: Photo | None
) -> None:
    """Draw each network's curves over its own epochs, for one photo or for all that count."""
    layers, photos = learners_at(study, layer), [photo] if photo else scope.photos.counted

    def read() -> list[Stack]:
        return [stack(study, scope.maps, n, own, photos) for n, own in layers if n.name in offered]

    stacks = read() if photo else session.cached(study, scope, "stacks", layer, read)
    if drawn := [one.only(one.complete) for one in stacks if one.complete.any()]:
        counts = " or ".join(f"{n:,}" for n in sorted({len(one.photos) for one in drawn}))
        whose = "This photo" if photo else f"Mean of {counts} photo{'s' * (counts != '1')}"
        seeds = max(map(len, methods(study.manifest).values()), default=0)
        whose += f", over {seeds} seeds" if seeds else ""
        st.subheader(f"{whose}, {study_scope(study, scope)}", anchor=False)
        _charts(study, scope, drawn, b)
        by_part = parts_in_training(study, drawn, study_scope(study, scope, b))
        Page(study, scope, st.sidebar, {}).draw(present(by_part))
        _table(study, scope, drawn, b)
        if labelled := foreground_note(study, photos):
            notices.aside(labelled)
    for words in _left_out(stacks):
        notices.note(words)
    if absent := [n.name for n in learners(study) if n not in [network for network, _ in layers]]:
        notices.note(f"Not measured at {layer}, and so not shown: {some(absent)}.")
    if len({tuple(c.epoch for c in one.checkpoints) for one in drawn}) > 1:
        notices.note(
            "These networks were measured at different epochs, and ρ falls as more are measured. "
            "Findings compares each pair on the epochs that it shares."
        )
    for problem in dict.fromkeys([*study.problems, *(p for one in stacks for p in one.problems)]):
        notices.note(problem.sentence)


def _left_out(stacks: Sequence[Stack]) -> Iterator[str]:
    """Say which photos have no curves, for each of the two causes."""
    if unmarked := max((int((~one.countable).sum()) for one in stacks), default=0):
        yield (
            f"Left out, for lack of both object and background cells: {plural(unmarked, 'photo')}. "
            "You can mark the object on Compare."
        )
    unmapped = {one.network.name: int((one.countable & ~one.complete).sum()) for one in stacks}
    if counts := [f"{plural(n, 'photo')} for {name}" for name, n in unmapped.items() if n]:
        yield f"Left out, since not every epoch has a map {stacks[0].maps.words}: {some(counts)}."


def show_chart(figure: go.Figure, title: str, words: str) -> None:
    st.markdown(f"##### {title}")
    st.plotly_chart(figure, key=title, config=QUIET, alt=f"{title}. {words}")
    st.caption(words)


def _gif(
    photo: Photo,
    histories: Sequence[History],
    colours: dict[str, str],
    b: float,
    scope: str,
    note: str | None,
) -> bytes:
    return training_gif(
        photo.picture(), histories, colours, b, scope, " ".join(filter(None, [note, photo.credit]))
    )


def _accuracies(
    study: Study, scope: Scope, networks: list[Network]
) -> tuple[list[dict[int, float]], str]:
    """Each network's accuracy by epoch, and in words what it is of.

    What training noted goes first, but holds only for photos that are as in training.
    """
    noted = [study.results.noted_accuracies(network) for network in networks]
    if all(noted) and scope.is_as_trained:
        by_epoch = [{c.epoch or 0: value for c, value in own.items()} for own in noted]
        return by_epoch, "On held-out photos, as the trainer or the Recorder noted it."
    photos, by_epoch = covered(study, scope).counted, []
    for network in networks:
        own = read_predictions(study, network, photos, network.measured)
        means = zip(own.epochs, defined_mean(own.right).tolist(), strict=True)
        by_epoch.append({epoch or 0: mean for epoch, mean in means if not math.isnan(mean)})
    return by_epoch, replace(study_scope(study, scope).of_outputs, photos=len(photos)).sentence


def _charts(study: Study, scope: Scope, stacks: Sequence[Stack], b: float) -> None:
    networks = [one.network for one in stacks]
    read = partial(_accuracies, study, scope, networks)
    accuracies, of_accuracy = session.cached(
        study, scope, "accuracy", tuple(n.name for n in networks), read
    )
    one_layer, colours = len({one.layer for one in stacks}) == 1, colours_of(study.manifest)
    runs: dict[str, list[Line]] = {}
    for one, by_epoch in zip(stacks, accuracies, strict=True):
        name, where = one.network.name, "" if one_layer else f" at {one.layer}"
        line = mean_line(
            name + where, one.network.spec.role, curves(one, b), by_epoch, colours[name]
        )
        runs.setdefault((training_method(study.manifest, name) or name) + where, []).append(line)
    lines = [line for method, own in runs.items() for line in pooled(method, own)]
    if any(line.runs for line in lines):
        st.caption("A method's line is the mean of its seeds, and its band is their range.")
    unit = " or ".join(dict.fromkeys(one.network.unit for one in stacks))
    for column, (draw, title, words) in zip(st.columns([1.25, 1, 1]), CHARTS, strict=True):
        with column:
            show_chart(draw(lines, unit), title, words)
    peaks, accuracy = st.columns(2)
    with peaks:
        show_chart(peaks_figure(lines), *PEAKS)
    with accuracy:
        if any(line.accuracy for line in lines):
            show_chart(accuracy_figure(lines, unit), "Accuracy", of_accuracy)


def _table(study: Study, scope: Scope, stacks: Sequence[Stack], b: float) -> None:
    rows = [network_row(study, scope, one, b) for one in stacks]
    st.markdown("##### Each run by itself")
    notices.table(study, metrics_table("The six metrics", rows, study_scope(study, scope, b)))
    for text in lacking(rows):
        notices.aside(text)
