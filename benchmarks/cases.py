"""The cases in `references/`: a network, a picture, and the published schedule's map of it."""

import json
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision

from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise, open_picture
from kdviz.grid import Floats
from kdviz.networks.inspection import inspect_network
from kdviz.networks.names import ModelName

REFERENCES = Path(__file__).with_name("references")
Subject = tuple[torch.nn.Module, torch.Tensor, str]


@dataclass(frozen=True)
class Case:
    """Paths in `record` are relative to `references/`. `runs` marks a map that kdviz made."""

    path: Path
    record: dict[str, Any]

    @property
    def entropy(self) -> Floats:
        return np.array(self.record["entropy"])

    @property
    def grain(self) -> float:
        return float(self.record.get("grain", 0))

    @property
    def name(self) -> str:
        return self.path.relative_to(REFERENCES).with_suffix("").as_posix()

    def load(self) -> Subject:
        """The first three arguments of `entropy_map`."""
        picture, name = open_picture(REFERENCES / self.record["image"]), self.record["model"]
        if self.record.get("untrained") or name.startswith("transformers:"):
            image = normalise(picture, self.record["size"], IMAGENET_MEAN, IMAGENET_STD)
            return _built(name), torch.from_numpy(image), self.record["layer"]
        weights = self.record.get("weights")
        network, inspection = inspect_network(
            ModelName.parse(name),
            REFERENCES / weights if weights else None,
            size=self.record["size"],
        )
        return network, torch.from_numpy(inspection.input.for_maps(picture)), self.record["layer"]


def _built(name: str) -> torch.nn.Module:
    """A torchvision network as seed 0 initialises it, or a Hugging Face backbone."""
    library, _, model = name.partition(":")
    torch.manual_seed(0)
    network: torch.nn.Module = (
        torchvision.models.get_model(model) if library == "torchvision" else backbone(model)
    )
    return network.eval()


def backbone(name: str) -> torch.nn.Module:
    """A Hugging Face backbone, under a classifier that is new."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network: torch.nn.Module = transformers.AutoModelForImageClassification.from_pretrained(name)
    return network.eval()


def cases(words: list[str]) -> list[Case]:
    """Those whose names hold one of the words, or all of them."""
    paths = sorted(REFERENCES.rglob("*.json"), key=lambda path: (len(path.parts), path))
    every = [Case(path, json.loads(path.read_text(encoding="utf-8"))) for path in paths]
    return [case for case in every if not words or any(word in case.name for word in words)]


def hardware(device: torch.device) -> str:
    cpu = f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
    name = {"cuda": torch.cuda.get_device_name, "cpu": lambda: cpu}.get(
        device.type, device.__str__
    )()
    return f"{name}, torch {torch.__version__}"
