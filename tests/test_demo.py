"""The two demos are whole, and can be computed again from what ships."""

import numpy as np
import pytest
from making import left_half, save

import kdviz
from kdviz.entropy.result import ignore_progress, rms
from kdviz.files.paths import DEMO, ROOT, SHORTCUT
from kdviz.findings.shortcut import tag_rows
from kdviz.measure.planning import can_measure_outputs, missing_controls, plan
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import map_task
from kdviz.study.store import FileRecord
from kdviz.study.study import Study
from kdviz.training.recipe import read_recipe


def test_every_map_is_stored_and_every_photo_credited():
    demo = Study(DEMO)
    for study in (demo, *Study(SHORTCUT).under_every_tag()):
        todo = plan(study)
        assert study.grain == 0.5 and not can_measure_outputs(study)
        assert not (todo.missing or todo.lost or todo.outdated or todo.lacks_distance)
        assert all(study.controls(network) for network in study.networks.values())
        assert all("https://" in photo.credit for photo in study.photos.values())
    assert not (plan(demo.with_grain(0)).missing or missing_controls(demo.with_grain(0)))
    assert len(demo.counted) == 20 < len(demo.photos)
    assert sum(path.stat().st_size for path in (ROOT / "assets").rglob("*")) < 35e6


def test_five_seeds_follow_the_recipe_from_the_same_weights_and_reach_78_percent():
    study, learners = Study(DEMO), read_recipe(DEMO / "recipe.toml").learners
    results = kdviz.open_study(DEMO)
    assert results.networks[:3] == ["teacher", "student", "baseline"] and len(study.networks) == 11
    for name in results.networks[1:]:
        curves = results.curves(name)
        assert curves.epochs == learners.keep and curves.exact
        assert study.accuracies(study.network(name))[learners.training.epochs] >= 0.78
    assert np.array_equal(results.maps("student")[:, 0], results.maps("baseline")[:, 0])
    assert {"fc1", "fc2", "fc3"} <= study.layers(study.network("student")).keys()


@pytest.mark.parametrize(("folder", "tag"), [(DEMO, "none"), (SHORTCUT, "wrong")])
def test_a_stored_map_can_be_computed_again(folder, tag):
    """To within its error: another processor rounds otherwise, and may so draw other noise."""
    study = Study(folder).with_tag(tag)
    network, photo = study.network("student"), study.photos["sheep"]
    place = (network, network.measured[-1], "fc1")
    again, prediction, _ = ModelRunner("cpu").measure(
        map_task(study, *place), photo.picture(), study.image_key(photo), ignore_progress
    )
    stored = study.map(study.map_key(*place), photo)
    assert rms(again.entropy - stored.entropy) < 2 * stored.error < stored.entropy.std()
    assert prediction.output == study.prediction(*place[:2], photo).output


def test_the_cheats_follow_the_tag_and_the_others_do_not():
    rows = {row.network: row for row in tag_rows(Study(SHORTCUT), 0.2)}
    for name in ("student", "baseline"):
        assert (
            rows[name].accuracy["right"] - rows[name].accuracy["wrong"]
            > 0.9
            > 0.5
            < rows[name].on_tag
        )
    for name in ("teacher", "shuffled"):
        assert (
            abs(rows[name].accuracy["right"] - rows[name].accuracy["wrong"])
            < 0.15
            > rows[name].on_tag
        )
    assert rows["teacher"].n_fg > rows["student"].n_fg > rows["baseline"].n_fg


def test_a_mark_holds_under_every_tag():
    study = Study(SHORTCUT)
    study.edit_foreground(study.photos["dog"], left_half())
    for tagged in study.under_every_tag():
        assert tagged.foreground(tagged.photos["dog"]).sum() == 128
    assert len({tagged.image_key(tagged.photos["dog"]) for tagged in study.under_every_tag()}) == 3


def test_what_a_user_stored_with_the_released_demo_is_kept_and_does_not_confuse_this_one():
    before = Study(DEMO)
    save(
        left_half(), before.writable / "foregrounds" / "ac00bd9d1462897364e33512179c6a50.png"
    )  # the release's key of the dog
    released = (f"weights/student/epoch-{epoch:03}.safetensors" for epoch in (0, 2, 10, 96))
    before.store.put_files({path: FileRecord(1309212, 1, path) for path in released})
    for _ in range(2):
        study = Study(DEMO)
        assert study.network("student").series == before.network("student").series
        assert study.foreground(study.photos["dog"]).sum() == 128
