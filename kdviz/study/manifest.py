"""`study.toml`: the networks and images of a study."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from kdviz.data.dataset import ImagesSpec, images_of_format_1
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, Channels, on_unit_scale, plain_size
from kdviz.data.inputs import SQUEEZE, Fit, InputSpec, Interpolation, Resizer, plain_fit
from kdviz.data.name_lists import parse_names
from kdviz.entropy.result import GRAIN, MOST_GRAIN, Request
from kdviz.errors import KdvizError, Problem, suggest
from kdviz.files.limits import INPUT_SIDE
from kdviz.files.paths import MANIFEST
from kdviz.files.toml_config import Table, read_toml
from kdviz.grid import GRID

FORMAT = 2
USUAL_B = 0.2
USUAL_LIMIT = 50  # photos with maps, as the paper's authors measure
ENTROPY_WEIGHT = Request().entropy_weight

Role = Literal["teacher", "student", "baseline", "other"]
Positive = Annotated[float, Field(gt=0)]
Side = Annotated[int, Field(ge=GRID, le=INPUT_SIDE)]
Size = Annotated[Side | tuple[Side, Side], AfterValidator(plain_size)]
Grain = Annotated[float, Field(ge=0, le=MOST_GRAIN)]


class Relations(Table):
    """How a network stands to the others of its study."""

    role: Role = Field("other", description="teacher, student, baseline or other")
    teacher: str | None = Field(None, description="The network it was distilled from")
    baseline: str | None = Field(None, description="The network it is compared with")
    training_seed: int | None = None
    training_method: str | None = Field(None, description="Runs that share it are repeats")


class NetworkSpec(Relations):
    model: str = Field(description="timm:NAME, torchvision:NAME, hf:FOLDER, FILE.py:FUNCTION")
    checkpoints: str | None = Field(None, description="A file, a folder of epochs, or a pattern")
    added: tuple[str, ...] | None = Field(None, description="Folders with more checkpoints of it")
    part: str | None = Field(None, description="Which network, of several in one file")
    epochs: Annotated[tuple[int | Literal["last"], ...], Field(min_length=1)] | None = Field(
        None, description="The epochs to measure"
    )
    layers: tuple[str, ...] = Field(description="`kdviz layers` lists the choices")
    options: dict[str, JsonValue] | None = Field(None, description="For its constructor")
    size: Size = Field(description="Input side in pixels, or [height, width]")
    fit: Annotated[Fit, BeforeValidator(plain_fit)] | None = Field(
        None, description='"squeeze", or the share that a centre crop keeps'
    )
    interpolation: Interpolation = "bilinear"
    resizer: Resizer | None = Field(None, description="Resize and crop as this library does")
    channels: Channels = Field("RGB", description="RGB or BGR")
    mean: tuple[float, ...] = Field(description="Normalisation, as in training")
    std: tuple[Positive, ...]
    classes: tuple[str, ...] | None = Field(None, description="Names of its outputs, in order")
    classes_assumed: bool | None = Field(None, description="Delete this if you know that order")
    imagenet_if_1000: bool | None = Field(None, description="As format 1 read 1,000 outputs")
    relu: bool = Field(False, description="Measure after a ReLU on the layer's output")
    entropy_weight: Positive = Field(ENTROPY_WEIGHT, description="κ")
    distilled_layer: str | None = None
    teacher_layers: tuple[str, ...] | None = Field(None, description="Its match for each layer")
    baseline_layers: tuple[str, ...] | None = Field(None, description="Its match for each layer")

    @property
    def input(self) -> InputSpec:
        mean, std = on_unit_scale(self.mean, self.std)
        return InputSpec(
            self.size, self.fit, self.interpolation, self.channels, mean, std, self.resizer
        )

    def unused(self, solver: str) -> dict[str, str]:
        """The keys that are set and have no effect, each with the reason."""
        has_files = self.checkpoints or self.model.startswith("hf:")
        of_students = ("baseline", "distilled_layer", "teacher_layers", "baseline_layers")
        cases = [
            (("part", "added"), not self.checkpoints, "it has no checkpoints"),
            (("epochs",), not has_files, "it has no checkpoints"),
            (("teacher",), self.role not in ("student", "baseline"), "it is no student"),
            (of_students, self.role != "student", "it is no student"),
            (("channels",), len(self.mean) == 1, "its input is grey"),
            (("interpolation",), not self.fit, "it has no fit"),
            (("classes_assumed",), not self.classes, "it has no classes"),
            (("entropy_weight",), solver == "converged", "the method converged takes none"),
        ]
        return {
            key: reason
            for keys, holds, reason in cases
            for key in keys
            if holds and getattr(self, key) != NetworkSpec.model_fields[key].default
        }

    @model_validator(mode="after")
    def _lists_have_one_length(self) -> Self:
        if len(self.mean) != len(self.std) or len(self.mean) not in (1, 3):
            raise ValueError("mean and std need three values each, or one each for grey input")
        if self.resizer and self.interpolation in ("box", "hamming"):
            raise ValueError(f"{self.resizer} has no interpolation {self.interpolation}")
        for layers in filter(None, (self.teacher_layers, self.baseline_layers)):
            if len(layers) != len(self.layers):
                raise ValueError("teacher_layers and baseline_layers need one name for each layer")
        return self


class Opening(Table):
    """The photo that pages open on, and why. They say that it was chosen."""

    photo: str
    reason: str = ""


class Manifest(Table):
    """A study's settings. Those of a file of `format` 1 have the meaning that they had then."""

    format: Literal[1, 2] = 2
    title: str = ""
    classes: tuple[str, ...] | None = Field(None, description="For networks that name none")
    method: Literal["fast", "reference", "converged"] = "fast"
    grain: Grain = Field(GRAIN, description="0.5 finds the object; 0 gives the paper's maps")
    seed: int = Field(0, ge=0, lt=2**63, description="Of the noise, shared by all maps")
    b: float = Field(
        USUAL_B, ge=0, description="A concept lies this many nats below the background"
    )
    images: ImagesSpec | None = None
    opening: Opening | None = None
    networks: dict[str, NetworkSpec] = Field(default_factory=dict)

    def unused(self) -> Iterator[Problem]:
        """Each setting that has no effect. Only format 1 can have any."""
        for name, spec in self.networks.items():
            for key, reason in spec.unused(self.method).items():
                setting = f"networks.{name}.{key}"
                sentence = f"{setting} has no effect, because {reason}."
                yield Problem("no effect", "setting", setting, sentence)

    def upgraded(self) -> Self:
        """The same study in the newest format, without the settings that have no effect."""
        networks = {
            name: NetworkSpec(**spec.model_dump(exclude_unset=True, exclude={*unused}))
            for name, spec in self.networks.items()
            if (unused := spec.unused(self.method))
        }
        return self.changed(format=FORMAT, networks=self.networks | networks)

    @model_validator(mode="after")
    def _every_setting_has_an_effect(self) -> Self:
        if self.format > 1 and (unused := list(map(str, self.unused()))):
            raise ValueError(f"{' '.join(unused)} Remove what has none")
        return self

    @model_validator(mode="after")
    def _partners_exist(self) -> Self:
        for name, network in self.networks.items():
            for key, partner in (("teacher", network.teacher), ("baseline", network.baseline)):
                if partner is not None and partner not in self.networks:
                    raise ValueError(
                        f"networks.{name}.{key} names {partner!r}, which is no network here. "
                        + suggest(partner, self.networks)
                    )
                if partner == name:
                    raise ValueError(f"networks.{name}.{key} names the network itself")
                having = [n for n, spec in self.networks.items() if spec.role == key]
                measured = [
                    x for n in ([partner] if partner else having) for x in self.networks[n].layers
                ]
                for layer in getattr(network, f"{key}_layers") or ():
                    if layer not in measured:
                        raise ValueError(
                            f"networks.{name}.{key}_layers names {layer!r}, which is not among "
                            f"its {key}'s layers. {suggest(layer, measured)}"
                        )
        return self


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise KdvizError(f"{folder} is not a study: it has no {MANIFEST}. `kdviz init` makes one.")
    values = read_toml(folder / MANIFEST, FORMAT)
    for entry in _entries(values).values():
        if isinstance(names := entry.get("classes"), str):
            entry["classes"] = parse_names(names, folder)
    is_old = values.get("format", 1) == 1
    return Manifest.checked(_from_format_1(values, folder) if is_old else values, folder / MANIFEST)


