"""`kdviz train` on a toy dataset, with an untrained toy backbone as the teacher's."""

import numpy as np
import pytest
import timm
import torch
from making import edit, kdviz_command, make_photos, save
from safetensors.torch import load_file

import kdviz
from kdviz.training import trainer
from kdviz.training.examples import Views, load_examples
from kdviz.training.recipe import Augmentation, read_recipe

RECIPE = """
[data]
folder = "data"
classes = ["blue", "red"]
size = 32
held_out = 0.3

[augmentation]
views = 2

[teacher]
backbone = "test_resnet"
head = { epochs = 20, rate = 0.01, batch = 8 }

[learners]
keep = [2]
half = true
training = { epochs = 8, rate = 0.003, batch = 4 }
upper = { epochs = 10, rate = 0.01, batch = 8 }

[images]
folder = "photos"
"""


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    create = timm.create_model

    def offline(name, pretrained, **options):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return create(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    noise = np.random.default_rng(0)
    for label, colour in (("blue", (20, 40, 200)), ("red", (200, 40, 20))):
        for n in range(14):
            pixels = (noise.integers(0, 50, (40, 50, 3)) + colour).astype(np.uint8)
            save(pixels, tmp_path / "data" / label / f"{label}{n}.png")
    make_photos(tmp_path / "photos", ["one"])
    return save(RECIPE, tmp_path / "recipe.toml")


def test_a_recipe_becomes_a_study_that_measures(recipe):
    ran = kdviz_command("train", recipe)
    assert ran.code == 0, ran.err
    folder = recipe.parent
    first = [(folder / f"weights/{n}/epoch-000.safetensors").read_bytes() for n in ("student", "baseline")]
    assert first[0] == first[1]
    assert load_file(folder / "weights/student/epoch-008.safetensors")["fc1.weight"].dtype == torch.float16
    assert not any(key.startswith("backbone") for key in load_file(folder / "weights/teacher.safetensors"))

    assert kdviz_command("measure", folder).code == 0
    results = kdviz.open_study(folder)
    assert [row["accuracy"] for row in results.findings()["networks"]] == [1, 1, 1]
    curves = results.curves("student")
    assert (curves.epochs, len(curves.all_distances), curves.exact) == ((0, 2, 8), 9, True)
    assert "already holds" in kdviz_command("train", recipe).err


def test_no_label_reaches_the_students_distilled_part(recipe):
    plan = read_recipe(recipe)
    examples, _ = load_examples(plan.data, recipe.parent / "data")
    targets = torch.randn(2, len(examples), 128, generator=torch.Generator().manual_seed(0))
    states = []
    for flip in (0, 1):
        views = Views(examples, 32, plan.augmentation, 0)
        views.labels ^= flip
        run = trainer.Trainer(plan, views, views, recipe.parent / str(flip), torch.device("cpu"), lambda *_: None)
        torch.manual_seed(0)
        run.student(network := run.network(plan.learners.model), targets)
        states.append(network.state_dict())
    differing = {key.split(".")[0] for key in states[0] if not torch.equal(states[0][key], states[1][key])}
    assert differing == {"fc2", "fc3"}


def test_a_view_is_the_same_whoever_asks_and_differs_from_the_next(recipe):
    examples, held_out = load_examples(read_recipe(recipe).data, recipe.parent / "data")
    views = Views(examples, 32, Augmentation(), 0)
    assert len(examples) + len(held_out) == 28
    assert torch.equal(views.batch(1, torch.tensor([3, 5]))[1], views.batch(1, torch.tensor([5]))[0])
    assert not torch.equal(views.batch(0, torch.tensor([5])), views.batch(1, torch.tensor([5])))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("keep = [2]", "keep = [9]", "at learners: keep"), ('"red"]', '"rde"]', "Did you mean 'red'")],
)
def test_a_mistake_in_a_recipe(recipe, old, new, words):
    edit(recipe, old, new)
    assert words in kdviz_command("train", recipe).err
