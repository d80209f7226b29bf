"""Choosing the device, and keeping its arithmetic exact enough to measure."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch

from kdviz.errors import KdvizError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA, MPS or the CPU, whichever is there first."""
    if name is None or name == "auto":
        mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise KdvizError(
            f"This machine has no device {str(name)!r}. "
            "Name cpu, cuda, cuda:N or mps, or leave the choice to kdviz."
        ) from None


def listed_devices(names: Sequence[str]) -> list[str]:
    """Each of `cuda:1`, `1` or `cpu` checked. `all` stands for every CUDA device."""
    if [name.lower() for name in names] == ["all"]:
        names = [str(index) for index in range(torch.cuda.device_count())] or ["auto"]
    return [str(choose_device(f"cuda:{n}" if n.isdigit() else n.lower())) for n in names]


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has a class for it."""
    return any(words in str(error) for words in ("out of memory", "can't allocate memory"))


@contextmanager
def within_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise KdvizError(
            f"The device {device} has too little free memory for this network. "
            "Free some, or use another device or a smaller input size."
        ) from None


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No TF32 or autocast, whose rounding is as large as the noise, and repeatable kernels."""
    owners = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)  # type: ignore[attr-defined]
    with ExitStack() as stack:
        for owner in owners if device.type == "cuda" else ():
            stack.enter_context(_setting(owner, "fp32_precision", "ieee"))
        with repeatable(), torch.autocast(device.type, enabled=False):
            yield


@contextmanager
def repeatable() -> Iterator[None]:
    cudnn = torch.backends.cudnn
    with _setting(cudnn, "deterministic", True), _setting(cudnn, "benchmark", False):
        yield


@contextmanager
def _setting(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
