"""This module chooses a device, puts a network on it, and keeps its arithmetic exact enough."""

import re
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import deepcopy
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from kdviz.errors import DeviceMemoryError, KdvizError

REGISTERED = ("_parameters", "_buffers", "_modules")


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Take the named device, or else CUDA, MPS or the CPU, whichever is there first."""
    if name is None or name == "auto":
        mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    try:
        device = torch.device(name)
        if _exists(device):
            return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        if str(name).partition(":")[0] in ("cuda", "mps") and "device string" not in str(error):
            raise KdvizError(
                f"The device {name} is there, but cannot be used: {str(error).splitlines()[0]} "
                "It may be full, or taken by another program."
            ) from None
    raise _no_device(name)


def listed_devices(names: Sequence[str]) -> list[str]:
    """Read names such as `cuda:1`, `1` or `cpu`. `all` stands for every CUDA device.

    They are only counted, because using a GPU would take memory on it in this process too.
    """
    if [name.lower() for name in names] == ["all"]:
        names = [str(index) for index in range(torch.cuda.device_count())] or ["auto"]
    devices = [f"cuda:{name}" if name.isdigit() else name.lower() for name in names]
    for name in devices:
        if re.fullmatch(r"cuda(:\d{1,2})?", name):
            if not _exists(torch.device(name)):
                raise _no_device(name)
        else:
            choose_device(name)
    return [str(choose_device()) if name == "auto" else name for name in devices]


def device_words(device: torch.device) -> str:
    return (
        f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)
    )


def _exists(device: torch.device) -> bool:
    if device.type == "cuda":
        return (device.index or 0) < torch.cuda.device_count()
    return device.type != "mps" or torch.backends.mps.is_available()


def _no_device(name: object) -> KdvizError:
    return KdvizError(
        f"This machine has no device {str(name)!r}. "
        "Name cpu, cuda, cuda:N or mps, or leave the choice to kdviz."
    )


def unwrapped(model: nn.Module) -> nn.Module:
    """Take off a parallel wrapper, which would use its own devices. Layers keep their names."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return nn.Sequential(OrderedDict(module=model.module))
    return model


def is_ready_on(model: nn.Module, device: torch.device) -> bool:
    """Tell whether the model is all in float32 on that device, and can take gradients there."""
    tensors = chain(model.parameters(), model.buffers(), _plain_tensors(model))
    return not any(isinstance(module, nn.DataParallel) for module in model.modules()) and all(
        t.device == device
        and not t.is_inference()
        and (not t.is_floating_point() or t.element_size() == 4)
        for t in tensors
    )


def copied(model: nn.Module) -> nn.Module:
    """Copy a model, also with the computed weights of pruning, which `deepcopy` refuses."""
    computed = {id(t): t.detach().clone() for t in _plain_tensors(model) if not t.is_leaf}
    return deepcopy(model, computed)


def moved(model: nn.Module, device: torch.device) -> nn.Module:
    """Put the model on `device` in float32, with the tensors that are plain attributes too."""

    def move(tensor: Tensor) -> Tensor:
        return tensor.detach().to(device, torch.float32 if tensor.is_floating_point() else None)

    for module in model.float().to(device).modules():
        for name, value in _attributes(module):
            if any(isinstance(leaf, Tensor) for leaf in tree_leaves(value)):
                vars(module)[name] = tree_map_only(Tensor, move, value)
        if isinstance(module, nn.DataParallel):
            module.device_ids = []  # with none, it just runs its module
    return model


def _attributes(module: nn.Module) -> list[tuple[str, object]]:
    """List a module's plain attributes. A recurrent layer keeps up `_flat_weights` itself."""
    return [
        (n, v)
        for n, v in vars(module).items()
        if n not in (*REGISTERED, "_flat_weights") and "_hooks" not in n
    ]


def _plain_tensors(model: nn.Module) -> Iterator[Tensor]:
    values = [value for module in model.modules() for _, value in _attributes(module)]
    return (leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor))


def own_random_state(device: torch.device) -> AbstractContextManager[object]:
    """The generators of the CPU and of this device alone are put back afterwards."""
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng([device], device_type=device.type)


def seed_generators(device: torch.device, seed: int) -> None:
    """Seed the CPU and this device. `torch.manual_seed` would seed every GPU's."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def is_out_of_memory(error: Exception) -> bool:
    """Tell a lack of memory by PyTorch's message, since only CUDA has a class for it."""
    return any(words in str(error) for words in ("out of memory", "can't allocate memory"))


@contextmanager
def within_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise DeviceMemoryError(
            f"The device {device} has too little free memory for this network. "
            "Free some, or use another device or a smaller input size."
        ) from None


def layout_on(device: torch.device) -> torch.memory_format:
    """Choose how images and convolutions' weights lie in memory.

    Channels last is quicker. But PyTorch's backward kernels are reported wrong in it for padded
    average pooling on CUDA (pytorch#188344), and for batch norm and average pooling on MPS
    (pytorch#175189, pytorch#175190).
    """
    return torch.channels_last if device.type == "cpu" else torch.contiguous_format


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Use repeatable kernels, and no TF32 or autocast, whose rounding is as large as the noise."""
    backends: Any = torch.backends
    owners = [backends.mkldnn.conv, backends.mkldnn.matmul, backends.mkldnn.rnn]
    if device.type == "cuda":
        owners = [backends.cudnn, backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul]
    with ExitStack() as stack:
        # An unset precision reads as its parent's, and writing that back would pin it. So the
        # parents go first, and what still differs after them is a value of its own.
        is_reduced = any(owner.fp32_precision not in ("none", "ieee") for owner in owners)
        for owner in (backends, *owners) if is_reduced else ():
            if owner.fp32_precision != "ieee":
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