def cached_manifest(folder: Path) -> Manifest:
    """The manifest, read again only if `study.toml` has changed. A file that it names may have."""
    try:
        stat = (folder / MANIFEST).stat()
    except OSError:
        return read_manifest(folder)  # which says what is wrong
    return _manifest_at(folder, (stat.st_ino, stat.st_size, stat.st_mtime_ns))


@lru_cache(maxsize=64)
def _manifest_at(folder: Path, _state: object) -> Manifest:
    return read_manifest(folder)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    heading = "A kdviz study. Paths are relative to this file. After an edit, run `kdviz measure`."
    manifest.upgraded().write(folder / MANIFEST, heading)


def _entries(values: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The networks of a file that is not checked yet."""
    networks = values["networks"] if isinstance(values.get("networks"), dict) else {}
    return {name: entry for name, entry in networks.items() if isinstance(entry, dict)}


def _from_format_1(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Spell out what format 1 meant by the keys that a file leaves out."""
    if isinstance(values.get("images"), dict):
        values["images"] = images_of_format_1(values["images"], folder)
    for name, entry in _entries(values).items():
        meant = {"size": 224, "fit": SQUEEZE, "mean": IMAGENET_MEAN, "std": IMAGENET_STD}
        meant |= {} if "classes" in entry else {"imagenet_if_1000": True}
        # Its first trainer wrote no training_method, so those runs are known by their whole entry.
        method, _, seed = name.rpartition("-seed")
        partners = (None, None) if method == "baseline" else ("teacher", f"baseline-seed{seed}")
        keys = ("training_seed", "checkpoints", "teacher", "baseline")
        if seed.isdecimal() and [*map(entry.get, keys)] == [
            int(seed),
            f"weights/{name}",
            *partners,
        ]:
            meant["training_method"] = method
        entry |= meant | entry
    return {"format": 1, "grain": 0.0} | values
