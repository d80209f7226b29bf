"""The site's photos, altered photos, maps and predictions, as `web/study.js` reads them."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdviz.concepts import why_undefined
from kdviz.data.images import data_url, resized
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.exports.markup import thumbnail
from kdviz.figures.colours import colours_of
from kdviz.figures.components import aspect, numbers
from kdviz.findings.alterations import read_alterations
from kdviz.findings.gallery import against_teacher
from kdviz.findings.likeness import Likeness
from kdviz.findings.predictions import Predictions, read_predictions
from kdviz.findings.stacks import stack
from kdviz.reports.wording import number
from kdviz.study.altered import input_side
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.pairing import partner
from kdviz.study.privacy import for_others
from kdviz.study.scope import MapSpec, Scope
from kdviz.study.study import Study, no_maps

SIDE, SMALL_SIDE = 560, 280  # pixels of a photo, and of one that is there for a link alone


def photos_of(study: Study, photos: Sequence[Photo], sampled: int) -> list[dict[str, Any]]:
    """The first `sampled` are those of the Gallery. Only links lead to the others."""
    remarks = study.foregrounds.remarks(photos)
    entries: list[dict[str, Any]] = []
    for photo, read in zip(photos, study.foregrounds.read(photos), strict=True):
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
                "remark": remarks[len(entries)],
                "problem": problem and for_others(problem, study.folder, study.manifest),
            }
        )
    return entries


def altered_of(study: Study, scope: Scope, names: Sequence[str]) -> list[dict[str, Any]]:
    """For each of these photos, its altered pictures, with what each last checkpoint `said`."""
    entries: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in names}
    side = input_side(study)
    for network in study.networks.values():
        for one in read_alterations(study, scope, network):
            title = one.alteration.title
            for row, photo in enumerate(one.altered_photos):
                if photo.name in entries and photo.has_picture and (said := _said(one.after, row)):
                    new = {"title": title, "picture": thumbnail(photo, side), "said": []}
                    entries[photo.name].setdefault(title, new)["said"].append([network.name, said])
    return [{"altered": [*own.values()]} for own in entries.values()]


def networks_of(
    study: Study, maps: MapSpec, photos: Sequence[Photo], mapped: int, likeness: Sequence[Likeness]
) -> list[dict[str, Any]]:
    """`predictions` are epochs × photos, and `against` has a value for each photo.

    Only the first `mapped` photos get their maps.
    """
    colours = colours_of(study.manifest)
    return [
        {
            "name": name,
            "role": network.spec.role,
            "colour": colours[name],
            "aspect": aspect(network),
            "unit": network.unit,
            "noMaps": None if network.spec.layers else no_maps(name).sentence,
            "epochs": [checkpoint.epoch for checkpoint in network.measured],
            "teacher": partner(study.manifest, name, "teacher"),
            "baseline": partner(study.manifest, name, "baseline"),
            "predictions": [_predictions(study, network, c, photos) for c in network.measured],
            "against": {
                kind: numbers(values)
                for kind, values in against_teacher(likeness, network, photos).items()
            },
            "layers": [
                _layer(study, maps, network, layer, photos[:mapped])
                for layer in network.spec.layers
            ],
        }
        for name, network in study.networks.items()
    ]


def _predictions(
    study: Study, network: Network, checkpoint: Checkpoint, photos: Sequence[Photo]
) -> list[tuple[str, str] | None]:
    one = read_predictions(study, network, photos, [checkpoint])
    return [_said(one, row) for row in range(len(photos))]


def _said(one: Predictions, row: int) -> tuple[str, str] | None:
    mark = one.marked(row)
    return (mark, f"{one.probability[row, 0]:.0%}") if mark else None


def _layer(
    study: Study, maps: MapSpec, network: Network, layer: str, photos: Sequence[Photo]
) -> dict[str, Any]:
    """`entropy`, `errors` and `unreached` go by photo and then by epoch.

    The maps keep every bit that is stored, so that the browser counts exactly as Python does.
    """
    stored = study.results.maps([maps.key(network, c, layer) for c in network.measured], photos)
    distance = stack(study, maps, network, layer, [], checkpoints=network.measured).distance
    return {
        "name": layer,
        "entropy": base64.b64encode(stored.entropy.astype("<f4").tobytes()).decode(),
        "errors": numbers(np.round(stored.error, 4).ravel()),
        "unreached": np.flatnonzero(stored.flagged).tolist(),
        "distance": numbers(distance),
        "distanceWords": list(map(number, distance)),
    }
