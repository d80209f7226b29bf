"""One network on the Study page: where it is, what was found there, and corrections to that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from kdviz.data.layouts.listing import Listing
from kdviz.entropy.result import Progress
from kdviz.errors import ChoiceError, KdvizError
from kdviz.files.access import within
from kdviz.files.limits import INPUT_SIDE
from kdviz.grid import GRID
from kdviz.measure.jobs import Job
from kdviz.networks.index import known_architectures
from kdviz.networks.names import ModelName
from kdviz.study import authoring
from kdviz.study.manifest import NetworkSpec, Relations, Role
from kdviz.study.parsing import parse_numbers
from kdviz.ui.shell import notices, work
from kdviz.ui.study.path_input import copied_into_study, place_input
from kdviz.ui.study.relations_form import ask_relations, current_role

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner
    from kdviz.networks.inspection import Inspection


@dataclass(frozen=True)
class NetworkInputs:
    """What the user has said of a network. kdviz detects the fields that are None."""

    model: ModelName | None
    checkpoints: Path | None
    role: Role
    part: str | None
    size: int | None
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None


@dataclass(frozen=True)
class Card:
    """A filled-in card. `spec` gives its entry in the study at a folder, once there can be one."""

    spec: Callable[[Path], NetworkSpec] | None = None
    inspection: "Inspection | None" = None


def network_card(
    name: str,
    others: list[str],
    form: str,
    old: NetworkSpec | None,
    base: Path,
    listing: Listing,
    labels: tuple[str, ...],
) -> Card | None:
    """None while no source is given. `old` is the saved entry, with paths relative to `base`."""
    key = f"{form} {name}"
    saved = _saved_inputs(old, base) if old else None
    role = current_role(key, name, old)
    notices.network_heading(name, role)
    source = place_input(
        "Checkpoints, or a pretrained model",
        f"{key} source",
        str(saved.checkpoints or saved.model) if saved else "",
        "runs/student, or timm:resnet50",
        None,
    )
    if not source:
        work.drop(key)
        return None
    result, settings = st.container(), st.container()
    relations = ask_relations(key, others, old)
    try:
        with settings:
            inputs = _ask(key, source, role, saved)
        if inputs.model:
            inputs.model.require_allowed(work.allowed_factories())
        first = listing.photos[0] if listing.photos else None
        (job,) = work.jobs(key, {(inputs, first): _inspector(inputs, listing, labels)}).values()
        with result:
            if job.active:
                _wait_for(job)
                return Card()
            if job.error:
                raise job.error
            assert job.result
            inspection, prediction = job.result
            return _inspected(key, inputs, relations, inspection, prediction, old)
    except KdvizError as error:
        with result:
            _explain(key, error)
        # Its checkpoints may be gone while its maps are not: the entry then stays as it is.
        unchanged = saved and source == str(saved.checkpoints or saved.model)
        return (
            Card(lambda _: old.changed(**relations.model_dump())) if old and unchanged else Card()
        )


def _saved_inputs(old: NetworkSpec, base: Path) -> NetworkInputs:
    checkpoints = within(base, old.checkpoints) if old.checkpoints else None
    model = ModelName.parse(old.model, base)
    return NetworkInputs(model, checkpoints, old.role, old.part, old.size, old.mean, old.std)


def _ask(key: str, source: str, role: Role, saved: NetworkInputs | None) -> NetworkInputs:
    def field(setting: str, value: object) -> dict[str, Any]:
        st.session_state.setdefault(f"{key} {setting}", value)
        return {"key": f"{key} {setting}", "persist_state": "session", "placeholder": "Find out"}

    def spelt(values: tuple[float, ...] | None) -> str:
        return ", ".join(map(str, values or ()))

    named, checkpoints = authoring.split_source(source)
    was = saved or NetworkInputs(None, None, role, None, None, None, None)
    with st.expander("Architecture and input"):
        own = [str(model) for model in (*work.allowed_factories(), was.model) if model]
        model = st.selectbox(
            "Architecture",
            list(dict.fromkeys([*own, *known_architectures()])),
            None,
            accept_new_options=True,
            disabled=named is not None,
            help="For a class of your own, start the app with `--factory FILE.py:FUNCTION`.",
            **field("model", was.model and str(was.model)),
        )
        part = st.text_input("Part of the file", **field("part", was.part or ""))
        size = st.number_input(
            "Input size in pixels", GRID, INPUT_SIDE, None, **field("size", was.size)
        )
        mean = st.text_input("Mean", **field("mean", spelt(was.mean)))
        std = st.text_input("Standard deviation", **field("std", spelt(was.std)))
    return NetworkInputs(
        named or (ModelName.parse(model) if model else None),
        checkpoints,
        role,
        part.strip() or None,
        size,
        parse_numbers(mean, float, "The mean"),
        parse_numbers(std, float, "The standard deviation"),
    )


def _inspector(inputs: NetworkInputs, listing: Listing, labels: tuple[str, ...]) -> Any:
    def inspect(_: "ModelRunner", __: Progress) -> "tuple[Inspection, str]":
        from kdviz.networks.inspection import inspect_network

        network, inspection = inspect_network(**vars(inputs))
        return inspection, authoring.first_prediction(network, inspection, listing, labels)

    return inspect


@st.fragment(run_every=0.5)
def _wait_for(job: Job[Any]) -> None:
    if not job.active:
        st.rerun()
    st.caption(":material/hourglass_top: Loading the network…")


def _explain(key: str, error: KdvizError) -> None:
    if not isinstance(error, ChoiceError):
        notices.problem(error)
        st.button("Look again", key=f"{key} again", on_click=work.drop, args=(key,))
        return

    def answer() -> None:
        st.session_state[f"{key} {error.setting}"] = st.session_state[f"{key} answer"]

    notices.note(error.question)
    st.selectbox("Which one?", error.options, None, key=f"{key} answer", on_change=answer)


def _inspected(
    key: str,
    inputs: NetworkInputs,
    relations: Relations,
    inspection: "Inspection",
    prediction: str,
    old: NetworkSpec | None,
) -> Card:
    part = f", part {inspection.part}" if inspection.part else ""
    notices.note(
        f"{inspection.model}{part}\n{authoring.describe_series(inspection.series)}\n"
        f"{inspection.size} px in, {inspection.outputs} classes out\n{prediction}"
    )
    for text in inspection.notes:
        notices.aside(text)
    shapes = {layer.name: " × ".join(map(str, layer.shape)) for layer in inspection.layers}
    kept = (
        [layer for layer in old.layers if layer.removesuffix(":input") in shapes or layer in shapes]
        if old
        else []
    )
    layers = st.multiselect(
        "Layers to measure",
        list(dict.fromkeys([*shapes, *kept])),
        kept or [inspection.default_layer],
        format_func=lambda layer: f"{layer}  ({shapes.get(layer, 'input')})",
        key=f"{key} layers of {inspection.model}",
        persist_state="session",
    )
    epochs: list[int] = []
    if len(have := authoring.numbers(inspection.series)) > 1:
        epochs = st.multiselect(
            "Epochs to measure",
            have,
            [epoch for epoch in (old and old.epochs) or () if epoch in have],
            placeholder="The last" if inputs.role == "teacher" else "Up to ten that the runs share",
            key=f"{key} epochs of {inputs.checkpoints}",
            persist_state="session",
        )

    def spec(folder: Path) -> NetworkSpec:
        place = inputs.checkpoints and copied_into_study(inputs.checkpoints, folder)
        model = replace(
            inspection.model,
            path=inspection.model.path and copied_into_study(inspection.model.path, folder),
        )
        new = authoring.network_spec(
            replace(inspection, model=model), relations, place, folder, layers, epochs
        )
        return old.changed(**new.model_dump(exclude_unset=True)) if old else new

    return Card(spec, inspection)
