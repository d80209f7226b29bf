"""`kdviz train` on toy datasets, with untrained networks standing in for pretrained ones."""

import math
import os
import shutil
from collections import OrderedDict

import numpy as np
import pytest
import timm
import torch
from making import edit, kdviz_command, make_photos, save
from safetensors.torch import load_file
from torchvision import datasets, models

import kdviz
from kdviz.data.dataset import list_photos
from kdviz.files.paths import DEMO
from kdviz.findings.distances import distances
from kdviz.networks.architectures import build
from kdviz.networks.inspection import inspect_network
from kdviz.networks.names import PAPER_NETWORKS, ModelName
from kdviz.study.study import Study
from kdviz.training import losses, resume, trainer
from kdviz.training.examples import Examples, Views
from kdviz.training.inputs import Inputs
from kdviz.training.recipe import SHIPPED, Augmentation, read_recipe
from kdviz.training.sources import read_dataset

RECIPE = """
format = 2
[data]
folder = "data"
size = 32
held_out = 0.3

[augmentation]
views = 2

[teacher]
backbone = "test_resnet"
training = { epochs = 20, rate = 0.01, batch = 8 }

[learners]
model = "kdviz:small-resnet"
keep = [2]
half = true
training = { epochs = 8, rate = 0.003, batch = 4 }
upper = { epochs = 10, rate = 0.01, batch = 8 }

[images]
folder = "photos"
"""
slow = pytest.mark.skipif(not os.environ.get("KDVIZ_TEST_SLOW"), reason="set KDVIZ_TEST_SLOW=1")


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    def offline(create, without):
        def untrained(name, **options):
            with torch.random.fork_rng():
                torch.manual_seed(0)
                return create(name, **{k: v for k, v in options.items() if k != without})

        return untrained

    monkeypatch.setattr(timm, "create_model", offline(timm.create_model, "pretrained"))
    monkeypatch.setattr(models, "get_model", offline(models.get_model, "weights"))
    noise = np.random.default_rng(0)
    for label, colour in (("blue", (20, 40, 200)), ("red", (200, 40, 20))):
        for n in range(14):
            pixels = (noise.integers(0, 50, (40, 50, 3)) + colour).astype(np.uint8)
            save(pixels, tmp_path / "data" / label / f"{label}{n}.png")
    make_photos(tmp_path / "photos", ["one"])
    return save(RECIPE, tmp_path / "recipe.toml")


def succeed(*words):
    ran = kdviz_command(*words)
    assert ran.code == 0, ran.err


def test_a_recipe_becomes_a_study_that_measures(recipe):
    succeed("train", recipe)
    weights = recipe.parent / "weights"
    first = [(weights / f"{n}/epoch-000.safetensors").read_bytes() for n in ("student", "baseline")]
    assert first[0] == first[1]
    assert load_file(weights / "student/epoch-008.safetensors")["fc1.weight"].dtype == torch.float16
    assert not any(key.startswith("backbone") for key in load_file(weights / "teacher.safetensors"))

    succeed("measure", recipe.parent)
    results = kdviz.open_study(recipe.parent)
    assert [row["accuracy"] for row in results.findings()["networks"]] == [1, 1, 1]
    assert results.findings()["grain"] == 0.5
    curves = results.curves("student")
    assert (curves.epochs, len(curves.all_distances), curves.exact) == ((0, 2, 8), 9, True)
    assert results.findings(convention="authors")["networks"][1]["exact_distance"]
    assert "already holds" in kdviz_command("train", recipe).err


def test_learners_on_a_stem_learn_and_store_only_what_is_above_it(recipe):
    edit(recipe, "keep = [2]", 'keep = []\nstem = "layer1"')
    edit(recipe, "size = 32", "size = [48, 32]")
    edit(recipe, "[data]", "seeds = [3, 4]\nplain_first_names = true\n[data]")
    edit(recipe, "epochs = 8", "epochs = 4")
    succeed("train", recipe)
    study = Study(recipe.parent)
    assert list(study.networks)[1:] == ["student", "baseline", "student-seed4", "baseline-seed4"]
    last = study.network("baseline").measured[-1].path
    assert not any(key.startswith("backbone") for key in load_file(last))

    network, found = inspect_network(None, last, size=(48, 32))
    assert str(found.model) == "kdviz:stem/test_resnet/layer1"
    teacher, _ = inspect_network(None, study.network("teacher").measured[-1].path, size=32)
    for key, tensor in network.backbone.state_dict().items():
        assert torch.equal(tensor, teacher.backbone.state_dict()[key].half().to(tensor.dtype))
    dataset = read_dataset(read_recipe(recipe), recipe.parent / "data")
    inputs = np.stack([found.input.for_outputs(photo.whole()) for photo in dataset.held_out])
    held_out = Views(Examples(dataset.held_out, dataset.classes, (48, 32), surround=False), None, 0)
    assert found.input == study.network("baseline").spec.input
    assert np.allclose(held_out.batch(0, torch.arange(len(inputs))), inputs, atol=1e-5)
    right = (network(torch.from_numpy(inputs)).argmax(1) == held_out.labels).float().mean()
    baseline = study.network("baseline")
    assert right == study.results.noted_accuracies(baseline)[baseline.measured[-1]] == 1


