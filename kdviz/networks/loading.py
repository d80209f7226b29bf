"""From a name and a checkpoint to a network that is whole and takes its input."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from kdviz.errors import KdvizError
from kdviz.networks import huggingface
from kdviz.networks.architectures import build
from kdviz.networks.checkpoints import CheckpointFile, read_checkpoint
from kdviz.networks.epochs import find_series
from kdviz.networks.layers import evaluating, first_tensor, run, trial_batch
from kdviz.networks.matching import class_count, differences, essential, mismatch, nearest
from kdviz.networks.names import ModelName, plain_key
from kdviz.networks.prediction import Prediction

USUAL_SIZES = (224, 32, 28, 64, 96, 112, 128, 160, 192, 227, 240, 256, 288, 299, 384, 448, 512, 518)


def load_network(
    model: ModelName,
    file: CheckpointFile | None,
    part: str | None = None,
    size: int | None = None,
    pretrained: bool = True,
) -> nn.Module:
    """In eval mode and float32 on the CPU. With no file, pretrained or a factory's weights."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(
            0
        )  # a factory with no checkpoint always gives one network
        if model.kind == "hf":
            assert model.path
            file = file or read_checkpoint([*find_series(model.path).files.values()][-1])
            network = huggingface.load(model.path, file)
        elif file is None and model.kind == "kdviz" and pretrained:
            raise KdvizError(f"{model} has no pretrained weights. Name a checkpoint.")
        elif file is None:
            network = build(model, pretrained=pretrained, **_sized(model, size))
        else:
            network = _from_file(model, file, part, size)
    return network.float().cpu().eval()


def _from_file(
    model: ModelName, file: CheckpointFile, part: str | None, size: int | None
) -> nn.Module:
    complaints = []
    for options in _variants(model, size):
        network = build(model, **options)
        wanted = essential(network.state_dict())
        saved = nearest(file, part, wanted)
        if classes := class_count(saved, wanted):
            network = build(model, classes, **options)
            wanted = essential(network.state_dict())
        if not (faults := differences(saved, wanted)):
            state = network.state_dict()
            network.load_state_dict({key: saved.get(plain_key(key), t) for key, t in state.items()})
            return network
        complaints.append(faults)
    raise mismatch(file, str(model), min(complaints, key=len))


def _variants(model: ModelName, size: int | None) -> Iterator[dict[str, Any]]:
    if sized := _sized(model, size):
        yield sized
    if size and model.kind == "torchvision" and model.name.startswith("vit_"):
        yield {"image_size": size}
    yield {}
    if model.kind == "torchvision" and model.name in ("googlenet", "inception_v3"):
        yield {"aux_logits": False}


def _sized(model: ModelName, size: int | None) -> dict[str, Any]:
    """Some networks are built for one input size, and take another as an option."""
    if size and model.kind == "kdviz":
        return {"size": size}
    if size and model.kind == "timm":
        import timm

        config = timm.get_pretrained_cfg(model.name.partition(".")[0])
        if config and config.fixed_input_size and config.input_size[-1] != size:
            return {"img_size": size}
    return {}


def logits(network: nn.Module, image: torch.Tensor) -> torch.Tensor:
    """The network's outputs for a batch of one, as a vector."""
    with evaluating(network), torch.no_grad():
        output = first_tensor(run(network, image))
    if output is None or (output.ndim > 1 and len(output) != 1):
        # A fixed pool followed by `view(-1, n)` turns a large image into many rows.
        raise KdvizError(f"The network does not give one row of outputs at {image.shape[-1]} px.")
    return output.flatten()


def working_size(network: nn.Module, channels: int) -> int | None:
    """The first of the usual input sizes that the network takes."""
    for size in USUAL_SIZES:
        try:
            logits(network, trial_batch(channels, size))
        except KdvizError:
            continue
        return size
    return None


def count_outputs(network: nn.Module, channels: int, size: int) -> int:
    """Also the check that the network takes this input, which names the size to use if not."""
    try:
        return len(logits(network, trial_batch(channels, size)))
    except KdvizError:
        if working := working_size(network, channels):
            raise KdvizError(
                f"The network cannot take {size} px input. It takes {working} px: "
                f"set its size to {working}."
            ) from None
        raise


def by_class(outputs: torch.Tensor) -> torch.Tensor:
    """Logits along the last axis. A lone one, for yes or no, gets a zero for no before it."""
    return functional.pad(outputs, (1, 0)) if outputs.shape[-1] == 1 else outputs


def probabilities(model: nn.Module, image: torch.Tensor) -> torch.Tensor:
    return by_class(logits(model, image[None])).softmax(dim=0).nan_to_num()


def predict(model: nn.Module, image: torch.Tensor) -> Prediction:
    every = probabilities(model, image)
    probability, output = every.max(dim=0)
    return Prediction(int(output), float(probability), len(every))
