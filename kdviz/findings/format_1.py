"""The KL and CKA that a study of format 1 stored, for checkpoints that are not measured since.

Format 1 kept no log-probabilities or features. It compared a network with its teacher on blocks
of photos, and stored each photo's KL and its terms of the CKA within its block.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdviz.data.photos import Photo
from kdviz.dynamics import defined_mean
from kdviz.files.digests import key
from kdviz.grid import Floats
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class StoredComparison:
    """`kl` has a value for each photo, and `hsic` the three of `similarity.cka`, as 3 × photos.

    `layer_cka` has the fields of a `LayerCka`.
    """

    kl: Floats
    hsic: Floats
    layer_cka: tuple[list[str], list[str], Floats] | None


def stored_comparison(
    study: Study,
    network: Network,
    checkpoint: Checkpoint,
    teacher: Network,
    layers: tuple[str, str] | None,
    photos: Sequence[Photo],
) -> StoredComparison | None:
    """A block's CKA depends on all its photos, so it is left out once any of those is removed."""
    own, theirs = network.spec, teacher.spec
    parts = [network.input_key(checkpoint), teacher.input_key(teacher.measured[-1]), layers]
    named = [own.classes, theirs.classes, study.manifest.classes] * (own.classes != theirs.classes)
    if not (blocks := study.results.compared_blocks(key(*parts, own.relu, theirs.relu, *named))):
        return None
    rows = {photo.whole_key: row for row, photo in enumerate(photos)}
    values, whole = np.full((4, len(photos) + 1), np.nan), []
    for block in blocks:  # a later block overrules an earlier
        places = [rows.get(image, -1) for image in block["images"]]
        if block["kl"]:
            values[0, places] = np.array(block["kl"], dtype=float)
        if -1 not in places:
            whole.append(block)
            if block["hsic"]:
                values[1:, places] = np.array(block["hsic"], dtype=float)
    pictured: list[dict[str, Any]] = []
    unseen = set(rows)
    for block in reversed(whole):
        fits = not pictured or block["layers"] == pictured[0]["layers"]
        if block["layers"] and fits and not unseen.isdisjoint(block["images"]):
            pictured.append(block)
            unseen.difference_update(block["images"])
    layer_cka = None
    if pictured:
        mean = defined_mean(np.array([block["layer_cka"] for block in pictured], dtype=float))
        layer_cka = pictured[0]["layers"][0], pictured[0]["layers"][1], mean
    return StoredComparison(values[0, :-1], values[1:, :-1], layer_cka)
