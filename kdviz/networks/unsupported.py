"""Files that hold a network which kdviz cannot measure, each named with its remedy."""

import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kdviz.errors import KdvizError

SAVE_WEIGHTS = (
    'Save the PyTorch model\'s weights instead: torch.save(model.state_dict(), "weights.pt")'
)
BY_SUFFIX = {
    ".onnx": "an ONNX model",
    ".pt2": "an exported program of torch.export",
    ".pte": "an ExecuTorch program",
    ".tflite": "a TensorFlow Lite model",
    ".engine": "a TensorRT engine",
    ".mlmodel": "a Core ML model",
    ".h5": "a Keras model",
    ".keras": "a Keras model",
}
BY_MEMBER = {  # of a zip archive
    "constants.pkl": "a TorchScript program",
    "archive_format": BY_SUFFIX[".pt2"],
    "serialized_exported_program.json": BY_SUFFIX[".pt2"],
}


def refuse_programs(path: Path) -> None:
    kind = BY_SUFFIX.get(path.suffix.lower())
    with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        members = {name.rpartition("/")[2] for name in archive.namelist()}
        kind = next((words for member, words in BY_MEMBER.items() if member in members), kind)
    if kind:
        raise KdvizError(
            f"{path} is {kind}. kdviz needs a network's layers and their gradients, and runs no "
            f"program from a file. {SAVE_WEIGHTS}"
        )


def converted_to_int8(path: Path) -> KdvizError:
    return KdvizError(
        f"{path} holds a network that was converted to int8, through which no gradient flows. "
        "Give kdviz the checkpoint from before `convert`, quantisation-aware or not."
    )


def refuse_adapters(path: Path, keys: Iterable[str]) -> None:
    """For a file that fits no network."""
    if any("lora_" in key for key in keys):
        raise KdvizError(
            f"{path} holds a LoRA adapter, which is no network by itself. Merge it into its base "
            'model, and save that: model.merge_and_unload().save_pretrained("merged")'
        )
