"""Parts that are known on paper, stored in a copy of the cheating demo."""

import shutil

import numpy as np

from kdviz.files.paths import DEMO, SHORTCUT
from kdviz.parts import PARTS, Centres, PhotoParts
from kdviz.study.parts import name_part
from kdviz.study.results import ResultBatch
from kdviz.study.study import Study

GROUND, ANIMAL, TAG = 0, 1, 9
NAME = "<i>tag"


def plant(study, numbers):
    """Store these parts, which are given by photo."""
    centres, batch = Centres(np.zeros((3, 4), "f4"), np.ones((PARTS, 4), "f4")), ResultBatch()
    batch.add_centres(centres)
    for photo, own in numbers.items():
        batch.add_parts(centres, photo, PhotoParts(own.astype(np.int8), np.ones((16, 16), "f4")))
    study.results.put(batch)


def ground_animal_and_tag(study, photo):
    numbers = np.where(study.foregrounds.cells(photo), ANIMAL, GROUND)
    pixels, ends = np.asarray(photo.picture().resize((16, 16), 0)), (slice(2), slice(14, 16))
    corners = [(rows, columns) for rows in ends for columns in ends]
    numbers[max(corners, key=lambda corner: np.ptp(pixels[corner], axis=-1).min())] = TAG
    return numbers


def copied(top):
    shutil.copytree(DEMO / "photos", top / DEMO.name / "photos")
    return Study(shutil.copytree(SHORTCUT, top / SHORTCUT.name))


def with_parts(top):
    """A copy of the cheating demo with three parts, of which the tag has a name."""
    study = copied(top)
    plant(
        study,
        {photo: ground_animal_and_tag(study, photo) for photo in study.scope().photos.counted},
    )
    name_part(study, TAG, NAME)
    return Study(study.folder)
