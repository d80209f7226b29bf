"""The widgets that say which networks, layers and epochs are on screen, and how they look."""

from dataclasses import replace

import streamlit as st

from kdviz.entropy.result import TOLERANCE
from kdviz.networks.names import OUTPUT_LAYER
from kdviz.study import pairing
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study
from kdviz.ui import widgets
from kdviz.ui.evidence import EVIDENCE
from kdviz.ui.offers import Offer
from kdviz.ui.panel_spec import PanelSpec
from kdviz.ui.panels import OF_TWO, SHOWS, Look
from kdviz.ui.shell.notices import code_span

LAYER_HELP = "A map that is not stored is computed when you ask for it."
AT_FIRST = 6  # networks
TIGHT = 0.02  # nats


def choose_views(offer: Offer) -> list[PanelSpec]:
    study, networks = offer.study, offer.networks(offer.study.mapped.values())
    if not networks:
        return []

    def has_epochs(name: str) -> bool:  # which reads a map for each checkpoint that is gone
        return len(offer.checkpoints(networks[name])) > 1

    kinds = ["networks", "layers", *["epochs"] * any(map(has_epochs, networks)), "grain"]
    across = widgets.select("Side by side", kinds, "across")
    if across == "networks":
        views = _across_networks(offer, networks)
    else:
        names = [name for name in networks if across != "epochs" or has_epochs(name)]
        shown = widgets.seed_networks(study, networks)
        of_seed = sorted(names, key=lambda name: name not in shown)
        first = next((name for name in of_seed if networks[name].spec.role == "student"), None)
        network = networks[widgets.select("Network", names, "of", first)]
        of_one = {"layers": _across_layers, "epochs": _across_epochs, "grain": _across_grain}
        views = of_one[across](offer, network)
    if not all(offer.can_compute(view.checkpoint) for view in views):
        offer.withheld.append("other layers, a tighter error, Grad-CAM and Paint it out")
        return [view for view in views if offer.has(view)]
    tighter = study.manifest.method == "fast" and widgets.toggle(
        "Tighter error",
        "tight",
        help=f"Work until the sampling error is below {TIGHT} nats, not {TOLERANCE}. "
        "That takes about four times as long.",
    )
    return (
        [replace(view, maps=replace(view.maps, tolerance=TIGHT)) for view in views]
        if tighter
        else views
    )


def address_of(study: Study, layers: dict[str, str]) -> dict[str, object]:
    """The parameters that put these networks side by side, each at its layer."""
    if not (layers := {name: layer for name, layer in layers.items() if layer}):
        return {}
    names = list(layers)
    usual = _usual_layers(study, names)
    values: dict[str, object] = {}
    if names != _at_first(study, widgets.seed_networks(study, study.networks)):
        values["networks"] = names
    if layers == usual:
        return values
    if len(set(usual.values())) == 1:
        if len(set(layers.values())) == 1:
            return values | {"layer": layers[names[0]]}
        values["each"] = True
    return values | {f"layer.{name}": layer for name, layer in layers.items()}


def choose_show(offer: Offer, views: list[PanelSpec]) -> str:
    """Grad-CAM and painting out explain a predicted class, so they need networks with classes."""
    puts_out_feature = any(
        OUTPUT_LAYER in view.study.results.layers(view.network) for view in views
    )
    can_run = not puts_out_feature and all(offer.can_compute(view.checkpoint) for view in views)
    left_out = [*(() if views[1:] else OF_TWO), *(() if can_run else EVIDENCE)]
    if not (views and views[0].study.results.centres()):
        left_out.append("parts")
    with st.container(key="shows", width="content"):
        return widgets.choice([show for show in SHOWS if show not in left_out], "show")


def choose_two(study: Study, views: list[PanelSpec], show: str) -> list[PanelSpec]:
    """Choose two views: by default a student and its baseline, or its teacher for the overlap."""
    named = {view.name: view for view in views}
    roles = [view.network.spec.role for view in views]
    first = (
        roles.index("student") if roles.count("student") < len(roles) and "student" in roles else -1
    )
    one = widgets.select("Set", named, "first", views[first].name)
    others = [name for name in named if name != one]
    partner = pairing.partner(
        study.manifest, named[one].network.name, "teacher" if show == "overlap" else "baseline"
    )
    usual = partner if partner in others else None
    other = widgets.select("against", others, f"{show}.with", usual)
    return [named[one], named[other]]


def choose_look() -> Look:
    usual = Look()
    with st.popover("Style", icon=":material/tune:"):
        opacity = widgets.slider("Opacity", "opacity", usual.opacity, 0.0, 1.0, step=0.05)
        smooth = widgets.toggle("Smooth, not cells", "smooth", usual.smooth)
        outline = widgets.toggle("The object's outline", "outline", usual.outline)
    return Look(opacity, smooth, outline)


def _at_first(study: Study, names: list[str]) -> list[str]:
    return [name for name in names if name in study.mapped][:AT_FIRST]


