"""`kdviz.Recorder`, and the two examples in the docs."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from making import FACTORY, make_photos, measured, save, tiny
from safetensors.torch import load_file

import kdviz
from kdviz import KdvizError
from kdviz.study.pairing import partner
from kdviz.study.study import Study

DOC = Path(__file__).parents[1] / "docs" / "recorder.md"


@pytest.fixture
def here(tmp_path, monkeypatch):
    save(FACTORY, tmp_path / "net.py")
    make_photos(tmp_path / "photos", ["one"])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def recorder(model, optimizer=None, name="student", **options):
    return kdviz.Recorder(
        "s",
        name,
        model,
        optimizer,
        architecture="net.py:make",
        images="photos",
        preset="imagenet",
        **options,
    )


def push(model, optimizer, amount):
    """One step that moves a single weight, and the head, by `amount`."""
    optimizer.zero_grad()
    ((model.feature.weight[0, 0] + model.head.bias[0]) * -amount).backward()
    optimizer.step()


def test_the_distance_is_exact_by_epoch_and_by_step_and_outlives_the_checkpoints(here):
    model = tiny()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    initial = float(torch.cat([p.flatten() for p in model[:5].parameters()]).detach().norm())
    with recorder(torch.nn.DataParallel(model), optimizer, keep=[2]) as r:
        for steps in [(3, -1), (-2,), (1, 1, 1)]:  # epochs move by 2, 2 and 3; steps by 4, 2 and 3
            for amount in steps:
                push(model, optimizer, amount)
            r.end_epoch(accuracy=0.5)
        push(model, optimizer, 50)  # an epoch that never ends
    last = load_file("s/weights/student/epoch-003.safetensors")["module.head.bias"]
    assert last[0] == pytest.approx(tiny().head.bias[0].item() + 3)
    measured("s")
    shutil.rmtree("s/weights")

    curves = kdviz.open_study("s").curves("student")
    assert (curves.epochs, curves.all_epochs, curves.exact) == ((0, 2, 3), (0, 1, 2, 3), True)
    assert curves.all_distances == pytest.approx(np.array([0, 2, 4, 7]) / initial, rel=1e-4)
    study = Study(here / "s")
    start, second, _ = study.network("student").series
    movement = study.results.movement(start.weights, second.weights)
    assert np.array(movement.by_step)[:, movement.names.index("feature.weight")] == pytest.approx(
        [4, 2]
    )
    assert list(study.results.noted_accuracies(study.network("student")).values()) == [0.5, 0.5]


def test_recording_disturbs_neither_the_model_nor_the_random_state(here):
    model = tiny().train()
    state = torch.get_rng_state()
    recorder(model).close()
    assert torch.equal(state, torch.get_rng_state()) and model.bn.training


def test_two_networks_share_a_study_and_a_run_is_continued_but_never_overwritten(here):
    model = tiny()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for _ in range(2):
        with recorder(model, optimizer) as r:
            push(model, optimizer, 1)
            r.end_epoch()
    recorder(tiny(1), name="baseline").close()
    assert kdviz.open_study("s").epochs("student") == [0, 1, 2]
    assert partner(Study(here / "s").manifest, "student", "baseline") == "baseline"
    with pytest.raises(KdvizError, match="holds another run"):
        recorder(tiny(5))


def test_a_mistake_shows_before_training_and_writes_nothing(here):
    with pytest.raises(KdvizError, match="architecture"):
        kdviz.Recorder("s", "student", tiny())
    with pytest.raises(KdvizError, match="network itself"):
        recorder(torch.nn.ModuleDict({"inner": tiny()}))
    with pytest.raises(KdvizError, match="plainer"):
        recorder(tiny(), name="../up")
    assert not (here / "s").exists()


@pytest.mark.parametrize(("example", "name"), [(0, "baseline"), (1, "student")])
def test_the_examples_in_the_docs_reach_curves(here, example, name):
    for label in ("cats", "dogs"):
        make_photos(here / "pets" / label, "ab")
    for mask in (here / "pets").rglob("*_mask.png"):
        mask.unlink()
    code = re.findall(r"```python\n(.*?)```", DOC.read_text("utf-8"), re.DOTALL)[example]
    runpy.run_path(str(save(code, here / "example.py")), run_name="__main__")
    study = Study(here / "my-study")
    network = study.network(name)
    assert [checkpoint.epoch for checkpoint in network.series] == [0, 1, 2, 3]
    assert network.spec.classes == ("cats", "dogs")
    movement = study.results.movement(network.series[0].weights, network.series[1].weights)
    assert sum(movement.by_step[0]) >= sum(movement.strides[0]) > 0
