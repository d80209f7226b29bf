"""What a loaded network costs: its size, its arithmetic and its time for one picture."""

import time
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from kdviz.networks.running import evaluating, run

FEWEST_PASSES, MOST_PASSES, SECONDS = 3, 30, 0.25  # that are spent on timing one network


def parameters(model: nn.Module) -> int:
    """Count the weights. One that two layers share counts once."""
    return sum(tensor.numel() for tensor in model.parameters())


def weight_bytes(model: nn.Module) -> int:
    """The size of the weights and buffers, without what else a checkpoint may hold."""
    tensors: Iterable[Tensor] = (*model.parameters(), *model.buffers())
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def flops(model: nn.Module, image: Tensor) -> int:
    """Count two operations for each multiply-add of the convolutions and matrix products.

    PyTorch's counter does not see into fused attention, so that runs unfused here.
    """
    from torch.utils.flop_counter import FlopCounterMode

    was_fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        counter = FlopCounterMode(display=False)
        with evaluating(model), torch.no_grad(), sdpa_kernel(SDPBackend.MATH), counter:
            run(model, image)
    finally:
        torch.backends.mha.set_fastpath_enabled(was_fused)
    return int(counter.get_total_flops())


def seconds(model: nn.Module, image: Tensor) -> float:
    """Time the quickest of several passes, which other programs have disturbed least."""
    times: list[float] = []
    with evaluating(model), torch.no_grad():
        while len(times) < FEWEST_PASSES or (len(times) < MOST_PASSES and sum(times) < SECONDS):
            start = time.perf_counter()
            run(model, image)
            if image.device.type in ("cuda", "mps"):
                torch.accelerator.synchronize(image.device)
            times.append(time.perf_counter() - start)
    return min(times)
