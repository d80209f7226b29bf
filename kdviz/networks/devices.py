"""Choosing the device, and keeping its arithmetic exact enough to measure."""

from collections.abc import Iterator
from contextlib import contextmanager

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


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No TF32 or autocast, whose rounding is as large as the noise, and repeatable kernels."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    wanted = [
        (cudnn.conv, "fp32_precision", "ieee"),  # type: ignore[attr-defined]
        (matmul, "fp32_precision", "ieee"),
        (cudnn, "deterministic", True),
        (cudnn, "benchmark", False),
    ]
    if device.type != "cuda":
        wanted = []
    before = [(owner, key, getattr(owner, key)) for owner, key, _ in wanted]
    try:
        for setting in wanted:
            setattr(*setting)
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for setting in before:
            setattr(*setting)
