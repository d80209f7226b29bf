"""This module tells, without reading tensors, which files a checkpoint has and if each is whole."""

import json
import re
import zipfile
from pathlib import Path

from kdviz.files.limits import MB, TEXT_MB
from kdviz.networks.onnx_files import is_onnx, weight_files

SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.\w+$)")
ZIP = b"PK\x03\x04"


def shards(path: Path) -> list[Path]:
    """List the files of the checkpoint that this one is part of. Most checkpoints are one file."""
    if is_onnx(path):
        return [path, *(weight_files(path) or ())]
    if not ((shard := SHARD.search(path.name)) and int(shard[2])):
        return [path]
    names = (SHARD.sub(f"-{n:05}-of-{shard[2]}", path.name) for n in range(1, int(shard[2]) + 1))
    return [path.with_name(name) for name in names]


def is_whole(path: Path) -> bool:
    """Tell whether a file is written to its end. PyTorch's old format has no length, and passes."""
    if is_onnx(path):
        return weight_files(path) is not None
    try:
        with path.open("rb") as file:
            start = file.read(8)
            if path.suffix.lower() != ".safetensors":
                return len(start) > len(ZIP) and (
                    not start.startswith(ZIP) or zipfile.is_zipfile(file)
                )
            length = int.from_bytes(start, "little")
            header = json.loads(file.read(min(length, TEXT_MB * MB)))
        ends = [
            entry["data_offsets"][1] for name, entry in header.items() if name != "__metadata__"
        ]
        return bool(path.stat().st_size >= len(start) + length + max(ends, default=0))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def cut_short(path: Path) -> str:
    return (
        f"Cannot read {path} as a checkpoint: it is cut short, still being written, or another "
        "kind of file. Copy or save it again."
    )
