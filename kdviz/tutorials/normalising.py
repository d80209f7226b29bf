"""Batch norm inside a trained network: its steps, its drift, and what train mode does to a map."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor, nn

from kdviz.entropy.result import ROUGH, Progress, span
from kdviz.entropy.solve import entropy_maps
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import MapTask
from kdviz.networks.layers import find_module, tap
from kdviz.networks.names import INPUT
from kdviz.study.networks import Network
from kdviz.tutorials import batch_norm
from kdviz.tutorials.results import Drift, Normalised, TrainModeMaps


def step_through(
    runner: ModelRunner,
    network: Network,
    layer: str,
    channel: int,
    pictures: Sequence[Image.Image],
    gamma: float,
    beta: float,
    epsilon: float,
) -> Normalised:
    """What really goes into `layer` for these pictures, through the four equations."""
    model = runner.load(network, network.measured[-1])
    images = torch.stack([runner.input(network, picture) for picture in pictures])
    with torch.no_grad():
        x = tap(model, layer + INPUT, images[:1])(images)[:, channel : channel + 1].cpu()
    mu = batch_norm.mean(x)
    v = batch_norm.variance(x, mu)
    x_hat = batch_norm.normalise(x, mu, v, epsilon)
    y = batch_norm.scale_and_shift(x_hat, torch.tensor([gamma]), torch.tensor([beta]))
    before, standard, after = (values.flatten().double().numpy() for values in (x, x_hat, y))
    state = find_module(model, layer).state_dict()
    stored = (float(state[k][channel]) for k in ("running_mean", "running_var", "weight", "bias"))
    return Normalised(
        before, float(mu), float(v), standard, after, float(v + epsilon) ** 0.5, *stored
    )


def drift(
    runner: ModelRunner, networks: Sequence[Network], layer: str, progress: Progress
) -> list[Drift]:
    drifts = []
    for done, network in enumerate(networks):
        states: list[dict[str, Tensor]] = []
        for checkpoint in network.series:
            progress((done + len(states) / len(network.series)) / len(networks))
            states.append(find_module(runner.load(network, checkpoint), layer).state_dict())
        means, variances = (
            torch.stack([state[key] for state in states]).cpu().double().numpy()
            for key in ("running_mean", "running_var")
        )
        epochs = [checkpoint.epoch or 0 for checkpoint in network.series]
        drifts.append(Drift(network.name, network.spec.role, epochs, means, variances**0.5))
    return drifts


def train_mode_maps(
    runner: ModelRunner,
    task: MapTask,
    picture: Image.Image,
    other: Image.Image,
    progress: Progress,
) -> TrainModeMaps:
    model = runner.load(task.network, task.checkpoint)
    images = torch.stack([runner.input(task.network, p) for p in (picture, other)])
    maps = []
    for half, company in enumerate((images[:0], images[1:])):
        stuck = nn.Sequential(InTrainMode(model, task.layer, images[:1], company))
        part = span(progress, half / 2, (half + 1) / 2)
        request = replace(task.request, tolerance=ROUGH, progress=part)
        maps += entropy_maps(stuck, images[:1], "0", request, runner.device)
    return TrainModeMaps(*maps)


class InTrainMode(nn.Module):
    """A copy's layer, with batch norm left in train mode. With `company`, each image meets that.

    The copy is no submodule, so that a solver's `eval()` does not reach it.
    """

    def __init__(self, model: nn.Module, layer: str, trial: Tensor, company: Tensor) -> None:
        super().__init__()
        copy = deepcopy(model).eval().requires_grad_(False)
        self.output_of, self.company = tap(copy, layer, trial), company
        for module in copy.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train()

    def forward(self, images: Tensor) -> Tensor:
        if not len(self.company):
            return self.output_of(images)
        batches = (torch.cat([image, self.company]) for image in images.split(1))
        return torch.cat([self.output_of(batch)[:1] for batch in batches])
