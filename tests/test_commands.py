"""`kdviz map`, `layers` and `init`, as typed."""

import json

import numpy as np
import pytest
from making import kdviz_command, make_photos, measured, save, tiny
from PIL import Image

import kdviz
from kdviz.networks.epochs import Series
from kdviz.study.authoring import epochs_to_measure
from kdviz.study.manifest import read_manifest


@pytest.fixture
def here(study, monkeypatch):
    monkeypatch.chdir(study)
    return study


def run(line):
    return kdviz_command(*line.split())


MAP = "map photos/one.png --model net.py:make --weights teacher.pt --preset imagenet --fit squeeze"
INIT = (
    "init new --images photos --student student --model net.py:make --preset imagenet --fit squeeze"
)


def test_map_prints_one_object_and_saves_a_picture(here):
    ran = run(f"{MAP} --mask photos/one_mask.png --json --out out/map.png")
    printed = json.loads(ran.out)
    concepts = kdviz.find_concepts(printed["entropy"], np.tile(np.arange(16) < 8, (16, 1)))
    assert (printed["layer"], printed["size"]) == ("feature", 32) and 0 < printed["error"] < 0.06
    assert printed["n_fg"] == concepts.n_fg > 0
    assert (printed["n_bg"], printed["ratio"]) == (concepts.n_bg, concepts.ratio)
    assert "Measuring: 100%" in ran.err
    with Image.open(here / "out/map.png") as saved:
        assert saved.width > 3 * 512


def test_with_no_foreground_the_map_still_prints(here):
    save(np.zeros((48, 64), bool), here / "empty.png")
    ran = run(f"{MAP} --mask empty.png --json")
    assert json.loads(ran.out)["n_fg"] is None and "no foreground" in ran.err
    assert len(run(MAP).out.splitlines()) == 18


def test_layers_lists_shapes_and_the_default(here):
    rows = [line.split() for line in run("layers --model net.py:make").out.splitlines()]
    assert ["conv", "Conv2d", "6", "x", "16", "x", "16"] in rows
    assert ["feature", "Linear", "48", "default"] in rows


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("map gone.png --model net.py:make", "no image at gone.png"),
        ("map net.py --model net.py:make", "Cannot read net.py as an image"),
        ("map photos --model net.py:make", "Cannot read photos as an image"),
        (f"{MAP} --layer featur", "Did you mean 'feature'"),
        (f"{MAP} --mask gone.png", "no image at gone.png"),
        (f"{MAP} --size 224", "set its size to 32"),
        (f"{MAP} --method quick", "no method 'quick'"),
        (f"{MAP} --device tpu", "no device 'tpu'"),
        (f"{MAP} --mean a,b", "The mean takes numbers"),
        (f"{MAP} --fit 224", "the share that a centre crop keeps"),
        (f"{MAP} --classes a,b", "3 outputs, and 2 classes"),
        (f"{MAP} --b 0.3", "no effect without --mask"),
        (f"{MAP} --method converged --tolerance 0.1", "takes no tolerance"),
        (f"{MAP} --out map.txt", "such as .png"),
        (f"{MAP} --out photos/one.png", "overwrite"),
        ("map photos/one.png --model net.py:make --weights gone.pt", "nothing at gone.pt"),
        ("map photos/one.png --model resnet18", "timm:NAME"),
        ("map photos/one.png --model timm:resnet18x", "Did you mean 'resnet18"),
        ("map photos/one.png --model timm:resnet18.a9", "no weights"),
        ("map photos/one.png --model torchvision:vgg", "no classifier 'vgg'"),
        ("map photos/one.png", "--model"),
        ("layers --model gone.py:make", "no factory file"),
        ("measure nowhere", "not a study"),
        ("report . --out x.docx", "one of .html"),
        ("app nowhere", "not a study"),
        ("train gone.toml", "Cannot read gone.toml"),
        ("init . --images photos --student student", "a study already"),
        ("init new --images gone --student student", "no folder of images"),
        ("init new --images photos", "at least one"),
        ("init new --images photos --student student", "FILE.py:FUNCTION"),
        ("init new --images photos --student student --size teacher=9", "names no network"),
        (f"{INIT} --epochs 7", "epoch 7"),
        (f"{INIT} --size 16 --size 32", "given twice"),
        (f"{INIT} --student baseline", "--network student-2=baseline"),
        (f"{INIT} --teacher timm:resnet18 --model teacher=timm:vgg11", "source names the model"),
        (f"{INIT} --teacher timm:resnet18 --part teacher=ema", "there is no checkpoint"),
        (f"{INIT} --teacher teacher.pt --epochs teacher=1", "no checkpoint has a number"),
        (f"{INIT} --role baseline --teacher-of x", "only a student has partners"),
    ],
)
def test_a_mistake_gets_one_clear_message(here, line, words):
    ran = run(line)
    assert ran.code == 1 and words in ran.err
    assert len(ran.err.strip().splitlines()) == 1
    assert not (here / "new").exists()


