"""The lesson's two live experiments: noise on a region, and σ growing into a map."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from kdviz.entropy.batches import sent
from kdviz.entropy.checks import distortions_on
from kdviz.entropy.probe import probing
from kdviz.entropy.result import Progress
from kdviz.entropy.schedule import START
from kdviz.grid import GRID, Cells, Floats
from kdviz.measure.runner import Bench
from kdviz.measure.tasks import Maps
from kdviz.tutorials.results import Disturbance

SAMPLES = 24


def disturb(
    bench: Bench,
    errand: Maps,
    picture: Image.Image,
    region: Cells,
    sigma: float,
    progress: Progress,
) -> Disturbance:
    spec, model = errand.network.spec, bench.load(errand.network, errand.checkpoint)
    image, cells = bench.input(errand.network, picture)[None], int(region.sum())
    with probing(model, image, errand.layer, spec.relu, errand.request.seed, bench.device) as probe:
        here, elsewhere = distortions_on(probe, region, sigma, SAMPLES, progress)
        size = probe.pixels(sent(sigma * region[None], bench.device))
        noisy = image + size * probe.each((1,), probe.everyone, lambda d: d.epsilon)[:, 0]
        features = torch.cat([probe.clean, probe.features(noisy)]).cpu().numpy()
    pixels = noisy[0].permute(1, 2, 0).cpu().numpy() * spec.std + spec.mean
    seen = Image.fromarray((255 * pixels.clip(0, 1)).round().astype(np.uint8).squeeze())
    others = float(elsewhere.mean()) if len(elsewhere) else None
    return Disturbance(seen, features[0], features[1], cells, float(here.mean()), others)


def grow(bench: Bench, errand: Maps, picture: Image.Image, progress: Progress) -> Floats:
    """σ at the start and after each step of the solver's first run, as steps × 16 × 16."""
    path = [np.full((GRID, GRID), START)]
    request = replace(errand.request, on_step=lambda sigma: path.append(sigma[0].astype(float)))
    bench.measure(replace(errand, request=request), picture, progress)
    return np.stack(path)
