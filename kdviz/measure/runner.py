"""Loads a study's networks and runs tasks on them. Importing this imports PyTorch."""

from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

import torch
from PIL import Image
from torch import nn

from kdviz.controls.grad_cam import grad_cam
from kdviz.controls.pictures import edges
from kdviz.controls.removal import scored
from kdviz.controls.scores import CENTRE_DISTANCE
from kdviz.controls.untrained import untrained
from kdviz.data.images import resized
from kdviz.data.regions import Mask
from kdviz.dynamics import Movement
from kdviz.entropy.result import ROUGH, EntropyMap, Progress
from kdviz.entropy.solve import entropy_maps
from kdviz.errors import DeviceMemoryError, KdvizError, NoMapError
from kdviz.measure.comparing import BlockComparer
from kdviz.measure.contradictions import contradictions
from kdviz.measure.tasks import (
    MAPS_PER_GPU_TASK,
    ControlTask,
    ForegroundTask,
    MapTask,
    OutputTask,
    Task,
    WeightDistanceTask,
    read_photo,
)
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.networks.devices import choose_device, full_precision, within_memory
from kdviz.networks.epochs import shards
from kdviz.networks.foreground import ForegroundModel
from kdviz.networks.layers import parameters_behind, survey, trial_batch
from kdviz.networks.loading import count_outputs, load_network, predict
from kdviz.networks.movement import norms, snapshot, strides
from kdviz.networks.moving import moved
from kdviz.networks.names import STEM, ModelName
from kdviz.networks.prediction import Prediction
from kdviz.networks.preprocessing import class_names
from kdviz.study.keys import (
    NOISE_DEVICES,
    controls_kind,
    file_digest,
    key,
    movement_key,
    weights_key,
)
from kdviz.study.model_labels import MODEL_LABELLED, packed
from kdviz.study.networks import Checkpoint, Network, diverged
from kdviz.study.result_batch import ResultBatch, UnusableCheckpointError

LOADED_AT_ONCE = 4


@dataclass(frozen=True)
class _Loaded:
    """`records` give its layers and class names, for pages to show without loading it."""

    model: nn.Module
    records: dict[tuple[str, str], object]
    warnings: list[str]


