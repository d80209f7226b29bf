"""One network on the Study page: where it is, what was found there, and corrections to that."""

from collections.abc import Callable
from functools import partial
from typing import get_args

import streamlit as st

from kdviz.data.images import Channels
from kdviz.data.inputs import PRESETS, Interpolation
from kdviz.errors import ChoiceError, KdvizError, QuestionError, plural
from kdviz.measure import on_demand
from kdviz.networks.names import known_architectures
from kdviz.study import authoring
from kdviz.study.authoring import Candidate, Photos
from kdviz.study.draft import Draft
from kdviz.study.draft_network import NetworkDraft
from kdviz.study.manifest import Role
from kdviz.study.study import no_maps
from kdviz.ui import widgets
from kdviz.ui.shell import notices, work
from kdviz.ui.study.fields import Fields, action, ask_question, ask_source, holding, offer


def network_card(
    draft: Draft, network: NetworkDraft, photos: Photos | None, teachers: list[Candidate]
) -> Candidate | KdvizError | None:
    """Draw a network's card. Return None while the network has no source, or is being loaded."""
    _heading(draft, network)
    ask_source(
        draft, network, "Checkpoints, or a pretrained model", "runs/student, or timm:resnet50"
    )
    with st.container():
        _ask_about_upload(draft, network)
    if network.is_empty:
        work.drop(network.identity)
        return None
    outcome: Candidate | KdvizError | None = None
    with st.container():
        try:
            if outcome := _examined(network, photos, teachers):
                _show(draft, network, outcome)
        except KdvizError as error:
            _explain(draft, network, outcome := error)
    with st.container():
        _offer_saved_settings(draft, network)
    _ask_settings(draft, network)
    _ask_training(draft, network)
    return outcome


def _heading(draft: Draft, network: NetworkDraft) -> None:
    def remove() -> None:
        work.drop(network.identity)
        draft.remove(network)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        notices.network_heading(network.name, network.training.role)
        with st.popover("Rename", type="tertiary", key=f"{network.identity} rename {network.name}"):
            rename = partial(draft.rename, network)
            st.text_input(
                "New name", **holding(draft, f"{network.identity} name", network.name, rename)
            )
        st.button(
            "Remove",
            key=f"{network.identity} remove",
            type="tertiary",
            on_click=action(draft, remove),
        )


def _ask_about_upload(draft: Draft, network: NetworkDraft) -> None:
    if network.staging.waiting:
        notices.problem(f"{network.doubt} Is the upload of another run?")
        answers: dict[str, Callable[[], None]] = {
            "Yes, add a network": partial(draft.split_off, network),
            "Yes, replace this one": network.replace_by_upload,
        }
        offer(draft, network, answers)


def _offer_saved_settings(draft: Draft, network: NetworkDraft) -> None:
    if network.has_moved and network.as_saved and network.settings != network.as_saved.settings:
        st.button(
            "Use the saved settings",
            key=f"{network.identity} restore",
            help="For checkpoints that have only moved, or that were trained in the same way.",
            on_click=action(draft, network.restore),
        )


def _examined(
    network: NetworkDraft, photos: Photos | None, teachers: list[Candidate]
) -> Candidate | None:
    settings, places, role = network.in_force, network.places, network.training.role
    examine = partial(on_demand.examine, settings, places, role, photos, teachers)
    copies_features = any(not teacher.inspection.outputs for teacher in teachers)
    wanted = (settings, *places, role, photos and photos.spec, copies_features)
    (job,) = work.jobs(network.identity, {wanted: examine}).values()
    if job.active:
        work.follow([job], partial(notices.aside, "Loading the network…"))
        return None
    if network.tries_factory and job.error and not isinstance(job.error, QuestionError):
        network.drop_factory()
        return _examined(network, photos, teachers)
    if not (isinstance(job.error, ChoiceError) and job.error.setting == "checkpoints"):
        network.tries_factory = False
    if job.error:
        raise job.error
    return job.result


def _explain(draft: Draft, network: NetworkDraft, error: KdvizError) -> None:
    if not isinstance(error, QuestionError):
        notices.problem(network.staging.as_uploaded(error))
        st.button(
            "Look again",
            key=f"{network.identity} again",
            on_click=work.drop,
            args=(network.identity,),
        )
        return
    ask_question(draft, network, error)


