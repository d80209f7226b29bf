"""Give the main demo, once it is trained, the photos that it counts and does not ship.

    python tools/demo_data.py STUDY VOC2007 oxford-iiit-pet

The held-out crops of VOC get outputs, and the pets get maps too. Both are copied into plain class
folders, so that the study's results hold none of their boxes and masks. The pets' foregrounds are
then model-labelled by `kdviz measure`.
"""

import shutil
import sys
from pathlib import Path

from kdviz.data.dataset import ImagesSpec, list_photos
from kdviz.data.layouts.splits import ALL
from kdviz.study.manifest import read_manifest, write_manifest
from kdviz.training.recipe import read_recipe
from kdviz.training.sources import read_dataset

CROPS, PETS = "voc-held-out", "oxford-pets"


def add_crops(study: Path, voc: Path) -> None:
    for photo in read_dataset(read_recipe(study / "recipe.toml"), voc).held_out:
        (folder := study / CROPS / str(photo.label)).mkdir(parents=True, exist_ok=True)
        photo.whole().save(folder / f"{photo.name}.png")


def add_pets(study: Path, pets: Path) -> None:
    for photo in list_photos(ImagesSpec(folder=str(pets), split=ALL), Path()).photos:
        species = "cat" if photo.name[0].isupper() else "dog"  # as the dataset's README says
        (folder := study / PETS / species).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo.path, folder / photo.path.name)


if __name__ == "__main__":
    study, voc, pets = map(Path, sys.argv[1:])
    add_crops(study, voc)
    add_pets(study, pets)
    images = ImagesSpec(folder="photos", added=(PETS,), outputs_only=(CROPS,), foreground="auto")
    write_manifest(study, read_manifest(study).changed(images=images))
