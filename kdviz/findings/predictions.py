"""A network's stored predictions as arrays, and whether each is right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kdviz.data.photos import Photo
from kdviz.dynamics import defined_mean
from kdviz.grid import Floats
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.outputs import OUTPUTS
from kdviz.study.study import Study


@dataclass(frozen=True, eq=False)
class Predictions:
    """What one network takes each photo for. The arrays are photos × epochs.

    photos, labels: each photo's name, and its class or None.
    classes: the names of the network's outputs, if they are known. `outputs` is their number.
    output: the index of the likeliest output, or −1 where the photo is not measured.
    probability: of that output.
    right: 1 or 0. It is NaN where not measured, or where the label is none of the classes.
    """

    photos: tuple[str, ...]
    labels: tuple[str | None, ...]
    epochs: tuple[int | None, ...]
    classes: tuple[str, ...] | None
    outputs: int
    output: NDArray[np.int64]
    probability: Floats
    right: Floats

    def name(self, output: int) -> str:
        return self.classes[output] if self.classes else f"class {output}"


def covered(study: Study) -> Study:
    """The study on all its photos, once any outputs are stored. Until then, on its sample.

    So a large dataset is not read file by file merely to show what was measured of its sample.
    """
    return study.with_all_photos() if study.store.has_records(OUTPUTS) else study


def read_predictions(
    study: Study, network: Network, photos: Sequence[Photo], checkpoints: Sequence[Checkpoint]
) -> Predictions:
    shape, images, outputs = (len(photos), len(checkpoints)), study.image_keys(photos), 0
    output, probability = np.full(shape, -1), np.full(shape, np.nan)
    for column, checkpoint in enumerate(checkpoints):
        stored = study.store.predictions(network.input_key(checkpoint))
        for row, image in enumerate(images):
            if guess := stored.get(image):
                output[row, column], probability[row, column] = guess.output, guess.probability
                outputs = guess.outputs
    classes, labels = study.class_names(network, outputs), tuple(photo.label for photo in photos)
    places = {name: place for place, name in reversed(list(enumerate(classes or ())))}
    truth = np.array([places.get(label or "", -1) for label in labels], dtype=int)[:, None]
    said = np.array([*(places[name] for name in classes or ()), -1])  # two outputs can share a name
    right = said[output if classes else -1] == truth
    return Predictions(
        tuple(photo.name for photo in photos),
        labels,
        tuple(checkpoint.epoch for checkpoint in checkpoints),
        tuple(classes) if classes else None,
        outputs,
        output,
        probability,
        np.where((output >= 0) & (truth >= 0), right, np.nan),
    )


def accuracies(study: Study) -> dict[str, float]:
    """Of each network's last checkpoint, on all the photos that can be judged."""
    whole = covered(study)
    return {
        name: float(
            defined_mean(read_predictions(whole, n, whole.counted, n.measured[-1:]).right)[0]
        )
        for name, n in study.networks.items()
    }
