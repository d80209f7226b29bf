"""A study of plain colours in class folders, whose networks are right or wrong by design."""

import numpy as np
import torch
from making import kdviz_command, save
from PIL import Image

COLOURS = """
import torch
from torch import nn

class Colours(nn.Module):
    def __init__(self, num_classes=3):
        super().__init__()
        self.pool, self.flat = nn.AdaptiveAvgPool2d(1), nn.Flatten()
        self.head = nn.Linear(3, num_classes, bias=False)

    def forward(self, x):
        return self.head(self.flat(self.pool(x)))
"""
CLASSES = ("blue", "green", "red")
RIGHT = torch.eye(3).flip(0)  # from red, green and blue to the classes


def add_network(folder, name, weight, size=16, **more):
    save({"head.weight": weight}, folder / f"{name}.pt")
    values = {"role": name.split("-")[0], "model": "net.py:Colours", "checkpoints": f"{name}.pt"}
    values |= {"layers": ["flat"], "size": size, "mean": [0, 0, 0], "std": [1, 1, 1], **more}
    with (folder / "study.toml").open("a", encoding="utf-8") as file:
        print(
            f"[networks.{name}]", *(f"{k} = {v!r}" for k, v in values.items()), sep="\n", file=file
        )


def make_colours(folder):
    """Ten photos of each class, and one green among the blue. The student takes red for green."""
    random = np.random.default_rng(0)
    for label, number in ((label, n) for label in CLASSES for n in range(10)):
        shown = "green" if (label, number) == ("blue", 0) else label
        colour = random.integers(0, 50, 3) + 200 * RIGHT[CLASSES.index(shown)].int().numpy()
        save(Image.new("RGB", (20, 20), tuple(colour)), folder / "photos" / label / f"{number}.png")
    save(COLOURS, folder / "net.py")
    save(
        f"classes = {list(CLASSES)}\n[images]\nfolder = 'photos'\nlimit = 3\n",
        folder / "study.toml",
    )
    add_network(folder, "teacher", 5 * RIGHT, size=32)
    add_network(folder, "student", 5 * torch.tensor([[0.0, 0, 1], [1, 1, 0], [0, 0, 0]]))
    return folder


def outputs(folder):
    ran = kdviz_command("measure", folder, "--allow-code", "--no-maps")
    assert ran.code == 0, ran.err
    return ran
