"""Finding a recipe's dataset, and parting it into photos to train on and photos to test on."""

from dataclasses import dataclass
from pathlib import Path

from kdviz.data.classes import places
from kdviz.data.dataset import (
    ImagesSpec,
    detect_layout,
    images_of_format_1,
    is_held_out,
    list_photos,
)
from kdviz.data.layouts.splits import ALL
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.training.recipe import Data, Recipe


@dataclass(frozen=True)
class Dataset:
    """`measured` are the photos for the study, with the dataset's own folder as theirs."""

    classes: tuple[str, ...]
    training: list[Photo]
    held_out: list[Photo]
    measured: ImagesSpec


def read_dataset(recipe: Recipe, folder: Path) -> Dataset:
    """A dataset's own training and held-out splits are kept apart, unless the recipe parts it.

    Format 1 numbered the classes by the alphabet, and measured the photos that it trained on.
    """
    data, is_old = recipe.data, recipe.format == 1
    if not folder.is_dir():
        _download(data, folder)
    values = data.model_dump(include={"layout", "split", "crop"}) | {"folder": "."}
    spec = ImagesSpec(**images_of_format_1(values, folder) if is_old else values)
    # Training needs no masks, and few of VOC's photos have one.
    boxes = "box" if (data.layout or detect_layout(folder)) == "voc" else None

    def photos(split: str | None, classes: tuple[str, ...]) -> list[Photo]:
        found = list_photos(spec.changed(split=split, foreground=boxes), folder).photos
        known = places((photo.label for photo in found), classes) >= 0
        return [photo for photo, is_known in zip(found, known, strict=True) if is_known]

    every = list_photos(spec.changed(split=spec.split or ALL, crop=None, foreground=boxes), folder)
    is_share = "held_out" in data.model_fields_set
    is_open = not (is_old and (is_share or data.split or data.test_split))
    split = data.split or (is_open and every.splits.training) or spec.split or ALL
    listing = list_photos(spec.changed(split=split, foreground=boxes, labels=data.classes), folder)
    training = [photo for photo in listing.photos if photo.label]
    labels = {photo.label for photo in training if photo.label}
    numbering = sorted(labels) if is_old else [name for name in listing.classes if name in labels]
    classes, seen = data.classes or tuple(numbering), {_identity(photo) for photo in training}

    own = every.splits.held_out if is_open and not is_share and split != ALL else ()
    for test_split in [data.test_split] if data.test_split else own:
        held_out = photos(test_split, classes)
        if held_out and seen.isdisjoint(map(_identity, held_out)):
            tested = spec.changed(split=test_split)
            break
        if held_out and data.test_split:
            raise KdvizError(
                f"The split {test_split} of {folder} has photos that are trained on, in the split "
                f"{split}. Name two splits that share none, as data.split and data.test_split."
            )
    else:
        tested = spec.changed(split=split, held_out=data.held_out)
        held_out = [p for p in training if is_held_out(p, data.held_out) and not data.test_split]
        training = [photo for photo in training if not is_held_out(photo, data.held_out)]
    if len(training) < 2 or len(classes) < 2 or not held_out:
        raise KdvizError(f"{folder} has too few photos with a class to both train and test on.")

    as_before = is_old and (tested.held_out or data.test_split)
    if data.measured == "training" or (as_before and not data.measured):
        tested = spec.changed(split=split)
    chosen = {"labels": data.classes, "foreground": data.foreground, "limit": data.sample}
    return Dataset(classes, training, held_out, tested.changed(**chosen))


def _identity(photo: Photo) -> object:
    return photo.path, photo.packed and photo.name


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
