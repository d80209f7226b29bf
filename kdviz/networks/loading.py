"""This module turns a name and a checkpoint into a network that is whole and takes its input."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import nn

from kdviz.data.images import InputSize, size_words
from kdviz.errors import KdvizError, some
from kdviz.networks import huggingface, onnx_files
from kdviz.networks.architectures import build, sized
from kdviz.networks.checkpoints import CheckpointFile, read_checkpoint
from kdviz.networks.devices import moved
from kdviz.networks.epochs import find_series
from kdviz.networks.matching import from_file
from kdviz.networks.names import ONNX, ModelName
from kdviz.networks.prediction import NO_CLASS, Prediction
from kdviz.networks.programs import watchable_or_program
from kdviz.networks.readout import MULTI_LABEL, OPTIONS, declare, float_tensors, readout
from kdviz.networks.running import evaluating, run, trial_batch

USUAL_SIZES = (224, 32, 28, 64, 96, 112, 128, 160, 192, 227, 240, 256, 288, 299, 384, 448, 512, 518)
# Options come from files. These would make a library read other files, or compile code.
FORBIDDEN_OPTIONS = (
    "checkpoint",
    "pretrained",
    "weights",
    "cache_dir",
    "script",
    "export",
    "no_jit",
    "classes",
)


def load_network(
    model: ModelName,
    file: CheckpointFile | None,
    part: str | None = None,
    size: InputSize | None = None,
    options: Mapping[str, Any] | None = None,
    pretrained: bool = True,
    ask: bool = False,
) -> tuple[nn.Module, list[str]]:
    """Load the network in eval mode and float32 on the CPU, with a note of any unused weights.

    With no file, it has pretrained weights or a factory's. `ask` is for a network that is being
    added: what its shapes leave open then raises a ChoiceError.
    """
    own = {key: value for key, value in (options or {}).items() if key not in OPTIONS}
    takes_none = model.kind in ("hf", "kdviz", ONNX)
    if refused := [key for key in own if takes_none or key.startswith(FORBIDDEN_OPTIONS)]:
        raise KdvizError(f"{model} takes no option {some(refused)}.")
    notes: list[str] = []
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # a factory with no checkpoint gives one network
        if model.kind == "hf":
            assert model.path
            file = file or read_checkpoint(find_series(model.path).last)
            network = huggingface.load(model.path, file)
        elif model.kind == ONNX:
            if not (file and onnx_files.is_onnx(file.path)):
                raise KdvizError(f"The model {ONNX} needs a .onnx file as its checkpoint.")
            network = onnx_files.load(file.path)
        elif file is None and model.kind == "kdviz" and pretrained:
            raise KdvizError(f"{model} has no pretrained weights. Name a checkpoint.")
        elif file is None:
            network = build(model, pretrained=pretrained, **sized(model, size) | own)
        else:
            network, notes = from_file(model, file, part, size, options or {}, own, ask)
    problem = getattr(getattr(network, "config", None), "problem_type", None)
    declare(network, **{MULTI_LABEL: problem == "multi_label_classification"})
    declare(network, **{key: value for key, value in (options or {}).items() if key in OPTIONS})
    return moved(watchable_or_program(network), torch.device("cpu")).eval(), notes


def logits(network: nn.Module, image: torch.Tensor) -> torch.Tensor:
    """The network's class scores for a batch of one, as a vector. It may have none."""
    with evaluating(network), torch.no_grad():
        output = run(network, image)
    if not any(t.ndim < 2 or len(t) == 1 for _, t in float_tensors(output)):
        # A fixed pool followed by `view(-1, n)` turns a large image into many rows.
        raise KdvizError(f"The network does not give one row of outputs at {image.shape[-1]} px.")
    reading = readout(network, image)
    return reading.pick(output).flatten()[: None if reading.has_classes else 0]


def sizes_taken(network: nn.Module, channels: int) -> Iterator[int]:
    """Yield those of the usual input sizes that the network takes."""
    for size in USUAL_SIZES:
        with suppress(KdvizError):
            logits(network, trial_batch(channels, size))
            yield size


def count_outputs(network: nn.Module, channels: int, size: InputSize) -> int:
    """Count the network's classes, if any. An input that it cannot take names the size to use."""
    try:
        outputs = len(logits(network, trial_batch(channels, size)))
    except KdvizError:
        if working := next(sizes_taken(network, channels), None):
            raise KdvizError(
                f"The network cannot take {size_words(size)} input. It takes {working} px: "
                f"set its size to {working}."
            ) from None
        raise
    return 2 if outputs == 1 else outputs  # a lone output tells yes from no


def probabilities(model: nn.Module, image: torch.Tensor) -> torch.Tensor:
    outputs = logits(model, image[None])
    return readout(model, image[None]).log_probabilities(outputs).exp().nan_to_num()


def predict(model: nn.Module, image: torch.Tensor) -> Prediction:
    if not len(every := probabilities(model, image)):
        return NO_CLASS
    probability, output = every.max(dim=0)
    return Prediction(int(output), float(probability), len(every))
