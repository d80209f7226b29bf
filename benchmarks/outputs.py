"""`kdviz measure --no-maps` against a plain PyTorch loop over the same files, and its memory.

    python benchmarks/outputs.py [--photos N] [--size N]

A teacher and a student, both ResNet-18 with 1,000 classes, see 10,000 JPEG files. Each side runs
as a process of its own, start-up included. The plain loop decodes each file once for both networks.
Altered photos are left out here, and timed by `alterations.py`.
It exits with 1 if kdviz takes more than 1.3 times as long, or 1 GB.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from torchvision import datasets, models, transforms

SLOWEST, MOST_MEGABYTES, CLASSES = 1.3, 1000, 1000
ROLES = ("teacher", "student")


def write_study(folder: Path, photos: int, size: int) -> None:
    random = np.random.default_rng(0)
    for number in range(photos):
        (place := folder / "photos" / f"{number % CLASSES:03}").mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
        coarse.resize((160, 120)).save(place / f"{number}.jpg")
    lines = [f"classes = {[f'{n:03}' for n in range(CLASSES)]}", "[images]", 'folder = "photos"']
    lines.append("limit = 50")
    for role in ROLES:
        torch.save(models.resnet18().state_dict(), folder / f"{role}.pt")
        lines += [f"[networks.{role}]", f'role = "{role}"', 'model = "torchvision:resnet18"']
        lines += [f'checkpoints = "{role}.pt"', 'layers = ["avgpool"]', f"size = {size}"]
    (folder / "study.toml").write_text("\n".join(lines), encoding="utf-8")


def plain_loop(folder: Path, size: int) -> None:
    steps = [
        transforms.Resize((size, size)),
        transforms.ToTensor(),
        transforms.Normalize(0.45, 0.2),
    ]
    photos = datasets.ImageFolder(folder / "photos", transforms.Compose(steps))
    networks = [models.resnet18().eval() for _ in ROLES]
    for network, role in zip(networks, ROLES, strict=True):
        network.load_state_dict(torch.load(folder / f"{role}.pt"))
    with torch.no_grad():
        for images, _ in torch.utils.data.DataLoader(photos, batch_size=64):
            for network in networks:
                network(images).argmax(dim=1)


def timed(name: str, *words: object) -> tuple[float, float]:
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, words)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    seconds, megabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6
    print(f"{name}: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)
    return seconds, megabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--plain", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.plain:
        plain_loop(options.plain, options.size)
        return 0
    with TemporaryDirectory() as place:
        write_study(Path(place), options.photos, options.size)
        plain, _ = timed("The plain loop", __file__, "--plain", place, "--size", options.size)
        command = ["-m", "kdviz", "measure", place, "--device", "cpu"]
        command += ["--no-maps", "--no-alterations"]
        seconds, megabytes = timed("kdviz", *command)
    print(f"kdviz takes {seconds / plain:.2f} times as long")
    return int(seconds / plain > SLOWEST or megabytes > MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
