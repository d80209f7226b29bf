"""A recipe: the data, networks and schedule from which `kdviz train` makes a study."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from kdviz.data.dataset import ImagesSpec, Layout
from kdviz.tables import Table

FORMAT = 1


class Data(Table):
    folder: str
    layout: Layout | None = None
    split: str | None = None
    classes: tuple[str, ...] = Field(min_length=2)
    crop: float = Field(1.2, ge=1)
    size: int = Field(128, ge=32, le=1024)
    held_out: float = Field(0.18, gt=0, lt=1)


class Augmentation(Table):
    """The strength of each random change. Every example has `views` of them, taken in turn."""

    views: int = Field(10, ge=1)
    zoom: float = Field(0.3, ge=0, le=1)
    shift: float = Field(0.1, ge=0, le=0.5)
    degrees: float = Field(10, ge=0, le=180)
    colour: float = Field(0.3, ge=0, lt=1)
    erase: float = Field(0.25, ge=0, le=1)


class Phase(Table):
    """AdamW with a short warm-up and a cosine decay."""

    epochs: int = Field(ge=1)
    rate: float = Field(gt=0)
    weight_decay: float = Field(0.05, ge=0)
    batch: int = Field(32, ge=2)


class Teacher(Table):
    """`backbone` is a pretrained timm model, which stays frozen under a trained head."""

    backbone: str
    head: Phase


class Learners(Table):
    """What student and baseline share. `upper` trains the student's layers above `layer`."""

    model: Literal["kdviz:small-resnet"] = "kdviz:small-resnet"
    layer: Literal["fc1", "fc2"] = "fc1"
    keep: tuple[int, ...]
    half: bool = False
    training: Phase
    upper: Phase

    @model_validator(mode="after")
    def _kept_epochs_happen(self) -> Self:
        if not all(0 <= epoch <= self.training.epochs for epoch in self.keep):
            raise ValueError(f"keep must list epochs from 0 to {self.training.epochs}")
        return self


class Recipe(Table):
    format: Literal[1] = 1
    title: str = ""
    seed: int = Field(0, ge=0, lt=2**32)
    data: Data
    augmentation: Augmentation = Augmentation()
    teacher: Teacher
    learners: Learners
    images: ImagesSpec


def read_recipe(path: Path) -> Recipe:
    return Recipe.read(path, FORMAT)
