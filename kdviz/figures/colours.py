"""The colour of each of a study's networks."""

from kdviz.palette import ROLES, shades
from kdviz.study.manifest import Manifest


def colours_of(manifest: Manifest) -> dict[str, str]:
    """The colours by the names of networks, training methods and roles.

    The runs of one method share its colour.
    """
    method_of = {name: spec.training_method or name for name, spec in manifest.networks.items()}
    kinds = {name: (spec.role, method_of[name]) for name, spec in manifest.networks.items()}
    colours = shades({kind: kind[0] for kind in kinds.values()})
    of_methods = {method: colour for (_, method), colour in colours.items()}
    return ROLES | of_methods | {name: colours[kind] for name, kind in kinds.items()}
