"""`Recorder`: a study from the user's own training loop."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import nn

from kdviz.data.images import plain_size
from kdviz.entropy.result import require_grain
from kdviz.errors import KdvizError
from kdviz.files.access import expanded, is_plain_name, within
from kdviz.files.paths import MANIFEST
from kdviz.findings.prerequisites import missing_prerequisites
from kdviz.networks.epochs import find_series
from kdviz.networks.inspection import Inspection, inspect_network
from kdviz.networks.movement import snapshot
from kdviz.networks.names import ModelName
from kdviz.study import authoring
from kdviz.study.manifest import Manifest, Relations, Role, read_manifest, write_manifest
from kdviz.study.study import Study
from kdviz.training.checkpointing import CheckpointWriter, save_weights

EARLY_EPOCHS = (1, 2, 3, 5, 10, 15, 20, 30)
LATER_EVERY = 20


class Recorder:
    """Records the initial weights, chosen epochs, and the exact weight distance of one network.

    Make it before the first step, call `end_epoch` after each epoch, and `close` it at the end.

    study: the study's folder, made if need be. Several networks can be recorded into one.
    name: the network's name there. One that starts with teacher, student or baseline has that role.
    model: the network itself, wrapped by DataParallel or `torch.compile` or not.
    optimizer: if given, the distance is also summed over its steps.
    architecture: timm:NAME, torchvision:NAME or FILE.py:FUNCTION. Recognised if left out.
    keep: the epochs to save, besides the first and the last. By default 1, 2, 3, 5, 10, 15, 20, 30
        and every 20th.
    images: a folder of photos to measure, if the study has none yet.
    grain: becomes the study's grain, for all of its networks. 0.5 is the value to use.
    layers, size, channels, mean, std, options, role, training_seed, training_method: as in
        study.toml.
    teacher, baseline: a student's partners, among the networks that the study already has.

    A teacher whose weights stay as they are is saved once, however many epochs or runs follow.
    It warns at once if the study will give no verdicts, for lack of masks or of a clear pairing.
    """

    def __init__(
        self,
        study: str | PathLike[str],
        name: str,
        model: nn.Module,
        optimizer: torch.optim.Optimizer | None = None,
        *,
        architecture: str | None = None,
        keep: Collection[int] | None = None,
        images: str | PathLike[str] | None = None,
        layers: Sequence[str] = (),
        size: int | Sequence[int] | None = None,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        role: Role | None = None,
        teacher: str | None = None,
        baseline: str | None = None,
        training_seed: int | None = None,
        training_method: str | None = None,
        grain: float | None = None,
        channels: str | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        folder = expanded(study).resolve()
        if not is_plain_name(name):
            raise KdvizError(f"The name {name!r} cannot be a folder's. Choose a plainer one.")
        checkpoints = folder / "weights" / name
        manifest = read_manifest(folder) if (folder / MANIFEST).exists() else Manifest()
        if grain is not None:
            manifest = manifest.changed(grain=require_grain(grain))
        epoch = _resumed_epoch(checkpoints, model)
        if epoch is None and name in manifest.networks and not _is_recorded(manifest, name):
            raise KdvizError(f"{folder} already has a network {name!r}. Choose another name.")
        given = {
            "role": role,
            "teacher": teacher,
            "baseline": baseline,
            "training_seed": training_seed,
            "training_method": training_method,
        }
        inputs = {
            "size": None if size is None else plain_size(size),
            "channels": channels,
            "mean": None if mean is None else tuple(map(float, mean)),
            "std": None if std is None else tuple(map(float, std)),
            "options": options,
        }
        layers = (layers,) if isinstance(layers, str) else tuple(layers)
        unused = _unused(
            manifest,
            folder,
            images,
            None if epoch is None else name,
            given | inputs | {"layers": layers},
        )
        if epoch is None:
            inspection = _inspect(model, architecture, inputs)
            given["role"] = role or authoring.role_for(name)
            relations = Relations.checked(given, "the Recorder's arguments")
            spec = authoring.network_spec(inspection, relations, checkpoints, folder, layers)
            manifest = manifest.changed(networks=manifest.networks | {name: spec})
            if images is not None and manifest.images is None:
                source = authoring.images_spec(expanded(images), folder)
                manifest = manifest.changed(
                    images=source.changed(limit=authoring.USUAL_LIMIT),
                    classes=manifest.classes
                    or authoring.guess_classes(authoring.all_labels(source, folder), [inspection]),
                )
        if epoch is None or grain is not None:
            write_manifest(folder, manifest)
        self._keep = keep
        self._is_teacher = name in manifest.networks and manifest.networks[name].role == "teacher"
        self._writer = CheckpointWriter(folder, checkpoints, model, half=False, epoch=epoch or 0)
        for warning in [*unused, *missing_prerequisites(Study(folder))]:
            warnings.warn(warning, stacklevel=2)
        self._accuracy: float | None = None
        self._hook = optimizer and optimizer.register_step_post_hook(lambda *_: self._writer.step())

    def end_epoch(self, accuracy: float | None = None) -> None:
        """`accuracy`, from 0 to 1, is stored with the epoch if that is kept."""
        if accuracy is not None and not 0 <= accuracy <= 1:
            raise KdvizError(f"The accuracy must be a fraction from 0 to 1, not {accuracy}.")
        self._writer.end_epoch()
        self._accuracy = None if accuracy is None else float(accuracy)
        epoch = self._writer.epoch
        usual = epoch in EARLY_EPOCHS or epoch % LATER_EVERY == 0
        if usual if self._keep is None else epoch in self._keep:
            self._save()

    def close(self) -> None:
        """Keep the last finished epoch, and let go of the optimizer."""
        self._save()
        if self._hook:
            self._hook.remove()

    def _save(self) -> None:
        if self._is_teacher and self._writer.is_as_kept():
            self._writer.note_accuracy(self._accuracy)
        else:
            self._writer.keep(self._accuracy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_recorded(manifest: Manifest, name: str) -> bool:
    return manifest.networks[name].checkpoints == f"weights/{name}"


def _resumed_epoch(checkpoints: Path, model: nn.Module) -> int | None:
    """The last recorded epoch, if the model holds its weights. No other run is overwritten."""
    if not any(checkpoints.glob("*.safetensors")):
        return None
    epoch, path = [*find_series(checkpoints).files.items()][-1]
    saved, state = load_file(path), model.state_dict()
    if saved.keys() != state.keys() or not all(
        torch.equal(saved[k], state[k].cpu()) for k in state
    ):
        raise KdvizError(
            f"{checkpoints} holds another run. To continue it, load {path.name} into the model "
            "first. To start afresh, choose another name or delete that folder."
        )
    return epoch


def _unused(
    manifest: Manifest,
    folder: Path,
    images: str | PathLike[str] | None,
    resumed: str | None,
    settings: Mapping[str, object],
) -> list[str]:
    """Arguments that differ from what the study already has, which stays."""
    spec = manifest.networks.get(resumed or "")
    keys = [
        key for key, value in settings.items() if spec and value and value != getattr(spec, key)
    ]
    if (
        images is not None
        and manifest.images
        and expanded(images).resolve() != within(folder, manifest.images.folder).resolve()
    ):
        keys.append("images")
    return [
        f"`{key}` has no effect: the study has its own already. Change it in {MANIFEST}."
        for key in keys
    ]


def _inspect(model: nn.Module, architecture: str | None, inputs: dict[str, Any]) -> Inspection:
    """Load the weights back as kdviz later will, so that a mistake shows before training does."""
    is_factory = architecture and ModelName.parse(architecture).kind == "factory"
    if not is_factory and any(getattr(m, "transform_input", False) for m in model.modules()):
        inputs = inputs | {"options": {"transform_input": True, **(inputs["options"] or {})}}
    with TemporaryDirectory() as scratch:
        save_weights(model.state_dict(), path := Path(scratch, "model.safetensors"), half=False)
        try:
            named = ModelName.parse(architecture) if architecture else None
            loaded, inspection = inspect_network(named, path, **inputs)
        except KdvizError as error:
            reason = str(error).replace(str(path), "the model")
            raise KdvizError(f"{reason} The Recorder takes this as `architecture`.") from None
    if snapshot(loaded).keys() != snapshot(model).keys():
        raise KdvizError("Give the Recorder the network itself, not a module that holds it.")
    return inspection