def test_init_reaches_curves_with_each_networks_own_input(here):
    for label in ("ant", "bee", "cow"):
        make_photos(here / "classes" / label, [label])
    save(
        "from torch import nn\ndef big(): return nn.Sequential(nn.Conv2d(3, 8, 5, 3), nn.ReLU(), "
        "nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 3))",
        here / "big.py",
    )
    ran = run(
        "init ../new --images classes --teacher big.py:big --student student --baseline baseline "
        "--model net.py:make --size teacher=50 --mean student=0.5,0.5,0.5 "
        "--layer baseline=act,feature --preset imagenet --fit squeeze"
    )
    assert ran.code == 0, ran.err
    assert "3 checkpoints, epochs 0 to 2" in ran.out and "Takes ant/ant for: " in ran.out
    assert "kdviz measure ../new --allow-code" in ran.out
    manifest = read_manifest(new := here.parent / "new")
    teacher, student, baseline = manifest.networks.values()
    assert (teacher.size, teacher.layers, student.size, student.mean[0]) == (50, ("2",), 32, 0.5)
    assert (student.checkpoints, baseline.layers) == ("../study/student", ("act", "feature"))
    assert student.classes == ("ant", "bee", "cow")
    assert "# " in (new / "study.toml").read_text("utf-8")
    measured(new)
    assert kdviz.open_study(new).findings()["differences"][5]["difference"] is not None


def test_init_finds_both_networks_in_one_lightning_run(here):
    for epoch in range(2):
        both = {
            f"{name}.{key}": tensor
            for name, seed in (("student", epoch), ("teacher", 9))
            for key, tensor in tiny(seed).state_dict().items()
        }
        save({"state_dict": both}, here / f"logs/checkpoints/epoch={epoch}-step={epoch + 5}.ckpt")
    assert (
        run(f"{INIT.replace('student student', 'student logs')} --teacher logs --grain 0").code == 0
    )
    measured("new")
    measured(".")
    ours, plain = kdviz.open_study("new"), kdviz.open_study(".")
    assert (ours.epochs("teacher"), ours.epochs("student")) == ([2], [1, 2])
    assert np.array_equal(ours.maps("teacher"), plain.maps("teacher"))
    assert np.array_equal(ours.maps("student"), plain.maps("student")[:, :2])


def test_long_runs_are_measured_at_ten_shared_epochs():
    runs = {"a": Series(dict.fromkeys(range(1, 91))), "b": Series(dict.fromkeys(range(0, 91, 2)))}
    chosen = epochs_to_measure(runs)
    assert chosen["a"] == chosen["b"] and len(chosen["a"]) == 10
    assert chosen["a"][:2] == [2, 4] and chosen["a"][-1] == "last"
    assert epochs_to_measure({"short": Series(dict.fromkeys(range(5)))}) == {}


def test_the_app_is_launched_on_loopback_with_only_the_factories_allowed(here, monkeypatch):
    from kdviz.ui.shell.launch import VARIABLE, Launch

    launched = []
    monkeypatch.setenv(VARIABLE, "{}")
    monkeypatch.setattr("streamlit.web.cli.main", lambda words, **_: launched.append(words))
    run("app .")
    assert "--server.address=127.0.0.1" in launched[0] and Launch.current().factories == []
    run("app . --share")
    assert "--server.address=0.0.0.0" in launched[1] and Launch.current().share
    assert "goes with --share" in run("app . --address 127.0.0.1").err
    run("app . --allow-code")
    assert set(Launch.current().factories) == {f"{here.resolve() / 'net.py'}:make"}
