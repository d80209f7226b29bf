"""Networks' outputs on a block of photos, and how they compare. Importing this imports PyTorch."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from kdviz import similarity
from kdviz.errors import KdvizError
from kdviz.grid import Floats
from kdviz.networks.devices import is_out_of_memory
from kdviz.networks.layers import evaluating, first_tensor, run, watching
from kdviz.networks.prediction import Prediction
from kdviz.networks.readout import readout

BATCH_PIXELS, LARGEST_BATCH = 4 * 224**2, 32
WIDEST = 2048  # values of a feature. A wider one with positions is averaged over neighbours


@dataclass(frozen=True, eq=False)
class Outputs:
    """`log_probabilities` is photos × classes. `grams` has each layer's `similarity.gram`.

    The probabilities of a multi-label network are `independent`, and have no KL.
    """

    log_probabilities: Floats
    grams: dict[str, Floats]
    independent: bool = False

    @property
    def predictions(self) -> list[Prediction]:
        logs = self.log_probabilities
        best = zip(logs.argmax(axis=1), np.nan_to_num(np.exp(logs.max(axis=1))), strict=True)
        return [Prediction(int(output), float(p), logs.shape[1]) for output, p in best]

    @cached_property
    def own_hsic(self) -> dict[str, Floats]:
        return {layer: similarity.hsic(gram, gram) for layer, gram in self.grams.items()}

    def hsics(self, layer: str, other: "Outputs", theirs: str) -> tuple[Floats, Floats, Floats]:
        """The three arguments of `similarity.cka`."""
        both = similarity.hsic(self.grams[layer], other.grams[theirs])
        return both, self.own_hsic[layer], other.own_hsic[theirs]


def outputs_of(
    model: nn.Module,
    pictures: Sequence[Image.Image],
    prepare: Callable[[Image.Image], Tensor],
    layers: dict[str, bool],
    heartbeat: Callable[[], None],
) -> Outputs:
    """One pass over pictures of one size. `layers` says of each whether a ReLU follows it."""
    size = max(1, min(LARGEST_BATCH, BATCH_PIXELS // math.prod(pictures[0].size)))
    layers = layers if len(pictures) >= similarity.FEWEST_FOR_HSIC else {}
    features: dict[str, list[Tensor]] = {layer: [] for layer in layers}
    latest: dict[str, Tensor] = {}
    logs: list[Tensor] = []
    reading = readout(model, prepare(pictures[0])[None])

    def note(layer: str, output: Tensor | None) -> None:
        if output is not None and len(batch) in output.shape[:2]:
            rows = output.movedim(output.shape.index(len(batch)), 0)
            latest[layer] = _narrowed(rows.relu() if layers[layer] else rows)

    with ExitStack() as hooks, evaluating(model), torch.no_grad():
        for layer in layers:
            hooks.enter_context(watching(model, layer, partial(note, layer)))
        while (start := sum(map(len, logs))) < len(pictures):
            heartbeat()
            try:
                batch = torch.stack(
                    [prepare(picture) for picture in pictures[start : start + size]]
                )
                output = first_tensor(run(model, batch))
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                size //= 2
                continue
            if output is None:
                raise KdvizError("The network gives no outputs.")
            logs.append(reading.log_probabilities(output.reshape(len(batch), -1)).cpu())
            for layer in list(latest):
                features[layer].append(latest.pop(layer).cpu())
    whole = {layer: parts for layer, parts in features.items() if len(parts) == len(logs)}
    grams = {layer: similarity.gram(torch.cat(parts).numpy()) for layer, parts in whole.items()}
    return Outputs(torch.cat(logs).numpy().astype(float), grams, reading.independent)


def _narrowed(rows: Tensor) -> Tensor:
    """A copy as images × at most about `WIDEST` values."""
    if rows[0].numel() > WIDEST and rows.ndim == 4:
        side = max(1, math.isqrt(WIDEST // rows.shape[1]))
        rows = functional.avg_pool2d(rows, [-(-n // side) for n in rows.shape[2:]], ceil_mode=True)
    elif rows[0].numel() > WIDEST and rows.ndim == 3:  # tokens
        tokens = max(1, WIDEST // rows.shape[2])
        rows = functional.avg_pool1d(rows.mT, -(-rows.shape[1] // tokens), ceil_mode=True)
    return rows.reshape(len(rows), -1).clone()
