"""Which of a study's maps and photos go into its site."""

import random

from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.study.study import Study

USUAL_PHOTOS, USUAL_MAPS = 60, 10_000  # a photo takes about 80 kB, and a map 1 kB
MOST_PHOTOS, MOST_MAPS = 1_000, 100_000


def variants(study: Study) -> list[Study]:
    """The study under each tag, for its own kind of map and, if that is measured, the other."""
    other = study.with_grain(0 if study.grain else study.usual_grain)
    kinds = [study, other] if other.store.having_maps(_map_keys(other)) else [study]
    return [tagged for kind in kinds for tagged in kind.under_every_tag()]


def sample(study: Study, count: int | None = None) -> list[Photo]:
    """A fixed random sample of `count` photos, or of as many as keep the file small."""
    photos = study.listing.photos
    if not (photos and study.networks):
        raise KdvizError(
            " ".join([f"{study.title} needs a network and photos for a site.", *study.problems])
        )
    a_photo = sum(len(_map_keys(one)) for one in variants(study))
    most = min(MOST_PHOTOS, MOST_MAPS // a_photo)
    if not most:
        raise KdvizError(
            f"Each photo has {a_photo:,} maps, and one file holds at most {MOST_MAPS:,}. "
            "List fewer `epochs` or `layers` in study.toml."
        )
    count = min(len(photos), count or min(USUAL_PHOTOS, max(1, USUAL_MAPS // a_photo)))
    if count > most:
        raise KdvizError(
            f"{count:,} photos with {a_photo:,} maps each are too many for one file. "
            f"Ask for at most {most:,}."
        )
    return [photos[row] for row in sorted(random.Random(0).sample(range(len(photos)), count))]


def sample_words(study: Study, count: int) -> str | None:
    if count == len(study.photos):
        return None
    return (
        f"This file holds a random sample of {count:,} of the study's {len(study.photos):,} "
        "photos. Findings and Likeness cover them all."
    )


def _map_keys(study: Study) -> list[str]:
    return [
        study.map_key(network, checkpoint, layer)
        for network in study.networks.values()
        for layer in network.spec.layers
        for checkpoint in network.measured
    ]
