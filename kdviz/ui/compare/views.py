"""The controls that say which networks, layers and epochs are on screen, and how they look."""

from dataclasses import replace

import streamlit as st

from kdviz.entropy.result import TOLERANCE
from kdviz.study import pairing
from kdviz.study.networks import Network
from kdviz.study.study import Study
from kdviz.ui.controls import choice, choose_seed
from kdviz.ui.panels import OF_TWO, SHOWS, Look
from kdviz.ui.selected_photo import View
from kdviz.ui.shell import session
from kdviz.ui.shell.notices import code_span

LAYER_HELP = "A map that is not stored is computed when you ask for it."
AT_FIRST = 6  # networks
TIGHT = 0.02  # nats


def choose_views(study: Study) -> list[View]:
    networks = study.networks
    runs = [name for name, network in networks.items() if len(network.series) > 1]
    across = choice(
        ["networks", "layers", "epochs", "grain"] if runs else ["networks", "layers", "grain"],
        "across",
        "Side by side",
        size="small",
    )
    if across == "networks":
        views = _across_networks(study)
    else:
        names = runs if across == "epochs" else list(networks)
        first = next((i for i, n in enumerate(names) if networks[n].spec.role == "student"), 0)
        network = networks[st.selectbox("Network", names, first, key="of", bind="query-params")]
        of_one = {"layers": _across_layers, "epochs": _across_epochs, "grain": _across_grain}
        views = of_one[across](study, network)
    tighter = study.manifest.method == "fast" and st.toggle(
        "Tighter error",
        key="tight",
        bind="query-params",
        help=f"Work until the sampling error is below {TIGHT} nats, not {TOLERANCE}. "
        "That takes about four times as long.",
    )
    return [replace(view, tolerance=TIGHT) for view in views] if tighter else views


def choose_show(views: list[View]) -> str:
    return choice([show for show in SHOWS if len(views) > 1 or show not in OF_TWO], "show")


def choose_two(study: Study, views: list[View], show: str) -> list[View]:
    """At first a student: for the overlap against its teacher, and else against its baseline."""
    named = {view.name: view for view in views}
    roles = [view.network.spec.role for view in views]
    first = (
        roles.index("student") if roles.count("student") < len(roles) and "student" in roles else -1
    )
    one = st.selectbox("Set", named, first % len(views), key="first", bind="query-params")
    others = [name for name in named if name != one]
    partner = pairing.partner(
        study.manifest, named[one].network.name, "teacher" if show == "overlap" else "baseline"
    )
    index = others.index(partner) if partner in others else 0
    other = st.selectbox("against", others, index, key=f"{show}.with", bind="query-params")
    return [named[one], named[other]]


def choose_look() -> Look:
    usual = Look()
    with st.popover("Look", icon=":material/tune:"):
        opacity = st.slider(
            "Opacity", 0.0, 1.0, usual.opacity, 0.05, key="opacity", bind="query-params"
        )
        smooth = st.toggle("Smooth, not cells", usual.smooth, key="smooth", bind="query-params")
        outline = st.toggle(
            "The object's outline", usual.outline, key="outline", bind="query-params"
        )
    return Look(opacity, smooth, outline)


def _across_networks(study: Study) -> list[View]:
    usual = choose_seed(study)[:AT_FIRST]
    chosen = st.multiselect("Networks", study.networks, usual, key="networks", bind="query-params")
    networks = [study.networks[name] for name in chosen]
    if not networks:
        return []
    epoch = _choose_epoch([network for network in networks if network.follows_training])
    layers = _choose_layers(study, networks)
    return [View(study, network, network.at(epoch), layers[network.name]) for network in networks]


def _across_layers(study: Study, network: Network) -> list[View]:
    known = _layers_of(study, network)
    layers = st.multiselect(
        "Layers",
        known,
        _some_layers(known, network),
        key="layers",
        bind="query-params",
        help=LAYER_HELP,
    )
    checkpoint = network.at(_choose_epoch([network] if network.follows_training else []))
    return [View(study, network, checkpoint, layer, "layers") for layer in layers]


def _across_epochs(study: Study, network: Network) -> list[View]:
    by_epoch = {checkpoint.epoch: checkpoint for checkpoint in network.series}
    stored = [checkpoint.epoch for checkpoint in network.measured]
    usual = list(dict.fromkeys([stored[0], stored[len(stored) // 2], stored[-1]]))
    label = f"{network.unit.capitalize()}s"
    chosen = st.multiselect(label, by_epoch, usual, key="epochs", bind="query-params")
    layer = _choose_layers(study, [network])[network.name]
    return [View(study, network, c, layer, "epochs") for e, c in by_epoch.items() if e in chosen]


def _across_grain(study: Study, network: Network) -> list[View]:
    checkpoint = network.at(_choose_epoch([network] if network.follows_training else []))
    layer = _choose_layers(study, [network])[network.name]
    return [
        View(study.with_grain(grain), network, checkpoint, layer, "grain")
        for grain in (session.grain_of(study), 0)
    ]


def _some_layers(known: list[str], network: Network) -> list[str]:
    """The study's layers or, beside a lone one, two blocks on the way to it."""
    own = list(network.spec.layers)
    earlier = known[: known.index(own[0])]
    blocks = [name for name in earlier if any(other.startswith(f"{name}.") for other in earlier)]
    blocks = [name for name in blocks if name.count(".") <= 1 and name[-1].isdigit()] or earlier
    between = [blocks[len(blocks) * third // 3] for third in (1, 2) if blocks and len(own) == 1]
    return list(dict.fromkeys([*between, *own]))


def _choose_epoch(learners: list[Network]) -> int | None:
    epochs = sorted({c.epoch or 0 for network in learners for c in network.series})
    if not epochs:
        return None
    last = max(network.measured[-1].epoch or 0 for network in learners)
    unit = learners[0].unit.capitalize()
    return st.select_slider(unit, epochs, last, key="epoch", bind="query-params")


def _layers_of(study: Study, network: Network) -> list[str]:
    return list(dict.fromkeys([*(study.layers(network) or ()), *network.spec.layers]))


def _choose_layers(study: Study, networks: list[Network]) -> dict[str, str]:
    """One choice for all where the networks share their layer's name, and else one for each."""
    choices = {network.name: _layers_of(study, network) for network in networks}
    first_layer = pairing.layer_choices(study.manifest, list(choices))[0]
    matched = pairing.layers_beside(study.manifest, list(choices), first_layer)
    usual = {n.name: matched.get(n.name, n.spec.layers[0]) for n in networks}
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
