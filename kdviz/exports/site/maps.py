"""The site's photos, maps and predictions, as `web/study.js` reads them."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdviz.concepts import why_undefined
from kdviz.data.images import data_url, resized
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, without_folders
from kdviz.figures.components import aspect, numbers
from kdviz.findings.gallery import against_teacher
from kdviz.findings.likeness import Likeness
from kdviz.findings.stacks import read_maps, stack
from kdviz.palette import ROLES
from kdviz.reports.wording import number
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.pairing import partner
from kdviz.study.study import Study

SIDE, SMALL_SIDE = 560, 280  # pixels of a photo, and of one that is there for a link alone


def photos_of(study: Study, photos: Sequence[Photo], sampled: int) -> list[dict[str, Any]]:
    """The first `sampled` are those of the Gallery. Only links lead to the others."""
    labelled, entries = study.model_labelled(photos), []
    for photo, read in zip(photos, study.foregrounds(photos), strict=True):
        cells, problem = (None, str(read)) if isinstance(read, KdvizError) else (read, None)
        try:
            picture = data_url(
                resized(photo.picture(), SIDE if len(entries) < sampled else SMALL_SIDE), "jpeg"
            )
        except KdvizError as error:
            picture, problem = "", str(error)
        entries.append(
            {
                "name": photo.name,
                "label": photo.label,
                "sampled": len(entries) < sampled,
                "credit": photo.credit,
                "picture": picture,
                "foreground": None if cells is None else cells.ravel().tolist(),
                "uncounted": why_undefined(cells),
                "labelled": photo.name in labelled,
                "problem": problem and without_folders(problem),
            }
        )
    return entries


def networks_of(
    study: Study, photos: Sequence[Photo], mapped: int, likeness: Sequence[Likeness]
) -> list[dict[str, Any]]:
    """`predictions` are epochs × photos, and `against` has a value for each photo.

    Only the first `mapped` photos get their maps.
    """
    return [
        {
            "name": name,
            "role": network.spec.role,
            "colour": ROLES[network.spec.role],
            "aspect": aspect(network),
            "unit": network.unit,
            "epochs": [checkpoint.epoch for checkpoint in network.measured],
            "teacher": partner(study.manifest, name, "teacher"),
            "baseline": partner(study.manifest, name, "baseline"),
            "predictions": [_predictions(study, network, c, photos) for c in network.measured],
            "against": {
                kind: numbers(values)
                for kind, values in against_teacher(likeness, network, photos).items()
            },
            "layers": [
                _layer(study, network, layer, photos[:mapped]) for layer in network.spec.layers
            ],
        }
        for name, network in study.networks.items()
    ]


def _predictions(
    study: Study, network: Network, checkpoint: Checkpoint, photos: Sequence[Photo]
) -> list[tuple[str, str] | None]:
    stored = study.store.predictions(network.input_key(checkpoint))
    names = {n: study.class_names(network, n) for n in {g.outputs for g in stored.values()}}
    return [
        (guess.marked(names[guess.outputs], photo.label), f"{guess.probability:.0%}")
        if guess
        else None
        for photo, guess in zip(photos, map(stored.get, study.image_keys(photos)), strict=True)
    ]


def _layer(study: Study, network: Network, layer: str, photos: Sequence[Photo]) -> dict[str, Any]:
    """`entropy`, `errors` and `unreached` go by photo and then by epoch.

    The maps keep every bit that is stored, so that the browser counts exactly as Python does.
    """
    keys = [study.map_key(network, checkpoint, layer) for checkpoint in network.measured]
    entropy, errors, flagged = read_maps(study, keys, photos)
    maps = (study.map(key, photo) for photo in photos for key in keys) if flagged else ()
    distance = stack(study, network, layer, []).distance
    return {
        "name": layer,
        "entropy": base64.b64encode(entropy.astype("<f4").tobytes()).decode(),
        "errors": numbers(np.round(errors, 4).ravel()),
        "unreached": [place for place, one in enumerate(maps) if one and not one.reached],
        "distance": numbers(distance),
        "distanceWords": list(map(number, distance)),
    }
