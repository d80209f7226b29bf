"""What a network puts out for batches of images: its log-probabilities and some features."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from kdviz.errors import KdvizError
from kdviz.grid import Singles
from kdviz.networks.devices import is_out_of_memory
from kdviz.networks.layers import evaluating, first_tensor, run, watching
from kdviz.networks.readout import readout

WIDEST = 2048  # values of a feature. A wider one with positions is averaged over neighbours


@dataclass(frozen=True, eq=False)
class BatchOutputs:
    """One batch's outputs, on the CPU.

    log_probabilities: images × classes. A network with no classes has no columns.
    features: by layer, images × width. A layer that gave none is left out.
    independent: whether each class is a yes or no of its own, so that there is no KL.
    """

    log_probabilities: Singles
    features: dict[str, Singles]
    independent: bool = False


def outputs_of(
    model: nn.Module, batches: Iterable[Tensor], layers: Mapping[str, bool]
) -> Iterator[BatchOutputs]:
    """Run batches that lie on the model's device. `layers` says of each if a ReLU follows it.

    A batch that does not fit in memory is split, and its parts are yielded in order.
    """
    latest: dict[str, Singles] = {}

    def note(layer: str, output: Tensor | None) -> None:
        if output is not None and len(batch) in output.shape[:2]:
            rows = output.movedim(output.shape.index(len(batch)), 0)
            latest[layer] = _narrowed(rows.relu() if layers[layer] else rows).cpu().numpy()

    with ExitStack() as hooks, evaluating(model):
        reading = None
        for whole in batches:
            if reading is None:
                reading = readout(model, whole[:1])
                for layer in layers:
                    hooks.enter_context(watching(model, layer, partial(note, layer)))
            pending = [whole]
            while pending:
                batch = pending.pop(0)
                latest.clear()
                try:
                    with torch.no_grad():
                        output = first_tensor(run(model, batch))
                except RuntimeError as error:
                    if len(batch) == 1 or not is_out_of_memory(error):
                        raise
                    pending[:0] = batch.chunk(2)
                    continue
                if output is None:
                    raise KdvizError("The network gives no outputs.")
                logs = reading.log_probabilities(output.reshape(len(batch), -1))
                yield BatchOutputs(logs.cpu().numpy(), dict(latest), reading.independent)


def _narrowed(rows: Tensor) -> Tensor:
    """A copy as images × at most about `WIDEST` values."""
    if rows[0].numel() > WIDEST and rows.ndim == 4:
        side = max(1, math.isqrt(WIDEST // rows.shape[1]))
        rows = functional.avg_pool2d(rows, [-(-n // side) for n in rows.shape[2:]], ceil_mode=True)
    elif rows[0].numel() > WIDEST and rows.ndim == 3:  # tokens
        tokens = max(1, WIDEST // rows.shape[2])
        rows = functional.avg_pool1d(rows.mT, -(-rows.shape[1] // tokens), ceil_mode=True)
    return rows.reshape(len(rows), -1).clone()
