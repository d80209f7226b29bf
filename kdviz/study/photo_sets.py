"""A study's photos: the sample that gets maps, and all those that get outputs.

The list is stored with the results, so that a study keeps its numbers when a folder is gone.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path

from kdviz.data.boxes import Box
from kdviz.data.classes import places
from kdviz.data.dataset import ImagesSpec, is_there, list_photos, lot, sample_of
from kdviz.data.inputs import View
from kdviz.data.layouts.listing import Listing
from kdviz.data.photos import Photo
from kdviz.data.tags import taggings
from kdviz.errors import KdvizError, Problem, plural, some
from kdviz.files import limits
from kdviz.files.access import within
from kdviz.files.digests import key
from kdviz.study.fingerprints import Fingerprints
from kdviz.study.results import ResultBatch, Results
from kdviz.study.training_photos import list_training, training_place


@dataclass(frozen=True, eq=False)
class PhotoSet:
    """Distinct photos with their digests, and what was amiss when they were listed."""

    listed: list[Photo]
    problems: list[Problem]

    def __iter__(self) -> Iterator[Photo]:
        return iter(self.listed)

    def __len__(self) -> int:
        return len(self.listed)

    @cached_property
    def named(self) -> dict[str, Photo]:
        return {photo.name: photo for photo in self.listed}

    @cached_property
    def counted(self) -> list[Photo]:
        """The photos behind every mean: where some have a class, not those of no class."""
        return [photo for photo in self.listed if photo.label] or self.listed

    @cached_property
    def shown(self) -> list[Photo]:
        """The photos that pages offer: those with a picture or, if none has one, all."""
        return [photo for photo in self.listed if photo.is_there] or self.listed

    @cached_property
    def shuffled(self) -> list[Photo]:
        """The photos in a fixed random order, whose start changes little as others come and go."""
        return sorted(self.listed, key=lambda photo: lot(photo.name))


class PhotoIndex:
    """Lists each set once. That takes seconds for thousands of photos, so it is reused.

    `planted` has the alterations that all the photos can carry, by their names in the manifest.
    """

    def __init__(
        self,
        spec: ImagesSpec | None,
        view: View | None,
        folder: Path,
        fingerprints: Fingerprints,
        results: Results,
    ) -> None:
        self.spec, self.view = spec, view
        self._folder, self._fingerprints, self._results = folder, fingerprints, results
        self._sets: dict[tuple[bool, str | None], PhotoSet] = {}
        self.planted = taggings(spec.tag_classes) if spec and spec.tag_classes else {}

    @property
    def size(self) -> int:
        """The most photos listed so far: none, until they are asked for."""
        return max(map(len, self._sets.values()), default=0)

    def photos(self, sampled: bool, planted: str | None) -> PhotoSet:
        spec = self.spec
        sampled = sampled and bool(spec and spec.has_sample)
        if (sampled, planted) not in self._sets:
            if spec is None:
                photos = PhotoSet([], [])
            elif planted:
                plain = self.photos(sampled, None)
                photos = PhotoSet([*map(self.planted[planted].on, plain)], plain.problems)
            else:
                photos = self._list(spec, sampled)
            self._sets[sampled, planted] = photos
        return self._sets[sampled, planted]

    def training(self) -> list[Photo]:
        """The sample of training photos, as `kdviz measure` last listed it."""
        place = self.spec and training_place(self.spec)
        return self._remembered(place, self._folder) if place else []

    def list_training(self) -> list[Photo]:
        """List that sample anew and store it. Where its folder is gone, the stored one stays."""
        spec = self.spec
        if not (spec and (place := training_place(spec))):
            return []
        if self.training() and not is_there(spec.training or spec.folder, self._folder):
            return []
        photos, _ = _distinct(self._with_digests(list_training(spec, self._folder)), set())
        if (rows := list(map(_row, photos))) != self._results.photos(place):
            (batch := ResultBatch()).add_photos(place, rows)
            self._results.put(batch)
        return photos

    def current(self, photo: Photo) -> Photo:
        """The photo with the digest of its file as that is now."""
        return self._with_digests([photo])[0]

    def _list(self, spec: ImagesSpec, sampled: bool) -> PhotoSet:
        limit = (
            spec.limit
            if sampled
            else spec.limit and min(spec.output_limit or limits.PHOTOS, limits.PHOTOS)
        )
        tops = [spec.folder, *(spec.added or ()), *(() if sampled else spec.outputs_only or ())]
        absent = {
            top: photos
            for top in tops
            if not is_there(top, self._folder)
            and (photos := self._remembered(_place(spec, top), within(self._folder, top)))
        }
        listing, present = Listing(), [top for top in tops if top not in absent]
        if present:
            own = spec.changed(folder=present[0], added=present[1:] or None)
            own = own.changed(layout="folder", split=None) if spec.folder in absent else own
            listing = list_photos(own.changed(limit=limit, output_limit=None), self._folder)
        limits.require_photos(len(listing.photos))
        photos = self._with_digests(listing.photos)
        if not sampled:
            self._remember(spec, present, photos)
        photos = [*photos, *(photo for own_photos in absent.values() for photo in own_photos)]
        photos = sample_of(photos, limit)
        in_sample = self.photos(True, None).named if spec.has_sample and not sampled else {}
        photos, copies = _distinct(photos, set(in_sample))
        problems = [*listing.left_out, *listing.notes]
        return PhotoSet(photos, [*problems, *copies, *map(_absence, absent.items())])

    def _with_digests(self, photos: Sequence[Photo]) -> list[Photo]:
        files = [photo.path for photo in photos if photo.is_there and not photo.packed]
        digests = dict(zip(files, self._fingerprints.digests(files, lenient=True), strict=True))
        return [
            replace(p, digest=p.packed.digest if p.packed else digests[p.path], view=self.view)
            if p.is_there
            else p
            for p in photos
        ]

    def _remember(self, spec: ImagesSpec, tops: Sequence[str], photos: Sequence[Photo]) -> None:
        """A photo is of the last added folder that holds it, or else of the first folder."""
        added = [(top, within(self._folder, top)) for top in reversed(tops[1:])]
        rows, batch = defaultdict(list), ResultBatch()
        for p in photos:
            top = next((top for top, path in added if p.path.is_relative_to(path)), tops[0])
            rows[top].append(_row(p))
        for top in tops:
            if rows[top] != self._results.photos(place := _place(spec, top)):
                batch.add_photos(place, rows[top])
        with suppress(KdvizError):  # a study must open on a full disk too
            self._results.put(batch)

    def _remembered(self, place: str, folder: Path) -> list[Photo]:
        return [
            Photo(
                name,
                folder / name,
                label,
                crop=crop and Box(*crop),
                credit=credit,
                view=self.view,
                digest=digest,
                is_there=False,
            )
            for name, label, digest, crop, credit in self._results.photos(place)
        ]


def _row(photo: Photo) -> list[object]:
    crop = photo.crop and list(astuple(photo.crop))
    return [photo.name, photo.label, photo.digest, crop, photo.credit]


def _place(spec: ImagesSpec, top: str) -> str:
    """Identifies a folder's list, with the settings that change what is on it."""
    return key(top, spec.split, spec.labels, spec.crop)


