"""The photos of a study that is being made or edited."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from kdviz.errors import some
from kdviz.files.access import within
from kdviz.study import joining
from kdviz.study.draft_source import Source
from kdviz.study.manifest import USUAL_LIMIT
from kdviz.study.staging import UPLOADS, Upload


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
