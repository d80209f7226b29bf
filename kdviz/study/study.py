"""An open study: its manifest, photos, networks and stored results. It needs no PyTorch."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from kdviz.controls.scores import Scored
from kdviz.data.images import decode
from kdviz.data.layouts.listing import Listing
from kdviz.data.photos import Photo
from kdviz.data.regions import Mask
from kdviz.data.tags import TAG_KINDS, TagKind
from kdviz.entropy.result import GRAIN, TOLERANCE, EntropyMap, Request, require_grain
from kdviz.errors import KdvizError, suggest
from kdviz.files.access import confined, replacing, study_folder
from kdviz.files.paths import DEMOS, EDITS, user_folder
from kdviz.grid import Cells, foreground_cells
from kdviz.networks.prediction import Prediction, fitting_names
from kdviz.study.fingerprints import Fingerprints
from kdviz.study.keys import UNUSABLE, controls_kind, key
from kdviz.study.manifest import read_manifest
from kdviz.study.model_labels import MODEL_LABELLED, unpacked
from kdviz.study.networks import Checkpoint, Network, resolve, without_lost
from kdviz.study.photo_index import PhotoIndex
from kdviz.study.store import RESULTS, Store


class Study:
    """A snapshot: files that change afterwards are seen by the next one.

    What is computed or edited for a read-only study, such as the demo, goes to the user's folder.
    A study can hold maps of any grain. This object reads and asks for those of its `grain`.
    """

    def __init__(
        self, folder: Path, earlier: "Study | None" = None, read_only: bool = False
    ) -> None:
        """The photo index of `earlier`, the same study opened before, is reused if it fits."""
        self.folder = folder = study_folder(folder).resolve()
        self.manifest = read_manifest(folder)
        self.grain = self.manifest.grain
        self.read_only = read_only or folder in DEMOS.values() or not os.access(folder, os.W_OK)
        self.writable = user_folder() / "results" / key(str(folder)) if self.read_only else folder
        self.store = Store(self.writable / RESULTS, folder / RESULTS if self.read_only else None)
        self.fingerprints: Fingerprints = (
            earlier.fingerprints if earlier else Fingerprints(folder, self.store)
        )
        self.photo_index: PhotoIndex = PhotoIndex(self.manifest.images, folder, self.fingerprints)
        if earlier and earlier.photo_index.spec == self.photo_index.spec:
            self.photo_index = earlier.photo_index

        self._resolved: dict[str, Network] = {}
        self._by_grain: dict[float, dict[str, Network]] = {}
        self.unavailable: dict[str, str] = {}  # networks whose files are amiss, with the reason
        unusable = self.store.records(UNUSABLE)
        for name, spec in self.manifest.networks.items():
            try:
                self._resolved[name] = resolve(
                    name, spec, folder, self.fingerprints, self._resolved.values(), unusable
                )
            except KdvizError as error:
                self.unavailable[name] = str(error)

    @property
    def networks(self) -> dict[str, Network]:
        """Of checkpoints that are gone, those count that have maps of this grain."""
        if self.grain not in self._by_grain:
            self._by_grain[self.grain] = {
                name: self._without_lost(n) for name, n in self._resolved.items()
            }
        return self._by_grain[self.grain]

    def _without_lost(self, network: Network) -> Network:
        gone = [checkpoint for checkpoint in network.measured if not checkpoint.is_there]
        keys = {c: [self.map_key(network, c, layer) for layer in network.spec.layers] for c in gone}
        stored = self.store.having_maps([key for own in keys.values() for key in own])
        return without_lost(network, lambda c: not stored.isdisjoint(keys[c]), self.store)

    @property
    def problems(self) -> list[str]:
        """Why any network or checkpoint cannot be used."""
        reasons = [(n.name, text) for n in self._resolved.values() for text in n.left_out]
        return [f"{name}: {reason}" for name, reason in (*self.unavailable.items(), *reasons)]

    def reopened(self) -> "Study":
        """A new snapshot, for the same kind of map."""
        return Study(self.folder, self, self.read_only).with_grain(self.grain)

    def with_grain(self, grain: float | None) -> Self:
        """The same snapshot, for the maps of another grain. None leaves the grain as it is."""
        other = copy(self)
        other.grain = self.grain if grain is None else require_grain(grain)
        return other

    @property
    def usual_grain(self) -> float:
        """What "With grain" means for this study."""
        return self.manifest.grain or GRAIN

    def with_tag(self, tag: TagKind) -> Self:
        """The same snapshot, with another kind of tag on its photos."""
        other = copy(self)
        other.photo_index = self.photo_index.with_tag(tag)
        return other

    @property
    def tag(self) -> TagKind | None:
        """The kind of tag on its photos, or None in a study without tags."""
        images = self.photo_index.spec
        return images.tag if images and images.tag_classes else None

    def under_every_tag(self) -> list[Self]:
        return [self.with_tag(tag) for tag in TAG_KINDS] if self.tag else [self]

    def with_all_photos(self) -> Self:
        """The same snapshot, on all the photos that outputs cover, and not the sample for maps."""
        other = copy(self)
        other.photo_index = self.photo_index.unsampled
        return other

    @property
    def title(self) -> str:
        return self.manifest.title or self.folder.name

    @property
    def listing(self) -> Listing:
        return self.photo_index.listing

    @property
    def photos(self) -> dict[str, Photo]:
        return self.photo_index.photos

    @property
    def counted(self) -> list[Photo]:
        return self.photo_index.counted

    def revision(self) -> object:
        """A value that differs whenever anything drawn from the study would."""
        edits = {name: path.stat().st_mtime_ns for name, path in self._edits().items()}
        return self.manifest, self._resolved, self.photo_index, self.store.revision(), edits

    def network(self, name: str) -> Network:
        if name not in self.networks:
            unknown = f"The study has no network {name!r}. {suggest(name, self.networks)}"
            raise KdvizError(self.unavailable.get(name, unknown))
        return self.networks[name]

    def image_key(self, photo: Photo) -> str:
        """Of the file as it is now."""
        return self.photo_index.keys_now([photo])[0]

    def image_keys(self, photos: Sequence[Photo]) -> list[str]:
        known = self.photo_index.keys
        return [known[photo.name] for photo in photos]

    def by_image_key(self, photos: Sequence[Photo]) -> dict[str, Photo]:
        return dict(zip(self.image_keys(photos), photos, strict=True)) if photos else {}

    def request(self, network: Network, repeat: int = 0, tolerance: float = TOLERANCE) -> Request:
        """Each `repeat` has another noise seed."""
        spec, seed = network.spec, (self.manifest.seed + repeat) % 2**63
        return Request(
            self.manifest.method, seed, spec.entropy_weight, spec.relu, tolerance, self.grain
        )

    def map_key(
        self,
        network: Network,
        checkpoint: Checkpoint,
        layer: str,
        repeat: int = 0,
        tolerance: float = TOLERANCE,
    ) -> str:
        """Identifies all that a map is made from, but for the image."""
        asked = self.request(network, repeat)
        settings = (asked.method, asked.relu, float(asked.entropy_weight), asked.seed)
        unusual: list[object] = [] if tolerance == TOLERANCE else [tolerance]
        if self.grain:
            unusual += ["grain", self.grain]
        return key(network.input_key(checkpoint), layer, *settings, *unusual)

    def map(self, map_key: str, photo: Photo) -> EntropyMap | None:
        return self.store.map(map_key, self.image_key(photo))

    def controls(self, network: Network) -> dict[str, dict[str, Scored]]:
        """By image key, the scored maps. Scores of a map that was since renewed are left out."""
        map_key = self.map_key(network, *network.controlled)
        solvers = self.store.solvers(map_key)
        return {
            image: {kind: Scored(**values) for kind, values in record["maps"].items()}
            for image, record in self.store.records(controls_kind(map_key)).items()
            if record["solver"] == solvers.get(image)
        }

    def prediction(
        self, network: Network, checkpoint: Checkpoint, photo: Photo
    ) -> Prediction | None:
        image = self.image_key(photo)
        return self.store.predictions(network.input_key(checkpoint), image).get(image)

    def class_names(self, network: Network, outputs: int) -> Sequence[str] | None:
        """The first list with a name for each output: the network's, the study's, or its own."""
        own = self.store.record("classes", key(network.architecture, outputs))
        return fitting_names(outputs, network.spec.classes, self.manifest.classes, own)

    def accuracies(self, network: Network) -> dict[int, float]:
        """By epoch, where the trainer or the Recorder noted it."""
        noted = self.store.records("accuracy")
        return {c.epoch or 0: noted[c.weights] for c in network.series if c.weights in noted}

    def layers(self, network: Network) -> dict[str, list[int]] | None:
        """Every layer's output shape, once the network has been loaded."""
        shapes = self.store.record("layers", key(network.architecture, network.spec.size))
        return dict(shapes) if shapes else None

    def mask(self, photo: Photo) -> Mask | None:
        """The user's edit, or else the annotation, or else the model-labelled one."""
        if edit := self._edit(photo):
            return _read_edit(edit)
        if self.wants_model_label(photo):
            text = self.store.record(MODEL_LABELLED, self.image_key(photo))
            return text and unpacked(text)
        return photo.mask()

    def wants_model_label(self, photo: Photo) -> bool:
        images = self.manifest.images
        return photo.region is None and images is not None and images.foreground == "auto"

    def model_labelled(self, photos: Sequence[Photo]) -> dict[str, Cells]:
        """By name, the foregrounds that a model found, and that the user has not edited."""
        if not (bare := list(filter(self.wants_model_label, photos))):
            return {}
        found, edits = self.store.records(MODEL_LABELLED), self._edits()
        return {
            photo.name: foreground_cells(unpacked(found[image]))
            for photo, image in zip(bare, self.image_keys(bare), strict=True)
            if image in found and not (edits and self._edit_key(photo) in edits)
        }

    def foreground(self, photo: Photo) -> Cells | None:
        (cells,) = self.foregrounds([photo])
        if isinstance(cells, KdvizError):
            raise KdvizError(str(cells))
        return cells

    def foregrounds(self, photos: Sequence[Photo]) -> list[Cells | KdvizError | None]:
        """Each photo's cells, None where none are marked, or why its mask cannot be read."""
        edits, foregrounds = self._edits(), self.photo_index.annotated(photos)
        found = self.model_labelled(photos)
        foregrounds = [found.get(p.name, own) for p, own in zip(photos, foregrounds, strict=True)]
        for row, image in enumerate(self.with_tag("none").image_keys(photos) if edits else ()):
            if image in edits:
                try:
                    foregrounds[row] = foreground_cells(_read_edit(edits[image]))
                except KdvizError as error:
                    foregrounds[row] = error
        return foregrounds

    def marked(self, photos: Sequence[Photo]) -> set[str]:
        """The names of those whose foreground was edited or is model-labelled."""
        edits = self._edits()
        edited = {photo.name for photo in photos if edits and self._edit_key(photo) in edits}
        return edited | self.model_labelled(photos).keys()

    def is_edited(self, photo: Photo) -> bool:
        return self._edit(photo) is not None

    def edit_foreground(self, photo: Photo, mask: Mask | None) -> None:
        """Save a mask with the study, or with None go back to the annotation."""
        path = self.writable / EDITS / f"{self._edit_key(photo)}.png"
        confined(path.parent, self.writable)
        if mask is None:
            path.unlink(missing_ok=True)
            return
        with replacing(path) as draft:
            Image.fromarray(mask).save(draft)

    def _edit(self, photo: Photo) -> Path | None:
        return self._edits().get(self._edit_key(photo))

    def _edit_key(self, photo: Photo) -> str:
        """An edit holds under every tag."""
        return self.image_key(replace(photo, tag=None))

    def _edits(self) -> dict[str, Path]:
        folders = (self.folder / EDITS, self.writable / EDITS)
        return {path.stem: path for folder in folders for path in folder.glob("[!.]*.png")}


def _read_edit(path: Path) -> Mask:
    return np.asarray(decode(path).convert("L")) >= 128
