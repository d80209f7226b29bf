"""The two demos are whole, and can be computed again from what ships."""

from collections import Counter

import numpy as np
import pytest
from making import left_half, save

import kdviz
from kdviz.entropy.result import ignore_progress, rms
from kdviz.files.paths import DEMO, ROOT, SHORTCUT
from kdviz.findings.interventions import planted_rows
from kdviz.measure.planning import (
    can_measure_outputs,
    missing_controls,
    pending_cost,
    pending_outputs,
    plan,
)
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import map_task
from kdviz.study.results import FileRecord
from kdviz.study.study import Study
from kdviz.training.recipe import read_recipe


def test_every_map_is_stored_and_every_photo_credited():
    demo = Study(DEMO)
    for study in (demo, Study(SHORTCUT)):
        for scope in study.scopes():
            todo = plan(study, scope)
            assert scope.maps.grain == 0.5 and not can_measure_outputs(study, scope)
            assert not (todo.missing or todo.lost or todo.outdated or todo.lacks_distance)
            assert not missing_controls(study, scope)
            assert all("https://" in photo.credit for photo in scope.photos.shown)
    assert not plan(demo, demo.scope(0)).missing
    mapped, every = demo.scope().photos, demo.scope().all_photos
    assert (len(mapped.shown), len(mapped.counted), len(every.counted)) == (24, 20 + 77, 97 + 369)
    assert not pending_cost(demo) and next(pending_outputs(demo, demo.scope(), True), None) is None
    assert sum(path.stat().st_size for path in (ROOT / "assets").rglob("*")) < 45e6


def test_five_seeds_follow_the_recipe_from_the_same_weights_and_reach_78_percent():
    study, learners = Study(DEMO), read_recipe(DEMO / "recipe.toml").learners
    results = kdviz.open_study(DEMO)
    assert results.networks[:3] == ["teacher", "student", "baseline"] and len(study.networks) == 11
    for name in results.networks[1:]:
        curves, network = results.curves(name), study.network(name)
        assert {0, 24} < {*curves.epochs} <= {*learners.keep} and curves.exact
        assert study.results.noted_accuracies(network)[network.measured[-1]] >= 0.78
    assert np.array_equal(results.maps("student")[:, 0], results.maps("baseline")[:, 0])
    assert {"fc1", "fc2", "fc3"} <= study.results.layers(study.network("student")).keys()


def test_nothing_of_voc_or_the_pets_is_stored_but_results():
    demo = Study(DEMO)
    absent = [photo for photo in demo.scope().all_photos if not photo.is_there]
    assert len(absent) == 369 + 77 and not any(photo.crop for photo in absent)
    assert Counter(demo.foregrounds.origins(absent)) == {"none": 369, "model-labelled": 77}


def test_the_demo_opens_on_a_photo_where_the_networks_differ():
    results, photo = kdviz.open_study(DEMO), Study(DEMO).manifest.opening.photo
    said = map(results.predictions, ("teacher", "student", "baseline"))
    assert len({one.marked(one.photos.index(photo)) for one in said}) > 1


@pytest.mark.parametrize(("folder", "tag"), [(DEMO, "none"), (SHORTCUT, "wrong")])
def test_a_stored_map_can_be_computed_again(folder, tag):
    """To within its error: another processor rounds otherwise, and may so draw other noise."""
    study, runner = Study(folder), ModelRunner("cpu")
    scope, network = study.scope(planted=tag), study.network("student")
    photo, last = scope.photos.named["sheep"], network.measured[-1]
    task = map_task(scope.maps, network, last, "fc1")
    again = runner.map_of(task, photo.picture(), photo.key, ignore_progress)
    stored = study.results.map(task.map_key, photo)
    assert rms(again.entropy - stored.entropy) < 2 * stored.error < stored.entropy.std()
    said = study.results.prediction(network, last, photo)
    assert runner.predict(network, last, photo.whole()).output == said.output


def test_the_cheats_follow_the_tag_and_the_others_do_not():
    study = Study(SHORTCUT)
    rows, wrong, _ = ({r.network: r for r in planted_rows(study, s, 0.2)} for s in study.scopes())
    for name in ("student", "baseline"):
        assert rows[name].accuracy - wrong[name].accuracy > 0.9 > 0.5 < rows[name].on_planted
    for name in ("teacher", "shuffled"):
        assert abs(rows[name].accuracy - wrong[name].accuracy) < 0.15 > rows[name].on_planted
    assert rows["teacher"].n_fg > rows["student"].n_fg > rows["baseline"].n_fg


def test_a_mark_holds_under_every_tag():
    study = Study(SHORTCUT)
    study.foregrounds.edit(study.scope().photos.named["dog"], left_half())
    dogs = [scope.photos.named["dog"] for scope in study.scopes()]
    assert [study.foregrounds.cells(dog).sum() for dog in dogs] == [128, 128, 128]
    assert len({dog.key for dog in dogs}) == 3


def test_what_a_user_stored_with_the_released_demo_is_kept_and_does_not_confuse_this_one():
    before = Study(DEMO)
    save(
        left_half(), before.writable / "foregrounds" / "ac00bd9d1462897364e33512179c6a50.png"
    )  # the release's key of the dog
    released = (f"weights/student/epoch-{epoch:03}.safetensors" for epoch in (0, 2, 10, 96))
    before.results.put_files({path: FileRecord(1309212, 1, path) for path in released})
    for _ in range(2):
        study = Study(DEMO)
        assert study.network("student").series == before.network("student").series
        assert study.foregrounds.cells(study.scope().photos.named["dog"]).sum() == 128
