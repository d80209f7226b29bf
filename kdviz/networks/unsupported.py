"""Files that kdviz does not load itself, each named with a way to judge that same file."""

import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from kdviz.errors import KdvizError

TORCHSCRIPT, EXPORTED = "a TorchScript program", "an exported program of torch.export"
LOADERS = {TORCHSCRIPT: "torch.jit.load({!r}, 'cpu')", EXPORTED: "torch.export.load({!r}).module()"}
BY_SUFFIX = {  # what the file is, and what runs it
    ".pt2": (EXPORTED, "PyTorch"),
    ".pte": ("an ExecuTorch program", "ExecuTorch"),
    ".ort": ("a model in ONNX Runtime's own format", "ONNX Runtime"),
    ".tflite": ("a TensorFlow Lite model", "LiteRT"),
    ".engine": ("a TensorRT engine", "TensorRT"),
    ".plan": ("a TensorRT engine", "TensorRT"),
    ".mlmodel": ("a Core ML model", "coremltools"),
    ".mlpackage": ("a Core ML model", "coremltools"),
    ".pb": ("a TensorFlow model", "TensorFlow"),
    ".h5": ("a Keras model", "Keras"),
    ".keras": ("a Keras model", "Keras"),
}
BY_MEMBER = {  # of a zip archive
    "constants.pkl": TORCHSCRIPT,
    "archive_format": EXPORTED,
    "serialized_exported_program.json": EXPORTED,
}
IN_ITS_PLACE = "Give load.py:net in place of the file. It then has outputs, and no maps."


def refuse_programs(path: Path) -> None:
    """Stop at an exported network. Loading one can run code, so that takes a factory."""
    kind, runtime = BY_SUFFIX.get(path.suffix.lower(), ("", "PyTorch"))
    with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        members = {name.rpartition("/")[2] for name in archive.namelist()}
        kind = next((words for member, words in BY_MEMBER.items() if member in members), kind)
    if kind in LOADERS:
        raise KdvizError(
            f"{path} is {kind}, and loading one can run code. If you trust it, write load.py:\n\n"
            f"import torch\ndef net(): return {LOADERS[kind].format(str(path.resolve()))}\n\n"
            + IN_ITS_PLACE
        )
    if kind:
        raise KdvizError(
            f"{path} is {kind}, which kdviz does not run. {factory_advice(path, runtime)}"
        )


def factory_advice(path: Path, runtime: str) -> str:
    return (
        f"To judge this file, write load.py with a function net() that loads {path.name} in "
        f"{runtime}, and returns a function from a tensor of images, N × C × H × W, to their class "
        f"scores. {IN_ITS_PLACE}"
    )


def converted_to_int8(path: Path) -> KdvizError:
    return KdvizError(
        f"{path} holds a network that was converted to int8, and does not say how it is built. To "
        "judge this file, write load.py with a function net() that builds, prepares and converts "
        f"the network as before, loads {path.name} into it and returns it. {IN_ITS_PLACE}"
    )


def refuse_adapters(path: Path, keys: Collection[str]) -> None:
    """Name what training added to a file that fits no network: an adapter, or quantisers."""
    if any(key.endswith("fake_quant_enabled") for key in keys):
        raise KdvizError(
            f"{path} comes from quantisation-aware training, and does not say how it rounds. Its "
            "float weights would predict otherwise. Write a function that builds the network, "
            "fuses it and calls prepare_qat as training did, and name it as FILE.py:FUNCTION."
        )
    if any("lora_" in key for key in keys):
        raise KdvizError(
            f"{path} holds a LoRA adapter, which is no network by itself. Merge it into its base "
            'model, and save that: model.merge_and_unload().save_pretrained("merged")'
        )
