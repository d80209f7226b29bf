"""Studies of any size, made of random photos, for the benchmarks of scale."""

import runpy
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from kdviz.dynamics import Movement
from kdviz.entropy.result import EntropyMap
from kdviz.study.results import ResultBatch
from kdviz.study.study import Study

FACTORY = """
from torch import nn

def make():
    return nn.Sequential(
        nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Flatten(), nn.Linear(512, 256), nn.Linear(256, 2)
    )
"""
NETWORK = """
[networks.{0}]
role = "{0}"
model = "net.py:make"
checkpoints = "{0}"
layers = ["3"]
size = 32
epochs = {1}
"""


def write_study(folder: Path, photos: int, roles: list[str], epochs: int) -> Path:
    random = np.random.default_rng(0)
    mask = Image.fromarray(np.pad(np.ones((48, 64), bool), ((24, 24), (32, 32))))
    for number in range(photos):
        (place := folder / "photos" / ("ant", "bee")[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (96, 128, 3), np.uint8)).save(
            place / f"{number}.jpg"
        )
        mask.save(place / f"{number}_mask.png")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "net.py").write_text(FACTORY, encoding="utf-8")
    make = runpy.run_path(str(folder / "net.py"))["make"]
    for role in roles:
        (folder / role).mkdir()
        for epoch in range(epochs):
            torch.save(make().state_dict(), folder / role / f"epoch_{epoch}.pt")
    networks = "".join(NETWORK.format(role, list(range(epochs))) for role in roles)
    heading = 'classes = ["ant", "bee"]\n[images]\nfolder = "photos"\n'
    (folder / "study.toml").write_text(heading + networks, encoding="utf-8")
    return folder


def plant_maps(folder: Path) -> None:
    """Fill the store with random maps, as if the study had been measured."""
    study, random = Study(folder), np.random.default_rng(0)
    scope = study.scope()
    images = [photo.key for photo in scope.photos]
    for network in study.networks.values():
        for checkpoint, after in zip(network.series, [*network.series[1:], None], strict=True):
            batch, map_key = ResultBatch(), scope.maps.key(network, checkpoint, "3")
            maps = random.normal(-2.8, 0.2, (len(images), 16, 16))
            for image, h in zip(images, maps, strict=True):
                entropy_map = EntropyMap(h, 0.03, True, 60, "fast", scope.maps.version)
                batch.add_map(map_key, image, entropy_map, "cpu")
            logs = np.log(random.dirichlet([1, 1], len(images))).astype(np.float32)
            batch.add_predictions(network, checkpoint, images, logs)
            batch.add_parameters(network, "3", ["w"])
            if after:
                batch.add_movement(checkpoint.weights, after.weights, Movement(["w"], [1], [[0.1]]))
            study.results.put(batch)
