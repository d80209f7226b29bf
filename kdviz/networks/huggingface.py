"""Hugging Face image classifiers from a folder, through the `huggingface` extra."""

import json
from pathlib import Path
from typing import Any

from torch import nn

from kdviz.errors import KdvizError
from kdviz.files.access import read_text
from kdviz.networks.checkpoints import CheckpointFile
from kdviz.networks.matching import mismatch


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise KdvizError(f"{path} is not a valid JSON object: {error}.") from None


def load(folder: Path, file: CheckpointFile) -> nn.Module:
    """Only classes that ship with transformers are built, never code that the folder names."""
    try:
        import transformers
    except ImportError:
        raise KdvizError(
            f"{folder} is a Hugging Face model, which needs the transformers package. "
            'In kdviz\'s folder, run: pip install ".[huggingface]"'
        ) from None

    values = read_json(folder / "config.json")
    try:
        config = transformers.CONFIG_MAPPING[values["model_type"]].from_dict(values)
        kinds = transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING[type(config)]
    except KeyError:
        raise KdvizError(f"{folder} holds no image classifier that transformers knows.") from None
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    kind = next((k for k in kinds if k.__name__ in (config.architectures or ())), kinds[0])
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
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
