"""What a network puts out for batches of images: its log-probabilities and some features."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kdviz.grid import Singles
from kdviz.networks.devices import is_out_of_memory
from kdviz.networks.layers import recording
from kdviz.networks.layout import layouts
from kdviz.networks.names import OUTPUT_LAYER
from kdviz.networks.readout import readout
from kdviz.networks.running import evaluating, run


@dataclass(frozen=True, eq=False)
class BatchOutputs:
    """One batch's outputs, on the CPU.

    log_probabilities: images × classes. A network with no classes has no columns.
    features: by layer, images × width. A layer that gave none is left out. A network with no
        classes also has `OUTPUT_LAYER`, whether or not that was asked for.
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
    for whole in batches:
        pending = [whole]
        while pending:
            batch = pending.pop(0)
            try:
                outputs = _outputs(model, batch, layers)
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                pending[:0] = batch.chunk(2)
            else:
                yield outputs


def _outputs(model: nn.Module, batch: Tensor, layers: Mapping[str, bool]) -> BatchOutputs:
    reading = readout(model, batch)
    layers = layers if reading.has_classes else {OUTPUT_LAYER: False, **layers}
    laid_out = layouts(model, list(layers), batch[:1])

    def narrowed(layer: str, output: Tensor) -> Tensor:
        return laid_out[layer].narrowed(output.relu() if layers[layer] else output, batch)

    with recording(model, laid_out, narrowed) as latest, evaluating(model), torch.no_grad():
        scores = reading.pick(run(model, batch)).reshape(len(batch), -1)
    features = {layer: rows.cpu().numpy() for layer, rows in latest.items()}
    logs = reading.log_probabilities(scores).cpu().numpy()
    return BatchOutputs(logs, features, reading.independent)
