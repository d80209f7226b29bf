"""The lesson's two live experiments: noise on a region, and σ growing into a map."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from kdviz.entropy.batches import to_device
from kdviz.entropy.checks import distortions_on
from kdviz.entropy.probe import probing
from kdviz.entropy.result import Progress
from kdviz.entropy.schedule import START
from kdviz.grid import GRID, Cells, Floats
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import MapTask
from kdviz.tutorials.results import Disturbance

SAMPLES = 24


def disturb(
    runner: ModelRunner,
    task: MapTask,
    picture: Image.Image,
    region: Cells,
    sigma: float,
    progress: Progress,
) -> Disturbance:
    spec, model = task.network.spec, runner.load(task.network, task.checkpoint)
    image, cells = runner.input(task.network, picture)[None], int(region.sum())
    with probing(model, image, task.layer, spec.relu, task.request.seed, runner.device) as probe:
        here, elsewhere = distortions_on(probe, region, sigma, SAMPLES, progress)
        size = probe.pixels(to_device(sigma * region[None], runner.device))
        noisy = image + size * probe.for_samples((1,), probe.everyone, lambda d: d.epsilon)[:, 0]
        features = torch.cat([probe.clean, probe.features(noisy)]).cpu().numpy()
    pixels = noisy[0].permute(1, 2, 0).cpu().numpy() * spec.std + spec.mean
    seen = Image.fromarray((255 * pixels.clip(0, 1)).round().astype(np.uint8).squeeze())
    others = float(elsewhere.mean()) if len(elsewhere) else None
    return Disturbance(seen, features[0], features[1], cells, float(here.mean()), others)


def grow(runner: ModelRunner, task: MapTask, picture: Image.Image, progress: Progress) -> Floats:
    """σ at the start and after each step of the solver's first run, as steps × 16 × 16."""
    path = [np.full((GRID, GRID), START)]
    request = replace(task.request, on_step=lambda sigma: path.append(sigma[0].astype(float)))
    runner.measure(replace(task, request=request), picture, progress)
    return np.stack(path)
