"""The lesson's two live experiments: noise on a region, and σ growing into a map."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from kdviz.entropy.batches import to_device
from kdviz.entropy.probe import Draws, Probe, probing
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
    with probing(model, image, task.layer, task.request, runner.device) as probe:
        here, elsewhere = distortions_on(probe, region, sigma, SAMPLES, progress)
        size = probe.pixels(to_device(sigma * region[None], runner.device))
        start, epsilon = probe.for_samples(
            (1,), probe.everyone, lambda d: torch.stack([d.images, d.epsilon], dim=1)
        )[0, 0].split(1)
        noisy = start + size * epsilon
        features = probe.features(torch.cat([start, noisy])).cpu().numpy()
    pixels = noisy[0].permute(1, 2, 0).cpu().numpy() * spec.std + spec.mean
    seen = Image.fromarray((255 * pixels.clip(0, 1)).round().astype(np.uint8).squeeze())
    others = float(elsewhere.mean()) if len(elsewhere) else None
    return Disturbance(seen, features[0], features[1], cells, float(here.mean()), others)


def grow(
    runner: ModelRunner, task: MapTask, picture: Image.Image, image_key: str, progress: Progress
) -> Floats:
    """σ at the start and after each step of the solver's first run, as steps × 16 × 16."""
    path = [np.full((GRID, GRID), START)]
    request = replace(task.request, on_step=lambda sigma: path.append(sigma[0].astype(float)))
    runner.map_of(replace(task, request=request), picture, image_key, progress)
    return np.stack(path)


def distortions_on(
    probe: Probe, region: Cells, sigma: float, samples: int, progress: Progress
) -> tuple[Floats, Floats]:
    """Samples of D under noise on a region and, if there are so many, on as many other cells.

    The other cells are drawn anew for every sample.
    """
    others, random = np.flatnonzero(~region), np.random.default_rng(probe.seed)
    places = [region.ravel()] * samples
    for _ in range(samples * (region.sum() <= len(others))):
        places.append(np.isin(np.arange(GRID**2), random.permutation(others)[: region.sum()]))
    sizes, done = to_device(sigma * np.reshape(places, (-1, GRID, GRID)), probe.device), 0

    def distortion(d: Draws) -> torch.Tensor:
        nonlocal done
        progress(done / len(places))
        done += len(d.slots)
        return probe.change(d, probe.pixels(sizes[d.slots]) * d.epsilon).square().sum(dim=1)

    squares = probe.for_samples((0,), len(places) * probe.everyone, distortion)[0].cpu().numpy()
    return squares[:samples].astype(float), squares[samples:].astype(float)