class ModelRunner:
    """Owns the device and the few networks last used. One thread uses it, and it stores nothing.

    Of factories, it runs only those in `allowed`. Up to `group_size` photos share a batch.
    """

    def __init__(self, device: str | None = None, allowed: Iterable[ModelName] = ()) -> None:
        self.device = choose_device(device)
        self.allowed = list(allowed)
        self.group_size = 1 if self.device.type == "cpu" else MAPS_PER_GPU_TASK
        self._loaded: OrderedDict[str, _Loaded] = OrderedDict()
        self._foreground_model: ForegroundModel | None = None
        self._last_untrained: dict[str, nn.Module] = {}

    def load(self, network: Network, checkpoint: Checkpoint) -> nn.Module:
        return self._load(network, checkpoint).model

    def records(self, network: Network, checkpoint: Checkpoint) -> dict[tuple[str, str], object]:
        return self._load(network, checkpoint).records

    def warnings(self, network: Network, checkpoint: Checkpoint) -> list[str]:
        return self._load(network, checkpoint).warnings

    def foreground(self, picture: Image.Image) -> Mask:
        """Model-labelled."""
        self._foreground_model = self._foreground_model or ForegroundModel(self.device)
        return self._foreground_model.mask(picture)

    def input(self, network: Network, picture: Image.Image) -> torch.Tensor:
        return torch.from_numpy(network.spec.input.for_maps(picture)).to(self.device)

    def run(self, task: Task, progress: Progress) -> ResultBatch:
        results = ResultBatch()
        if isinstance(task, OutputTask):
            BlockComparer(self, task, results).run(progress)
            return results
        try:
            if isinstance(task, WeightDistanceTask):
                self._weight_distance(task, results)
            elif isinstance(task, ForegroundTask):
                self._foregrounds(task, results, progress)
            elif isinstance(task, ControlTask):
                self._controls(task, results, progress)
            else:
                self._maps(task, results, progress)
        except KdvizError as error:
            whose = "" if isinstance(task, ForegroundTask) else f"{task.network.name}: "
            results.problems.append(f"{whose}{error}")
            results.note(error)
            results.failed = True
        return results

    def measure(
        self, task: MapTask, picture: Image.Image, image_key: str, progress: Progress
    ) -> tuple[EntropyMap, Prediction, dict[tuple[str, str], object]]:
        """One picture in place of the task's photos. The last value is the network's records."""
        loaded = self._load(task.network, task.checkpoint)
        image = self.input(task.network, picture)
        (entropy_map,) = self._solve(loaded.model, {image_key: image}, task, progress)
        return entropy_map, predict(loaded.model, image), loaded.records | self._noise_record(task)

    def _maps(self, task: MapTask, results: ResultBatch, progress: Progress) -> None:
        network, images = task.network, {}
        for image, photo in task.photos.items():
            try:
                images[image] = torch.from_numpy(
                    network.spec.input.for_maps(read_photo(image, photo))
                )
            except KdvizError as error:
                results.problems.append(str(error))
        if not images:
            return
        loaded = self._load(network, task.checkpoint)
        results.records |= loaded.records
        results.warnings += loaded.warnings
        groups = _in_groups(list(images), self.group_size)
        while groups:
            group = groups.pop(0)
            try:
                maps = self._solve(loaded.model, {i: images[i] for i in group}, task, progress)
            except DeviceMemoryError:
                if len(group) == 1:
                    raise
                self.group_size = len(group) // 2
                groups = _in_groups(
                    [image for one in (group, *groups) for image in one], self.group_size
                )
                continue
            except NoMapError as error:
                if len(group) > 1:  # find out which of them it was
                    groups += [[image] for image in group]
                else:
                    name = task.photos[group[0]].name
                    results.problems.append(f"{network.name}, {name}: {error}")
                continue
            for image, one in zip(group, maps, strict=True):
                results.maps[task.map_key, image] = one
                results.records |= self._noise_record(task)
                guess = predict(loaded.model, images[image].to(self.device))
                results.predictions[network.input_key(task.checkpoint), image] = guess

    def _noise_record(self, task: MapTask) -> dict[tuple[str, str], object]:
        """One seed gives other noise on another kind of device, so the study notes the kind."""
        return {(NOISE_DEVICES, f"{task.map_key} {self.device.type}"): True}

    def _foregrounds(self, task: ForegroundTask, results: ResultBatch, progress: Progress) -> None:
        for done, (image, photo) in enumerate(task.photos.items()):
            progress(done / len(task.photos))
            try:
                picture = read_photo(image, photo)
            except KdvizError as error:
                results.problems.append(str(error))
                continue
            results.records[MODEL_LABELLED, image] = packed(self.foreground(picture))

    def _controls(self, task: ControlTask, results: ResultBatch, progress: Progress) -> None:
        network, maps = task.network, task.maps
        model, prepare = self.load(network, maps.checkpoint), partial(self.input, network)
        try:
            picture = resized(read_photo(task.image, task.photo), network.spec.size)
        except KdvizError as error:
            results.problems.append(str(error))
            return
        importances = {
            "entropy": -task.own.entropy,
            "edges": edges(picture),
            "centre": -CENTRE_DISTANCE,
        }
        if task.other:
            importances["other photo"] = -task.other.entropy
        with within_memory(self.device), full_precision(self.device):
            # A map that cannot be had has no score, and the report counts each row's photos.
            with suppress(NoMapError):
                importances["grad-cam"] = grad_cam(model, prepare(picture))
            with suppress(NoMapError):
                rough = replace(maps, request=replace(maps.request, tolerance=ROUGH))
                images = {task.image: prepare(picture)}
                (unlearned,) = self._solve(self._untrained(maps), images, rough, progress)
                importances["untrained"] = -unlearned.entropy
            scores = scored(model, maps.layer, network.spec.relu, prepare, picture, importances)
        results.records[controls_kind(maps.map_key), task.image] = {
            "solver": task.own.solver,
            "maps": {kind: asdict(one) for kind, one in scores.items()},
        }

    def _untrained(self, task: MapTask) -> nn.Module:
        """Only the latest is kept, since the controls go through one network at a time."""
        if task.map_key not in self._last_untrained:
            model = self.load(task.network, task.checkpoint)
            self._last_untrained = {task.map_key: untrained(model, task.request.seed)}
        return self._last_untrained[task.map_key]

    def _weight_distance(self, task: WeightDistanceTask, results: ResultBatch) -> None:
        network = task.network
        if task.after:
            new, old = (snapshot(self.load(network, c)) for c in (task.after, task.checkpoint))
            movement = Movement(list(old), norms(old).tolist(), [strides(old, new).tolist()])
            between = movement_key(task.checkpoint.weights, task.after.weights)
            results.records["movement", between] = asdict(movement)
            return
        model = self.load(network, task.checkpoint)
        for layer in network.spec.layers:
            w = parameters_behind(model, layer, self._trial(network))
            if network.model.name.startswith(STEM):  # which the trainer's movements leave out too
                w = [name for name in w if not name.startswith("backbone.")]
            results.records["w", key(network.architecture, layer)] = w

    def _solve(
        self, model: nn.Module, images: dict[str, torch.Tensor], task: MapTask, progress: Progress
    ) -> list[EntropyMap]:
        """`images` are by their keys."""
        request, batch = replace(task.request, progress=progress), torch.stack([*images.values()])
        return entropy_maps(model, batch, task.layer, request, self.device, list(images))

    def _load(self, network: Network, checkpoint: Checkpoint) -> _Loaded:
        identity = network.input_key(checkpoint)
        if identity not in self._loaded:
            while len(self._loaded) >= LOADED_AT_ONCE:
                self._loaded.popitem(last=False)
            with within_memory(self.device):
                self._loaded[identity] = self._read(network, checkpoint)
        self._loaded.move_to_end(identity)
        return self._loaded[identity]

    def _read(self, network: Network, checkpoint: Checkpoint) -> _Loaded:
        network.model.require_allowed(self.allowed)
        spec, path = network.spec, checkpoint.path
        if not checkpoint.is_there:
            raise KdvizError(
                f"There is no checkpoint at {path} now, so only what was stored of it shows."
            )
        file = read_checkpoint(path) if path else None
        model, _ = load_network(network.model, file, spec.part, spec.size, spec.options)
        if path and weights_key([*map(file_digest, shards(path))], spec.part) != checkpoint.weights:
            raise KdvizError(f"{path} changed while it was in use. Measure again.")
        if path and not all(tensor.isfinite().all() for tensor in model.parameters()):
            raise UnusableCheckpointError(checkpoint.weights, diverged(path))
        outputs = count_outputs(model, len(spec.mean), spec.size)
        layers, _ = survey(moved(model, self.device), self._trial(network))
        records: dict[tuple[str, str], object] = {
            ("classes", key(network.architecture, outputs)): class_names(model, outputs),
            ("layers", key(network.architecture, spec.size)): {x.name: x.shape for x in layers},
        }
        is_last = checkpoint == network.measured[-1]
        return _Loaded(model, records, [*contradictions(network, model, file)] if is_last else [])

    def _trial(self, network: Network) -> torch.Tensor:
        return trial_batch(len(network.spec.mean), network.spec.size).to(self.device)


def _in_groups(keys: list[str], size: int) -> list[list[str]]:
    return [keys[at : at + size] for at in range(0, len(keys), size)]
