"""A recipe: the data, networks and schedule from which `kdviz train` makes a study.

An unfinished run is known by its recipe's dump. Keys that are newer than the first release are
left out of that while they are unset (`exclude_if`), so that such a run still resumes.
"""

from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kdviz.data.dataset import ImagesSpec, Layout
from kdviz.data.images import plain_size
from kdviz.data.layouts.listing import Foreground
from kdviz.entropy.result import GRAIN
from kdviz.errors import KdvizError, some, suggest
from kdviz.files.access import is_plain_name, within
from kdviz.files.limits import INPUT_SIDE
from kdviz.files.paths import ROOT
from kdviz.files.toml_config import Table, read_toml
from kdviz.networks.names import FROZEN, SMALL_RESNET, STEM, TRAINABLE
from kdviz.study.manifest import ENTROPY_WEIGHT, USUAL_B, USUAL_LIMIT, Grain

FORMAT = 2
SHIPPED = ROOT / "assets" / "recipes"

Side = Annotated[int, Field(ge=32, le=INPUT_SIDE)]


class Data(Table):
    """Accuracy is taken on `test_split`, the dataset's own held-out split, or a `held_out` share.

    `measured`, `sample` and `foreground` choose the study's photos, if the recipe has no `images`.
    `tags` plants a shortcut on every picture but those that the teacher learns from.
    """

    folder: str
    layout: Layout | None = None
    split: str | None = None
    test_split: str | None = None
    held_out: float = Field(0.18, gt=0, lt=1)
    classes: Annotated[tuple[str, ...], Field(min_length=2)] | None = None
    crop: float = Field(1.2, ge=1)
    size: Annotated[Side | tuple[Side, Side], AfterValidator(plain_size)] = 128
    sample: int = Field(USUAL_LIMIT, ge=1)
    measured: Literal["held-out", "training"] | None = None
    foreground: Foreground | None = None
    tags: bool = Field(False, exclude_if=not_)
    download: Literal["voc2012"] | None = None
    advice: str = ""  # where to get the files, shown if they are not there


class Augmentation(Table):
    """The strength of each random change.

    With `views`, every example has that many, taken in turn, and the teacher's features are
    computed once for each. Without, every epoch draws afresh.
    """

    views: Annotated[int, Field(ge=1)] | None = None
    zoom: float = Field(0.3, ge=0, le=1)
    shift: float = Field(0.1, ge=0, le=0.5)
    degrees: float = Field(10, ge=0, le=180)
    colour: float = Field(0.3, ge=0, lt=1)
    erase: float = Field(0.25, ge=0, le=1)


class Phase(Table):
    """A short warm-up and then a cosine decay. SGD has momentum 0.9."""

    epochs: int = Field(ge=1)
    rate: float = Field(gt=0)
    optimiser: Literal["adamw", "sgd"] = "adamw"
    weight_decay: float = Field(0.05, ge=0)
    batch: int = Field(32, ge=2)
    clip: Annotated[float, Field(gt=0)] | None = None


class Teacher(Table):
    """The learners' architecture, `pretrained` or not, or a head on a frozen timm `backbone`."""

    training: Phase
    pretrained: bool = True
    backbone: str | None = None
    augmentation: Augmentation | None = None


class Learners(Table):
    """What students and baseline share. `upper` trains the layers above a distilled one.

    That happens at the end or, with `refit`, afresh at every kept epoch.
    With a `stem`, they stand on the teacher's frozen backbone, up to and including that layer.
    """

    model: str
    stem: str | None = Field(None, exclude_if=not_)
    keep: tuple[int, ...]
    half: bool = False
    refit: bool = False
    training: Phase
    upper: Phase

    @model_validator(mode="after")
    def _can_be_trained(self) -> Self:
        if self.model not in TRAINABLE:
            raise ValueError(f"there is no model {self.model!r}. {suggest(self.model, TRAINABLE)}")
        if not all(0 <= epoch <= self.training.epochs for epoch in self.keep):
            raise ValueError(f"keep must list epochs from 0 to {self.training.epochs}")
        return self


class Student(Table):
    """Measured at `layer`. `features` distils it there; `soft-targets` is Hinton's loss."""

    layer: Literal["fc1", "fc2", "fc3"] = "fc1"
    method: Literal["features", "soft-targets"] = "features"
    temperature: float = Field(4, gt=0)
    soft_share: float = Field(0.9, gt=0, le=1)
    rate: Annotated[float, Field(gt=0)] | None = None
    shuffle_tags: bool = Field(False, exclude_if=not_)


class Measure(Table):
    """Settings that go into the study."""

    b: float = Field(USUAL_B, ge=0)
    grain: Grain = GRAIN
    entropy_weight: float = Field(ENTROPY_WEIGHT, gt=0)
    relu: bool = False


