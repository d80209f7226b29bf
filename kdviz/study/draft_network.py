"""One network of a study that is being made or edited."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from kdviz.errors import KdvizError
from kdviz.files.access import within
from kdviz.networks.names import ModelName
from kdviz.networks.shards import shards
from kdviz.study import authoring, joining
from kdviz.study.draft_source import Source
from kdviz.study.manifest import NetworkSpec, Role
from kdviz.study.parsing import Settings, spelt

AS_TEXT = ("part", "options", "size", "fit", "channels", "mean", "std")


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
        """The places of the uploads. A folder with one file stands for it, whatever its name."""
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
        """Forget what was found for other files. A saved factory stays, as no file names one."""
        self.restore()
        if self.has_moved or not self.saved:
            old, named = self.settings, authoring.split_source(self.text)[0]
            self.tries_factory = not named and is_factory(old.model) and bool(self.saved)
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


def is_factory(model: str | None) -> bool:
    with suppress(KdvizError):
        return bool(model) and ModelName.parse(model or "").kind == "factory"
    return False
