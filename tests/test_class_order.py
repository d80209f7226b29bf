"""A network's own names win. An order that kdviz works out must stand up to the photos."""

import json
import shlex
from argparse import Namespace

import numpy as np
import pytest
import torch
from making import edit, kdviz_command, save

import kdviz
from kdviz.data.classes import imagenet_names
from kdviz.data.name_lists import parse_names
from kdviz.study.class_order import better_order, dispute
from kdviz.study.manifest import read_manifest

NAMES = ["ant", "bee", "cow"]
READER = """
from torch.nn import *
def make(num_classes=3):
    return Sequential(Conv2d(3, 3, 1), AdaptiveAvgPool2d(1), Flatten(), Linear(3, num_classes))
"""
INIT = "init s --images photos --model net.py:make --size 16 --mean 0,0,0 --std 1,1,1"


def reader(outputs=(0, 1, 2), width=3):
    """A network that names red, green and blue photos at these outputs."""
    exec(READER, scope := {})
    network = scope["make"](width).requires_grad_(False)
    for tensor in network.parameters():
        tensor.zero_()
    network[0].weight[..., 0, 0] = torch.eye(3)
    network[3].weight[list(outputs)] = 9 * torch.eye(3)
    return network


def paint(folder, names=NAMES):
    for colour, name in enumerate(names):
        for n in range(6):
            pixels = np.full((16, 16, 3), n, np.uint8)
            pixels[..., colour] = 200
            save(pixels, folder / name / f"{n}.png")


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(READER, tmp_path / "net.py"), paint(tmp_path / "photos")
    return tmp_path


def run(line):
    return kdviz_command(*shlex.split(line))


def classes(here, name="student"):
    spec = read_manifest(here / "s").networks[name]
    return spec.classes, bool(spec.classes_assumed)


def test_a_weak_networks_order_is_found_and_no_order_is_read_into_noise_or_collapse():
    random, names = np.random.default_rng(0), [f"c{n}" for n in range(20)]
    truth, order = np.repeat(np.arange(20), 30), random.permutation(20)
    labels = [names[n] for n in truth]

    def said(outputs, accuracy):
        return np.where(random.random(600) < accuracy, outputs, random.integers(20, size=600))

    assert better_order(names, labels, said(order[truth], 0.5)) == [
        names[n] for n in order.argsort()
    ]
    assert not any(better_order(names, labels, said(truth, 0.3)) for _ in range(20))
    assert sum(bool(better_order(names, labels, said(truth, 0))) for _ in range(100)) <= 5
    uneven = ["ant"] * 10 + ["bee"] * 10 + ["cow"] * 80
    assert not better_order(NAMES, uneven, [0] * 100)
    assert not better_order(NAMES, uneven, [0] * 10 + [1] * 10 + [0] * 80)


def test_a_thousand_names_are_put_in_order_from_a_few_photos_and_go_into_a_file():
    names = [str(n) for n in range(1000)]
    trained = sorted(names)  # as ImageFolder numbers them
    found = dispute(names, names[::50], [trained.index(name) for name in names[::50]])
    assert list(parse_names(found.question().answers[0]["classes"])) == trained


def test_init_stops_with_the_order_that_the_photos_show(here):
    save(reader((2, 0, 1)).state_dict(), here / "w.pt")
    asked = run(f"{INIT} --student w.pt --limit 2")
    assert asked.code == 1 and "right on 0 of 18 photos, and in another on 18" in asked.err
    assert asked.err.splitlines()[1].strip() == "--classes bee,cow,ant"
    assert "Right on 18 of 18" in run(f"{INIT} --student w.pt --classes bee,cow,ant").out
    assert classes(here) == (("bee", "cow", "ant"), False)


@pytest.mark.parametrize(
    "noted",
    [
        {"class_to_idx": {"ant": 2, "bee": 0, "cow": 1}},
        {"idx_to_class": {1: "cow", 0: "bee", 2: "ant"}},
        {"args": Namespace(class_map="lists/map.txt")},
    ],
)
def test_no_list_for_all_overrules_a_networks_own_names(here, noted):
    save("bee\ncow\nant\n", here / "lists" / "map.txt")
    save({"state_dict": reader((2, 0, 1)).state_dict(), **noted}, here / "out" / "t.pt")
    save(reader().state_dict(), here / "w.pt")
    ran = run(f"{INIT} --teacher out/t.pt --student w.pt --classes ant,bee,cow")
    assert ran.out.count("Right on 18 of 18") == 2
    assert classes(here, "teacher") == (("bee", "cow", "ant"), False)


def test_a_class_that_the_network_lacks_is_named(here):
    save(reader().state_dict(), here / "w.pt")
    assert "no output for cow" in run(f"{INIT} --student w.pt --classes ant,bee,yak").err
    assert (
        "3 outputs, and 2 classes"
        in run(f"{INIT.replace(' s ', ' t ')} --student w.pt --classes a,b").err
    )


def test_a_thousand_outputs_are_imagenets_only_if_the_photos_bear_that_out(here):
    paint(here / "val", ["goldfish", "n01537544", "golden_retriever"])
    save(reader((1, 14, 207), 1000).state_dict(), here / "t.pt")
    save(reader((5, 6, 7), 1000).state_dict(), here / "w.pt")
    ran = run(f"{INIT.replace('photos', 'val')} --teacher t.pt --student w.pt")
    assert "student: It will have no accuracy" in ran.err
    assert (classes(here, "teacher")[0], classes(here)[0]) == (imagenet_names(), None)


@pytest.mark.filterwarnings("ignore:No photo has both")
def test_a_recorded_network_has_no_accuracy_while_the_photos_speak_against_its_order(here):
    model, given = reader(), {"size": 16, "mean": [0] * 3, "std": [1] * 3}
    model[0].weight.requires_grad_()
    with kdviz.Recorder(
        "s", "student", model, architecture="net.py:make", images="photos", **given
    ) as r:
        model.load_state_dict(reader((1, 0, 2)).state_dict())
        r.end_epoch()
    assert classes(here) == (tuple(NAMES), True)
    ran = run("measure s --no-maps --allow-code")
    assert ran.code == 1 and 'classes = "bee,ant,cow"' in ran.err
    assert np.isnan(kdviz.open_study("s").predictions("student").right).all()
    edit(here / "s" / "study.toml", json.dumps(NAMES), '"bee,ant,cow"')
    assert kdviz.open_study("s").predictions("student").right[:, -1].mean() == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffant, red\r\nbee \r\ncow\r\n\r\n"),
        ("a.json", '["ant, red", "bee", "cow"]'),
        ("a.json", '{"cow": 2, "ant, red": 0, "bee": 1}'),
        ("a.json", '{"0": "ant, red", "2": "cow", "1": "bee"}'),
    ],
)
def test_names_are_read_from_a_file(tmp_path, name, text):
    assert parse_names(str(save(text, tmp_path / name))) == ("ant, red", "bee", "cow")
