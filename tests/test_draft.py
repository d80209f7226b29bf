"""Uploads, from their arrival to the saved study. The form itself is tested in the browser."""

import io

import numpy as np
import pytest
from making import edit, left_half, picture, save, tiny
from test_layouts import voc_xml

from kdviz import KdvizError
from kdviz.data.dataset import list_photos
from kdviz.networks.epochs import find_series, joined
from kdviz.study import saving
from kdviz.study.draft import Draft
from kdviz.study.draft_images import ImagesDraft
from kdviz.study.draft_network import NetworkDraft, Training
from kdviz.study.manifest import read_manifest
from kdviz.study.study import Study


@pytest.fixture
def upload(tmp_path):
    """A number stands for a photo or for weights, as the name says."""

    def content(name, value):
        if isinstance(value, int):
            value = tiny(value).state_dict() if ".pt" in name else picture(seed=value)
        return io.BytesIO(save(value, tmp_path / "scratch" / name.split("/")[-1]).read_bytes())

    return lambda source, files: source.upload((n, content(n, v)) for n, v in files.items())


def photos_of(draft):
    images = draft.images
    return saving.look_at_images(images.folders, images.settings, draft.base.images, draft.folder)


def listed(images):
    """Each photo's class, and the number of pixels in its mask."""
    photos = saving.look_at_images(images.folders, images.settings).listing.photos
    return {p.name: (p.label, p.region and p.mask().sum()) for p in photos}


def columns(first, last):
    mask = np.zeros((48, 64), bool)
    mask[:, first:last] = True
    return mask


def test_one_uploaded_folder_is_read_as_that_folder_and_stays_within_the_staging(upload):
    images = ImagesDraft()
    upload(images, {"top/../../a.jpg": 0, "top/photos.csv": "file,label\na.jpg,ant"})
    upload(images, {"masks/a.png": columns(0, 1)})
    assert listed(images) == {"a": ("ant", 48)}
    upload(images, {"a_mask.png": columns(0, 2)})
    assert listed(images) == {"a": ("ant", 96)} and "Replaced" in images.remark
    images.staging.discard()
    assert not images.staging.folder.exists()


def test_a_second_photo_of_a_name_keeps_its_own_mask(upload):
    images = ImagesDraft()
    upload(images, {"1.png": columns(0, 1), "1.jpg": 0})
    assert images.is_empty
    images.add_as_masks()
    upload(images, {"1.jpg": 1, "1_mask.png": columns(0, 2), "2.jpg": 2})
    with pytest.raises(KdvizError, match="Say first"):
        upload(images, {"3.jpg": 3})
    images.add_as_photos()
    assert listed(images) == {"1": (None, 48), "1 (2)": (None, 96), "2": (None, None)}


def test_uploads_join_the_classes_of_a_typed_folder(upload, tmp_path):
    for seed, name in enumerate(["cats/1.jpg", "birds/1.jpg"]):
        save(picture(seed=seed), tmp_path / "data" / name)
    images = ImagesDraft(typed=str(tmp_path / "data"))
    upload(images, {"data/cats/1.jpg": 0, "data/cats/2.jpg": 2})
    upload(images, {"dogs/1.jpg": 3})
    upload(images, {"1_mask.png": columns(0, 1)})
    assert len(*images.owners.values()) == 3
    images.add_as_masks("birds")
    assert listed(images) == {
        "birds/1": ("birds", 48),
        "cats/1": ("cats", None),
        "cats/2": ("cats", None),
        "dogs/1": ("dogs", None),
    }


def test_a_second_class_may_be_uploaded_after_the_first_was_saved(upload, study):
    draft = Draft.of(study)
    draft.images.move("")
    upload(draft.images, {"cats/1.jpg": 0})
    saving.save(draft, photos_of(draft), dict.fromkeys(read_manifest(study).networks))
    upload(images := Draft.of(study).images, {"birds/1.jpg": 1})
    assert listed(images) == {"cats/1": ("cats", None), "birds/1": ("birds", None)}


def test_an_upload_of_another_run_waits_and_may_replace_the_typed_one(upload, study):
    network = Draft.of(study).networks[1]
    upload(network, {"run/e2.pt": 7, "run/e3.pt": 8})
    assert "e2.pt cannot be of one run" in network.doubt and network.places == [study / "student"]
    network.replace_by_upload()
    assert list(find_series(*network.places).files) == [2, 3] and network.settings.size is None
    network.restore()
    assert network.settings.size == "32"


