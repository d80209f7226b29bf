"""In a study with tags: how far each network goes by the tag."""

import math
from dataclasses import dataclass

import numpy as np

from kdviz.concepts import count_concepts
from kdviz.data.tags import Tagged, TagKind
from kdviz.dynamics import defined_mean
from kdviz.findings.gallery import read_gallery
from kdviz.study.pairing import layer_choices
from kdviz.study.scope import Scope
from kdviz.study.study import Study


@dataclass(frozen=True)
class TagRow:
    """Of one network's last checkpoint, on the photos that have a class.

    accuracy: under each kind of tag.
    on_tag, n_fg: under the chosen tag, the share of its cells that are concepts, and N_fg.
    """

    network: str
    photos: int
    accuracy: dict[TagKind, float]
    on_tag: float
    n_fg: float


def tag_rows(study: Study, scope: Scope, b: float) -> list[TagRow]:
    layer = next(iter(layer_choices(study.manifest, list(study.networks))), "")
    galleries = {
        one.tag: read_gallery(study, one.maps, layer, one.photos.counted)
        for one in study.scopes(scope.maps.grain)
        if one.tag
    }
    chosen = galleries[scope.tag or "right"]
    counts = count_concepts(chosen.entropy, chosen.foreground, b)
    concepts = np.where(np.isnan(counts.n_fg)[..., None, None], np.nan, counts.on | counts.off)
    shares = [
        concepts[row][:, tag.cells()].mean(axis=1)
        for row, photo in enumerate(chosen.photos)
        for one in photo.alterations
        if isinstance(one, Tagged) and (tag := one.tag(photo))
    ]
    return [
        TagRow(
            network.name,
            len(chosen.photos),
            {kind: float(defined_mean(one.right[:, column])) for kind, one in galleries.items()},
            float(defined_mean([share[column] for share in shares])) if shares else math.nan,
            float(defined_mean(counts.n_fg[:, column])),
        )
        for column, network in enumerate(chosen.networks)
    ]
