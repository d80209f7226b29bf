"""The Distil page's experiments. What the page says to try holds in five seeds."""

import math
from functools import cache
from itertools import combinations

import numpy as np
import pytest
import torch

from kdviz.tutorials.distil import fashion, networks, sentences
from kdviz.tutorials.distil.copying import mapped
from kdviz.tutorials.distil.fashion import CLASSES
from kdviz.tutorials.distil.results import Recipe
from kdviz.tutorials.distil.training import Pair, soft_target_loss

SEEDS = pytest.mark.parametrize("seed", range(5))


@cache
def trained(*args, **more):
    *_, last = Pair(Recipe(*args, **more)).train()
    return last


def test_the_loss_on_paper():
    """At T = 2 the teacher says 3/4 and 1/4, and the student 1/2 and 1/2."""
    student, teacher = torch.zeros(1, 2), torch.tensor([[2 * math.log(3), 0]])
    kl = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)
    loss = soft_target_loss(student, teacher, torch.tensor([0]), 2, 0.25)
    assert float(loss) == pytest.approx(0.75 * 4 * kl + 0.25 * math.log(2))


def test_what_ships_is_small_and_its_scores_are_the_teachers():
    tested, pool = fashion.tested_and_pool()
    assert (len(tested.labels), len(pool.labels)) == (1000, 2000)
    assert sum(file.stat().st_size for file in fashion.FOLDER.iterdir()) < 3e6
    again = networks.teacher()(networks.inputs(pool.pixels[:50])).numpy()
    assert again == pytest.approx(pool.logits[:50], abs=1e-3) and tested.teacher_right.mean() > 0.9
    shirt, sneaker = (
        [CLASSES[at] for at in np.argsort(-tested.logits[fashion.examples()[CLASSES.index(name)]])]
        for name in ("shirt", "sneaker")
    )
    assert "coat" in shirt[1:3] and shirt[-1] == "boot" and set(sneaker[1:3]) == {"boot", "sandal"}


@SEEDS
def test_the_student_leads_and_with_few_pictures_both_do_worse(seed):
    few, usual = trained(100, seed), trained(500, seed)
    assert few.lead > 0 < usual.lead
    assert all(few.accuracy[role][-1] < usual.accuracy[role][-1] for role in few.accuracy)


@SEEDS
def test_with_labels_alone_the_student_is_its_baseline(seed):
    race = trained(100, seed, label_weight=1)
    assert race.accuracy["student"] == race.accuracy["baseline"]
    assert race.accuracy["baseline"] == trained(100, seed).accuracy["baseline"]


def test_only_races_with_the_same_settings_are_counted_together():
    race, twin, other = trained(100, 0), trained(100, 1), trained(500, 0)
    assert "races" not in sentences.of_race(race, [other])
    assert "In 2 races" in (said := sentences.of_race(race, [twin, other]))
    assert f"to +{100 * max(race.lead, twin.lead):.1f} points" in said


@SEEDS
@pytest.mark.parametrize(
    ("name", "low", "high"), [("T-shirt", 0.4, 0.7), ("dress", 0.3, 0.7), ("trousers", 0, 0.05)]
)
def test_the_class_that_it_never_saw(seed, name, low, high):
    race = trained(1500, seed, omitted=(label := CLASSES.index(name)))
    assert low <= race.answers_to(label, "student")[label] <= high
    assert race.answers_to(label, "baseline")[label] == 0


@SEEDS
def test_a_copied_feature_is_like_the_teachers_whose_map_changes_most(seed):
    *_, last = (pair := Pair(Recipe(500, seed, copies_feature=True))).train()
    copied = mapped(pair, last)
    assert copied.likeness["student"] > copied.likeness["baseline"] + 0.05
    alike = {
        role: np.mean([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in combinations(own, 2)])
        for role, own in copied.maps.items()
    }
    assert 1 - alike["teacher"] > 2 * (1 - min(alike["student"], alike["baseline"]))
