"""Runs tasks on a study's networks, and stores nothing. Importing this imports PyTorch."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from PIL import Image

from kdviz.data.regions import Mask
from kdviz.dynamics import Movement
from kdviz.entropy.result import EntropyMap, Progress
from kdviz.entropy.solve import entropy_maps
from kdviz.errors import DeviceMemoryError, KdvizError, NoMapError, Problem
from kdviz.grid import Singles
from kdviz.measure import outputs
from kdviz.measure.controls import score_controls
from kdviz.measure.cost import measure_cost
from kdviz.measure.models import DivergedError, Models
from kdviz.measure.parts import measure_parts
from kdviz.measure.tasks import (
    MAPS_PER_CPU_TASK,
    MAPS_PER_GPU_TASK,
    ControlTask,
    CostTask,
    FactoryTask,
    ForegroundTask,
    MapTask,
    OutputTask,
    PartsTask,
    Task,
    WeightDistanceTask,
    in_groups,
    read_view,
    read_whole,
    readable,
)
from kdviz.networks.dino import Dino
from kdviz.networks.foreground import find_object
from kdviz.networks.layers import parameters_behind
from kdviz.networks.names import STEM, ModelName
from kdviz.networks.prediction import Prediction
from kdviz.networks.weight_distance import norms, snapshot, strides
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.results import ResultBatch


class ModelRunner(Models):
    """One thread uses it. Up to `group_size` photos share the batches of their maps."""

    def __init__(self, device: str | None = None, allowed: Iterable[ModelName] = ()) -> None:
        super().__init__(device, allowed)
        self.group_size = MAPS_PER_CPU_TASK if self.device.type == "cpu" else MAPS_PER_GPU_TASK
        self._pictures = outputs.FittedPictures()

    def run(self, task: Task, progress: Progress) -> ResultBatch:
        batch = ResultBatch()
        if not isinstance(task, OutputTask):
            self._pictures.clear()
        if isinstance(task, CostTask):
            measure_cost(self, task, batch, progress)
            return batch
        try:
            match task:
                case OutputTask():
                    outputs.measure_outputs(self, self._pictures, task, batch, progress)
                case FactoryTask():
                    outputs.check_factory(self, task, batch)
                case WeightDistanceTask():
                    self._weight_distance(task, batch)
                case ForegroundTask():
                    self._foregrounds(task, batch, progress)
                case PartsTask():
                    measure_parts(self.descriptors, task, batch, progress)
                case ControlTask():
                    score_controls(self, task, batch, progress)
                case MapTask():
                    self._maps(task, batch, progress)
        except DivergedError as error:
            batch.add_diverged(error.checkpoint)
            batch.fail(error.problem)
        except KdvizError as error:
            if isinstance(task, ForegroundTask | PartsTask):
                setting = "parts" if isinstance(task, PartsTask) else "foreground"
                batch.fail(Problem("failed", "setting", setting, str(error)))
            else:
                name = task.network.name
                batch.fail(Problem("failed", "checkpoint", name, f"{name}: {error}"))
        return batch

    @cached_property
    def dino(self) -> Dino:
        return Dino(self.device)

    def foreground(self, picture: Image.Image) -> Mask:
        """Find the main object with DINOv2."""
        return find_object(picture, self.dino.patches(picture))

    def descriptors(self, picture: Image.Image) -> Singles:
        """What the picture's cells are sorted into parts by: the keys of DINOv2's last block."""
        return self.dino.patches(picture).keys

    def map_of(self, task: MapTask, view: Image.Image, name: str, progress: Progress) -> EntropyMap:
        """The map of one picture, in place of the task's photos. Its noise follows from `name`."""
        return self._solve(task, {name: self.input(task.network, view)}, progress)[0]

    def predict(
        self, network: Network, checkpoint: Checkpoint, whole: Image.Image
    ) -> Prediction | None:
        """What it takes a picture for that is no photo of the study. None if that is not finite."""
        spec = network.spec.input
        image = spec.for_outputs(whole) if spec.fit else spec.for_maps(whole)
        (one,) = outputs.run(self, network, checkpoint, [torch.from_numpy(image)[None]])
        logs = one.log_probabilities[0]
        if not len(logs) or np.isnan(logs).any():
            return None
        return Prediction(int(logs.argmax()), float(np.exp(logs.max())), len(logs))

    def _maps(self, task: MapTask, batch: ResultBatch, progress: Progress) -> None:
        network = task.network
        images = {
            photo: torch.from_numpy(network.spec.input.for_maps(view))
            for photo, view in readable(task.photos, read_view, batch)
        }
        groups = in_groups(list(images), self.group_size)
        while groups:
            group = groups.pop(0)
            try:
                maps = self._solve(task, {photo.key: images[photo] for photo in group}, progress)
            except DeviceMemoryError:
                if len(group) == 1:
                    raise
                self.group_size = len(group) // 2
                groups = in_groups([p for one in (group, *groups) for p in one], self.group_size)
            except NoMapError as error:
                if len(group) > 1:  # find out which of them it was
                    groups += [[photo] for photo in group]
                else:
                    sentence = f"{network.name}, {group[0].name}: {error}"
                    batch.problems.append(Problem("failed", "photo", group[0].name, sentence))
            else:
                for photo, one in zip(group, maps, strict=True):
                    batch.add_map(task.map_key, photo.key, one, self.device.type)

    def _foregrounds(self, task: ForegroundTask, batch: ResultBatch, progress: Progress) -> None:
        for photo, picture in readable(task.photos, read_whole, batch, progress):
            batch.add_model_label(photo, self.foreground(picture))

    def _weight_distance(self, task: WeightDistanceTask, batch: ResultBatch) -> None:
        network = task.network
        if task.after:
            new, old = (snapshot(self.load(network, c)) for c in (task.after, task.checkpoint))
            movement = Movement(list(old), norms(old).tolist(), [strides(old, new).tolist()])
            batch.add_movement(task.checkpoint.weights, task.after.weights, movement)
            return
        model = self.load(network, task.checkpoint)
        for layer in network.spec.layers:
            w = parameters_behind(model, layer, self.trial(network))
            if network.model.name.startswith(STEM):  # which the trainer's movements leave out too
                w = [name for name in w if not name.startswith("backbone.")]
            batch.add_parameters(network, layer, w)

    def _solve(
        self, task: MapTask, images: dict[str, torch.Tensor], progress: Progress
    ) -> list[EntropyMap]:
        """`images` are by the names that their noise follows from."""
        model, batch = self.load(task.network, task.checkpoint), torch.stack([*images.values()])
        request = replace(task.request, progress=progress)
        return entropy_maps(model, batch, task.layer, request, self.device, list(images))