def test_the_distance_leaves_a_stem_out_with_or_without_the_trainers_records(recipe):
    edit(recipe, "keep = [2]", 'keep = []\nstem = "layer1"')
    edit(recipe, "epochs = 8", "epochs = 1")
    succeed("train", recipe)

    def first_stride():
        succeed("measure", recipe.parent)
        study = Study(recipe.parent)
        network = study.network("baseline")
        return distances(study, network, network.spec.layers[0]).values[1]

    recorded = first_stride()
    (recipe.parent / "results.sqlite").unlink()
    assert first_stride() == pytest.approx(recorded, rel=0.01)


def test_a_tag_gives_the_class_away_unless_it_is_shuffled(recipe):
    dataset = read_dataset(read_recipe(recipe), recipe.parent / "data")
    examples, every = (
        Examples(dataset.training, dataset.classes, 32),
        torch.arange(len(dataset.training)),
    )
    plain = Views(examples, Augmentation(views=2), 0).batch(1, every)

    def colours(tag):
        """Whether each tag is red, the colour of the first class."""
        tagged = Views(examples, Augmentation(views=2), 0, tag).batch(1, every)
        changed = (tagged != plain).any(dim=1)
        assert (changed.sum(dim=(1, 2)) == 4 * 4).all() and not changed[:, 4:-4].any()
        return (tagged[:, 0] * changed).sum(dim=(1, 2)) > 0

    assert torch.equal(colours("right"), examples.labels == 0)
    assert torch.equal(colours("wrong"), examples.labels == 1)
    assert 0.2 < (colours("shuffled") == colours("right")).float().mean() < 0.8


def test_a_setting_that_has_no_effect_is_an_error_unless_it_is_inherited_or_of_format_1(recipe):
    save(f"{RECIPE}[students]\nstudent = {{ temperature = 2 }}\n", recipe)
    with pytest.raises(kdviz.KdvizError, match="temperature has no effect"):
        read_recipe(recipe)
    for old in ("format = 1", ""):
        save(f"{RECIPE.replace('format = 2', old)}[students.student]\ntemperature = 2", recipe)
        assert read_recipe(recipe).measure.grain == 0
    save('format = 2\nextends = "cub-vgg16"\nimages.folder = "photos"', recipe)
    assert read_recipe(recipe).measure.grain == 0
    assert not any(
        read_recipe(path).unused_settings()
        for path in (*SHIPPED.glob("*.toml"), DEMO / "recipe.toml")
    )


def test_only_photos_that_were_not_trained_on_are_scored(recipe):
    edit(recipe, '[images]\nfolder = "photos"', "")
    data = recipe.parent / "data"

    def parted():
        dataset = read_dataset(read_recipe(recipe), data)
        measured = list_photos(dataset.measured, data).photos
        return [{p.path for p in own} for own in (dataset.training, dataset.held_out, measured)]

    training, held_out, measured = parted()
    assert measured == held_out and len(training | held_out) == len(training) + len(held_out) == 28
    edit(recipe, "format = 2", "format = 1")
    assert parted() == [training, held_out, training | held_out]

    edit(recipe, "held_out = 0.3", "")
    for n, path in enumerate(sorted(data.rglob("*.png"))):
        os.renames(path, data / ("train" if n % 4 else "val") / path.relative_to(data))
    train, val = ({*(data / split).rglob("*.png")} for split in ("train", "val"))
    assert parted() == [train, val, val]
    edit(recipe, "format = 1", "format = 2")
    assert parted() == [train, val, val]
    edit(recipe, "size = 32", 'split = "all"\ntest_split = "val"')
    with pytest.raises(kdviz.KdvizError, match="photos that are trained on"):
        parted()


