"""The part of Fashion-MNIST that ships, with its teacher's scores. Reading it needs no PyTorch."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kdviz.files.paths import ROOT
from kdviz.grid import Singles

FOLDER = ROOT / "assets" / "fashion"
PICTURES, TEACHER = FOLDER / "pictures.npz", FOLDER / "teacher.safetensors"
CLASSES = (
    *("T-shirt", "trousers", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "boot"),
)
TESTED, POOL = 1000, 2000  # pictures to test on, and to draw a student's from
SIDE, MARGIN = 32, 2  # a margin makes each of a map's cells 2 × 2 pixels
CREDIT = "Pictures: Fashion-MNIST, by Xiao, Rasul and Vollgraf of Zalando Research. MIT licence."


@dataclass(frozen=True, eq=False)
class Pictures:
    """Grey pictures, N × 32 × 32, with their classes and the teacher's logits, N × 10."""

    pixels: NDArray[np.uint8]
    labels: NDArray[np.int64]
    logits: Singles

    @property
    def teacher_right(self) -> NDArray[np.bool_]:
        return np.asarray(self.logits.argmax(axis=1) == self.labels)


def with_margin(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.pad(pixels, ((0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)))


@cache
def tested_and_pool() -> tuple[Pictures, Pictures]:
    """Both are from the dataset's test split, so the teacher has trained on neither."""
    with np.load(PICTURES) as stored:
        pixels, labels, logits = with_margin(stored["pixels"]), stored["labels"], stored["logits"]
    tested, pool = (
        Pictures(pixels[rows], labels[rows].astype(np.int64), logits[rows])
        for rows in (np.s_[:TESTED], np.s_[TESTED:])
    )
    return tested, pool


def examples() -> list[int]:
    """For each class, the first test picture that the teacher gets right."""
    tested = tested_and_pool()[0]
    return [
        int(np.argmax(tested.teacher_right & (tested.labels == label)))
        for label in range(len(CLASSES))
    ]
