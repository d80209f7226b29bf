"""Small networks, photos and studies for the tests."""

import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest
import torch
from PIL import Image

from kdviz.cli import main
from kdviz.measure.planning import plan

FACTORY = """
from collections import OrderedDict
from torch import nn

def make(num_classes=3):
    return nn.Sequential(OrderedDict(
        conv=nn.Conv2d(3, 6, 4, stride=2, padding=1), bn=nn.BatchNorm2d(6), act=nn.ReLU(),
        flat=nn.Flatten(), feature=nn.Linear(6 * 16 * 16, 48), head=nn.Linear(48, num_classes),
    ))
"""

MANIFEST = """
format = 1
classes = ["ant", "bee", "cow"]

[images]
folder = "photos"

[networks.teacher]
role = "teacher"
model = "net.py:make"
checkpoints = "teacher.pt"
layers = ["feature"]
size = 32

[networks.student]
role = "student"
model = "net.py:make"
checkpoints = "student"
layers = ["feature"]
size = 32

[networks.baseline]
role = "baseline"
model = "net.py:make"
checkpoints = "baseline"
layers = ["feature"]
size = 32
"""


def tiny(seed=0, classes=3):
    """The factory's network. It attends to a band of rows that depends on the seed."""
    scope = {}
    exec(FACTORY, scope)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed)
        network = scope["make"](classes)
        network.feature.weight.view(48, 6, 16, 16)[:, :, 3 + seed % 6 : 7 + seed % 6, 2:9] *= 5
    return network


def picture(width=64, height=48, seed=0):
    return Image.fromarray(
        np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    )


def left_half(width=64, height=48):
    mask = np.zeros((height, width), bool)
    mask[:, : width // 2] = True
    return mask


def save(content, path):
    """Write text, a picture, an array as a picture, or anything else as a checkpoint."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    elif isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    elif isinstance(content, Image.Image):
        content.save(path)
    else:
        torch.save(content, path)
    return path


def make_photos(folder, names=("one", "two"), first_seed=0):
    for seed, name in enumerate(names, first_seed):
        save(picture(seed=seed), folder / f"{name}.png")
        save(left_half(), folder / f"{name}_mask.png")
    return folder


def make_study(folder):
    save(FACTORY, folder / "net.py")
    save(MANIFEST, folder / "study.toml")
    make_photos(folder / "photos")
    save(tiny(9).state_dict(), folder / "teacher.pt")
    for epoch in range(3):
        save(tiny(epoch).state_dict(), folder / "student" / f"epoch_{epoch}.pt")
        save(tiny(2 * epoch).state_dict(), folder / "baseline" / f"epoch_{epoch}.pt")
    return folder


def unavailable(reason):
    """Skip a test for lack of a download or a program. In CI it fails instead."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


@dataclass
class Ran:
    code: int
    out: str
    err: str


def kdviz_command(*words):
    """Run the command line in this process. A traceback fails the test."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["kdviz", *map(str, words)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return Ran(stop.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def measured(folder):
    ran = kdviz_command("measure", folder, "--allow-code")
    assert ran.code == 0, ran.err
    return ran


def plan_of(study):
    return plan(study, study.scope())