def test_no_label_reaches_the_distilled_part_but_the_teacher_does(recipe):
    edit(recipe, "epochs = 8", "epochs = 2")
    plan, cpu = read_recipe(recipe), torch.device("cpu")
    dataset = read_dataset(plan, recipe.parent / "data")

    def student(flip, teacher_seed):
        folder = recipe.parent / f"{flip}{teacher_seed}"
        examples = Examples(dataset.training, dataset.classes[:: -1 if flip else 1], 32)
        taught = Inputs(Views(examples, plan.augmentation, 0), cpu, lambda *_: None)
        state = resume.ResumeState(folder, [""], cpu)
        run = trainer.Trainer(plan, {"none": taught}, taught, folder, state, lambda *_: None)
        torch.manual_seed(teacher_seed)
        teacher = run.network(plan.teacher_model).eval()
        torch.manual_seed(0)
        run.student(
            "s", network := run.network(plan.learners.model), plan.students["student"], teacher, 0
        )
        return network.state_dict()

    def differing(a, b):
        return {key.split(".")[0] for key in a if not torch.equal(a[key], b[key])}

    usual = student(False, 1)
    assert differing(usual, student(True, 1)) == {"fc2", "fc3"}
    assert differing(usual, student(False, 2)) == {"backbone", "fc1", "fc2", "fc3"}


def test_soft_targets_by_hand():
    teacher = torch.tensor([[2 * math.log(3), 0]])  # 3/4 and 1/4 at T = 2
    expected = 4 * (0.75 * math.log(1.5) + 0.25 * math.log(0.5))
    assert losses.soft_target_loss(torch.zeros(1, 2), teacher, 2) == pytest.approx(expected)


SEVERAL = """
extends = "recipe.toml"
seeds = [3, 4]
learners = { keep = [1], training = { epochs = 3, optimiser = "sgd" } }
students = { deep = { layer = "fc2" }, soft = { method = "soft-targets" } }
"""


@pytest.fixture
def several(recipe):
    edit(recipe, 'backbone = "test_resnet"', "pretrained = false")
    edit(recipe, "epochs = 20", "epochs = 3")
    edit(recipe, "views = 2", "")
    return save(SEVERAL, recipe.with_name("several.toml"))


def test_several_students_and_seeds(several):
    succeed("train", several)
    succeed("measure", several.parent)
    findings = kdviz.open_study(several.parent).findings()
    n_fg = [row for row in findings["differences"] if row["metric"] == "n_fg"]
    assert [(row["student"], row["baseline"], row["layer"]) for row in n_fg] == [
        (f"{name}-seed{seed}", f"baseline-seed{seed}", layer)
        for seed in (3, 4)
        for name, layer in (("deep", "fc2"), ("soft", "fc1"))
    ]
    over_seeds = {(r["method"], r["against"], r["metric"]): r for r in findings["methods"]}
    soft = over_seeds["soft", "baseline", "n_fg"]
    assert (soft["seeds"], soft["layer"]) == (2, "fc1")
    assert soft["difference"] == pytest.approx((n_fg[1]["difference"] + n_fg[3]["difference"]) / 2)


@pytest.mark.parametrize("seconds_between_saves", [0, 1000])
def test_a_run_that_is_killed_resumes_to_the_same_result(
    several, monkeypatch, seconds_between_saves
):
    edit(several, "[3, 4]", "[3]")
    plan, base = read_recipe(several), several.parent

    def train(name, report):
        return trainer.train(plan, base, base / "data", base / name, torch.device("cpu"), report)

    whole = train("whole", lambda *_: None)
    monkeypatch.setattr(resume, "SECONDS_BETWEEN_SAVES", seconds_between_saves)
    deaths = [
        ("Training teacher", 2),
        ("Training deep", 2),
        ("Training deep", 3),
        ("Training baseline", 1),
    ]
    for death in deaths:

        def die(stage, done, _, death=death):
            if (stage, done) == death:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            train("broken", die)
    with pytest.raises(kdviz.KdvizError, match="another recipe"):
        trainer.train(
            plan.changed(seeds=[9]),
            base,
            base / "data",
            base / "broken",
            torch.device("cpu"),
            print,
        )
    plan = plan.changed(title="New", measure={"b": 0.35}, data=plan.data.changed(advice="Ask"))
    assert train("broken", lambda *_: None) == whole
    assert Study(base / "broken").manifest.b == 0.35

    def contents(name):
        from kdviz.study.store import Store

        files = sorted((base / name).rglob("*.safetensors"))
        moved = Store(base / name / "results.sqlite").read(
            "SELECT * FROM records ORDER BY kind, key"
        )
        return [path.read_bytes() for path in files], moved

    assert contents("broken") == contents("whole")
    assert not (base / "broken" / resume.RESUME_FILE).exists()


