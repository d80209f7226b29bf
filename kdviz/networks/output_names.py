"""The names that a network's own files, or the library of its weights, give its outputs."""

from pathlib import Path

from torch import nn

from kdviz.data.classes import imagenet_names
from kdviz.data.name_lists import in_order
from kdviz.files.access import read_text
from kdviz.networks.checkpoints import CheckpointFile
from kdviz.networks.names import ModelName

KEYS = (
    "class_to_idx",
    "idx_to_class",
    "id2label",
    "label2id",
    "label_names",
    "class_names",
    "classes",
)


def own_names(
    model: ModelName, network: nn.Module, file: CheckpointFile | None, outputs: int
) -> tuple[str, ...] | None:
    """The first list that has a name for each output."""
    settings = file.all_settings if file else {}
    lists = [getattr(getattr(network, "config", None), "id2label", None)]
    lists += [*map(settings.get, KEYS), file and _class_map(file)]
    if file is None and model.kind in ("timm", "torchvision"):
        lists.append(_pretrained(model, network))
    named = (names for names in map(in_order, lists) if names and names[0] != "LABEL_0")
    return next((names for names in named if len(names) == outputs), None)


def _class_map(file: CheckpointFile) -> list[str] | None:
    """timm notes the path of its class map as it was typed, from a folder above its output."""
    noted = Path(str(file.settings.get("class_map") or ""))
    places = [folder / noted for folder in (*file.path.absolute().parents, Path())]
    for path in (file.path.parent / noted.name, *places) if noted.suffix == ".txt" else ():
        if path.is_file():
            return [line.strip() for line in read_text(path).strip().splitlines()]
    return None


def _pretrained(model: ModelName, network: nn.Module) -> object:
    from timm.data import infer_imagenet_subset

    if model.kind == "torchvision":
        return imagenet_names()
    if named := getattr(network, "pretrained_cfg", {}).get("label_names"):
        return named
    subset = infer_imagenet_subset(network)
    return subset and imagenet_names(subset)
