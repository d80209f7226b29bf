"""`study.toml`: the networks and images of a study."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kdviz.data.dataset import ImagesSpec
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD
from kdviz.errors import KdvizError, suggest
from kdviz.files.limits import INPUT_SIDE
from kdviz.files.paths import MANIFEST
from kdviz.files.toml_config import Table, read_toml
from kdviz.grid import GRID

FORMAT = 1

Role = Literal["teacher", "student", "baseline", "other"]
Positive = Annotated[float, Field(gt=0)]


class NetworkSpec(Table):
    role: Role = Field("other", description="teacher, student, baseline or other")
    model: str = Field(description="timm:NAME, torchvision:NAME, hf:FOLDER, FILE.py:FUNCTION")
    checkpoints: str | None = Field(None, description="A file, a folder of epochs, or a pattern")
    part: str | None = Field(None, description="Which network, of several in one file")
    epochs: Annotated[tuple[int, ...], Field(min_length=1)] | None = Field(
        None, description="The epochs to measure"
    )
    layers: tuple[str, ...] = Field(min_length=1, description="`kdviz layers` lists the choices")
    size: int = Field(224, ge=GRID, le=INPUT_SIDE, description="Input side in pixels")
    mean: tuple[float, ...] = Field(IMAGENET_MEAN, description="Normalisation, as in training")
    std: tuple[Positive, ...] = IMAGENET_STD
    classes: tuple[str, ...] | None = Field(None, description="Names of its outputs, in order")
    relu: bool = Field(False, description="Measure after a ReLU on the layer's output")
    entropy_weight: Positive = Field(6, description="κ")
    teacher: str | None = Field(None, description="The network it was distilled from")
    baseline: str | None = Field(None, description="The network it is compared with")
    distilled_layer: str | None = None
    training_seed: int | None = None

    @model_validator(mode="after")
    def _one_value_a_channel(self) -> Self:
        if len(self.mean) != len(self.std) or len(self.mean) not in (1, 3):
            raise ValueError("mean and std need three values each, or one each for grey input")
        return self


class Manifest(Table):
    format: Literal[1] = 1
    title: str = ""
    classes: tuple[str, ...] | None = Field(None, description="Names of the outputs, in order")
    method: Literal["fast", "reference", "converged"] = "fast"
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
        return self

    def partner(self, student: str, role: Literal["teacher", "baseline"]) -> str | None:
        """The student's teacher or baseline: the one it names, or else the only one there is."""
        having = [name for name, network in self.networks.items() if network.role == role]
        named: str | None = getattr(self.networks[student], role)
        return named or (having[0] if len(having) == 1 else None)


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise KdvizError(f"{folder} is not a study: it has no {MANIFEST}. `kdviz init` makes one.")
    return Manifest.checked(read_toml(folder / MANIFEST, FORMAT), folder / MANIFEST)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    heading = "A kdviz study. Paths are relative to this file. After an edit, run `kdviz measure`."
    manifest.changed(format=FORMAT).write(folder / MANIFEST, heading)
