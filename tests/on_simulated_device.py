"""Tests that need the simulated device. `test_devices.py` runs them in a process of their own."""

import numpy as np
import pytest
import torch
from making import kdviz_command, make_photos, save, tiny
from PIL import Image
from simulated import DEVICE, OnDevice, memory, simulating
from torch import nn
from torch.nn.utils import prune, weight_norm

import kdviz
from kdviz.data.inputs import InputSpec
from kdviz.entropy import closed_form, reference
from kdviz.entropy.result import ignore_progress, rms
from kdviz.measure import outputs
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import map_task
from kdviz.networks.devices import moved
from kdviz.study.study import Study

IMAGE = torch.randn(3, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def device():
    memory.limit, before = float("inf"), memory.operations
    with simulating():
        yield
    assert memory.operations > before


def test_the_device_refuses_what_a_gpu_refuses():
    there = torch.ones(3).to(DEVICE)
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(3)
    with pytest.raises(TypeError, match="float64"):
        there.double()
    memory.limit = memory.used + 100
    with pytest.raises(torch.OutOfMemoryError):
        there.repeat(100)


@pytest.mark.parametrize(
    ("method", "grain"), [("fast", 0), ("fast", 0.5), ("reference", 0), ("converged", 0)]
)
def test_every_solver_gives_the_map_of_the_cpu(method, grain, monkeypatch):
    monkeypatch.setattr(reference, "SAMPLES", 8)
    there, here = (
        kdviz.entropy_map(tiny(), IMAGE, "feature", method, grain=grain, device=d)
        for d in (DEVICE, "cpu")
    )
    assert rms(there.entropy - here.entropy) < 1e-3


def test_off_the_cpu_no_convolution_sees_channels_last(monkeypatch):
    """`reference` fuses nothing, so it meets the weights in the user's own layout."""
    monkeypatch.setattr(reference, "SAMPLES", 2)
    network, plain = tiny().to(memory_format=torch.channels_last), []
    network.conv.register_forward_hook(
        lambda _, x, y: plain.append(x[0].is_contiguous() and y.is_contiguous())
    )
    for method in ("fast", "reference"):
        kdviz.entropy_map(network, IMAGE, "feature", method, device=DEVICE)
    assert plain and all(plain)
    kdviz.entropy_map(network, IMAGE, "feature", device="cpu")
    assert not all(plain)


def test_the_closed_form_reads_one_row_of_errors_from_the_device_in_each_round(monkeypatch):
    reads, rounds, to_cpu, denoised = [], [], OnDevice.cpu, closed_form.denoised
    monkeypatch.setattr(OnDevice, "cpu", lambda x: reads.append(x.numel()) or to_cpu(x))
    monkeypatch.setattr(closed_form, "denoised", lambda s: rounds.append(len(reads)) or denoised(s))
    kdviz.entropy_map(tiny(), IMAGE, "feature", tolerance=0.02, device=DEVICE)
    assert len(rounds) > 2 and reads[rounds[1] :] == [1] * (len(rounds) - 1) + [256]


@pytest.mark.parametrize(("channels", "mean"), [("RGB", 3), ("BGR", 3), ("RGB", 1)])
def test_a_batch_is_normalised_on_the_device_as_each_photo_is_alone(channels, mean):
    spec = InputSpec(16, "squeeze", "bilinear", channels, (0.4, 0.5, 0.6)[:mean], (0.2,) * mean)
    pixels = np.random.default_rng(0).integers(0, 256, (2, 20, 24, 3), np.uint8)
    pictures = [spec.fitted(Image.fromarray(one)) for one in pixels]
    together = outputs.normalised(pictures, spec, DEVICE)
    assert together.device == DEVICE and together.is_contiguous()
    assert np.array_equal(together.cpu(), [spec.normalised(one) for one in pictures])


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.shift, self.scales = torch.ones(3, 1, 1), [torch.ones(3, 1, 1)]

    def forward(self, x):
        return (x - self.shift) * self.scales[0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_pruned_parallel_network_with_plain_tensors_moves_whole_and_is_left_as_it_was():
    network = nn.Sequential(Shifted(), tiny())
    prune.l1_unstructured(network[1].conv, "weight", 0.3)
    weight_norm(network[1].feature)
    here = kdviz.entropy_map(network, IMAGE, "1.feature", grain=0.5, device="cpu")
    parallel = nn.DataParallel(nn.Identity())
    parallel.module, parallel.device_ids = network, [0, 1]
    there = kdviz.entropy_map(parallel, IMAGE, "module.1.feature", grain=0.5, device=DEVICE)
    assert rms(there.entropy - here.entropy) < 1e-3
    assert network[0].shift.is_cpu and parallel.device_ids == [0, 1]


def test_where_a_group_of_photos_does_not_fit_a_smaller_one_is_measured(study):
    make_photos(study / "photos", [f"photo {n}" for n in range(6)])
    opened = Study(study)
    teacher = opened.network("teacher")
    task = map_task(
        opened.scope(0.5).maps,
        teacher,
        teacher.measured[0],
        "feature",
        opened.scope().photos.listed,
    )
    runner = ModelRunner("sim", [teacher.model])
    memory.limit = memory.used + 1_400_000
    results = runner.run(task, ignore_progress)
    assert results.maps == len(task.photos) > runner.group_size and not results.problems


def test_a_study_that_was_measured_on_two_kinds_of_device_says_so(study):
    flags = [study, "--allow-code", "--grain", 0.5]
    kept = (study / "student" / "epoch_2.pt").rename(study / "aside")
    assert kdviz_command("measure", *flags, "--device", "cpu").code == 0
    kept.rename(study / "student" / "epoch_3.pt")
    save(tiny(33).state_dict(), study / "student" / "epoch_3.pt")
    ran = kdviz_command("measure", *flags, "--device", "sim", "--controls")
    assert ran.code == 0 and "Measuring on sim:0" in ran.err, ran.err
    assert "measured on cpu and sim" in " ".join(
        kdviz.open_study(study).findings(grain=0.5)["notes"]
    )


def test_the_recorder_follows_a_network_on_the_device(study):
    network = moved(tiny(), DEVICE)
    optimizer = torch.optim.SGD(network.parameters(), 0.01, foreach=False)
    architecture = f"{study / 'net.py'}:make"
    with kdviz.Recorder(
        study,
        "student-2",
        network,
        optimizer,
        architecture=architecture,
        size=32,
        preset="imagenet",
    ) as recorder:
        network(torch.randn(4, 3, 32, 32).to(DEVICE)).square().mean().backward()
        optimizer.step()
        recorder.end_epoch()
    assert kdviz.open_study(study).epochs("student-2") == [0, 1]


RECIPE = """
data = { folder = "data", size = 32, held_out = 0.4 }
teacher = { pretrained = false, training = { epochs = 1, rate = 0.01 } }

[learners]
model = "kdviz:small-resnet"
keep = []
training = { epochs = 1, rate = 0.01 }
upper = { epochs = 1, rate = 0.01 }
"""


def test_the_trainer_runs_on_the_device(tmp_path):
    for label in ("ant", "bee"):
        make_photos(tmp_path / "data" / label, [f"{label}{n}" for n in range(4)])
    plain = []

    def note(module, inputs):
        if isinstance(module, nn.Conv2d):
            plain.append(inputs[0].is_contiguous() and module.weight.is_contiguous())

    with nn.modules.module.register_module_forward_pre_hook(note):
        ran = kdviz_command("train", save(RECIPE, tmp_path / "recipe.toml"), "--device", "sim")
    assert ran.code == 0, ran.err
    assert plain and all(plain)
    assert np.isfinite(kdviz.open_study(tmp_path).findings()["networks"][1]["accuracy"])
