"""This module reads the tensors of any trainer's checkpoint, and runs no code from it."""

import pickle
import re
import warnings
import zipfile
from argparse import Namespace
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from kdviz.errors import KdvizError, some, suggest
from kdviz.files.access import read_json
from kdviz.files.limits import require_checkpoint_size
from kdviz.networks import unsupported
from kdviz.networks.names import plain_key
from kdviz.networks.onnx_files import is_onnx
from kdviz.networks.shards import cut_short, shards

State = dict[str, torch.Tensor]

DEEPEST_PART = 5
NOT_WEIGHTS = re.compile(
    r"optim(?!i[sz]ed|al|um)|sched|scaler|callbacks|loops|hyper_parameters|message_hub|rng"
)
SETTINGS = ("args", "opt", "hyper_parameters", "config")
CLASS_NAMES = re.compile(r"class_to_idx|idx_to_class|classes|(class|label)_names|id2label|label2id")


@dataclass(frozen=True)
class CheckpointFile:
    """A checkpoint's content. `tensors` has the file's nested keys joined by dots.

    `settings` are the trainer's notes. `modules` names every module that was saved, also those with
    no weights, where `state_dict()` recorded them and the format keeps that record.
    """

    path: Path
    tensors: State
    settings: dict[str, Any]
    modules: frozenset[str] = frozenset()

    @property
    def top(self) -> str:
        """This names the part whose keys have no prefix, and no module of the network."""
        return "." if any(_short(key).startswith("top.") for key in self.tensors) else "top"

    def parts(self, wanted: str | None = None) -> dict[str, State]:
        """Group the tensors in every way that could give a network, by their keys' prefix.

        `wanted` is a group's whole name or, if none has that, some words of it.
        """
        groups: dict[str, State] = defaultdict(dict)
        top = self.top
        for key, tensor in self.tensors.items():
            words = key.split(".")
            for depth in range(min(len(words), DEEPEST_PART + 1)):
                groups[".".join(words[:depth]) or top][".".join(words[depth:])] = tensor
        names = list(groups)
        if wanted is not None:
            words_wanted = f"{plain_key(wanted).strip('.')}."
            starts = (words_wanted, f"state_dict.{words_wanted}")
            names = [name for name in groups if f"{name}.".startswith(starts)] or [
                name for name in groups if f".{_short(words_wanted)}" in f".{name}."
            ]
        if wanted is not None and not names:
            offered = dict.fromkeys(_short(name) for name in groups if _short(name).count(".") < 2)
            raise KdvizError(f"{self.path} has no part {wanted!r}. {suggest(wanted, offered)}")
        parts: dict[str, State] = defaultdict(dict)
        for name in names:
            parts[_short(name)] |= groups[name]
        return dict(parts)

    @property
    def all_settings(self) -> dict[str, Any]:
        """The settings, overruled by those that timm's hub format keeps in `pretrained_cfg`."""
        return self.settings | (self.settings.get("pretrained_cfg") or {})

    @property
    def is_from_timm(self) -> bool:
        """It is true of a file that timm's training script or its hub format wrote."""
        return {"arch", "model"} <= self.settings.keys() or "pretrained_cfg" in self.settings


def _short(name: str) -> str:
    return name.removeprefix("state_dict.")


def read_checkpoint(path: Path) -> CheckpointFile:
    """Read a checkpoint with all its shards, and timm's `config.json` if that lies beside it."""
    if is_onnx(path):  # its weights stay in its graph
        return CheckpointFile(path, {}, {})
    first, *others = map(_read_file, shards(path))
    tensors = first.tensors | {key: t for other in others for key, t in other.tensors.items()}
    config = path.with_name("config.json")
    is_timms = config.is_file() and b'"pretrained_cfg"' in config.read_bytes()
    settings = first.settings | (read_json(config) if is_timms else {})
    return CheckpointFile(path, tensors, settings, first.modules)