def _across_networks(offer: Offer, offered: dict[str, Network]) -> list[PanelSpec]:
    study = offer.study
    usual = _at_first(study, widgets.choose_seed(study, offered))
    chosen = widgets.multiselect("Networks", offered, "networks", usual)
    networks = [study.networks[name] for name in chosen]
    if not networks:
        return []
    epoch = _choose_epoch(offer, networks)
    layers = _choose_layers(offer, {network: network.at(epoch) for network in networks})
    return [
        PanelSpec(study, network, network.at(epoch), layers[network.name], offer.maps)
        for network in networks
    ]


def _across_layers(offer: Offer, network: Network) -> list[PanelSpec]:
    above, checkpoint = st.container(), network.at(_choose_epoch(offer, [network]))
    known = _layers_of(offer, network, checkpoint)
    with above:
        usual = _some_layers(known, network)
        layers = widgets.multiselect("Layers", known, "layers", usual, help=LAYER_HELP)
    return [PanelSpec(offer.study, network, checkpoint, x, offer.maps, "layers") for x in layers]


def _across_epochs(offer: Offer, network: Network) -> list[PanelSpec]:
    by_epoch = {checkpoint.epoch: checkpoint for checkpoint in offer.checkpoints(network)}
    stored = [checkpoint.epoch for checkpoint in network.measured if checkpoint.epoch in by_epoch]
    usual = list(dict.fromkeys([stored[0], stored[len(stored) // 2], stored[-1]]))
    label = f"{network.unit.capitalize()}s"
    chosen = widgets.multiselect(label, by_epoch, "epochs", usual)
    shown = [checkpoint for epoch, checkpoint in by_epoch.items() if epoch in chosen]
    limiting = min(shown, key=offer.can_compute, default=network.measured[-1])
    layer = _choose_layers(offer, {network: limiting})[network.name]
    return [PanelSpec(offer.study, network, c, layer, offer.maps, "epochs") for c in shown]


def _across_grain(offer: Offer, network: Network) -> list[PanelSpec]:
    checkpoint = network.at(_choose_epoch(offer, [network]))
    study, layer = offer.study, _choose_layers(offer, {network: checkpoint})[network.name]
    return [
        PanelSpec(study, network, checkpoint, layer, replace(offer.maps, grain=grain), "grain")
        for grain in dict.fromkeys([study.usual_grain, 0.0, *study.results.grains()])
    ]


def _some_layers(known: list[str], network: Network) -> list[str]:
    """The study's layers or, beside a lone one, two blocks on the way to it."""
    own = list(network.spec.layers)
    earlier = known[: known.index(own[0])]
    blocks = [name for name in earlier if any(other.startswith(f"{name}.") for other in earlier)]
    blocks = [name for name in blocks if name.count(".") <= 1 and name[-1].isdigit()] or earlier
    between = [blocks[len(blocks) * third // 3] for third in (1, 2) if blocks and len(own) == 1]
    return list(dict.fromkeys([*between, *own]))


def _choose_epoch(offer: Offer, networks: list[Network]) -> int | None:
    """Choose among the epochs at which each network has a map of its nearest checkpoint."""
    learners = {one: offer.checkpoints(one) for one in networks if one.follows_training}
    every = sorted({c.epoch or 0 for network in learners for c in network.series})
    epochs = [e for e in every if all(one.at(e) in own for one, own in learners.items())]
    if epochs != every:
        offer.withheld.append("other epochs")
    if not epochs[1:]:
        return None
    last = max(network.measured[-1].epoch or 0 for network in learners)
    unit = next(iter(learners)).unit.capitalize()
    usual = min(epochs, key=lambda epoch: abs(epoch - last))
    return widgets.select(unit, epochs, "epoch", usual, widget=st.select_slider)


def _layers_of(offer: Offer, network: Network, checkpoint: Checkpoint) -> list[str]:
    others = offer.study.results.layers(network) if offer.can_compute(checkpoint) else ()
    return list(dict.fromkeys([*others, *network.spec.layers]))


def _choose_layers(offer: Offer, shown: dict[Network, Checkpoint]) -> dict[str, str]:
    """One choice for all where the networks share their layer's name, and else one for each."""
    choices = {network.name: _layers_of(offer, network, c) for network, c in shown.items()}
    usual, networks = _usual_layers(offer.study, list(choices)), list(shown)
    together = st.container()
    if len(set(usual.values())) == 1 and (
        len(networks) == 1 or not widgets.toggle("A layer for each network", "each")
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


def _usual_layers(study: Study, names: list[str]) -> dict[str, str]:
    first_layer = pairing.layer_choices(study.manifest, names)[0]
    matched = pairing.layers_beside(study.manifest, names, first_layer)
    return {name: matched.get(name, study.networks[name].spec.layers[0]) for name in names}


def _select(label: str, layers: list[str], usual: str, key: str) -> str:
    return widgets.select(label, layers, key, usual, help=LAYER_HELP)
