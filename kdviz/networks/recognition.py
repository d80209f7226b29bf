"""Telling a checkpoint's architecture from what the file says and what its shapes show."""

import hashlib
from collections.abc import Iterable

from kdviz.errors import ChoiceError, KdvizError
from kdviz.networks.checkpoints import CheckpointFile, State
from kdviz.networks.index import by_signature
from kdviz.networks.matching import choose_part, readings
from kdviz.networks.names import ModelName
from kdviz.networks.surgery import unaltered
from kdviz.networks.unsupported import refuse_adapters

NAMING_KEYS = ("arch", "architecture", "model", "model_name")
SIZE_BOUND = ("pos_embed", "pos_embedding")


def signature(state: State) -> str:
    """A digest of keys and shapes that leaves out the class count and a ViT's input size."""
    shapes = [(k, () if k.endswith(SIZE_BOUND) else tuple(t.shape[1:])) for k, t in state.items()]
    return hashlib.sha256(repr(sorted(shapes)).encode()).hexdigest()[:12]


def _fitting(states: Iterable[tuple[str, State]]) -> dict[str, list[str]]:
    """By part, the architectures that have its shapes."""
    fits = ((name, by_signature().get(signature(state))) for name, state in states)
    return {name: models for name, models in fits if models}


def recognise(file: CheckpointFile, part: str | None) -> tuple[ModelName, list[str]]:
    """The architecture, and the others that have the same shapes and were not ruled out."""
    if (
        config := file.path.with_name("config.json")
    ).is_file() and b'"model_type"' in config.read_bytes():
        return ModelName("hf", "", config.parent), []
    said = [value for key in NAMING_KEYS if isinstance(value := file.settings.get(key), str)]
    if own := next((name for name in said if name.startswith("kdviz:")), None):
        return ModelName.parse(own), []
    if "pretrained_cfg" in file.settings and said:
        return ModelName("timm", said[0]), []
    fitting = _fitting(readings(file, part))
    if not fitting:
        import timm

        if named := next(filter(timm.is_model, said), None):  # newer than the index, or altered
            return ModelName("timm", named), []
        fitting = _fitting(
            (n, plain) for n, state in readings(file, part) for plain in unaltered(state)
        )
    if not fitting:
        refuse_adapters(file.path, file.tensors)
        raise KdvizError(
            f"The shapes in {file.path} fit no torchvision or timm classifier. For a class "
            "of your own or a pruned network, write a function that returns it, and name "
            "FILE.py:FUNCTION as the model."
        )
    models = fitting[choose_part(file, list(fitting))]
    libraries = ("timm", "torchvision") if "arch" in file.settings else ("torchvision", "timm")
    for name in (f"{library}:{name}" for name in said for library in libraries):
        if name.partition(".")[0] in models:
            return ModelName.parse(name), []
    # timm has a twin, and some rare variants, of most of torchvision's networks.
    likely = [name for name in models if name.startswith("torchvision:")] or models
    if len(likely) > 1:
        raise ChoiceError(f"The shapes in {file.path} fit several architectures.", "model", models)
    return ModelName.parse(likely[0]), [name for name in models if name != likely[0]]