class Recipe(Table):
    format: Literal[1, 2] = 1
    title: str = ""
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field((0,), min_length=1)
    plain_first_names: bool = Field(False, exclude_if=not_)  # `student`, not `student-seed0`
    data: Data
    augmentation: Augmentation | None = None
    teacher: Teacher
    learners: Learners
    students: dict[str, Student] = Field({"student": Student()}, min_length=1)
    measure: Measure = Measure()
    images: ImagesSpec | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must differ")
        names = [
            "teacher",
            *(self.name(n, s) for n in ("baseline", *self.students) for s in self.seeds),
        ]
        if len({name.lower() for name in names}) < len(names) or not all(map(is_plain_name, names)):
            raise ValueError(f"students need plain names of their own, not {some(self.students)}")
        small = self.learners.model == SMALL_RESNET
        if self.teacher.backbone and not small:
            raise ValueError("teacher.backbone goes with the learners' model kdviz:small-resnet")
        if self.teacher.backbone and self.augmentation and not self.augmentation.views:
            raise ValueError("teacher.backbone needs a number of augmentation.views")
        if self.learners.stem and not self.teacher.backbone:
            raise ValueError("learners.stem is the start of teacher.backbone, which is not given")
        if not self.data.tags and any(s.shuffle_tags for s in self.students.values()):
            raise ValueError("shuffle_tags needs data.tags = true")
        if self.teacher.backbone and self.teacher.augmentation:
            raise ValueError("teacher.backbone shares the learners' augmentation")
        if small and self.teacher.pretrained and not self.teacher.backbone:
            raise ValueError("kdviz:small-resnet needs teacher.backbone, or pretrained = false")
        return self

    def name(self, network: str, seed: int) -> str:
        is_plain = len(self.seeds) == 1 or (self.plain_first_names and seed == self.seeds[0])
        return network if is_plain else f"{network}-seed{seed}"

    def unused_settings(self) -> dict[str, str]:
        """By key, a sentence for each that is set, and that the rest leaves no effect."""
        of_photos = ("measured", "sample", "foreground")
        cases: list[tuple[str, Table, tuple[str, ...], object]] = [
            ("data", self.data, ("held_out",), self.data.test_split and "there is a test_split"),
            ("data", self.data, of_photos, self.images and "there is an [images]"),
            (
                "teacher",
                self.teacher,
                ("pretrained",),
                self.teacher.backbone and "a backbone is always pretrained",
            ),
        ]
        for name, one in self.students.items():
            reason = "its method is features" if one.method == "features" else None
            cases.append((f"students.{name}", one, ("temperature", "soft_share"), reason))
        return {
            f"{place}.{key}": f"{place}.{key} has no effect, because {reason}."
            for place, table, keys, reason in cases
            for key in keys
            if reason and getattr(table, key) != type(table).model_fields[key].default
        }

    @property
    def teacher_model(self) -> str:
        backbone = self.teacher.backbone
        return f"kdviz:{FROZEN}{backbone}" if backbone else self.learners.model

    @property
    def learner_model(self) -> str:
        stem = self.learners.stem
        return f"kdviz:{STEM}{self.teacher.backbone}/{stem}" if stem else self.learners.model


def find_recipe(name: Path) -> tuple[Path, bool]:
    """A file, or one of the shipped recipes by name, and whether it is the latter."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    if name.is_file() or name.suffix:
        return name, False
    if str(name) not in shipped:
        raise KdvizError(f"There is no recipe {str(name)!r}. {suggest(str(name), shipped)}")
    return shipped[str(name)], True


def read_recipe(path: Path) -> Recipe:
    """A recipe that neither states nor inherits a format has format 1, and so no grain.

    A setting with no effect is an error in a file that states format 2.
    """
    values = _extended(path, ())
    if values.get("format", 1) == 1:
        values = _merge({"measure": {"grain": 0.0}}, values)
    recipe = Recipe.checked(values, path)
    if (unused := own_unused(recipe, path)) and read_toml(path, FORMAT).get("format") == FORMAT:
        raise KdvizError(f"In {path}: {' '.join(unused)} Remove what has none.")
    return recipe


def own_unused(recipe: Recipe, path: Path) -> list[str]:
    """The settings with no effect that the file itself has. What it inherits, it may overrule."""
    own, unused = read_toml(path, FORMAT), []
    for key, sentence in recipe.unused_settings().items():
        table, _, rest = key.partition(".")
        student, _, name = rest.rpartition(".")
        if name in (own.get(table, {}).get(student, {}) if student else own.get(table, {})):
            unused.append(sentence)
    return unused


def _extended(path: Path, above: tuple[Path, ...]) -> dict[str, Any]:
    """The file's values on top of those of the files or shipped recipes that it `extends`."""
    if path.resolve() in above:
        raise KdvizError(f"{path} extends itself. Correct its `extends`.")
    values = read_toml(path, FORMAT)
    merged: dict[str, Any] = {}
    parents = values.pop("extends", [])
    for parent in map(str, parents if isinstance(parents, list) else [parents]):
        file = within(path.parent, parent) if Path(parent).suffix else find_recipe(Path(parent))[0]
        merged = _merge(merged, _extended(file, (*above, path.resolve())))
    return _merge(merged, values)


def _merge(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, but a list of students replaces the one below."""
    tables = [k for k in above if isinstance(above[k], dict) and isinstance(below.get(k), dict)]
    return below | above | {k: _merge(below[k], above[k]) for k in tables if k != "students"}
