"""Make the demo's photos, masks and credits.

    python tools/demo_photos.py SOURCE assets/demo/photos

SOURCE holds the photos of Debian's gcompris-qt-data that `demo_outlines.toml` names, and a
CREDITS.csv with the columns file, author, licence and source.
"""

import csv
import sys
import tomllib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from kdviz.data.boxes import Box
from kdviz.data.grabcut import refine
from kdviz.data.images import open_picture
from kdviz.data.regions import Mask, Polygons

CROP = 1.5
SIDE = 640
DOUBT = 7  # how far, in pixels, GrabCut may move a rough outline


def cut_out(picture: Image.Image, outlines: list[str]) -> tuple[Image.Image, Mask]:
    """The crop around the box of all the animals outlined, and their mask."""
    points = [
        np.array(text.split(), float).reshape(-1, 2) * picture.size / 1000 for text in outlines
    ]
    box = Box(*np.concatenate(points).min(axis=0), *np.concatenate(points).max(axis=0))
    crop = box.grown(CROP).pixels(picture.size)
    rough = Polygons(tuple(tuple(p.ravel()) for p in points)).mask(picture.size)
    picture = picture.crop(crop)
    picture.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
    rough = np.asarray(Image.fromarray(rough).crop(crop).resize(picture.size))
    inside, outside = (
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for side in (rough, ~rough)
    )
    return picture, refine(picture, rough, reach=np.maximum(inside, outside) <= DOUBT)


def main(source: Path, target: Path) -> None:
    hints = tomllib.loads(Path(__file__).with_name("demo_outlines.toml").read_text("utf-8"))
    with (source / "CREDITS.csv").open(encoding="utf-8") as file:
        credits = {row["file"]: row for row in csv.DictReader(file)}
    (target / "masks").mkdir(parents=True, exist_ok=True)
    with (target / "photos.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["file", "label", "author", "licence", "source"])
        for name, hint in sorted(hints.items()):
            picture, mask = cut_out(open_picture(source / hint["source"]), hint["outlines"])
            picture.save(target / f"{name}.jpg", quality=92, subsampling=0)
            Image.fromarray(mask).save(target / "masks" / f"{name}.png", optimize=True)
            credit = [credits[hint["source"]][key] for key in ("author", "licence", "source")]
            table.writerow([f"{name}.jpg", hint["label"], *credit])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
