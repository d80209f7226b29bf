"""A second device that holds CPU data, and refuses what a GPU refuses.

Mixing it with the CPU, float64 and running out of memory all fail. Registering it is global, so
it is only imported in a process of its own.
"""

import weakref
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("sim")
vars(torch.sim).update(
    get_amp_supported_dtype=lambda: [torch.float16],
    get_rng_state=lambda *_: torch.zeros(1, dtype=torch.uint8),
    set_rng_state=lambda *_: None,
    manual_seed=lambda _: None,
)
DEVICE, aten = torch.device("sim", 0), torch.ops.aten
MAY_MIX = (
    aten.copy_,
    aten._to_copy,
    aten.index,
    aten.index_put,
    aten.index_put_,
    aten._index_put_impl_,
)
memory = SimpleNamespace(limit=float("inf"), used=0, held=set(), operations=0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        if inner.dtype == torch.float64:
            raise TypeError("The simulated device has no float64.")
        reserve(inner.untyped_storage())
        shape = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, inner.shape, dtype=inner.dtype, device=DEVICE, **shape
        )
        tensor.inner = inner
        return tensor

    def tolist(self):
        return self.inner.tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(copy, self.requires_grad) if is_parameter else copy

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


def reserve(storage):
    def release(place, size):
        memory.held.discard(place)
        memory.used -= size

    if (place := storage.data_ptr()) not in memory.held:
        if memory.used + storage.nbytes() > memory.limit:
            raise torch.OutOfMemoryError("The simulated device is out of memory.")
        memory.held.add(place)
        memory.used += storage.nbytes()
        weakref.finalize(storage, release, place, storage.nbytes())


def run(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    ours = {id(tensor.inner): tensor for tensor in tensors if isinstance(tensor, OnDevice)}
    target = kwargs.get("device")
    goes_there = target.type == "sim" if target else bool(ours)
    if not (ours or goes_there):
        return operation(*args, **kwargs)
    is_mixed = ours and any(type(tensor) is not OnDevice and tensor.ndim for tensor in tensors)
    if is_mixed and operation.overloadpacket not in MAY_MIX:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}.")
    memory.operations += 1
    plain, named = tree_map_only(OnDevice, lambda tensor: tensor.inner, (args, kwargs))
    result = operation(*plain, **named | ({"device": torch.device("cpu")} if target else {}))
    if operation._schema.is_mutable and args and result is plain[0]:
        return args[0]
    return tree_map_only(torch.Tensor, OnDevice, result) if goes_there else result


class Dispatching(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


@contextmanager
def simulating():
    """`torch.Generator`, `new_tensor` and indexing by a list make their tensors past the mode."""

    def new_tensor(self, values):
        return torch.tensor(values, dtype=self.dtype).to(self.device)

    def item_at(self, index):
        lists = tree_map(
            lambda i: torch.tensor(i) if isinstance(i, list) else i,
            index,
            is_leaf=lambda i: isinstance(i, list),
        )
        return torch.Tensor.__getitem__(self, lists)

    class Generator(torch.Generator):
        def __new__(cls, device="cpu"):
            return super().__new__(cls)

    OnDevice.new_tensor, OnDevice.__getitem__ = new_tensor, item_at
    with Dispatching(), patch.object(torch, "Generator", Generator):
        yield
