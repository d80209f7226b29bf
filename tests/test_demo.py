"""The bundled demo is whole, and can be computed again from what ships."""

import numpy as np
import pytest

import kdviz
from kdviz.entropy.result import ignore_progress, rms
from kdviz.files.paths import DEMO, ROOT
from kdviz.measure.planning import missing_controls, plan
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import map_task
from kdviz.study.study import Study
from kdviz.training.recipe import read_recipe


def test_every_map_is_stored_and_every_photo_credited():
    study = Study(DEMO)
    todo = plan(study, noise=True)
    assert not (todo.missing or todo.outdated or todo.lacks_distance)
    assert not plan(study.with_grain(0.5)).missing
    assert missing_controls(study) == missing_controls(study.with_grain(0.5)) == 0
    assert len(study.counted) == 20 < len(study.photos)
    assert all("https://" in photo.credit for photo in study.photos.values())
    assert sum(path.stat().st_size for path in (ROOT / "assets").rglob("*")) < 35e6


def test_the_learners_follow_the_recipe_from_the_same_weights():
    results, learners = kdviz.open_study(DEMO), read_recipe(DEMO / "recipe.toml").learners
    for name in ("student", "baseline"):
        curves = results.curves(name)
        assert curves.epochs == learners.keep and curves.exact
        assert len(curves.all_distances) == learners.training.epochs + 1
    assert np.array_equal(results.maps("student")[:, 0], results.maps("baseline")[:, 0])


@pytest.mark.parametrize(("name", "epoch"), [("student", 96), ("baseline", 10)])
def test_a_stored_map_can_be_computed_again(name, epoch):
    """To within its error: another processor rounds otherwise, and may so draw other noise."""
    study = Study(DEMO)
    network, photo = study.network(name), study.photos["sheep"]
    place = (network, network.at(epoch), "fc1")
    again, prediction, _ = ModelRunner("cpu").measure(
        map_task(study, *place), photo.picture(), study.image_key(photo), ignore_progress
    )
    stored = study.map(study.map_key(*place), photo)
    assert rms(again.entropy - stored.entropy) < 2 * stored.error < stored.entropy.std()
    assert prediction.output == study.prediction(*place[:2], photo).output
