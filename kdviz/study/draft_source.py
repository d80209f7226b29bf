"""What the photos and the networks of a draft share: a typed path, and uploads."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from kdviz.errors import KdvizError, some
from kdviz.study.staging import Arriving, Staging, Upload

T = TypeVar("T", bound=Any)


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
        """The typed path, without the quotes that a copied one brings along."""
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
