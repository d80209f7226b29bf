"""An open study: its manifest, photos, networks and stored results. It needs no PyTorch."""

import os
from collections.abc import Sequence
from dataclasses import astuple
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from kdviz.data.dataset import list_photos
from kdviz.data.images import decode
from kdviz.data.layouts.listing import Listing
from kdviz.data.photos import Photo
from kdviz.data.regions import Mask
from kdviz.entropy.result import EntropyMap
from kdviz.errors import KdvizError, suggest
from kdviz.files import replacing
from kdviz.grid import Cells, foreground_cells
from kdviz.networks.prediction import Prediction
from kdviz.places import DEMO, EDITS, user_folder
from kdviz.study.fingerprints import Fingerprints, key
from kdviz.study.manifest import read_manifest
from kdviz.study.networks import Checkpoint, Network, resolve
from kdviz.study.store import RESULTS, Store


class Study:
    """A snapshot: files that change afterwards are seen by the next one.

    What is computed or edited for a read-only study, such as the demo, goes to the user's folder.
    """

    def __init__(self, folder: Path, earlier: "Study | None" = None) -> None:
        """`earlier` lends its list of photos and their foregrounds, which are slow to read."""
        self.folder = folder = folder.expanduser().resolve()
        self.manifest = read_manifest(folder)
        self.read_only = folder == DEMO or not os.access(folder, os.W_OK)
        self.writable = user_folder() / "results" / key(str(folder)) if self.read_only else folder
        self.store = Store(self.writable / RESULTS, folder / RESULTS if self.read_only else None)
        self.prints = Fingerprints(folder, self.store)
        self._annotated: dict[str, Cells | None] = {}
        self._image_keys: dict[str, str] = {}
        if (
            earlier
            and "listing" in vars(earlier)
            and earlier.manifest.images == self.manifest.images
        ):
            self.listing, self._annotated = earlier.listing, earlier._annotated

        self.networks: dict[str, Network] = {}
        self.unavailable: dict[str, str] = {}  # networks whose files are amiss, with the reason
        for name, spec in self.manifest.networks.items():
            try:
                self.networks[name] = resolve(name, spec, folder, self.prints)
            except KdvizError as error:
                self.unavailable[name] = str(error)

    @property
    def title(self) -> str:
        return self.manifest.title or self.folder.name

    @cached_property
    def listing(self) -> Listing:
        images = self.manifest.images
        return list_photos(images, self.folder) if images else Listing()

    @cached_property
    def photos(self) -> dict[str, Photo]:
        return {photo.name: photo for photo in self.listing.photos}

    @cached_property
    def counted(self) -> list[Photo]:
        """The photos behind every mean: where some have a class, not those of no class."""
        return [photo for photo in self.listing.photos if photo.label] or self.listing.photos

    def network(self, name: str) -> Network:
        if name not in self.networks:
            unknown = f"The study has no network {name!r}. {suggest(name, self.networks)}"
            raise KdvizError(self.unavailable.get(name, unknown))
        return self.networks[name]

    def image_key(self, photo: Photo) -> str:
        if photo.name not in self._image_keys:
            crop = photo.crop and [round(float(edge), 3) for edge in astuple(photo.crop)]
            self._image_keys[photo.name] = key(self.prints.digest(photo.path), crop)
        return self._image_keys[photo.name]

    def source(self, network: Network, checkpoint: Checkpoint, layer: str, repeat: int = 0) -> str:
        """Identifies all that a map is made from, but for the image. A `repeat` has other noise."""
        spec, manifest = network.spec, self.manifest
        settings = (manifest.method, spec.relu, float(spec.entropy_weight), self.seed(repeat))
        return key(network.input_key(checkpoint), layer, *settings)

    def seed(self, repeat: int) -> int:
        return (self.manifest.seed + repeat) % 2**63

    def map(self, source: str, photo: Photo) -> EntropyMap | None:
        image = self.image_key(photo)
        return self.store.maps(source, image).get(image)

    def prediction(
        self, network: Network, checkpoint: Checkpoint, photo: Photo
    ) -> Prediction | None:
        image = self.image_key(photo)
        return self.store.predictions(network.input_key(checkpoint), image).get(image)

    def class_names(self, network: Network, outputs: int) -> Sequence[str] | None:
        """The first list with a name for each output: the network's, the study's, or its own."""
        own = self.store.record("classes", key(network.architecture, outputs))
        lists = (network.spec.classes, self.manifest.classes, own)
        return next((names for names in lists if names and len(names) == outputs), None)

    def layers(self, network: Network) -> dict[str, list[int]] | None:
        """Every layer's output shape, once the network has been loaded."""
        shapes = self.store.record("layers", key(network.architecture, network.spec.size))
        return dict(shapes) if shapes else None

    def mask(self, photo: Photo) -> Mask | None:
        """The user's edit, or else the annotation."""
        edit = self._edit(photo)
        return np.asarray(decode(edit).convert("L")) >= 128 if edit else photo.mask()

    def foreground(self, photo: Photo) -> Cells | None:
        edited = self.is_edited(photo)
        if not edited and photo.name in self._annotated:
            return self._annotated[photo.name]
        mask = self.mask(photo)
        cells = None if mask is None else foreground_cells(mask)
        if not edited:
            self._annotated[photo.name] = cells
        return cells

    def is_edited(self, photo: Photo) -> bool:
        return self._edit(photo) is not None

    def edit_foreground(self, photo: Photo, mask: Mask | None) -> None:
        """Save a mask with the study, or with None go back to the annotation."""
        path = self.writable / EDITS / f"{self.image_key(photo)}.png"
        if mask is None:
            path.unlink(missing_ok=True)
            return
        with replacing(path) as draft:
            Image.fromarray(mask).save(draft)

    def _edit(self, photo: Photo) -> Path | None:
        places = (f / EDITS / f"{self.image_key(photo)}.png" for f in (self.writable, self.folder))
        return next((path for path in places if path.is_file()), None)
