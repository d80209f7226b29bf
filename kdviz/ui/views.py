"""The controls that say which layer and epoch of each network is on screen."""

import streamlit as st

from kdviz.study.networks import Network
from kdviz.study.study import Study
from kdviz.ui.notices import code_span
from kdviz.ui.subjects import View

LAYER_HELP = "A map that is not stored is computed when you ask for it."


def choose_views(study: Study) -> list[View]:
    networks = list(study.networks.values())
    epoch = _choose_epoch([network for network in networks if network.follows_training])
    layers = _choose_layers(study, networks)
    return [View(study, network, network.at(epoch), layers[network.name]) for network in networks]


def _choose_epoch(learners: list[Network]) -> int | None:
    epochs = sorted({c.epoch or 0 for network in learners for c in network.series})
    if not epochs:
        return None
    last = max(network.measured[-1].epoch or 0 for network in learners)
    unit = learners[0].unit.capitalize()
    return st.select_slider(unit, epochs, last, key="epoch", bind="query-params")


def _choose_layers(study: Study, networks: list[Network]) -> dict[str, str]:
    """One choice for all where the networks share their layer's name, and else one for each."""
    choices = {
        n.name: list(dict.fromkeys([*(study.layers(n) or ()), *n.spec.layers])) for n in networks
    }
    usual = {network.name: network.spec.layers[0] for network in networks}
    together = st.container()
    if len(set(usual.values())) == 1 and (
        len(networks) == 1
        or not st.toggle("A layer for each network", key="each", bind="query-params")
    ):
        first, *others = choices.values()
        shared = [layer for layer in first if all(layer in other for other in others)]
        with together:
            return dict.fromkeys(
                choices, _select("Layer", shared, usual[networks[0].name], "layer")
            )
    with together:
        return {
            name: _select(f"Layer of {code_span(name)}", layers, usual[name], f"layer.{name}")
            for name, layers in choices.items()
        }


def _select(label: str, layers: list[str], usual: str, key: str) -> str:
    index = layers.index(usual)
    return st.selectbox(label, layers, index, key=key, bind="query-params", help=LAYER_HELP)
