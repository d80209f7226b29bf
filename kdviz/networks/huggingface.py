"""Hugging Face image networks from a folder, through the `huggingface` extra."""

import re
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor, nn

from kdviz.errors import KdvizError
from kdviz.files.access import read_json
from kdviz.networks.checkpoints import CheckpointFile
from kdviz.networks.matching import mismatch

RUN_AS_SAVED = re.compile(r"(?!Auto)[A-Z]\w+(Model|WithProjection|Backbone|ImageClassification\w*)")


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
    """Load a classifier, a backbone, or the image tower of a model such as CLIP.

    Only classes that ship with transformers are built, never code that the folder names.
    """
    transformers = transformers_for(f"The Hugging Face model {folder}")
    values = read_json(folder / "config.json")
    try:
        config = transformers.CONFIG_MAPPING[values["model_type"]].from_dict(values)
        kind = _class_for(transformers, config, any("classifier" in key for key in file.tensors))
    except KeyError:
        kind = None
    is_tower = hasattr(kind, "get_image_features") and hasattr(kind, "get_text_features")
    if kind is None or not (is_tower or kind.main_input_name == "pixel_values"):
        raise KdvizError(f"{folder} holds no image network that transformers knows.")
    if hasattr(config, "mask_ratio"):  # a masked autoencoder would drop patches at random
        config.mask_ratio = 0.0
    saved_as = str(config.architectures)
    # Its own loader, because key names on disk differ from those in memory.
    network, outcome = kind.from_pretrained(
        None,
        config=config,
        state_dict={key: tensor.clone() for key, tensor in file.tensors.items()},
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    missing = set(outcome["missing_keys"])
    if missing and all(key.startswith("pooler.") for key in missing):  # it was never trained
        network.pooler, missing = None, set()
    has_class_token = hasattr(getattr(network, "embeddings", None), "cls_token")
    if has_class_token and kind.__name__.endswith("Model") and not getattr(network, "pooler", None):
        network.register_forward_hook(_with_class_token)
    # What only pretraining used, such as a decoder, is no part of the backbone.
    is_pretraining = re.search("PreTraining|MaskedImageModeling", saved_as)
    unused = () if is_pretraining else outcome["unexpected_keys"]
    if is_tower:
        vars(network)["forward"] = network.get_image_features
    faults = [
        *(f"the shapes of {entry[0]} differ" for entry in sorted(outcome["mismatched_keys"])),
        *(f"the file lacks {key}" for key in sorted(missing)),
        *(f"the network lacks {key}" for key in sorted(unused)),
    ]
    if faults:
        raise mismatch(file, f"hf:{folder}", faults)
    assert isinstance(network, nn.Module)
    return network


def _class_for(transformers: Any, config: Any, has_classifier: bool) -> Any:
    """The class that the weights were saved from, or else the usual one for the configuration."""
    name = (config.architectures or [""])[0]
    if RUN_AS_SAVED.fullmatch(name) and hasattr(transformers, name):
        return getattr(transformers, name)
    mappings = (transformers.MODEL_MAPPING, transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING)
    kinds = mappings[has_classifier][type(config)]
    return kinds[0] if isinstance(kinds, tuple) else kinds


def _with_class_token(_: nn.Module, __: object, output: Any) -> dict[str, Tensor]:
    """A vision transformer with no pooler has its class token as its feature."""
    pooled = output.get("pooler_output")
    return {"pooler_output": output["last_hidden_state"][:, 0] if pooled is None else pooled}
