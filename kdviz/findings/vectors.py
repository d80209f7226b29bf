"""KL and CKA between two checkpoints, from their stored log-probabilities and features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from kdviz import similarity
from kdviz.data.photos import Photo
from kdviz.grid import Floats
from kdviz.study.networks import Network
from kdviz.study.outputs import PICTURED_PHOTOS, pictured_layers
from kdviz.study.photo_sets import PhotoSet
from kdviz.study.results import Results, Vectors

AT_ONCE = 2**18  # log-probabilities
# CKA compares the photos of a block with one another, at a cost that grows with its size. So
# blocks are small where there are many of them.
BLOCK, SMALL_BLOCK, MANY_PHOTOS = 512, 128, 4096


@dataclass(frozen=True, eq=False)
class LayerCka:
    """`values` is the network's layers × the teacher's, each from the input on.

    photos: how many it rests on, which format 1 did not store.
    """

    layers: list[str]
    teacher_layers: list[str]
    values: Floats
    photos: int | None = None


def kl_by_photo(teacher: Vectors, student: Vectors, order: NDArray[np.intp]) -> Floats:
    """`order` has the student's output for each of the teacher's.

    Normalising again takes the first-order error of float16 out of the KL.
    """
    values, rows = (
        np.full(len(teacher.known), np.nan),
        np.flatnonzero(teacher.known & student.known),
    )
    for some in np.array_split(rows, 1 + len(rows) * len(order) // AT_ONCE) if len(rows) else ():
        theirs, ours = teacher.take(some), student.take(some).take(order, axis=1)
        values[some] = similarity.kl(log_softmax(theirs, axis=1), log_softmax(ours, axis=1))
    return values


def cka_by_photo(ours: Vectors, theirs: Vectors, photos: Sequence[Photo]) -> Floats:
    """Values whose mean is the CKA. Blocks go by the photos' keys, so they mix the classes."""
    hsic = np.full((3, len(photos)), np.nan)
    known = np.flatnonzero(ours.known & theirs.known).tolist()
    if len(known) >= similarity.FEWEST_FOR_HSIC and ours.width and theirs.width:
        rows = np.array(sorted(known, key=lambda row: photos[row].whole_key))
        size = BLOCK if len(rows) <= MANY_PHOTOS else SMALL_BLOCK
        for block in np.array_split(rows, -(-len(rows) // size)):
            x, y = (similarity.gram(features.take(block)) for features in (ours, theirs))
            hsic[:, block] = [similarity.hsic(*pair) for pair in ((x, y), (x, x), (y, y))]
    return similarity.cka(*hsic)


def layer_against_layer(
    results: Results, network: Network, teacher: Network, photos: PhotoSet
) -> LayerCka | None:
    """The CKA of each pair of some layers, at the last checkpoints and on a sample."""
    sample = photos.shuffled[:PICTURED_PHOTOS]

    def features(one: Network) -> dict[str, Vectors]:
        layers = pictured_layers(one, results.layers(one))
        stored = {layer: results.features(one, one.measured[-1], layer, sample) for layer in layers}
        return {layer: own for layer, own in stored.items() if own.width and own.known.any()}

    ours, theirs = features(network), features(teacher)
    if not (ours and theirs):
        return None
    rows = np.flatnonzero(np.all([one.known for one in (*ours.values(), *theirs.values())], axis=0))
    if len(rows) < similarity.FEWEST_FOR_HSIC:
        return None
    xs, ys = ([similarity.gram(one.take(rows)) for one in side.values()] for side in (ours, theirs))
    hsic = similarity.hsic
    values = [[similarity.cka(hsic(x, y), hsic(x, x), hsic(y, y)).mean() for y in ys] for x in xs]
    return LayerCka(list(ours), list(theirs), np.array(values), len(rows))
