"""The saved state of a training run, from which a killed run resumes to the same result."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from kdviz.data.dataset import ImagesSpec
from kdviz.errors import KdvizError
from kdviz.files.access import replacing
from kdviz.files.digests import key
from kdviz.files.paths import MANIFEST
from kdviz.training.recipe import Recipe

RESUME_FILE = "training-state.pt"
SECONDS_BETWEEN_SAVES = 60
# These settings have no effect on the weights, so a run resumes whatever they are.
NOT_TRAINING: dict[str, Any] = {
    "title": True,
    "data": {"measured", "sample", "foreground", "download", "advice"},
    "measure": True,
    "images": True,
}
# A saved state that has the earlier form of identity left out only these.
NOT_IN_EARLIER_IDENTITY: dict[str, Any] = {
    "data": {"measured"},
    "measure": {"grain"},
    "images": ImagesSpec.model_fields.keys()
    - {"folder", "layout", "split", "labels", "foreground", "crop", "limit"},
}


def identities(recipe: Recipe, photos: Sequence[str]) -> list[str]:
    """The keys that stand for a recipe and its training photos. A run is saved under the first."""
    return [
        key(recipe.model_dump(mode="json", exclude=left_out) | {"format": 1}, photos)
        for left_out in (NOT_TRAINING, NOT_IN_EARLIER_IDENTITY)
    ]


class ResumeState:
    """`finished` has each trained network's accuracy. `known_as` are the run's `identities`."""

    def __init__(self, study: Path, known_as: Sequence[str], device: torch.device) -> None:
        self.path, self.identity, self.device = study / RESUME_FILE, known_as[0], device
        self.finished: dict[str, float] = {}
        self._saved: dict[str, Any] = {}
        self._saved_at = time.monotonic()
        if self.path.exists():
            self._saved = torch.load(self.path, map_location="cpu", weights_only=True)
            if self._saved["identity"] not in known_as:
                raise KdvizError(
                    f"{study} holds an unfinished run of another recipe or other data. "
                    "Run that one to its end, or give --out a new folder."
                )
            self.finished = self._saved["finished"]
        elif (study / MANIFEST).exists() or (study / "weights").exists():
            raise KdvizError(
                f"{study} already holds a study or its weights. Give --out a new folder."
            )

    def resume(self) -> dict[str, Any] | None:
        """The state of the network under way, the first time that it is asked for.

        It also puts the random generators back, so call it just before the first epoch.
        """
        saved, self._saved = self._saved, {}
        if saved:
            torch.set_rng_state(saved["random"]["cpu"])
            if self.device.type != "cpu" and self.device.type in saved["random"]:
                accelerator = torch.get_device_module(self.device)
                accelerator.set_rng_state(saved["random"][self.device.type], self.device)
        return saved.get("under_way")

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES

    def save(self, under_way: dict[str, Any] | None = None) -> None:
        random = {"cpu": torch.get_rng_state()}
        if self.device.type != "cpu":
            random[self.device.type] = torch.get_device_module(self.device).get_rng_state(
                self.device
            )
        state = {"identity": self.identity, "finished": self.finished, "random": random}
        with replacing(self.path) as draft:
            torch.save(state | {"under_way": under_way}, draft)
        self._saved_at = time.monotonic()

    def finish(self, name: str, accuracy: float) -> None:
        self.finished[name] = accuracy
        self.save()

    def close(self) -> None:
        self.path.unlink()
