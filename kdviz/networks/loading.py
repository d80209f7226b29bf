"""From a name and a checkpoint to a network that is whole and takes its input."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import nn

from kdviz.data.images import InputSize, sides, size_words
from kdviz.errors import KdvizError, some
from kdviz.networks import huggingface, onnx_files, surgery
from kdviz.networks.architectures import build
from kdviz.networks.checkpoints import CheckpointFile, read_checkpoint
from kdviz.networks.epochs import find_series
from kdviz.networks.matching import class_count, differences, essential, mismatch, nearest
from kdviz.networks.moving import moved
from kdviz.networks.names import ONNX, WITH_AUXILIARY_HEADS, ModelName, plain_key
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
) -> tuple[nn.Module, list[str]]:
    """In eval mode and float32 on the CPU, and a sentence for each thing that had to be assumed.

    With no file, it has pretrained weights or a factory's.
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
            file = file or read_checkpoint([*find_series(model.path).files.values()][-1])
            network = huggingface.load(model.path, file)
        elif model.kind == ONNX:
            if not (file and onnx_files.is_onnx(file.path)):
                raise KdvizError(f"The model {ONNX} needs a .onnx file as its checkpoint.")
            network = onnx_files.load(file.path)
        elif file is None and model.kind == "kdviz" and pretrained:
            raise KdvizError(f"{model} has no pretrained weights. Name a checkpoint.")
        elif file is None:
            network = build(model, pretrained=pretrained, **_sized(model, size) | own)
        else:
            network, notes = _from_file(model, file, part, size, own)
    problem = getattr(getattr(network, "config", None), "problem_type", None)
    declare(network, **{MULTI_LABEL: problem == "multi_label_classification"})
    declare(network, **{key: value for key, value in (options or {}).items() if key in OPTIONS})
    return moved(watchable_or_program(network), torch.device("cpu")).eval(), notes


def _from_file(
    model: ModelName,
    file: CheckpointFile,
    part: str | None,
    size: InputSize | None,
    own: dict[str, Any],
) -> tuple[nn.Module, list[str]]:
    complaints = []
    for options in (variant | own for variant in _variants(model, size)):
        network, notes = build(model, **options), []
        wanted = essential(network.state_dict())
        saved = nearest(file, part, wanted)
        if classes := class_count(saved, wanted):
            network = build(model, classes, **options)
        faults = differences(saved, essential(network.state_dict()))
        if faults and model.kind in ("timm", "torchvision"):
            notes = surgery.adapt(network, saved)
            faults = faults if differences(saved, essential(network.state_dict())) else []
        if not faults:
            state = network.state_dict()
            loaded = {key: saved.get(plain_key(key), tensor) for key, tensor in state.items()}
            state.update(loaded)  # the dict's own metadata tells modules their versions
            network.load_state_dict(state)
            return network, notes
        complaints.append(faults)
    raise mismatch(file, str(model), min(complaints, key=len))


def _variants(model: ModelName, size: InputSize | None) -> Iterator[dict[str, Any]]:
    if sized := _sized(model, size):
        yield sized
    if isinstance(size, int) and model.kind == "torchvision" and model.name.startswith("vit_"):
        yield {"image_size": size}
    yield {}
    if model.kind == "torchvision" and model.name in WITH_AUXILIARY_HEADS:
        yield {"aux_logits": False}


def _sized(model: ModelName, size: InputSize | None) -> dict[str, Any]:
    """Some networks are built for one input size, and take another as an option."""
    if size and model.kind == "kdviz":
        return {"size": size}
    if size and model.kind == "timm":
        import timm

        config = timm.get_pretrained_cfg(model.name.partition(".")[0])
        if config and config.fixed_input_size and config.input_size[1:] != sides(size):
            return {"img_size": size}
    return {}


def logits(network: nn.Module, image: torch.Tensor) -> torch.Tensor:
    """The network's class scores for a batch of one, as a vector. It may have none."""
    with evaluating(network), torch.no_grad():
        output = run(network, image)
    if not any(t.ndim < 2 or len(t) == 1 for _, t in float_tensors(output)):
        # A fixed pool followed by `view(-1, n)` turns a large image into many rows.
        raise KdvizError(f"The network does not give one row of outputs at {image.shape[-1]} px.")
    reading = readout(network, image)
    return reading.pick(output).flatten()[: None if reading.has_classes else 0]


def working_size(network: nn.Module, channels: int) -> int | None:
    """The first of the usual input sizes that the network takes."""
    for size in USUAL_SIZES:
        with suppress(KdvizError):
            logits(network, trial_batch(channels, size))
            return size
    return None


def count_outputs(network: nn.Module, channels: int, size: InputSize) -> int:
    """Count the network's classes, if any. An input that it cannot take names the size to use."""
    try:
        return len(logits(network, trial_batch(channels, size)))
    except KdvizError:
        if working := working_size(network, channels):
            raise KdvizError(
                f"The network cannot take {size_words(size)} input. It takes {working} px: "
                f"set its size to {working}."
            ) from None
        raise


def probabilities(model: nn.Module, image: torch.Tensor) -> torch.Tensor:
    outputs = logits(model, image[None])
    return readout(model, image[None]).log_probabilities(outputs).exp().nan_to_num()


def predict(model: nn.Module, image: torch.Tensor) -> Prediction:
    if not len(every := probabilities(model, image)):
        return NO_CLASS
    probability, output = every.max(dim=0)
    return Prediction(int(output), float(probability), len(every))
