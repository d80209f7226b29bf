"""The sample of the photos that the students were trained on. No accuracy counts them.

`kdviz measure` lists the folder and stores the sample, so no page has to read a training set.
"""

from pathlib import Path

from kdviz.data.dataset import ImagesSpec, is_held_out, list_photos, lot
from kdviz.data.layouts.factory import Factory
from kdviz.data.layouts.splits import ALL
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.files.access import within
from kdviz.files.digests import key

TRAINING_PHOTOS = 500


def training_place(spec: ImagesSpec) -> str | None:
    """Identifies the sample. It is None where the study names no training photos."""
    if not (spec.training or spec.training_split):
        return None
    return key(
        "training", spec.training or spec.folder, spec.training_split, spec.labels, spec.crop
    )


def list_training(spec: ImagesSpec, base: Path) -> list[Photo]:
    """List the sample. Of a `training` folder that has splits, it is of the one for training."""
    if Factory.at(within(base, spec.training or spec.folder)):
        raise KdvizError("Training photos cannot come from a factory. Name a folder of some.")
    own = spec.changed(added=None, held_out=None, limit=None, output_limit=None, foreground=None)
    own = own.changed(folder=spec.training, layout=None) if spec.training else own
    listing = list_photos(own.changed(split=spec.training_split or ALL), base)
    if not spec.training_split and listing.splits.training:
        listing = list_photos(own.changed(split=listing.splits.training), base)
    share = 0 if spec.training else spec.held_out or 0
    photos = [photo for photo in listing.photos if not is_held_out(photo, share)]
    return sorted(photos, key=lambda photo: lot(photo.name))[:TRAINING_PHOTOS]