@pytest.mark.parametrize(
    "name",
    [name if name == "alexnet" else pytest.param(name, marks=slow) for name in PAPER_NETWORKS],
)
def test_each_of_the_papers_networks_trains_and_yields_a_map(recipe, name):
    layer = ("fc1", "fc2", "fc3")[PAPER_NETWORKS.index(name) % 3]
    for path in (recipe.parent / "data").rglob("*.png"):
        if int(path.stem.removeprefix(path.parent.name)) > 5:
            path.unlink()
    save(
        f"""
        extends = "cub-{name}"
        images.folder = "photos"
        teacher.training.epochs = 1
        learners = {{ keep = [], training = {{ epochs = 1, batch = 4 }}, upper.epochs = 1 }}
        students.student.layer = "{layer}"
        """,
        recipe,
    )
    plan = read_recipe(recipe)
    data = plan.data.changed(
        layout=None, split=None, test_split=None, held_out=0.4, size=64 if name == "alexnet" else 32
    )
    base = recipe.parent
    trainer.train(
        plan.changed(data=data), base, base / "data", base, torch.device("cpu"), lambda *_: None
    )
    first, last = (load_file(base / f"weights/student/epoch-00{n}.safetensors") for n in (0, 1))
    assert all(not torch.equal(first[key], last[key]) for key in ("fc1.weight", "fc3.weight"))
    network = build(ModelName.parse(plan.learners.model), 2, size=data.size)
    network.load_state_dict(last)
    found = kdviz.entropy_map(network, torch.randn(3, data.size, data.size), "fc1", relu=True)
    assert np.isfinite(found.entropy).all() and found.entropy.std() > 0
    shutil.rmtree(base / "weights")


def test_a_pretrained_teacher_takes_its_lower_layers(recipe):
    ours = build(ModelName.parse("kdviz:alexnet"), 5, pretrained=True, size=227)
    theirs = models.get_model("alexnet")
    assert torch.equal(ours.backbone[0].weight, theirs.features[0].weight)
    assert torch.equal(ours.fc2.weight, theirs.classifier[4].weight) and len(ours.fc3.weight) == 5
    resnet = build(ModelName.parse("kdviz:resnet50"), 5, pretrained=True)
    assert torch.equal(
        resnet.backbone.layer4[2].conv3.weight, timm.create_model("resnet50").layer4[2].conv3.weight
    )
    assert list(OrderedDict(resnet.named_children()))[:3] == ["backbone", "conv1", "conv2"]


def test_the_shipped_recipes_cover_the_papers_experiment():
    crops = {"cub": 1, "voc": 1.2, "ilsvrc": 1.5}
    students = 0
    for dataset, crop in crops.items():
        for name in PAPER_NETWORKS:
            plan = read_recipe(SHIPPED / f"{dataset}-{name}.toml")
            assert (plan.learners.model, plan.data.crop) == (f"kdviz:{name}", crop)
            assert (plan.measure.grain, plan.data.measured) == (0, "training")
            assert (plan.data.size, plan.measure.b) == (
                (227, 0.25) if name == "alexnet" else (224, 0.2)
            )
            assert plan.measure.entropy_weight == (6 if "resnet" in name else 7)
            students += len(plan.students)
        assert not read_recipe(SHIPPED / f"{dataset}-vgg16-from-scratch.toml").teacher.pretrained
    assert students == 49


def test_voc_is_downloaded_and_the_others_say_where_their_files_go(tmp_path, monkeypatch):
    asked = []

    def unreachable(*arguments, **options):
        asked.append((*arguments, options))
        raise OSError("no route")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets, "VOCDetection", unreachable)
    assert "downloading it failed (no route)" in kdviz_command("train", "voc-vgg16").err
    assert asked == [(tmp_path.resolve() / "data", "2012", {"download": True})]
    assert "images.txt" in kdviz_command("train", "cub-vgg16").err
    assert "Did you mean 'cub-vgg16'" in kdviz_command("train", "cub-vg16").err
    assert not any(path.name != "home" for path in tmp_path.iterdir())


def test_a_view_is_the_same_whoever_asks_and_differs_from_the_next(recipe):
    dataset = read_dataset(read_recipe(recipe), recipe.parent / "data")
    views, five = (
        Views(Examples(dataset.training, dataset.classes, 32), Augmentation(), 0),
        torch.tensor([5]),
    )
    assert len(dataset.training) + len(dataset.held_out) == 28
    assert torch.equal(views.batch(1, torch.tensor([3, 5]))[1], views.batch(1, five)[0])
    assert not torch.equal(views.batch(0, five), views.batch(1, five))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("keep = [2]", "keep = [9]", "at learners: keep"),
        ("size = 32", 'classes = ["blue", "rde"]', "Did you mean 'red'"),
        ('"photos"', '"gone"', "no folder of images"),
        ("[data]", 'extends = "recipe.toml"\n[data]', "extends itself"),
        ("[images]", "[students.baseline]\n[images]", "names of their own"),
    ],
)
def test_a_mistake_in_a_recipe_shows_before_training(recipe, old, new, words):
    edit(recipe, old, new)
    assert words in kdviz_command("train", recipe).err
    assert not (recipe.parent / "weights").exists()
