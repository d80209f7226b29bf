"""The widgets that say which networks, layers and epochs are on screen, and how they look."""

from dataclasses import replace

import streamlit as st

from kdviz.entropy.result import TOLERANCE
from kdviz.networks.names import OUTPUT_LAYER
from kdviz.study import pairing
from kdviz.study.networks import Network
from kdviz.study.scope import MapSpec
from kdviz.study.study import Study
from kdviz.ui import widgets
from kdviz.ui.evidence import EVIDENCE
from kdviz.ui.panels import OF_TWO, SHOWS, Look
from kdviz.ui.selected_photo import PanelSpec
from kdviz.ui.shell.notices import code_span

LAYER_HELP = "A map that is not stored is computed when you ask for it."
AT_FIRST = 6  # networks
TIGHT = 0.02  # nats


def choose_views(study: Study, maps: MapSpec) -> list[PanelSpec]:
    networks = study.mapped
    runs = [name for name, network in networks.items() if len(network.series) > 1]
    kinds = ["networks", "layers", "epochs", "grain"] if runs else ["networks", "layers", "grain"]
    across = widgets.select("Side by side", kinds, "across")
    if across == "networks":
        views = _across_networks(study, maps)
    else:
        names = runs if across == "epochs" else list(networks)
        of_seed = sorted(names, key=lambda name: name not in widgets.seed_networks(study))
        first = next((name for name in of_seed if networks[name].spec.role == "student"), None)
        network = networks[widgets.select("Network", names, "of", first)]
        of_one = {"layers": _across_layers, "epochs": _across_epochs, "grain": _across_grain}
        views = of_one[across](study, maps, network)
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
    if names != _at_first(study, widgets.seed_networks(study)):
        values["networks"] = names
    if layers == usual:
        return values
    if len(set(usual.values())) == 1:
        if len(set(layers.values())) == 1:
            return values | {"layer": layers[names[0]]}
        values["each"] = True
    return values | {f"layer.{name}": layer for name, layer in layers.items()}


def choose_show(views: list[PanelSpec]) -> str:
    """Grad-CAM and painting out explain a predicted class, so they need networks with classes."""
    puts_out_feature = any(
        OUTPUT_LAYER in view.study.results.layers(view.network) for view in views
    )
    left_out = [*(() if views[1:] else OF_TWO), *(EVIDENCE if puts_out_feature else ())]
    if not (views and views[0].study.results.centres()):
        left_out.append("parts")
    with st.container(key="shows", width="content"):
        return widgets.choice([show for show in SHOWS if show not in left_out], "show")


def choose_two(study: Study, views: list[PanelSpec], show: str) -> list[PanelSpec]:
    """At first a student: for the overlap against its teacher, and else against its baseline."""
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
    with st.popover("Look", icon=":material/tune:"):
        opacity = widgets.slider("Opacity", "opacity", usual.opacity, 0.0, 1.0, step=0.05)
        smooth = widgets.toggle("Smooth, not cells", "smooth", usual.smooth)
        outline = widgets.toggle("The object's outline", "outline", usual.outline)
    return Look(opacity, smooth, outline)


def _at_first(study: Study, names: list[str]) -> list[str]:
    return [name for name in names if name in study.mapped][:AT_FIRST]


def _across_networks(study: Study, maps: MapSpec) -> list[PanelSpec]:
    usual = _at_first(study, widgets.choose_seed(study))
    chosen = widgets.multiselect("Networks", study.mapped, "networks", usual)
    networks = [study.networks[name] for name in chosen]
    if not networks:
        return []
    epoch = _choose_epoch([network for network in networks if network.follows_training])
    layers = _choose_layers(study, networks)
    return [
        PanelSpec(study, network, network.at(epoch), layers[network.name], maps)
        for network in networks
    ]


def _across_layers(study: Study, maps: MapSpec, network: Network) -> list[PanelSpec]:
    known = _layers_of(study, network)
    usual = _some_layers(known, network)
    layers = widgets.multiselect("Layers", known, "layers", usual, help=LAYER_HELP)
    checkpoint = network.at(_choose_epoch([network] if network.follows_training else []))
    return [PanelSpec(study, network, checkpoint, layer, maps, "layers") for layer in layers]


def _across_epochs(study: Study, maps: MapSpec, network: Network) -> list[PanelSpec]:
    by_epoch = {checkpoint.epoch: checkpoint for checkpoint in network.series}
    stored = [checkpoint.epoch for checkpoint in network.measured]
    usual = list(dict.fromkeys([stored[0], stored[len(stored) // 2], stored[-1]]))
    label = f"{network.unit.capitalize()}s"
    chosen = widgets.multiselect(label, by_epoch, "epochs", usual)
    layer = _choose_layers(study, [network])[network.name]
    return [
        PanelSpec(study, network, c, layer, maps, "epochs")
        for e, c in by_epoch.items()
        if e in chosen
    ]


def _across_grain(study: Study, maps: MapSpec, network: Network) -> list[PanelSpec]:
    checkpoint = network.at(_choose_epoch([network] if network.follows_training else []))
    layer = _choose_layers(study, [network])[network.name]
    return [
        PanelSpec(study, network, checkpoint, layer, replace(maps, grain=grain), "grain")
        for grain in (study.usual_grain, 0.0)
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
    return widgets.select(unit, epochs, "epoch", last, widget=st.select_slider)


def _layers_of(study: Study, network: Network) -> list[str]:
    return list(dict.fromkeys([*study.results.layers(network), *network.spec.layers]))


def _choose_layers(study: Study, networks: list[Network]) -> dict[str, str]:
    """One choice for all where the networks share their layer's name, and else one for each."""
    choices = {network.name: _layers_of(study, network) for network in networks}
    usual = _usual_layers(study, list(choices))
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
