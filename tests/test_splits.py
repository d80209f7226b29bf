"""Which photos of a plain folder are read, and what their classes are."""

import unicodedata

import pytest
from making import left_half, picture, save
from test_layouts import by_name, listed
from torchvision.datasets import ImageFolder

from kdviz.data.dataset import ImagesSpec, images_of_format_1, list_photos
from kdviz.errors import ChoiceError


def put(folder, *names):
    for name in names:
        save(picture(), folder / f"{name}.png")


def labels(folder, **settings):
    return {name: photo.label for name, photo in by_name(folder, **settings).items()}


@pytest.mark.parametrize(
    ("train", "held_out"),
    [
        ("train", "val"),
        ("Training", "Testing"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("images/train", "images/valid"),
    ],
)
def test_only_held_out_photos_are_read_and_the_classes_are_those_of_training(
    tmp_path, train, held_out
):
    put(tmp_path, *(f"{train}/{name}/0" for name in ("ant", "bee", "Cat")))
    put(tmp_path, f"{held_out}/ant/0", f"{held_out}/cat/0", f"{held_out}/dog/0")
    assert sorted(labels(tmp_path).values()) == ["Cat", "ant", "dog"]
    assert listed(tmp_path).classes == tuple(ImageFolder(tmp_path / train).classes)
    assert all(name.startswith(train) for name in labels(tmp_path, split="train"))
    assert len(labels(tmp_path, split="all")) == 6


def test_a_held_out_folder_takes_its_classes_from_the_training_folder_beside_it(tmp_path):
    put(tmp_path, "train/ant/0", "train/bee/0", "train/cat/0", "test/cat/batch/0")
    assert listed(tmp_path / "test").classes == ("ant", "bee", "cat")
    assert list(labels(tmp_path / "test").values()) == ["cat"]


@pytest.mark.parametrize(
    ("splits", "first"), [(("train", "test", "val"), "val"), (("train",), "train")]
)
def test_with_several_held_out_splits_or_none_it_asks(tmp_path, splits, first):
    put(tmp_path, *(f"{split}/cat/0" for split in splits))
    with pytest.raises(ChoiceError) as asked:
        listed(tmp_path)
    assert (asked.value.setting, asked.value.options[0]) == ("split", first)


def test_a_split_with_no_classes_is_not_the_one_to_score(tmp_path):
    put(tmp_path, "train/cat/0", "val/cat/0", "test/0")
    assert labels(tmp_path) == {"val/cat/0": "cat"}


@pytest.mark.parametrize(
    "files",
    [
        ("bus/0", "train/0"),
        ("bullet train/0", "hen/0", "test tube/0"),
        ("invalid/0", "valid/0"),
        ("mask/0", "no_mask/0"),
        ("drawings/0", "photos/0"),
        ("hats/0", "masks/1"),
        ("cat/batch_1/0", "cat/batch_2/0", "dog/batch_1/0", "dog/images/0"),
    ],
)
def test_classes_are_read_as_imagefolder_reads_them(tmp_path, files):
    put(tmp_path, *files)
    theirs, listing = ImageFolder(tmp_path), listed(tmp_path)
    assert list(listing.classes) == theirs.classes
    assert [listing.classes.index(photo.label) for photo in listing.photos] == theirs.targets
    assert not any(photo.region for photo in listing.photos)


def test_a_mask_folder_beside_class_folders_still_holds_masks(tmp_path):
    put(tmp_path, "cat/a", "dog/b")
    save(left_half(), tmp_path / "mask/a.png")
    assert [bool(photo.region) for photo in listed(tmp_path).photos] == [True, False]


def test_linked_folders_are_read_once_and_a_broken_link_is_named(tmp_path):
    put(tmp_path, "subset/cat/0", "whole/dog/0", "whole/fox/0")
    for link, target in {
        "dog": "whole/dog",
        "cat/up": ".",
        "cat/round": "subset",
        "hen": "gone",
    }.items():
        (tmp_path / "subset" / link).symlink_to(tmp_path / target)
    assert labels(tmp_path / "subset") == {"cat/0": "cat", "dog/0": "dog"}
    assert "hen is a link that leads nowhere" in str(listed(tmp_path / "subset").left_out[0])


def test_one_class_in_two_spellings_is_one_class(tmp_path):
    put(tmp_path, "Café/0", unicodedata.normalize("NFD", "café/1"), "pub/0")
    assert listed(tmp_path).classes == ("Café", "pub")
    assert list(labels(tmp_path, labels=["CAFÉ"]).values()) == ["Café", "Café"]


def test_numbered_folders_keep_their_numbers_and_an_empty_one_its_place(tmp_path):
    put(tmp_path, "1/a", "2/a", "10/a")
    (tmp_path / "3").mkdir()
    assert listed(tmp_path).classes == ("1", "2", "3", "10")


def test_a_study_of_format_1_keeps_its_photos_and_their_classes(tmp_path):
    put(tmp_path, "train/pets/cat/0", "val/wild/fox/0")
    spec = ImagesSpec(**images_of_format_1({"folder": "."}, tmp_path))
    assert [photo.label for photo in list_photos(spec, tmp_path).photos] == ["cat", "fox"]
