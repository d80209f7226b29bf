"""A study that is being made or edited: all that the user has said of it, as one value."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from uuid import uuid4

from kdviz.errors import KdvizError, some
from kdviz.files.access import read_text, within
from kdviz.files.paths import MANIFEST, user_folder
from kdviz.networks.names import ModelName
from kdviz.networks.shards import shards
from kdviz.study import authoring, joining
from kdviz.study.manifest import USUAL_LIMIT, Manifest, NetworkSpec, Role, read_manifest
from kdviz.study.parsing import Settings, spelt
from kdviz.study.staging import UPLOADS, Arriving, Staging, Upload

T = TypeVar("T", bound=Any)

USUAL_NETWORKS = ("teacher", "student", "baseline")
AS_TEXT = ("part", "options", "size", "fit", "channels", "mean", "std")


@dataclass(kw_only=True, eq=False)
class Source:
    """Where some files are: a typed path, folders that were uploaded earlier, and new uploads.

    entered: the settings that the user has set in this draft, which hold for other files too.
    remark: what was left out of the last upload, or replaced by it.
    """

    typed: str = ""
    added: tuple[Path, ...] = ()
    staging: Staging = field(default_factory=Staging)
    entered: set[str] = field(default_factory=set)
    remark: str = ""
    identity: str = field(default_factory=lambda: uuid4().hex)

    @property
    def text(self) -> str:
        """Without the quotes that a copied path brings along."""
        return self.typed.strip().strip("\"'")

    @property
    def uploads(self) -> tuple[Path, ...]:
        return (*self.added, *filter(None, [self.staging.place]))

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.uploads)

    def move(self, typed: str) -> None:
        self.typed = typed
        self.find_anew()

    def upload(self, arriving: Arriving) -> None:
        if self.staging.waiting:
            raise KdvizError("Say first what the last upload is, and then upload this one again.")
        if self.is_empty:
            self.find_anew()
        self.remark = ""
        self._join(self.staging.receive(arriving))

    def find_anew(self) -> None:
        """Forget what was found or answered for other files."""
        raise NotImplementedError

    def _join(self, folder: Path) -> None:
        """Add the waiting upload, which lies in `folder`, unless the user must be asked."""
        raise NotImplementedError

    def _with_entered(self, found: T, held: T) -> T:
        return replace(found, **{k: value for k, value in vars(held).items() if k in self.entered})

    def _leave_out(self, copies: list[Upload]) -> None:
        left_out = set(copies)
        self.staging.waiting = [file for file in self.staging.waiting if file not in left_out]
        self.remark = f"Here already, and so not added: {some(copies, 3)}." if copies else ""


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
    """`as_saved` has the path and the settings that the study had when it was opened."""

    settings: ImageSettings = field(default_factory=ImageSettings)
    as_saved: tuple[str, ImageSettings] = ("", ImageSettings())

    @property
    def folders(self) -> tuple[Path, ...]:
        return (*([within(Path(), self.text)] if self.text else []), *self.uploads)

    @property
    def has_moved(self) -> bool:
        return self.text != self.as_saved[0]

    @property
    def owners(self) -> dict[Upload, list[Upload]]:
        """For each waiting picture, the photos that it could be the mask of."""
        return joining.owners(self.staging.waiting, self._files())

    def find_anew(self) -> None:
        found = self.as_saved[1]
        found = replace(found, layout=None, split="") if self.has_moved else found
        self.settings = self._with_entered(found, self.settings)

    def add_as_masks(self, folder: str | None = None) -> None:
        new, old = self.staging.waiting, self.staging.files
        files = [*joining.as_masks(new, self._files(), folder)]
        if again := [f for f in files if str(f) in old and not f.is_copy_of(old[str(f)])]:
            self.remark += f" Replaced by the new upload: {some(again, 3)}."
        self.staging.add(files)

    def add_as_photos(self) -> None:
        self.staging.waiting = [*joining.as_photos(self.staging.waiting, self._files())]
        self.add_as_masks()

    def _join(self, folder: Path) -> None:
        staging, typed = self.staging, self._typed_files()
        if self._is_second_class(typed):
            self.typed = str(self.folders[0].parent)
            typed = self._typed_files()
        staging.waiting = joining.as_subfolder(staging.waiting, typed)
        self._leave_out(joining.copies(staging.waiting, [*typed, *staging.files.values()]))
        if not any(joining.is_photo(file) or found[1:] for file, found in self.owners.items()):
            self.add_as_masks()

    def _is_second_class(self, typed: list[Upload]) -> bool:
        """Whether the study has one uploaded folder of photos, and this is another like it."""
        new = [file for file in self.staging.waiting if file.top and joining.is_photo(file)]
        return (
            bool(new and self.text)
            and (saved := self.folders[0]).parent.parent.name == UPLOADS
            and [*saved.parent.glob("*")] == [saved]
            and saved.name != new[0].top
            and not joining.has_subfolders([*typed, *new])
        )

    def _typed_files(self) -> list[Upload]:
        return joining.files_in(one for one in self.folders if one != self.staging.place)

    def _files(self) -> list[Upload]:
        return [*self._typed_files(), *self.staging.files.values()]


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


class Files(NamedTuple):
    """The fields whose change means loading the checkpoint again."""

    text: str
    uploads: tuple[Path, ...]
    settings: Settings
    measured: Measured


@dataclass(kw_only=True, eq=False)
class NetworkDraft(Source):
    """`saved` is its entry in the study, and `as_saved` what `files` gave when that was opened.

    tries_factory: the saved factory has not been tried yet on the files at a new path.
    doubt: why the waiting upload cannot be of this run.
    """

    name: str
    settings: Settings = field(default_factory=Settings)
    measured: Measured = field(default_factory=Measured)
    training: Training = field(default_factory=Training)
    saved: NetworkSpec | None = None
    as_saved: Files | None = None
    tries_factory: bool = False
    doubt: str = ""

    @property
    def files(self) -> Files:
        return Files(self.text, self.uploads, self.settings, self.measured)

    @property
    def has_moved(self) -> bool:
        return self.as_saved is not None and self.text != self.as_saved.text

    @property
    def uploads(self) -> tuple[Path, ...]:
        """One file is read as if it had been typed, whatever its name."""
        return (*self.added, *map(_sole_file, filter(None, [self.staging.place])))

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
                **{key: spelt(getattr(spec, key), ", ") for key in AS_TEXT},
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
        """No file names a factory, so the saved one is tried on the new files."""
        self.restore()
        if self.has_moved or not self.saved:
            old, named = self.settings, authoring.split_source(self.text)[0]
            self.tries_factory = not named and _is_factory(old.model) and bool(self.saved)
            found = Settings(old.model, options=old.options) if self.tries_factory else Settings()
            self.settings = self._with_entered(found, old)
            self.measured = self._with_entered(Measured(), self.measured)

    def restore(self) -> None:
        """Take the saved settings, except for those that were entered."""
        if self.as_saved:
            self.settings = self._with_entered(self.as_saved.settings, self.settings)
            self.measured = self._with_entered(self.as_saved.measured, self.measured)
        self.tries_factory = False

    def drop_factory(self) -> None:
        self.settings, self.tries_factory = self._with_entered(Settings(), self.settings), False

    def choose(self, place: str) -> None:
        """Answer which of the checkpoints at a place are meant."""
        if self.staging.holds(Path(place)):
            self.staging.place = Path(place)
        else:
            self.typed = place

    def replace_by_upload(self) -> None:
        self.staging.keep_only(())
        self.staging.add(self.staging.waiting)
        self.added = ()
        self.move("")

    def _join(self, folder: Path) -> None:
        staging, waiting = self.staging, self.staging.waiting
        new, old = joining.run_at([_sole_file(folder)]), joining.run_at(self.places)
        twins = [
            file.name
            for file in waiting
            for other in staging.files.values()
            if file.name == other.name and (file.top == other.top or not (file.top and other.top))
            if not file.is_copy_of(other)
        ]
        if twins:
            self.doubt = f"A second {twins[0]} was uploaded, with other content."
        elif new and old and (strangers := joining.strangers(new, old)):
            self.doubt = f"{strangers[0].name} cannot be of one run with the checkpoints here."
        else:
            same = joining.repeated(new, old) if new and old else {}
            there = [ours for ours, theirs in same.items() if not staging.holds(theirs)]
            paths = {shard for path in there for shard in shards(path)}
            is_all = new and len(there) == len(new.files)
            self._leave_out([file for file in waiting if is_all or file.path in paths])
            staging.add(staging.waiting)


def _sole_file(place: Path) -> Path:
    inside = [*place.glob("*")]
    return inside[0] if len(inside) == 1 and inside[0].is_file() else place


def _is_factory(model: str | None) -> bool:
    with suppress(KdvizError):
        return bool(model) and ModelName.parse(model or "").kind == "factory"
    return False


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
    is_discarded: bool = False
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
            images.as_saved = images.text, images.settings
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
        """Make the waiting upload a network of its own, with what was said of this one."""
        names = {other.name for other in self.networks}
        name = next(
            f"{network.name}-{n}"
            for n in range(2, len(names) + 2)
            if f"{network.name}-{n}" not in names
        )
        other = self.add_network(name)
        other.settings, other.entered = network.settings, set(network.entered)
        if network.saved and not _is_factory(other.settings.model):
            other.find_anew()
        other.staging.take_over(network.staging)

    def discard(self) -> None:
        self.is_discarded = True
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
