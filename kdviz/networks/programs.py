"""Networks that can only be run: ONNX, TorchScript, converted int8, or a plain function."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from kdviz.errors import KdvizError
from kdviz.networks.readout import STATED, declare, float_tensors

CONVERTED = ("torch.ao.nn.quantized", "torch.ao.nn.intrinsic.quantized")  # modules of int8 layers


class Program(nn.Module):
    """A network with outputs and no layers, and so with no maps. It runs on the CPU.

    It gets `batch` images at a time. That is one unless its file fixes another number, since
    dynamic quantisation would let the photos of a batch change one another's outputs.
    """

    def __init__(self, function: Callable[[Tensor], object], batch: int = 1) -> None:
        super().__init__()
        vars(self)["function"] = function  # as no submodule, it stays on the CPU and in its types
        self.batch = batch

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        parts = [self._outputs(part) for part in images.detach().cpu().split(self.batch)]
        return {
            path: torch.cat([part[path] for part in parts])[: len(images)].to(images.device)
            for path in parts[0]
        }

    def _outputs(self, images: Tensor) -> dict[str, Tensor]:
        full = images[torch.arange(self.batch) % len(images)].contiguous()
        try:
            with torch.no_grad():
                output = tree_map(_as_float, vars(self)["function"](full))
        except (KdvizError, RuntimeError, torch.jit.Error):
            raise
        except Exception as error:  # each runtime has errors of its own
            raise RuntimeError(f"{type(error).__name__}: {error}") from None
        tensors = ((path, t) for path, t in float_tensors(output) if t.ndim)
        return {path: t if len(t) == self.batch else t[None] for path, t in tensors}


def _as_float(value: object) -> object:
    value = torch.tensor(value) if isinstance(value, np.ndarray) else value
    if isinstance(value, Tensor) and (value.is_quantized or value.is_floating_point()):
        return value.dequantize() if value.is_quantized else value.float().cpu()
    return value


def watchable_or_program(network: nn.Module) -> nn.Module:
    """The network itself if hooks and gradients reach its layers, and else a `Program` of it."""
    modules = list(network.modules())
    is_closed = any(
        isinstance(m, torch.jit.ScriptModule) or type(m).__module__.startswith(CONVERTED)
        for m in modules
    )
    has_layers = any(isinstance(m, nn.Linear | nn.Conv2d) for m in modules)
    if isinstance(network, Program) or (has_layers and not is_closed):
        return network
    with suppress(NotImplementedError):  # torch.export fixes the mode
        network.eval()
    program = Program(network, _exported_batch(network))
    declare(program, **vars(network).get(STATED, {}))
    return program


def _exported_batch(network: nn.Module) -> int:
    """The batch that torch.export fixed, or one."""
    nodes = network.graph.nodes if isinstance(network, torch.fx.GraphModule) else ()
    example = next((node.meta.get("val") for node in nodes if node.op == "placeholder"), None)
    return example.shape[0] if example is not None and isinstance(example.shape[0], int) else 1
