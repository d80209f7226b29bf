"""The bench on which a study's networks are loaded and measured. Here PyTorch comes in."""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import pairwise

import torch
from PIL import Image
from torch import nn

from kdviz.data.images import normalise
from kdviz.dynamics import Movement
from kdviz.entropy.result import EntropyMap, Progress
from kdviz.entropy.solve import entropy_map
from kdviz.errors import KdvizError
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.networks.devices import choose_device
from kdviz.networks.layers import parameters_behind, survey, trial_batch
from kdviz.networks.loading import count_outputs, load_network, logits, predict
from kdviz.networks.movement import norms, snapshot, strides
from kdviz.networks.names import ModelName
from kdviz.networks.prediction import Prediction
from kdviz.networks.preprocessing import class_names
from kdviz.study.fingerprints import key
from kdviz.study.networks import Checkpoint, Network, weights_key
from kdviz.study.study import Study

LOADED_AT_ONCE = 4


class Bench:
    """Owns the device and the few networks last used. One thread uses it.

    Of factories, it runs only those in `allowed`.
    """

    def __init__(self, device: str | None = None, allowed: Iterable[ModelName] = ()) -> None:
        self.device = choose_device(device)
        self.allowed = list(allowed)
        self._loaded: OrderedDict[str, nn.Module] = OrderedDict()

    def load(self, study: Study, network: Network, checkpoint: Checkpoint) -> nn.Module:
        identity = network.input_key(checkpoint)
        if identity not in self._loaded:
            while len(self._loaded) >= LOADED_AT_ONCE:
                self._loaded.popitem(last=False)
            self._loaded[identity] = self._read(study, network, checkpoint)
        self._loaded.move_to_end(identity)
        return self._loaded[identity]

    def describe(self, study: Study, network: Network, checkpoint: Checkpoint) -> None:
        """Store the network's layers and class names, for pages to show without loading it."""
        if study.layers(network) is None or network.input_key(checkpoint) not in self._loaded:
            model, trial = self.load(study, network, checkpoint), self._trial(network)
            outputs = len(logits(model, trial))
            names = class_names(model, outputs)
            study.store.put_record("classes", key(network.architecture, outputs), names)
            shapes = {layer.name: layer.shape for layer in survey(model, trial)[0]}
            study.store.put_record("layers", key(network.architecture, network.spec.size), shapes)

    def measure(
        self,
        study: Study,
        network: Network,
        checkpoint: Checkpoint,
        layer: str,
        picture: Image.Image,
        progress: Progress,
    ) -> tuple[EntropyMap, Prediction]:
        self.describe(study, network, checkpoint)
        model, spec = self.load(study, network, checkpoint), network.spec
        image = torch.from_numpy(normalise(picture, spec.size, spec.mean, spec.std))
        result = entropy_map(
            model,
            image,
            layer,
            study.manifest.method,
            study.manifest.seed,
            entropy_weight=spec.entropy_weight,
            relu=spec.relu,
            device=self.device,
            progress=progress,
        )
        return result, predict(model, image.to(self.device))

    def measure_movement(self, study: Study, network: Network, progress: Progress) -> None:
        """Store what weight distance needs and the study lacks: movements, and each layer's w."""
        for done, (before, after) in enumerate(pairwise(network.series)):
            if study.store.movement(before.weights, after.weights) is None:
                progress(done / len(network.series))
                old, new = (snapshot(self.load(study, network, c)) for c in (before, after))
                movement = Movement(list(old), norms(old).tolist(), [strides(old, new).tolist()])
                study.store.put_movement(before.weights, after.weights, movement)
        for layer in network.spec.layers:
            if study.store.record("w", key(network.architecture, layer)) is None:
                model = self.load(study, network, network.measured[-1])
                w = parameters_behind(model, layer, self._trial(network))
                study.store.put_record("w", key(network.architecture, layer), w)

    def _read(self, study: Study, network: Network, checkpoint: Checkpoint) -> nn.Module:
        network.model.require_allowed(self.allowed)
        spec, path = network.spec, checkpoint.path
        model = load_network(
            network.model, read_checkpoint(path) if path else None, spec.part, spec.size
        )
        if path and weights_key(study.prints.digest(path), spec.part) != checkpoint.weights:
            raise KdvizError(f"{path} changed while it was in use. Measure again.")
        count_outputs(model, len(spec.mean), spec.size)
        return model.to(self.device)

    def _trial(self, network: Network) -> torch.Tensor:
        return trial_batch(len(network.spec.mean), network.spec.size).to(self.device)
