"""Finding a recipe's dataset, and parting it into photos to train on and photos to test on."""

from dataclasses import dataclass
from pathlib import Path

from kdviz.data.dataset import ImagesSpec, detect_layout, list_photos, lot
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.training.recipe import Data


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    training: list[Photo]
    held_out: list[Photo]


def read_dataset(data: Data, folder: Path) -> Dataset:
    """All objects of one photo fall on the same side."""
    if not folder.is_dir():
        _download(data, folder)
    layout = data.layout or detect_layout(folder)
    # Training needs no masks, and few of VOC's photos have one.
    spec = measured_photos(data, ".").changed(
        foreground="box" if layout == "voc" else None, limit=None
    )
    photos = [photo for photo in list_photos(spec, folder).photos if photo.label]
    classes = data.classes or tuple(sorted({photo.label for photo in photos if photo.label}))
    if data.test_split:
        tests = list_photos(spec.changed(split=data.test_split, labels=None), folder).photos
        training, held_out = photos, [photo for photo in tests if photo.label in classes]
    else:
        training = [photo for photo in photos if lot(photo.path.name) >= data.held_out]
        held_out = [photo for photo in photos if lot(photo.path.name) < data.held_out]
    if len(training) < 2 or len(classes) < 2 or not held_out:
        raise KdvizError(f"{folder} has too few photos with a class to both train and test on.")
    return Dataset(classes, training, held_out)


def measured_photos(data: Data, folder: str) -> ImagesSpec:
    """A sample of the training photos, as the paper's authors measure."""
    return ImagesSpec(
        folder=folder,
        layout=data.layout,
        split=data.split,
        labels=data.classes,
        foreground=data.foreground,
        crop=data.crop,
        limit=data.sample,
    )


def _download(data: Data, folder: Path) -> None:
    reason = ""
    if data.download and folder.parts[-2:] == ("VOCdevkit", "VOC2012"):
        from torchvision.datasets import VOCDetection

        try:
            VOCDetection(folder.parents[1], "2012", download=True)
            return
        except (OSError, RuntimeError) as error:
            reason = f", and downloading it failed ({error})"
    advice = data.advice or "Name its folder with --data."
    raise KdvizError(f"There is no dataset at {folder}{reason}. {advice}")
