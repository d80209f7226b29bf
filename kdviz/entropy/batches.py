"""Batches that fit a device's memory, and copies to and from it that do not make it wait."""

from collections import deque
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

CPU_PIXELS = 4 * 224**2  # in one batch. A CPU is quickest while the activations stay near its cache
CPU_BATCH, GPU_BATCH = 96, 256  # images at most
HEADROOM = 3  # a pass needs about this many times the activations that it keeps


def free_memory(device: torch.device) -> int | None:
    """Bytes that a GPU can still give, what PyTorch holds in reserve included."""
    if device.type == "cuda":
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return None


def fitting_batch(output_of: Callable[[Tensor], Tensor], image: Tensor) -> int:
    """How many images like this one to pass at once."""
    free = free_memory(image.device)
    if free is None:
        return max(2, min(CPU_BATCH, CPU_PIXELS // image[0].numel()))
    kept = [image.nbytes]

    def weigh(tensor: Tensor) -> Tensor:
        kept.append(tensor.nbytes * tensor.requires_grad)  # the weights are there already
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(weigh, lambda tensor: tensor):
        output_of(image[None].clone().requires_grad_())
    return max(2, min(GPU_BATCH, free // (HEADROOM * sum(kept))))


def portions(total: int, most: int) -> list[int]:
    """`total` cut into the fewest near-equal parts of at most `most`."""
    parts = -(-total // most)
    return [(total + part) // parts for part in range(parts)]


def to_device(values: NDArray[np.generic], device: torch.device) -> Tensor:
    """The array on the device, without waiting for the work that is queued there."""
    single = values.astype(np.float32) if values.dtype.kind == "f" else values.copy()
    return torch.from_numpy(single).to(device, non_blocking=device.type == "cuda")


def lag_of(device: torch.device) -> int:
    return int(device.type == "cuda")


class AsyncStatus:
    """`latest` is the status last read back from the device.

    On CUDA it is one round old, so that the next round is queued before the GPU is idle.
    """

    def __init__(self, first: Tensor) -> None:
        self.latest, self._lag = first.cpu().numpy(), lag_of(first.device)
        self._posted: deque[tuple[Tensor, torch.cuda.Event | None]] = deque()

    def post(self, values: Tensor) -> None:
        copy = values.to("cpu", non_blocking=values.is_cuda)
        copied = torch.cuda.current_stream(values.device).record_event() if values.is_cuda else None
        self._posted.append((copy, copied))
        if len(self._posted) > self._lag:
            copy, copied = self._posted.popleft()
            if copied is not None:
                copied.synchronize()
            self.latest = copy.numpy()