def test_an_answer_chooses_among_uploaded_checkpoints_and_one_file_may_have_any_name(upload):
    upload(network := NetworkDraft(name="student"), {"best.pt": 0, "last.pt": 1})
    network.choose(str(best := network.places[0] / "best.pt"))
    assert network.places == [best] and network.staging.as_uploaded(best) == "best.pt"
    upload(network := NetworkDraft(name="student"), {"optim_model.pth": 0})
    assert find_series(*network.places).last.name == "optim_model.pth"


@pytest.mark.parametrize("key", ['class_folder = "last"', "held_out = 0.5", "each_object = true"])
def test_the_form_shows_the_photos_that_the_saved_study_has(study, key):
    folder = study / "nested"
    if "each_object" in key:
        save(picture(), folder / "JPEGImages/a.jpg")
        save(voc_xml(*(("cat", 0, (n, n, 9, 9)) for n in (1, 2))), folder / "Annotations/a.xml")
    for n in () if "each_object" in key else range(8):
        save(picture(seed=n), folder / f"top {n % 2}" / f"last {n % 4}" / f"{n}.jpg")
    save(f'format = 2\n[images]\nfolder = "nested"\n{key}', study / "study.toml")
    draft = Draft.of(study)
    shown = photos_of(draft).listing.photos
    assert shown == list_photos(draft.base.images, study).photos
    assert (
        shown != saving.look_at_images(draft.images.folders, draft.images.settings).listing.photos
    )


def test_matches_of_layers_stay_until_they_cannot_hold(study):
    matches = 'teacher_layers = ["feature"]\nbaseline_layers = ["feature"]'
    edit(study / "study.toml", 'checkpoints = "student"', f'checkpoints = "student"\n{matches}')
    for change, gone, left in (
        (lambda d: d.remove(d.networks[0]), "teacher_layers", ("feature",)),
        (lambda d: setattr(d.networks[0], "training", Training()), "baseline_layers", None),
    ):
        change(draft := Draft.of(study))
        _, (remark,) = saving.save(draft, photos_of(draft), {n.name: None for n in draft.networks})
        spec = read_manifest(study).networks["student"]
        assert gone in remark and (spec.teacher_layers, spec.baseline_layers) == (None, left)


def test_a_mark_follows_every_crop_of_its_own_object(study):
    save(picture(), study / "voc/JPEGImages/a.jpg")
    objects = ("dog", 0, (17, 1, 48, 48)), ("cat", 0, (1, 1, 16, 16))
    save(voc_xml(*objects), study / "voc/Annotations/a.xml")

    def opened(crop=""):
        save(f'format = 2\n[images]\nfolder = "voc"\n{crop}', study / "study.toml")
        return (one := Study(study)).foregrounds, one.scope().photos.listed

    def marked_columns(foregrounds, photo):
        return np.flatnonzero(foregrounds.cells(photo).all(axis=0)).tolist()

    foregrounds, (whole,) = opened()
    foregrounds.edit(whole, columns(16, 24))
    foregrounds, (dog, cat) = opened("crop = 1")
    assert foregrounds.origins([dog, cat]) == ["edited", "annotated"]
    assert marked_columns(foregrounds, dog) == [0, 1, 2, 3]
    foregrounds.edit(dog, ~left_half())
    foregrounds, (whole,) = opened()
    assert marked_columns(foregrounds, whole) == [8, 9, 10, 11]
    foregrounds.edit(whole, None)
    assert foregrounds.origins([whole]) == ["annotated"]
    # kdviz has stored edits of the cropped picture alone.
    save(left_half(), study / "foregrounds" / f"{dog.whole_key}.png")
    assert marked_columns(opened("crop = 1")[0], dog) == [*range(8)]


def test_checkpoints_in_two_places_are_one_run_unless_they_clash(tmp_path):
    one, two, twin, bare = (
        find_series(save("", tmp_path / name))
        for name in ("a/epoch_1.pt", "b/e2.pt", "c/ep1.pt", "d/final.pt")
    )
    assert list(joined([two, one]).files) == [1, 2]
    for other, words in ((twin, "two checkpoints of epoch 1"), (bare, "no epoch in its name")):
        with pytest.raises(KdvizError, match=words):
            joined([one, other])