def _show(draft: Draft, network: NetworkDraft, found: Candidate) -> None:
    inspection, trial = found.inspection, found.trial
    part = f", part {inspection.part}" if inspection.part else ""
    series = authoring.describe_series(inspection.series)
    out = (
        f"{plural(inspection.outputs, 'class', 'classes')} out"
        if inspection.outputs
        else "a feature out"
    )
    notices.note("\n".join([f"{inspection.model}{part}", series, out, *trial.lines]))
    for warning in trial.warnings:
        notices.problem(warning)
    with st.container(horizontal=True, wrap=False):
        if trial.picture:
            st.image(trial.picture, width=84, output_format="PNG", alt="What the network is given")
        with st.container(gap=None):
            for text in ("It is given this picture.", *inspection.input_words)[
                trial.picture is None :
            ]:
                notices.aside(text)
    for text in inspection.notes:
        notices.aside(text)
    shapes = {layer.name: " × ".join(map(str, layer.shape)) for layer in inspection.layers}
    field, have = Fields(draft, network, "measured"), authoring.numbers(inspection.series)
    if choices := list(dict.fromkeys([*shapes, *network.measured.layers])):
        widgets.held_multiselect(
            "Layers to measure",
            choices,
            format_func=lambda layer: f"{layer}  ({shapes.get(layer, 'input')})",
            **field("layers", placeholder=inspection.default_layer),
        )
    else:
        notices.aside(no_maps(network.name).sentence)
    numbered = sorted({*have, *(e for e in network.measured.epochs if isinstance(e, int))})
    if len(numbered) > 1:
        usual = (
            "The last" if network.training.role == "teacher" else "Up to ten that the runs share"
        )
        widgets.held_multiselect(
            "Epochs to measure", [*numbered, "last"], **field("epochs", placeholder=usual)
        )


def _ask_settings(draft: Draft, network: NetworkDraft) -> None:
    field = partial(Fields(draft, network, "settings"), placeholder="Find out")
    with st.expander("Architecture and input"):
        own = [str(model) for model in (*work.allowed_factories(), network.settings.model) if model]
        widgets.optional_selectbox(
            "Architecture",
            list(dict.fromkeys([*own, *known_architectures()])),
            accept_new_options=True,
            disabled=bool(authoring.split_source(network.text)[0]),
            help="For a class of your own, start the app with `--factory FILE.py:FUNCTION`.",
            **field("model"),
        )
        st.text_input("Part of the file", **field("part"))
        words = "`imagenet` is a fit of 0.875, bilinear, RGB, and ImageNet's mean and std."
        widgets.optional_selectbox(
            "Preset", PRESETS, **field("preset", placeholder="None", help=words)
        )
        st.text_input("Input size in pixels, or height and width", **field("size"))
        words = (
            "`squeeze`, or the share of the shorter side that a centre crop keeps, as `224/256`."
        )
        st.text_input("Fit", help=words, **field("fit"))
        widgets.optional_selectbox(
            "Interpolation", get_args(Interpolation), **field("interpolation")
        )
        widgets.optional_selectbox("Channel order", get_args(Channels), **field("channels"))
        st.text_input("Mean", **field("mean"))
        st.text_input("Standard deviation", **field("std"))
        words = "In order, one on each line. Or a file of them, or `imagenet`."
        st.text_area("Names of its outputs", help=words, **field("classes"))
        words = "For its constructor, such as `transform_input=true`; or `multi_label=true`."
        st.text_input("Options", help=words, **field("options"))


def _ask_training(draft: Draft, network: NetworkDraft) -> None:
    field = Fields(draft, network, "training")
    others = [other.name for other in draft.networks if other is not network]
    with st.expander("Role and training run"):
        widgets.selectbox("Role", get_args(Role), **field("role"))
        for partner in ("teacher", "baseline"):
            if network.training.role == "student" or getattr(network.training, partner):
                widgets.optional_selectbox(
                    f"Its {partner}", others, **field(partner, placeholder="The only one")
                )
        widgets.optional_number("Training seed", step=1, **field("training_seed"))
        words = "Students with the same name here are pooled as repeats of one method."
        st.text_input("Training method", **field("training_method", help=words))
