"""Following one network through training: its kept checkpoints and its exact movement."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import nn

from kdviz.dynamics import Movement
from kdviz.files.access import replacing
from kdviz.files.digests import file_digest
from kdviz.networks.weight_distance import norms, snapshot, strides
from kdviz.study.fingerprints import Fingerprints
from kdviz.study.results import ResultBatch, Results
from kdviz.study.store import RESULTS, Store


def save_weights(
    state: Mapping[str, torch.Tensor],
    path: Path,
    half: bool,
    architecture: str | None = None,
    before_it_shows: Callable[[Path], None] = lambda _: None,
) -> None:
    """The file names its `architecture`, which the shapes cannot tell if a part is left out.

    `before_it_shows` gets the finished file while it is still hidden.
    """

    def stored(tensor: torch.Tensor) -> torch.Tensor:
        copy = tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        return copy.half() if half and copy.is_floating_point() else copy

    notes = {"architecture": architecture} if architecture else None
    # Not `save_file`, whose files only their owner can read, and whose errors are its own.
    content = save({name: stored(tensor) for name, tensor in state.items()}, notes)
    with replacing(path) as draft:
        draft.write_bytes(content)
        before_it_shows(draft)


class CheckpointWriter:
    """Starts from the model's weights as they are, which are those of `epoch`.

    Each kept checkpoint is stored with the movement of every epoch since the one kept before it,
    taken from the unrounded weights. A run that is killed leaves a whole study.
    """

    def __init__(
        self,
        study: Path,
        checkpoints: Path,
        model: nn.Module,
        half: bool,
        epoch: int = 0,
        resumed: dict[str, Any] | None = None,
        architecture: str | None = None,
    ) -> None:
        self.architecture = architecture
        self.checkpoints, self.model, self.half, self.epoch = checkpoints, model, half, epoch
        self.results = Results(Store(study / RESULTS))
        self.fingerprints = Fingerprints(study, self.results)
        self.at_epoch = self.at_step = snapshot(model)
        self.stepped: torch.Tensor | None = None
        self.strides: list[list[float]] = []
        self.by_step: list[list[float]] = []
        self.norms = norms(self.at_epoch).tolist()
        self.weights = self._copy_weights()
        self.kept: str = resumed["kept"] if resumed else self._save()
        if resumed:
            self.norms, self.strides, self.by_step = (
                resumed[k] for k in ("norms", "strides", "by_step")
            )

    def state(self) -> dict[str, Any]:
        """What `resumed` takes to go on between two kept epochs."""
        return {key: getattr(self, key) for key in ("kept", "norms", "strides", "by_step")}

    def step(self) -> None:
        now = snapshot(self.model)
        moved = strides(self.at_step, now)
        self.stepped = moved if self.stepped is None else self.stepped + moved
        self.at_step = now

    def end_epoch(self) -> None:
        now = snapshot(self.model)
        self.strides.append(strides(self.at_epoch, now).tolist())
        if self.stepped is not None:
            self.by_step.append(self.stepped.tolist())
        self.at_epoch, self.at_step, self.stepped = now, now, None
        self.weights = self._copy_weights()  # training may go on, or break off, before it is kept
        self.epoch += 1

    def keep(self, accuracy: float | None = None) -> None:
        """Save the epoch that ended last, unless it is saved already."""
        if self.strides:
            self.kept = self._save(partial(self._store_records, accuracy))
            self.norms, self.strides, self.by_step = norms(self.at_epoch).tolist(), [], []
        else:
            self.note_accuracy(accuracy)

    def _store_records(self, accuracy: float | None, checkpoint: Path) -> None:
        """Store movement and accuracy before their checkpoint shows, in case of a kill."""
        digest = file_digest(checkpoint)
        by_step = self.by_step if len(self.by_step) == len(self.strides) else None
        movement = Movement(list(self.at_epoch), self.norms, self.strides, by_step)
        (batch := ResultBatch()).add_movement(self.kept, digest, movement)
        self.results.put(batch)
        self.results.note_accuracy(digest, accuracy)

    def is_as_kept(self) -> bool:
        """Whether the weights are still those that were saved last."""
        saved = load_file(self._saved)
        return all(torch.equal(saved[name], tensor) for name, tensor in self.weights.items())

    def note_accuracy(self, accuracy: float | None) -> None:
        """Store the accuracy of the last kept epoch."""
        self.results.note_accuracy(self.kept, accuracy)

    def _copy_weights(self) -> dict[str, torch.Tensor]:
        return {
            name: tensor.to("cpu", copy=True) for name, tensor in self.model.state_dict().items()
        }

    def _save(self, before_it_shows: Callable[[Path], None] = lambda _: None) -> str:
        path = self.checkpoints / f"epoch-{self.epoch:03}.safetensors"
        save_weights(self.weights, path, self.half, self.architecture, before_it_shows)
        self._saved = path
        return self.fingerprints.digest(path)
