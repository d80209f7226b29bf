"""Make `assets/fashion` again: train the Distil page's teacher, and keep some test pictures.

    python tools/fashion.py [FOLDER]

FOLDER has Fashion-MNIST's four files, and by default is where Debian's `dataset-fashion-mnist` puts
them. The teacher trains on the training split. The pictures are the first of the test split.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch.nn import functional

from kdviz.tutorials.distil import fashion, networks

DEBIAN = "/usr/share/datasets/fashion-mnist"
EPOCHS, BATCH, RATE = 5, 128, 0.003


def read_split(folder: Path, split: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    def values(name: str, header: int) -> NDArray[np.uint8]:
        packed = (folder / f"{split}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return values("images-idx3", 16).reshape(-1, 28, 28), values("labels-idx1", 8)


def train_teacher(folder: Path) -> None:
    pixels, classes = read_split(folder, "train")
    images, labels = networks.inputs(fashion.with_margin(pixels)), torch.tensor(classes).long()
    torch.manual_seed(0)
    teacher = networks.new_teacher()
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(labels)).split(BATCH)]
    descent = torch.optim.AdamW(teacher.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(descent, RATE, total_steps=len(batches))
    for rows in batches:
        descent.zero_grad()
        functional.cross_entropy(teacher(images[rows]), labels[rows]).backward()
        descent.step()
        schedule.step()
    save_file(teacher.state_dict(), fashion.TEACHER)


def keep_pictures(folder: Path) -> None:
    pixels, labels = (part[: fashion.TESTED + fashion.POOL] for part in read_split(folder, "t10k"))
    logits = networks.teacher()(networks.inputs(fashion.with_margin(pixels))).numpy()
    np.savez_compressed(fashion.PICTURES, pixels=pixels, labels=labels, logits=logits)


if __name__ == "__main__":
    source = Path(sys.argv[1] if sys.argv[1:] else DEBIAN)
    train_teacher(source)
    keep_pictures(source)
    print(f"The teacher is right on {fashion.tested_and_pool()[0].teacher_right.mean():.1%}.")
