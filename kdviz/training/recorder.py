"""`Recorder`: a study from the user's own training loop."""

import warnings
from ast import literal_eval
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import nn

from kdviz.data.inputs import PRESETS
from kdviz.data.name_lists import parse_names
from kdviz.entropy.result import require_grain
from kdviz.errors import ChoiceError, KdvizError, QuestionError
from kdviz.files.access import expanded, is_plain_name, within
from kdviz.files.paths import MANIFEST
from kdviz.findings.prerequisites import missing_prerequisites
from kdviz.networks.devices import copied, moved, unwrapped
from kdviz.networks.epochs import find_series
from kdviz.networks.inspection import Inspection
from kdviz.networks.readout import float_tensors
from kdviz.networks.running import evaluating, run, trial_batch
from kdviz.networks.weight_distance import snapshot
from kdviz.study import authoring
from kdviz.study.authoring import Candidate, Photos
from kdviz.study.manifest import (
    Manifest,
    NetworkSpec,
    Relations,
    Role,
    read_manifest,
    write_manifest,
)
from kdviz.study.parsing import Settings, parse_options, spelt
from kdviz.study.study import Study
from kdviz.training.checkpointing import CheckpointWriter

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
    images, split: the photos to measure, which all of a study's networks share.
    grain: that of a new study. It is an error to give a study another than it has.
    preset, size, fit, interpolation, channels, mean, std: how the network is evaluated, as the
        flags of `kdviz init` say it.
    classes: the names of its outputs, in order, such as an ImageFolder's `classes`.
    layers, options, role, training_seed, training_method: as in study.toml.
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
        preset: str | None = None,
        fit: float | str | None = None,
        interpolation: str | None = None,
        classes: Sequence[str] | str | PathLike[str] | None = None,
        split: str | None = None,
    ) -> None:
        folder = expanded(study).resolve()
        if not is_plain_name(name):
            raise KdvizError(f"The name {name!r} cannot be a folder's. Choose a plainer one.")
        checkpoints = folder / "weights" / name
        is_new = not (folder / MANIFEST).exists()
        manifest = Manifest() if is_new else read_manifest(folder).upgraded()
        if grain is not None and require_grain(grain) != manifest.grain and not is_new:
            raise _no_effect("grain")
        epoch = _resumed_epoch(checkpoints, model)
        if epoch is None and name in manifest.networks and not _is_recorded(manifest, name):
            raise KdvizError(f"{folder} already has a network {name!r}. Choose another name.")
        given = {
            "role": role or authoring.role_for(name),
            "teacher": teacher,
            "baseline": baseline,
            "training_seed": training_seed,
            "training_method": training_method,
        }
        relations = Relations.checked(given, "the Recorder's arguments")
        typed = (options, preset, size, fit, interpolation, channels, mean, std)
        settings = Settings(architecture, None, *map(spelt, typed))
        settings = replace(settings, classes=spelt(classes, "\n"))
        layers = (layers,) if isinstance(layers, str) else tuple(layers)
        photos = _photos(manifest, folder, images, split)
        if epoch is not None and (old := manifest.networks.get(name)):
            _require_as_it_is(old, settings, given | {"role": role, "layers": layers or None})
            entry, remarks = old, []
        else:
            found = replace(_examine(model, settings, photos), places=(checkpoints,))
            entry, remarks = found.entry(relations, folder, layers), found.trial.warnings
        networks = manifest.networks | {name: entry}
        write_manifest(folder, authoring.make_study(manifest, photos, networks, grain=grain))
        self._keep = keep
        self._is_teacher = entry.role == "teacher"
        self._writer = CheckpointWriter(folder, checkpoints, model, half=False, epoch=epoch or 0)
        for warning in [*remarks, *missing_prerequisites(Study(folder))]:
            warnings.warn(str(warning), stacklevel=2)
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


def _no_effect(key: str) -> KdvizError:
    return KdvizError(
        f"`{key}` has no effect: the study has another already. Leave it out, change it in "
        f"{MANIFEST}, or record into a new study."
    )


def _require_as_it_is(entry: NetworkSpec, settings: Settings, more: dict[str, Any]) -> None:
    """A run that is continued keeps its entry, so arguments must not say anything else."""
    given = settings.input | more | {"classes": settings.classes and parse_names(settings.classes)}
    preset = PRESETS.get(str(given.pop("preset")), {})
    stated = preset | {key: value for key, value in given.items() if value is not None}
    has = vars(entry) | vars(entry.input)
    for key in (key for key, value in stated.items() if value != has[key]):
        raise _no_effect(key)
    if not parse_options(settings.options, "Options").items() <= (entry.options or {}).items():
        raise _no_effect("options")


def _photos(
    manifest: Manifest, folder: Path, images: str | PathLike[str] | None, split: str | None
) -> Photos | None:
    """The study's photos. A network can be recorded while they are away, unless they are named."""
    if (old := manifest.images) is None:
        if split and images is None:
            raise KdvizError("`split` has no effect without `images`. Give both or neither.")
        return None if images is None else Photos.at(expanded(images), folder, split=split)
    if images is not None and expanded(images).resolve() != within(folder, old.folder).resolve():
        raise _no_effect("images")
    if split not in (None, old.split):
        raise _no_effect("split")
    try:
        return replace(Photos.of(old, folder), of_study=manifest.classes)
    except KdvizError:
        if images is None:
            return None
        raise


def _examine(model: nn.Module, settings: Settings, photos: Photos | None) -> Candidate:
    """Load the weights back as kdviz later will, so that a mistake shows before training does."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "model.pt")
        try:
            twin = moved(copied(unwrapped(model)), torch.device("cpu")).eval()
            # This format keeps the names of modules with no weights, which tell look-alikes apart.
            torch.save(twin.state_dict(), path)
            if not (loaded := _loaded_as(twin, settings, path)):
                raise KdvizError(
                    "The network that kdviz builds from these weights gives other outputs than the "
                    "model. Write a function that builds the model, and name FILE.py:FUNCTION."
                )
            return authoring.settle(*loaded, settings, [path], photos, is_trained=False)
        except QuestionError as error:
            raise KdvizError(error.worded(_as_argument).replace(str(path), "the model")) from None
        except KdvizError as error:
            hint = "" if settings.model else " The Recorder takes the model as `architecture`."
            raise KdvizError(str(error).replace(str(path), "the model") + hint) from None


def _loaded_as(
    model: nn.Module, settings: Settings, path: Path
) -> tuple[nn.Module, Inspection] | None:
    """Load the model's file, if that gives the model's outputs. These also answer questions."""
    try:
        loaded, found = authoring.load(settings, [path])
    except ChoiceError as question:
        answered = (replace(settings, **answer) for answer in question.answers)
        if len(same := [*filter(None, (_loaded_as(model, s, path) for s in answered))]) != 1:
            raise
        return same[0]
    if snapshot(loaded).keys() != snapshot(model).keys():
        raise KdvizError("Give the Recorder the network itself, not a module that holds it.")
    image = trial_batch(len(found.input.mean), found.input.size)
    with evaluating(loaded), evaluating(model), torch.no_grad():
        ours, theirs = ([t for _, t in float_tensors(run(one, image))] for one in (loaded, model))
    is_same = any(
        a.shape == b.shape and (a - b).norm() <= 1e-4 * b.norm() for a, b in product(ours, theirs)
    )
    return (loaded, found) if is_same else None


def _as_argument(setting: str, value: str) -> str:
    try:
        written = literal_eval(value)
    except (ValueError, SyntaxError):
        written = parse_options(value, "") if setting == "options" else value
    return f"{setting.replace('model', 'architecture')}={written!r},"
