"""Which of a study's maps and photos go into its site."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.findings.predictions import covered
from kdviz.reports.blocks import Block, Figure, Photos, walk
from kdviz.study.scope import Scope
from kdviz.study.study import Study

USUAL_PHOTOS, USUAL_MAPS = 60, 10_000  # a photo takes about 80 kB, and a map 1 kB
MOST_PHOTOS, MOST_MAPS = 1_000, 100_000
USUAL_LINKED = 300  # photos beyond the sample that charts lead to, at about 20 kB each


def variants(study: Study, scope: Scope) -> list[Scope]:
    """Each planted alteration with the scope's kind of map, and with the other if measured."""
    other = study.scope(0 if scope.maps.grain else study.usual_grain)
    kinds = [scope, other] if study.results.having_maps(_map_keys(study, other)) else [scope]
    return [one for kind in kinds for one in study.scopes(kind.maps.grain)]


def sample(study: Study, scope: Scope, count: int | None = None) -> list[Photo]:
    """A fixed random sample of `count` photos, or of as many as keep the file small."""
    photos = scope.photos.shown
    if not (photos and study.networks):
        raise KdvizError(
            " ".join(
                [f"{study.title} needs a network and photos for a site.", *map(str, study.problems)]
            )
        )
    a_photo = max(1, maps_of_a_photo(study, scope))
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


def sample_words(study: Study, scope: Scope, count: int) -> str | None:
    if count == (every := len(covered(study, scope))):
        return None
    if count == len(covered(study, scope).shown):
        return f"This file shows {count:,} of the study's {every:,} photos. The others only count."
    return (
        f"This file holds a random sample of {count:,} of the study's {every:,} photos, and photos "
        "that the bars on Likeness lead to. Findings and Likeness cover them all. Parts and "
        "Diagnosis show small pictures of any of them."
    )


def linked(pages: Iterable[Sequence[Block]], held: Iterable[str]) -> list[str]:
    """The names of further photos, for the bars of these pages' charts to lead to.

    Each bar gets its first photo, then each its second, and so on while there is room.
    """
    bars: list[list[str]] = []
    for page in pages:
        blocks = list(walk(page, every_option=True))
        figures = (block for block in blocks if isinstance(block, Figure))
        links = {tuple(link.items()) for one in figures for trace in one.links for link in trace}
        for block in (block for block in blocks if isinstance(block, Photos)):
            for name in block.sets:
                classes = replace(block, sets={name: block.shown(name)}).by_class(name).items()
                bars += [
                    own for label, own in classes if tuple(block.link(name, label).items()) in links
                ]
    known = {None, *held}
    rounds = [
        [name for name in dict.fromkeys(row) if name not in known] for row in zip_longest(*bars)
    ]
    room = min(MOST_PHOTOS, max(USUAL_LINKED, *map(len, rounds[:1]), 0))
    return list(dict.fromkeys(name for row in rounds for name in row))[:room]


def maps_of_a_photo(study: Study, scope: Scope) -> int:
    return sum(len(_map_keys(study, one)) for one in variants(study, scope))


def _map_keys(study: Study, scope: Scope) -> list[str]:
    return [
        scope.maps.key(network, checkpoint, layer)
        for network in study.networks.values()
        for layer in network.spec.layers
        for checkpoint in network.measured
    ]
