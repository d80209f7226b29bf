"""`study.toml`: the networks and images of a study."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from kdviz.data.dataset import ImagesSpec
from kdviz.data.images import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Channels,
    Numbers,
    on_unit_scale,
    plain_size,
)
from kdviz.data.inputs import Fit, InputSpec, Interpolation
from kdviz.entropy.result import MOST_GRAIN
from kdviz.errors import KdvizError, suggest
from kdviz.files.limits import INPUT_SIDE
from kdviz.files.paths import MANIFEST
from kdviz.files.toml_config import Table, read_toml
from kdviz.grid import GRID

FORMAT = 1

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
    epochs: Annotated[tuple[int, ...], Field(min_length=1)] | None = Field(
        None, description="The epochs to measure"
    )
    layers: tuple[str, ...] = Field(min_length=1, description="`kdviz layers` lists the choices")
    options: dict[str, JsonValue] | None = Field(None, description="For its constructor")
    size: Size = Field(224, description="Input side in pixels, or [height, width]")
    fit: Fit | None = Field("squeeze", description='"squeeze", or the share that a crop keeps')
    interpolation: Interpolation = "bilinear"
    channels: Channels = Field("RGB", description="RGB or BGR")
    mean: tuple[float, ...] = Field(IMAGENET_MEAN, description="Normalisation, as in training")
    std: tuple[Positive, ...] = IMAGENET_STD
    classes: tuple[str, ...] | None = Field(None, description="Names of its outputs, in order")
    relu: bool = Field(False, description="Measure after a ReLU on the layer's output")
    entropy_weight: Positive = Field(6, description="κ")
    distilled_layer: str | None = None
    teacher_layers: tuple[str, ...] | None = Field(None, description="Its match for each layer")
    baseline_layers: tuple[str, ...] | None = Field(None, description="Its match for each layer")

    @property
    def normalisation(self) -> tuple[Numbers, Numbers]:
        return on_unit_scale(self.mean, self.std)

    @property
    def input(self) -> InputSpec:
        mean, std = self.normalisation
        return InputSpec(self.size, self.fit, self.interpolation, self.channels, mean, std)

    @model_validator(mode="after")
    def _lists_have_one_length(self) -> Self:
        if len(self.mean) != len(self.std) or len(self.mean) not in (1, 3):
            raise ValueError("mean and std need three values each, or one each for grey input")
        for layers in filter(None, (self.teacher_layers, self.baseline_layers)):
            if len(layers) != len(self.layers):
                raise ValueError("teacher_layers and baseline_layers need one name for each layer")
        return self


class Manifest(Table):
    format: Literal[1] = 1
    title: str = ""
    classes: tuple[str, ...] | None = Field(None, description="Names of the outputs, in order")
    method: Literal["fast", "reference", "converged"] = "fast"
    grain: Grain = Field(0.0, description="0.5 finds the object; 0 gives the paper's maps")
    seed: int = Field(0, ge=0, lt=2**63, description="Of the noise, shared by all maps")
    b: float = Field(0.2, ge=0, description="A concept lies this many nats below the background")
    images: ImagesSpec | None = None
    networks: dict[str, NetworkSpec] = Field(default_factory=dict)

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
    return Manifest.checked(read_toml(folder / MANIFEST, FORMAT), folder / MANIFEST)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    heading = "A kdviz study. Paths are relative to this file. After an edit, run `kdviz measure`."
    manifest.changed(format=FORMAT).write(folder / MANIFEST, heading)
