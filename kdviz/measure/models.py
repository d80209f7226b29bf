"""A study's networks, loaded on one device. Importing this imports PyTorch."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from PIL import Image
from torch import nn

from kdviz.errors import KdvizError
from kdviz.files.digests import changed, file_digest
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.networks.devices import choose_device, moved, within_memory
from kdviz.networks.layers import survey
from kdviz.networks.loading import count_outputs, load_network
from kdviz.networks.names import ModelName
from kdviz.networks.output_names import own_names
from kdviz.networks.running import trial_batch
from kdviz.networks.shards import shards
from kdviz.study.networks import Checkpoint, Network, diverged, weights_key
from kdviz.study.results import ResultBatch

LOADED_AT_ONCE = 4


class DivergedError(KdvizError):
    """A checkpoint's weights are not finite, so it can never be measured."""

    def __init__(self, network: Network, checkpoint: Checkpoint) -> None:
        assert checkpoint.path
        self.checkpoint, self.problem = checkpoint, diverged(network.name, checkpoint.path)
        super().__init__(self.problem.sentence)


@dataclass(frozen=True)
class _Loaded:
    model: nn.Module
    shapes: dict[str, tuple[int, ...]]
    classes: tuple[str, ...] | None


class Models:
    """Owns the device and the few networks last used. Of factories, it runs those in `allowed`."""

    def __init__(self, device: str | None = None, allowed: Iterable[ModelName] = ()) -> None:
        self.device = choose_device(device)
        self.allowed = list(allowed)
        self._loaded: OrderedDict[str, _Loaded] = OrderedDict()

    def load(self, network: Network, checkpoint: Checkpoint) -> nn.Module:
        return self._load(network, checkpoint).model

    def unload(self, network: Network, checkpoint: Checkpoint) -> None:
        self._loaded.pop(network.input_key(checkpoint), None)

    def shapes(self, network: Network, checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
        """The output shape of every layer."""
        return self._load(network, checkpoint).shapes

    def describe(self, network: Network, checkpoint: Checkpoint, batch: ResultBatch) -> None:
        """Add what pages show of the network without loading it."""
        loaded = self._load(network, checkpoint)
        batch.add_layers(network, loaded.shapes)
        batch.add_own_classes(network, checkpoint, loaded.classes)

    def input(self, network: Network, view: Image.Image) -> torch.Tensor:
        """The input that maps are made on."""
        return torch.from_numpy(network.spec.input.for_maps(view)).to(self.device)

    def trial(self, network: Network) -> torch.Tensor:
        """A batch of one fixed picture of noise."""
        return trial_batch(len(network.spec.mean), network.spec.size).to(self.device)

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
            raise changed(path)
        if path and not all(tensor.isfinite().all() for tensor in model.parameters()):
            raise DivergedError(network, checkpoint)
        outputs = count_outputs(model, len(spec.mean), spec.size)
        layers, _ = survey(moved(model, self.device), self.trial(network))
        shapes = {layer.name: layer.shape for layer in layers}
        return _Loaded(model, shapes, own_names(network.model, model, file, outputs))
