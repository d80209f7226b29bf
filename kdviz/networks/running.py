"""Running a network in eval mode, and leaving it as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

from kdviz.data.images import InputSize, sides
from kdviz.errors import KdvizError
from kdviz.networks.devices import is_out_of_memory

QUANTISERS = ("FakeQuantizeBase", "ObserverBase")  # by name, as torch.ao and torchao each have them
ROUNDING_OFF = (
    "The network was trained with simulated quantisation. It predicts with its rounding on. "
    "Rounding would flatten its maps, so they are measured with it off."
)


def quantisers(model: nn.Module) -> list[nn.Module]:
    """The modules of quantisation-aware training, which round and keep statistics in any mode."""
    return [
        m for m in model.modules() if any(kind.__name__ in QUANTISERS for kind in type(m).__mro__)
    ]


@contextmanager
def evaluating(model: nn.Module, rounding: bool = True) -> Iterator[None]:
    """Put the model in eval mode, with no weight gradients. Afterwards everything is as before.

    A quantisation-aware network rounds to the ranges that it has, and learns no new ones. Maps
    are made with `rounding` off.
    """
    modes = [(module, module.training) for module in model.modules()]
    learning = [p for p in model.parameters() if p.requires_grad]
    with ExitStack() as undo:
        for module in quantisers(model):
            if rounding and _has_a_range(module):
                undo.callback(setattr, module, "observer_enabled", module.observer_enabled)
                module.observer_enabled = torch.zeros_like(module.get_buffer("observer_enabled"))
            elif "forward" not in vars(module):
                vars(module)["forward"] = lambda x: x
                undo.callback(vars(module).pop, "forward")
        try:
            model.eval()
            for parameter in learning:
                parameter.requires_grad_(False)
            yield
        finally:
            for module, mode in modes:
                module.training = mode
            for parameter in learning:
                parameter.requires_grad_(True)


def _has_a_range(quantiser: nn.Module) -> bool:
    """An observer only watches. A quantiser has no range until it has seen a batch or is set."""
    if not hasattr(quantiser, "observer_enabled"):
        return False
    least = getattr(getattr(quantiser, "activation_post_process", None), "min_val", None)
    is_waiting = least is not None and not least.isfinite().any()
    return not (is_waiting and quantiser.get_buffer("observer_enabled").any())


def run(model: nn.Module, images: torch.Tensor) -> object:
    """Make a forward pass. A failure, most often of a wrong size, is put in the user's terms."""
    try:
        return model(images.clone())
    except (RuntimeError, AssertionError, ValueError, torch.jit.Error) as error:
        if isinstance(error, RuntimeError) and is_out_of_memory(error):
            raise
        shape = " × ".join(map(str, images.shape[1:]))
        if "Adaptive pool MPS" in str(error):
            raise KdvizError(
                f"At an input of {shape}, this network pools to a size that does not divide its "
                "feature map, which MPS cannot do. Use the device cpu, or an input such as 224 px."
            ) from None
        reason = str(error).strip().rpartition("\nRuntimeError: ")[2]  # after TorchScript's trace
        raise KdvizError(f"The network cannot take an input of {shape}: {reason}") from None


def trial_batch(channels: int, size: InputSize) -> torch.Tensor:
    """One image of noise, on which different layers give different outputs."""
    return torch.randn(1, channels, *sides(size), generator=torch.Generator().manual_seed(0))
