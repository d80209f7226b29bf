"""A study's photos: their list, their keys and their annotated cells, each worked out once."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from kdviz.data.dataset import ImagesSpec, list_photos
from kdviz.data.layouts.listing import Listing
from kdviz.data.photos import Photo
from kdviz.data.regions import mask_file
from kdviz.data.tags import TagKind
from kdviz.errors import KdvizError
from kdviz.files import limits
from kdviz.grid import GRID, Cells, foreground_cells
from kdviz.study.fingerprints import Fingerprints
from kdviz.study.keys import image_key, key
from kdviz.study.result_batch import ResultBatch

CELLS_VERSION = 1  # raise it with any change to how an annotation becomes cells


class PhotoIndex:
    """For thousands of photos this takes seconds, so a study that is opened again reuses it."""

    def __init__(self, spec: ImagesSpec | None, folder: Path, fingerprints: Fingerprints) -> None:
        self.spec, self._folder, self._fingerprints = spec, folder, fingerprints
        self._cells: dict[str, Cells | KdvizError | None] = {}
        self._by_tag: dict[TagKind, PhotoIndex] = {}

    def with_tag(self, tag: TagKind) -> "PhotoIndex":
        """The same photos under another kind of tag, if they have tags at all."""
        if not (self.spec and self.spec.tag_classes) or tag == self.spec.tag:
            return self
        if tag not in self._by_tag:
            spec = self.spec.changed(tag=tag)
            self._by_tag[tag] = PhotoIndex(spec, self._folder, self._fingerprints)
        return self._by_tag[tag]

    @cached_property
    def listing(self) -> Listing:
        listing = list_photos(self.spec, self._folder) if self.spec else Listing()
        limits.require_photos(len(listing.photos))
        return listing

    @property
    def size(self) -> int:
        """The photos listed so far: none, until they are asked for."""
        return len(self.listing.photos) if "listing" in vars(self) else 0

    @cached_property
    def photos(self) -> dict[str, Photo]:
        return {photo.name: photo for photo in self.listing.photos}

    @cached_property
    def counted(self) -> list[Photo]:
        """The photos behind every mean: where some have a class, not those of no class."""
        return [photo for photo in self.listing.photos if photo.label] or self.listing.photos

    @cached_property
    def unsampled(self) -> "PhotoIndex":
        """The photos that outputs cover, of which these are a sample."""
        if not (self.spec and self.spec.limit):
            return self
        limit = min(self.spec.output_limit or limits.PHOTOS, limits.PHOTOS)
        return PhotoIndex(
            self.spec.changed(limit=limit, output_limit=None), self._folder, self._fingerprints
        )

    @cached_property
    def keys(self) -> dict[str, str]:
        """By name, as the files were when this was first asked for."""
        return dict(zip(self.photos, self.keys_now(self.listing.photos), strict=True))

    def keys_now(self, photos: Sequence[Photo]) -> list[str]:
        digests = self._fingerprints.digests((photo.path for photo in photos), lenient=True)
        return list(map(image_key, digests, photos))

    def annotated(self, photos: Sequence[Photo]) -> list[Cells | KdvizError | None]:
        """Each photo's cells by its annotation, or why that cannot be read."""
        if new := [photo for photo in photos if photo.name not in self._cells]:
            self._read(new)
        return [self._cells[photo.name] for photo in photos]

    def _read(self, photos: Sequence[Photo]) -> None:
        """The cells are kept with the results too, since each takes decoding a mask."""
        store, results = self._fingerprints.store, ResultBatch()
        stored = store.records("cells")
        files = [file.path for p in photos if (file := mask_file(p.region))]
        digests = dict(zip(files, self._fingerprints.digests(files, lenient=True), strict=True))
        for photo in photos:
            region = photo.region
            if region is None:
                self._cells[photo.name] = None
                continue
            drawn = (digests[file.path], file.kind) if (file := mask_file(region)) else region
            name = key(CELLS_VERSION, self.keys[photo.name], repr(drawn))
            if name not in stored:
                try:
                    mask = photo.mask()
                except KdvizError as error:
                    self._cells[photo.name] = error.with_traceback(None)
                    continue
                assert mask is not None
                bits = np.packbits(foreground_cells(mask)).tobytes().hex()
                stored[name] = results.records["cells", name] = bits
            packed = np.frombuffer(bytes.fromhex(stored[name]), np.uint8)
            self._cells[photo.name] = np.unpackbits(packed).reshape(GRID, GRID).astype(bool)
        with suppress(KdvizError):  # a study must open on a full disk too
            store.put(results)
