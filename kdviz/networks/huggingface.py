"""Hugging Face image classifiers from a folder, through the `huggingface` extra."""

from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor, nn

from kdviz.errors import KdvizError
from kdviz.files.access import read_json
from kdviz.networks.checkpoints import CheckpointFile
from kdviz.networks.matching import mismatch


def transformers_for(purpose: str) -> Any:
    """The package, with its progress bars and advice off."""
    try:
        import transformers
    except ImportError:
        raise KdvizError(
            f"{purpose} needs the transformers package. "
            'In kdviz\'s folder, run: pip install ".[huggingface]"'
        ) from None
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return transformers


def processed(folder: Path, pictures: list[Image.Image]) -> Tensor | None:
    """What the folder's own image processor makes of these, if it has one."""
    if not (folder / "preprocessor_config.json").is_file():
        return None
    transformers = transformers_for(f"The Hugging Face model {folder}")
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
        pixels: Tensor = processor(pictures, return_tensors="pt")["pixel_values"]
    except Exception as error:  # each processor has errors of its own
        raise KdvizError(
            f"Cannot run the image processor in {folder}: {error} Set size, channels, mean "
            "and std instead."
        ) from None
    return pixels


def load(folder: Path, file: CheckpointFile) -> nn.Module:
    """Only classes that ship with transformers are built, never code that the folder names."""
    transformers = transformers_for(f"The Hugging Face model {folder}")
    values = read_json(folder / "config.json")
    try:
        config = transformers.CONFIG_MAPPING[values["model_type"]].from_dict(values)
        kinds = transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING[type(config)]
    except KeyError:
        raise KdvizError(f"{folder} holds no image classifier that transformers knows.") from None
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    kind = next((k for k in kinds if k.__name__ in (config.architectures or ())), kinds[0])
    # Its own loader, because key names on disk differ from those in memory.
    network, outcome = kind.from_pretrained(
        None,
        config=config,
        state_dict={key: tensor.clone() for key, tensor in file.tensors.items()},
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    faults = [
        *(f"the shapes of {entry[0]} differ" for entry in sorted(outcome["mismatched_keys"])),
        *(f"the file lacks {key}" for key in sorted(outcome["missing_keys"])),
        *(f"the network lacks {key}" for key in sorted(outcome["unexpected_keys"])),
    ]
    if faults:
        raise mismatch(file, f"hf:{folder}", faults)
    assert isinstance(network, nn.Module)
    return network