def _read_file(path: Path) -> CheckpointFile:
    if not path.is_file():
        raise KdvizError(f"There is no checkpoint at {path}. Check the path.")
    require_checkpoint_size(path, _unpacked_size(path))
    unsupported.refuse_programs(path)
    objects: list[str] = []
    try:
        if path.suffix.lower() == ".safetensors":
            with safe_open(path, "pt") as file:
                content: object = (file.metadata() or {}) | load_file(path)
        else:
            content = _unpickle(path, objects)
    except Exception as error:  # damaged bytes can fail anywhere in a reader
        if isinstance(error, pickle.UnpicklingError):
            objects[:] = re.findall(r"GLOBAL (\S+)", str(error)) or objects
        if not objects:
            raise KdvizError(cut_short(path)) from None
        content = None
    tensors = dict(_tensors(content, ""))
    if any(tensor.is_quantized or "_packed_params" in key for key, tensor in tensors.items()):
        raise unsupported.converted_to_int8(path)
    if not tensors:
        held = f"only as part of Python objects ({some(objects, 3)})" if objects else "nowhere"
        raise KdvizError(
            f"{path} holds weights {held}, and kdviz runs no code from a checkpoint. Where the "
            'model is defined, save it with: torch.save(model.state_dict(), "weights.pt")'
        )
    assert isinstance(content, Mapping)
    return CheckpointFile(path, tensors, _settings(content), frozenset(_modules(content, "")))


def _settings(content: Mapping[Any, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in content.items() if isinstance(value, str)}
    for key in SETTINGS:
        noted = vars(content[key]) if isinstance(content.get(key), Namespace) else content.get(key)
        settings |= noted if isinstance(noted, dict) else {}
    meta = content.get("meta")  # OpenMMLab's
    for holder in (meta, meta.get("dataset_meta")) if isinstance(meta, dict) else ():
        for key in ("classes", "CLASSES"):
            if isinstance(holder, dict) and key in holder:
                settings["classes"] = holder[key]
    return settings | {
        key: value
        for key, value in content.items()
        if CLASS_NAMES.fullmatch(str(key)) and isinstance(value, list | tuple | dict)
    }


def _unpacked_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, OSError):
        return path.stat().st_size


def _tensors(content: object, prefix: str) -> Iterator[tuple[str, torch.Tensor]]:
    for key, value in content.items() if isinstance(content, Mapping) else ():
        if isinstance(value, torch.Tensor) and isinstance(key, str):
            yield plain_key(prefix + key), value
        elif isinstance(key, str) and key.endswith("_packed_params"):  # a tuple, of int8 weights
            yield prefix + key, torch.empty(0)
        elif (
            isinstance(key, str)
            and not NOT_WEIGHTS.search(key)
            and prefix.count(".") < DEEPEST_PART
        ):
            yield from _tensors(value, f"{prefix}{key}.")


def _modules(content: Mapping[Any, Any], prefix: str) -> Iterator[str]:
    if isinstance(record := getattr(content, "_metadata", None), dict):
        yield from (plain_key(f"{prefix}{name}") for name in record)
    for key, value in content.items() if prefix.count(".") < DEEPEST_PART else ():
        if isinstance(value, Mapping):
            yield from _modules(value, f"{prefix}{key}.")


def _unpickle(path: Path, objects: list[str]) -> object:
    """Use PyTorch's restricted loader, with stand-ins for the objects beside the weights.

    The names of those objects are left in `objects`.
    """
    zipped = zipfile.is_zipfile(path)
    known = torch.serialization.get_safe_globals()
    with (
        warnings.catch_warnings(action="ignore"),
        torch.serialization.safe_globals([item for item in _plain_data() if item not in known]),
    ):
        if zipped:
            objects += sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path))
        with torch.serialization.safe_globals([(_StandIn, name) for name in objects]):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=zipped)


class _StandIn:
    """This replaces any class with the one type that the loader lets take items and state."""

    def __new__(cls, *_: object, **__: object) -> Any:
        return OrderedDict()


def _plain_data() -> list[Any]:
    """List Namespace, and NumPy's scalars and arrays under their NumPy 1 and NumPy 2 names."""
    makers: list[Any] = [np.float64(0).__reduce__()[0], np.empty(0).__reduce__()[0]]
    named = [
        (m, f"numpy.{core}.multiarray.{m.__name__}") for m in makers for core in ("core", "_core")
    ]
    dtypes = {type(np.dtype(code)) for code in "?bhilqBHILQefdSU"}
    return [Namespace, np.dtype, np.ndarray, *dtypes, *named]
