"""Which of a study's photos are altered, and how."""

from collections.abc import Sequence
from dataclasses import dataclass

from kdviz.data.alterations import OF_ANY_PHOTO, PAINTED_OUT, SWAPPED, Alteration, Cutout
from kdviz.data.photos import SHOWN_SIDE, Photo
from kdviz.study.photo_sets import PhotoSet
from kdviz.study.results import ResultBatch
from kdviz.study.study import Study

ALTERED_PHOTOS = 500
LOOKED_AT_ONCE = 8  # photos, in the search for one background


@dataclass(frozen=True, eq=False)
class AlteredPhotos:
    """The `sample` that is altered, and each alteration's photos, by their places in the sample.

    backgrounds: by a photo's name, the photo whose background it is set on.
    """

    sample: list[Photo]
    by_alteration: dict[Alteration, dict[int, Photo]]
    backgrounds: dict[str, str]


def altered_photos(study: Study, photos: PhotoSet) -> AlteredPhotos:
    """Alter a fixed random sample of the photos that count, in each way that it can be."""
    sample = altered_sample(photos)
    carried = sample[0].alterations if sample else ()
    by_alteration = {
        one: {row: one.on(photo) for row, photo in enumerate(sample)}
        for one in (*OF_ANY_PHOTO, *study.index.planted.values())
        if one not in carried
    }
    earlier = study.results.backgrounds()
    chosen = [photos.named.get(earlier.get(photo.name, "")) for photo in sample]
    cutouts = study.foregrounds.cutouts([*dict.fromkeys([*sample, *filter(None, chosen)])])
    unreadable = study.results.unreadable()
    cutouts = {name: one for name, one in cutouts.items() if one.photo.whole_key not in unreadable}
    rows = [row for row, photo in enumerate(sample) if photo.name in cutouts]
    marked, backgrounds = [cutouts[sample[row].name] for row in rows], {}
    swapped = by_alteration[SWAPPED] = {}
    for at, (row, own) in enumerate(zip(rows, marked, strict=True)):
        before = [cutouts[name]] if (name := earlier.get(own.photo.name, "")) in cutouts else []
        if other := background_for(own.photo, [*before, *marked[at + 1 :], *marked[:at]]):
            swapped[row] = SWAPPED.of(own, other).on(own.photo)
            backgrounds[own.photo.name] = other.photo.name
    by_alteration[PAINTED_OUT] = {
        row: PAINTED_OUT.of(own).on(own.photo) for row, own in zip(rows, marked, strict=True)
    }
    return AlteredPhotos(sample, {a: own for a, own in by_alteration.items() if own}, backgrounds)


def alterations_of(
    study: Study, photos: PhotoSet, photo: Photo, own: Cutout | None
) -> dict[Alteration, Photo]:
    """One photo, which need not be the study's, altered in each way that it can be.

    `own` is its object. It gets the background that it was measured on, or else one of `photos`.
    """
    altered = {one: one.on(photo) for one in OF_ANY_PHOTO}
    if own is None:
        return altered
    before = photos.named.get(study.results.backgrounds().get(photo.name, ""))
    others = [p for p in (before, *altered_sample(photos)) if p and p.is_there and p != photo]
    for at in range(0, len(others), LOOKED_AT_ONCE):
        cutouts = study.foregrounds.cutouts(others[at : at + LOOKED_AT_ONCE])
        if other := background_for(photo, [*cutouts.values()]):
            altered[SWAPPED] = SWAPPED.of(own, other).on(photo)
            break
    return altered | {PAINTED_OUT: PAINTED_OUT.of(own).on(photo)}


def input_side(study: Study) -> int:
    """The shorter side of the smallest picture that is altered for one of the study's networks."""
    return min(
        (one.input.shorter_side for one in study.manifest.networks.values()), default=SHOWN_SIDE
    )


def altered_sample(photos: PhotoSet) -> list[Photo]:
    has_classes = bool(photos.counted and photos.counted[0].label)
    return [photo for photo in photos.shuffled if photo.label or not has_classes][:ALTERED_PHOTOS]


def background_for(photo: Photo, others: Sequence[Cutout]) -> Cutout | None:
    """Choose the first cutout of another class. For a photo of no class, any will do."""
    return next((one for one in others if not photo.label or one.photo.label != photo.label), None)


def keep_backgrounds(study: Study, altered: AlteredPhotos) -> None:
    """Store which background each photo got, so that it keeps that one as others are added."""
    earlier, batch = study.results.backgrounds(), ResultBatch()
    if (now := earlier | altered.backgrounds) != earlier:
        batch.add_backgrounds(now)
        study.results.put(batch)


def to_measure(study: Study, altered: AlteredPhotos) -> list[Photo]:
    """The altered photos that can be made, in an order in which a photo's share its decoding.

    Those that are altered as a whole are left out: they are measured as scopes of their own.
    """
    every = [own for one, own in altered.by_alteration.items() if not one.is_on_whole]
    unreadable = study.results.unreadable()
    return [
        own[row]
        for row, photo in enumerate(altered.sample)
        if photo.whole_key not in unreadable
        for own in every
        if row in own and own[row].has_picture
    ]
