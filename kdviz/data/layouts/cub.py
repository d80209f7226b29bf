"""CUB-200-2011, with its boxes and, where they are unpacked in or beside it, its segmentations."""

import math
from pathlib import Path

from kdviz.data.boxes import Box
from kdviz.data.classes import told_apart
from kdviz.data.layouts.listing import Listing, Request
from kdviz.data.layouts.lists import rows
from kdviz.data.layouts.splits import Splits
from kdviz.data.photos import Photo
from kdviz.data.regions import Boxes, MaskFile, Region
from kdviz.errors import KdvizError

SPLITS = {"train": "1", "test": "0"}


def is_cub(folder: Path) -> bool:
    return (folder / "images.txt").is_file() and (folder / "bounding_boxes.txt").is_file()


def read(request: Request) -> Listing:
    folder = request.folder
    files, classes, labels = (
        dict(rows(folder / f"{name}.txt", 2))
        for name in ("images", "classes", "image_class_labels")
    )
    boxes = {image: box for image, *box in rows(folder / "bounding_boxes.txt", 5)}
    sides = folder / "train_test_split.txt"
    splits = Splits(tuple(SPLITS) if sides.is_file() else ())
    if split := splits.chosen(request.split, folder):
        wanted = {image for image, side in rows(sides, 2) if side == SPLITS[split]}
        files = {image: file for image, file in files.items() if image in wanted}
    ids = sorted(classes, key=lambda number: (len(number), number))
    classes = dict(zip(ids, told_apart([classes[number] for number in ids]), strict=True))
    places = (folder / "segmentations", folder.resolve().parent / "segmentations")
    masks = next((p for p in places if p.is_dir() and request.foreground != "box"), None)
    if request.foreground == "mask" and not masks:
        raise KdvizError(f'There is no {places[0]}. Unpack it there, or use foreground = "box".')

    listing = Listing(classes=tuple(classes.values()), split=split, splits=splits)
    for image, listed in files.items():
        file = Path(listed.replace("\\", "/"))
        try:
            numbers = [float(number) for number in boxes[image]]
            label = classes[labels[image]]
        except (KeyError, ValueError):
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            listing.leave_out(
                file.stem, f"{file.stem} has no readable box or class under id {image}."
            )
            continue
        box = Box.from_xywh(*numbers)
        region: Region = MaskFile(masks / file.with_suffix(".png")) if masks else Boxes((box,))
        listing.add(Photo(file.stem, folder / "images" / file, label, region, box))
    return listing
