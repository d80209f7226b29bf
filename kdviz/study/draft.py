"""A study that is being made or edited: all that the user has said of it, as one value."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from uuid import uuid4

from kdviz.errors import KdvizError
from kdviz.files.access import read_text, within
from kdviz.files.paths import MANIFEST, user_folder
from kdviz.networks.names import ModelName
from kdviz.study import authoring
from kdviz.study.manifest import USUAL_LIMIT, Manifest, NetworkSpec, Role, read_manifest
from kdviz.study.parsing import Settings, spelt
from kdviz.study.staging import Staging

USUAL_NETWORKS = ("teacher", "student", "baseline")
TYPED = ("part", "options", "size", "fit", "channels", "mean", "std")


@dataclass(kw_only=True, eq=False)
class Source:
    """Where some files are: a typed path, folders that were uploaded earlier, and new uploads.

    `moved` is whether the path was changed since the settings were, which may then not fit.
    """

    typed: str = ""
    added: tuple[Path, ...] = ()
    staging: Staging = field(default_factory=Staging)
    moved: bool = False
    identity: str = field(default_factory=lambda: uuid4().hex)

    @property
    def text(self) -> str:
        """Without the quotes that a copied path brings along."""
        return self.typed.strip().strip("\"'")

    @property
    def uploads(self) -> tuple[Path, ...]:
        return (*self.added, *filter(None, [self.staging.folder]))

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.uploads)


@dataclass(frozen=True)
class ImageSettings:
    layout: str | None = None
    split: str = ""
    labels: str = ""
    foreground: str | None = None
    crop: float | None = None
    limit: int | None = USUAL_LIMIT


@dataclass(kw_only=True, eq=False)
class ImagesDraft(Source):
    settings: ImageSettings = field(default_factory=ImageSettings)
    staging: Staging = field(default_factory=lambda: Staging(photos=True))

    @property
    def folders(self) -> tuple[Path, ...]:
        return (*([within(Path(), self.text)] if self.text else []), *self.uploads)


@dataclass(frozen=True)
class Measured:
    """What to measure. Left empty, it is the usual."""

    layers: tuple[str, ...] = ()
    epochs: tuple[int | str, ...] = ()


@dataclass(frozen=True)
class Training:
    role: Role = "other"
    teacher: str | None = None
    baseline: str | None = None
    training_seed: int | None = None
    training_method: str = ""


@dataclass(kw_only=True, eq=False)
class NetworkDraft(Source):
    """`saved` is its entry in the study, and `as_saved` what `files` gave when that was opened."""

    name: str
    settings: Settings = field(default_factory=Settings)
    measured: Measured = field(default_factory=Measured)
    training: Training = field(default_factory=Training)
    saved: NetworkSpec | None = None
    as_saved: object = None

    @property
    def files(self) -> object:
        """The fields whose change means loading the checkpoint again."""
        return self.text, self.uploads, self.settings, self.measured

    @property
    def places(self) -> list[Path]:
        return [*authoring.split_source(self.text)[1], *self.uploads]

    @property
    def in_force(self) -> Settings:
        """The settings, with the model that its source names, if that names one."""
        named, _ = authoring.split_source(self.text)
        return replace(self.settings, model=named or self.settings.model)

    @classmethod
    def of(cls, name: str, spec: NetworkSpec, folder: Path) -> Self:
        model = str(ModelName.parse(spec.model, folder))
        draft = cls(
            name=name,
            typed=str(within(folder, spec.checkpoints)) if spec.checkpoints else model,
            added=tuple(within(folder, more) for more in spec.added or ()),
            settings=Settings(
                model=model,
                **{key: spelt(getattr(spec, key), ", ") for key in TYPED},
                interpolation=spec.interpolation if spec.fit else None,
                classes=None if spec.classes_assumed else spelt(spec.classes, "\n"),
            ),
            measured=Measured(spec.layers, spec.epochs or ()),
            training=Training(
                spec.role,
                spec.teacher,
                spec.baseline,
                spec.training_seed,
                spec.training_method or "",
            ),
            saved=spec,
        )
        draft.as_saved = draft.files
        return draft

    def find_anew(self) -> None:
        self.settings, self.measured, self.moved = Settings(), Measured(), False


@dataclass(eq=False)
class Draft:
    """`folder` is that of the study being edited, or None for a new one, which goes to `place`.

    `base` is the manifest that it starts from, and `opened` the text that the file had then.
    """

    folder: Path | None
    base: Manifest
    opened: str
    title: str
    grain: float
    place: str
    images: ImagesDraft
    networks: list[NetworkDraft]
    changed: bool = False
    identity: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def new(cls) -> Self:
        studies = user_folder() / "studies"
        free = next(path for n in range(1, 10_000) if not (path := studies / f"study-{n}").exists())
        draft = cls(None, base := Manifest(), "", "", base.grain, str(free), ImagesDraft(), [])
        for name in USUAL_NETWORKS:
            draft.add_network(name)
        return draft

    @classmethod
    def of(cls, folder: Path) -> Self:
        manifest, images = read_manifest(folder).upgraded(), ImagesDraft()
        if old := manifest.images:
            images.typed = str(within(folder, old.folder))
            images.added = tuple(within(folder, more) for more in old.added or ())
            labels = ", ".join(old.labels or ())
            images.settings = ImageSettings(
                old.layout, old.split or "", labels, old.foreground, old.crop, old.limit
            )
        networks = [NetworkDraft.of(name, spec, folder) for name, spec in manifest.networks.items()]
        text = read_text(folder / MANIFEST)
        return cls(
            folder, manifest, text, manifest.title, manifest.grain, str(folder), images, networks
        )

    @property
    def is_overtaken(self) -> bool:
        """Whether the study was saved elsewhere since this was opened."""
        return self.folder is not None and read_text(self.folder / MANIFEST) != self.opened

    def add_network(self, name: str) -> NetworkDraft:
        training = Training(authoring.role_for(name := self._free(name)))
        self.networks.append(network := NetworkDraft(name=name, training=training))
        return network

    def rename(self, network: NetworkDraft, name: str) -> None:
        if name.strip() != network.name:
            self._repoint(network.name, name := self._free(name))
            network.name = name

    def remove(self, network: NetworkDraft) -> None:
        self.networks.remove(network)
        self._repoint(network.name, None)
        network.staging.discard()

    def split_off(self, network: NetworkDraft) -> None:
        """Make the uploads whose names clash a network of their own."""
        names = {other.name for other in self.networks}
        name = next(
            f"{network.name}-{n}"
            for n in range(2, len(names) + 2)
            if f"{network.name}-{n}" not in names
        )
        other, clashing = self.add_network(name), network.staging.clashing
        other.settings = network.settings
        while clashing:
            with (file := clashing.pop(0)).path.open("rb") as content:
                other.staging.add([(file.name.name, content)])

    def discard(self) -> None:
        for source in (self.images, *self.networks):
            source.staging.discard()

    def _free(self, name: str) -> str:
        if not (name := name.strip()):
            raise KdvizError("A network needs a name.")
        if name in (network.name for network in self.networks):
            raise KdvizError(f"There is a network named {name!r} already. Choose another name.")
        return name

    def _repoint(self, old: str, new: str | None) -> None:
        for network in self.networks:
            partners = {
                k: new for k in ("teacher", "baseline") if getattr(network.training, k) == old
            }
            network.training = replace(network.training, **partners)  # type: ignore[arg-type]