def _distinct(photos: list[Photo], preferred: set[str]) -> tuple[list[Photo], list[Problem]]:
    """One photo for each picture. Copies that lie in different classes leave it with no class."""
    copies: dict[str, list[Photo]] = defaultdict(list)
    for photo in photos:
        copies[photo.whole_key].append(photo)
    kept, dropped, disputed = [], [], []
    for group in copies.values():
        first, *others = sorted(
            group, key=lambda p: (p.name not in preferred, not p.label, not p.region, len(p.name))
        )
        labels = [photo.label for photo in others if photo.label]
        if first.label and labels and (places(labels, [first.label]) < 0).any():
            first = replace(first, label=None)
            disputed.append(" = ".join(photo.name for photo in group))
        kept.append(first)
        dropped += [photo.name for photo in others]
    problems = []
    if dropped:
        sentence = f"Copies of another photo count once, so these are left out: {some(dropped)}."
        problems.append(Problem("remark", "photo", dropped[0], sentence))
    if disputed:
        sentence = f"These photos lie in two classes, so they count in none: {some(disputed, 3)}."
        problems.append(Problem("ambiguous", "photo", disputed[0], sentence))
    return kept, problems


def _absence(entry: tuple[str, list[Photo]]) -> Problem:
    top, photos = entry
    fate = "photo still counts, and has no picture", "photos still count, and have no pictures"
    sentence = f"The folder {Path(top).name} is not here. Its {plural(len(photos), *fate)}."
    return Problem("gone", "setting", "images", sentence)
