"""One network on the Study page: where it is, what was found there, and corrections to that."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, get_args

import streamlit as st

from kdviz.data.images import Channels
from kdviz.data.layouts.listing import Listing
from kdviz.entropy.result import Progress
from kdviz.errors import ChoiceError, KdvizError
from kdviz.networks.epochs import find_series
from kdviz.networks.index import known_architectures
from kdviz.study import authoring
from kdviz.study.draft import Draft, NetworkDraft, NetworkSettings
from kdviz.study.manifest import Role
from kdviz.study.saving import Images, NetworkInputs, inputs_of
from kdviz.study.trial import Trial, try_network
from kdviz.ui import widgets
from kdviz.ui.shell import notices, work
from kdviz.ui.study.fields import Fields, action, ask_source, editing

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner
    from kdviz.networks.inspection import Inspection


def network_card(
    draft: Draft, network: NetworkDraft, images: Images | None
) -> "Inspection | KdvizError | None":
    """None while it has no source, or is being loaded."""
    _heading(draft, network)
    ask_source(
        draft, network, "Checkpoints, or a pretrained model", "runs/student, or timm:resnet50"
    )
    if network.is_empty:
        work.drop(network.identity)
        return None
    outcome: Inspection | KdvizError | None = None
    with st.container():
        _ask_about_clash(draft, network)
        try:
            if found := _inspected(network, images):
                outcome = found[0]
                _show_inspection(draft, network, *found)
        except KdvizError as error:
            _explain(draft, network, outcome := error)
    _ask_settings(draft, network)
    _ask_training(draft, network)
    return outcome


def _heading(draft: Draft, network: NetworkDraft) -> None:
    def rename(name: str) -> None:
        with editing(draft):
            draft.rename(network, name)

    def remove() -> None:
        work.drop(network.identity)
        draft.remove(network)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        notices.network_heading(network.name, network.training.role)
        with st.popover("Rename", type="tertiary", key=f"{network.identity} rename {network.name}"):
            st.text_input(
                "New name", **widgets.showing(f"{network.identity} name", network.name, rename)
            )
        st.button(
            "Remove",
            key=f"{network.identity} remove",
            type="tertiary",
            on_click=action(draft, remove),
        )


def _ask_about_clash(draft: Draft, network: NetworkDraft) -> None:
    if clashing := network.staging.clashing:
        notices.problem(
            f"A second {clashing[0].name} was uploaded, with other content. Is it of another run?"
        )
        answers: dict[str, Callable[[], None]] = {
            "Yes, add a network": partial(draft.split_off, network),
            "Leave it out": clashing.clear,
        }
        with st.container(horizontal=True):
            for label, answer in answers.items():
                st.button(label, key=f"{network.identity} {label}", on_click=action(draft, answer))


def _inspected(network: NetworkDraft, images: Images | None) -> "tuple[Inspection, Trial] | None":
    """Settings that were made for other files are dropped if these do not load with them."""
    inputs = inputs_of(network)
    if network.moved and not inputs.checkpoints:
        network.find_anew()
        inputs = inputs_of(network)
    listing, labels = (images.listing, images.labels) if images else (Listing(), ())

    def inspect(_: "ModelRunner", __: Progress) -> "tuple[Inspection, Trial]":
        from kdviz.networks.inspection import inspect_network

        if inputs.model:
            inputs.model.require_allowed(allowed)
        loaded, inspection = inspect_network(**vars(inputs))
        return inspection, try_network(loaded, inspection, listing, labels)

    allowed = work.allowed_factories()
    (job,) = work.jobs(network.identity, {(repr(inputs), images and images.spec): inspect}).values()
    if job.active:
        work.follow([job], partial(notices.aside, "Loading the network…"))
        return None
    if job.error and network.moved and network.settings != NetworkSettings() and _exists(inputs):
        network.find_anew()
        return _inspected(network, images)
    if job.error:
        raise job.error
    return job.result


def _exists(inputs: NetworkInputs) -> bool:
    with suppress(KdvizError):
        return bool(inputs.checkpoints and find_series(inputs.checkpoints))
    return False


def _explain(draft: Draft, network: NetworkDraft, error: KdvizError) -> None:
    if not isinstance(error, ChoiceError):
        notices.problem(error)
        st.button(
            "Look again",
            key=f"{network.identity} again",
            on_click=work.drop,
            args=(network.identity,),
        )
        return

    def answer(option: str | None) -> None:
        with editing(draft):
            Fields(draft, network, "settings").set(error.setting, option)

    notices.note(error.question)
    widgets.optional_selectbox(
        "Which one?", error.options, **widgets.showing(f"{network.identity} answer", None, answer)
    )


def _show_inspection(
    draft: Draft, network: NetworkDraft, inspection: "Inspection", trial: Trial
) -> None:
    part = f", part {inspection.part}" if inspection.part else ""
    series = authoring.describe_series(inspection.series)
    notices.note(
        "\n".join(
            [f"{inspection.model}{part}", series, f"{inspection.outputs} classes out", *trial.lines]
        )
    )
    if trial.warning:
        notices.problem(trial.warning)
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
    if network.moved:
        field.set("layers", [x for x in network.measured.layers if x in shapes])
        field.set("epochs", [epoch for epoch in network.measured.epochs if epoch in have])
    widgets.multiselect(
        "Layers to measure",
        list(dict.fromkeys([*shapes, *network.measured.layers])),
        format_func=lambda layer: f"{layer}  ({shapes.get(layer, 'input')})",
        **field("layers", placeholder=inspection.default_layer),
    )
    if len(epochs := sorted({*have, *network.measured.epochs})) > 1:
        usual = (
            "The last" if network.training.role == "teacher" else "Up to ten that the runs share"
        )
        widgets.multiselect("Epochs to measure", epochs, **field("epochs", placeholder=usual))


def _ask_settings(draft: Draft, network: NetworkDraft) -> None:
    field = partial(Fields(draft, network, "settings"), placeholder="Find out")
    with st.expander("Architecture and input"):
        own = [str(model) for model in (*work.allowed_factories(), network.settings.model) if model]
        widgets.optional_selectbox(
            "Architecture",
            list(dict.fromkeys([*own, *known_architectures()])),
            accept_new_options=True,
            disabled=authoring.is_model_name(network.text),
            help="For a class of your own, start the app with `--factory FILE.py:FUNCTION`.",
            **field("model"),
        )
        st.text_input("Part of the file", **field("part"))
        st.text_input("Input size in pixels, or height and width", **field("size"))
        widgets.optional_selectbox("Channel order", get_args(Channels), **field("channels"))
        st.text_input("Mean", **field("mean"))
        st.text_input("Standard deviation", **field("std"))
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
