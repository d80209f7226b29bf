"""See what knowledge distillation taught a network.

The names in `__all__` are the whole public interface. They load on first use, so that reading a
study never imports PyTorch. lazy_loader would do the same, but `entropy_map` must also run on a
GPU machine that has nothing but PyTorch installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kdviz.api.plots import plot_curves, plot_overlay, plot_side_by_side
    from kdviz.api.results import open_study
    from kdviz.concepts import find_concepts
    from kdviz.entropy.result import EntropyMap
    from kdviz.entropy.solve import entropy_map
    from kdviz.errors import KdvizError
    from kdviz.training.recorder import Recorder

__version__ = "0.2.0"
__all__ = [
    "EntropyMap",
    "KdvizError",
    "Recorder",
    "entropy_map",
    "find_concepts",
    "open_study",
    "plot_curves",
    "plot_overlay",
    "plot_side_by_side",
]

_HOMES = {
    "EntropyMap": "entropy.result",
    "KdvizError": "errors",
    "Recorder": "training.recorder",
    "entropy_map": "entropy.solve",
    "find_concepts": "concepts",
    "open_study": "api.results",
    "plot_curves": "api.plots",
    "plot_overlay": "api.plots",
    "plot_side_by_side": "api.plots",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kdviz' has no attribute {name!r}")
    return getattr(import_module(f"kdviz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
