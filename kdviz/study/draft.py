"""A study that is being made or edited: all that the user has said of it, as one value."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from uuid import uuid4

from kdviz.errors import KdvizError
from kdviz.files.access import read_text, within
from kdviz.files.paths import MANIFEST, user_folder
from kdviz.study import authoring
from kdviz.study.draft_images import ImagesDraft, ImageSettings
from kdviz.study.draft_network import NetworkDraft, Training, is_factory
from kdviz.study.manifest import Manifest, read_manifest
from kdviz.study.pairing import PARTNERS

USUAL_NETWORKS = ("teacher", "student", "baseline")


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
        if network.saved and not is_factory(other.settings.model):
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
            partners = {k: new for k in PARTNERS if getattr(network.training, k) == old}
            network.training = replace(network.training, **partners)  # type: ignore[arg-type]
