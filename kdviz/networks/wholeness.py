"""Whether a checkpoint's file is written to its end, told without reading its tensors."""

import json
import zipfile
from pathlib import Path

from kdviz.files.limits import MB, TEXT_MB
from kdviz.networks.onnx_files import is_onnx, weight_files

ZIP = b"PK\x03\x04"


def is_whole(path: Path) -> bool:
    """PyTorch's old format has no length to check, and passes. So does any other kind of file."""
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
