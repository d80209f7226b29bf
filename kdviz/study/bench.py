"""The bench on which a study's networks are loaded and measured. Here PyTorch comes in."""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import pairwise

import torch
from PIL import Image
from torch import nn

from kdviz.data.images import normalise
from kdviz.dynamics import Movement
from kdviz.entropy import checks
from kdviz.entropy.probe import probing
from kdviz.entropy.result import EntropyMap, Progress, span
from kdviz.entropy.solve import entropy_map
from kdviz.errors import KdvizError, NoMapError
from kdviz.grid import Cells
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
        repeat: int = 0,
    ) -> tuple[EntropyMap, Prediction]:
        self.describe(study, network, checkpoint)
        model, image = self.load(study, network, checkpoint), self._input(network, picture)
        return self._map(study, network, model, image, layer, repeat, progress), predict(
            model, image
        )

    def check(
        self,
        study: Study,
        network: Network,
        checkpoint: Checkpoint,
        layer: str,
        picture: Image.Image,
        own: EntropyMap,
        concepts: Cells | None,
        progress: Progress,
    ) -> tuple[checks.Randomised | str, checks.Noised | str]:
        """Both checks of the map `own`, on fresh noise. One that cannot run says why."""
        model, image = self.load(study, network, checkpoint), self._input(network, picture)
        randomised: checks.Randomised | str
        try:
            untaught = checks.shuffled(model, study.seed(0))
            other = self._map(study, network, untaught, image, layer, 1, span(progress, 0, 0.7))
            randomised = checks.compare_randomised(own, other)
        except NoMapError:
            randomised = "With its weights shuffled, the layer has no map at all."
        if concepts is None:
            return randomised, "This check needs concepts, and so a foreground."
        try:
            with probing(
                model, image, layer, network.spec.relu, study.seed(1), self.device
            ) as probe:
                return randomised, checks.noise_on_concepts(probe, concepts, span(progress, 0.7, 1))
        except KdvizError as error:
            return randomised, str(error)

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

    def _map(
        self,
        study: Study,
        network: Network,
        model: nn.Module,
        image: torch.Tensor,
        layer: str,
        repeat: int,
        progress: Progress,
    ) -> EntropyMap:
        return entropy_map(
            model,
            image,
            layer,
            study.manifest.method,
            study.seed(repeat),
            entropy_weight=network.spec.entropy_weight,
            relu=network.spec.relu,
            device=self.device,
            progress=progress,
        )

    def _input(self, network: Network, picture: Image.Image) -> torch.Tensor:
        spec = network.spec
        return torch.from_numpy(normalise(picture, spec.size, spec.mean, spec.std)).to(self.device)

    def _trial(self, network: Network) -> torch.Tensor:
        return trial_batch(len(network.spec.mean), network.spec.size).to(self.device)
