"""Running a `PartsTask`: photos are given their parts, which are found first if need be."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from kdviz.entropy.result import Progress
from kdviz.errors import KdvizError
from kdviz.grid import Singles
from kdviz.measure.tasks import PartsTask, read_view, readable
from kdviz.parts import PARTS, find_centres
from kdviz.study.results import PartName, ResultBatch


def measure_parts(
    describe: Callable[[Image.Image], Singles],
    task: PartsTask,
    batch: ResultBatch,
    progress: Progress,
) -> None:
    """`describe` gives a picture's 256 descriptors. Each photo goes through it once."""
    views = readable(task.photos, read_view, batch, progress)
    descriptors = {photo: describe(view) for photo, view in views}
    if (centres := task.centres) is None:
        if not descriptors:
            raise KdvizError("Parts are found from pictures, and none of the study's can be read.")
        batch.add_centres(centres := find_centres(np.stack(list(descriptors.values()))))
        names = {centres.same_as(direction): name for direction, name in task.named}
        for part in range(PARTS):
            batch.add_part_name(centres, part, names.get(part, PartName("", False)))
    for photo, own in descriptors.items():
        batch.add_parts(centres, photo, centres.parts_of(own))
