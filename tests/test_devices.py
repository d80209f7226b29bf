"""What can be checked of a GPU without one."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from kdviz import KdvizError
from kdviz.data.inputs import InputSpec
from kdviz.measure import outputs
from kdviz.networks import devices
from kdviz.networks.running import run


def test_on_a_simulated_device():
    file = Path(__file__).with_name("on_simulated_device.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", file]
    ran = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert ran.returncode == 0 and " passed" in ran.stdout, ran.stdout


@pytest.fixture
def two_gpus(monkeypatch):
    """Both are full."""

    def full(*_, **__):
        raise RuntimeError("CUDA error: out of memory\nCompile with more checks.")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "zeros", full)


def test_listing_gpus_uses_none_and_a_full_one_is_not_called_missing(two_gpus):
    assert (
        devices.listed_devices(["all"])
        == devices.listed_devices(["0", "CUDA:1"])
        == ["cuda:0", "cuda:1"]
    )
    with pytest.raises(KdvizError, match="is there, but cannot be used: CUDA error: out of memory"):
        devices.choose_device("cuda:1")
    with pytest.raises(KdvizError, match="no device 'cuda:2'"):
        devices.choose_device("cuda:2")


def test_training_touches_the_generator_of_its_own_device_alone(two_gpus, monkeypatch):
    touched = []
    monkeypatch.setattr(torch.cuda, "get_rng_state", touched.append)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda *_: None)
    for name in ("cpu", "cuda:1"):
        with devices.own_random_state(torch.device(name)):
            pass
    assert touched == [torch.device("cuda:1")]


def test_a_pool_that_mps_cannot_do_gets_its_remedy():
    class Refusing(nn.Module):
        def forward(self, _):
            raise RuntimeError("Adaptive pool MPS: input sizes must be divisible by output sizes.")

    with pytest.raises(KdvizError, match="Use the device cpu"):
        run(Refusing(), torch.ones(1, 3, 64, 64))


def test_a_precision_that_was_inherited_is_inherited_afterwards(monkeypatch):
    matmul = torch.backends.cuda.matmul
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    with devices.full_precision(torch.device("cuda")):
        assert matmul.fp32_precision == torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert matmul.fp32_precision == "tf32"
    torch.backends.fp32_precision = "ieee"
    assert matmul.fp32_precision == "ieee"


def test_the_precision_of_convolutions_is_not_pinned_for_the_caller(monkeypatch):
    def follows_its_parent():
        with monkeypatch.context() as patch:
            patch.setattr(torch.backends, "fp32_precision", "ieee")
            return torch.backends.cudnn.conv.fp32_precision == "ieee"

    with devices.full_precision(torch.device("cuda")):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == "tf32" and follows_its_parent()


def test_a_cpu_that_was_told_to_round_its_products_does_not():
    matmul = torch.backends.mkldnn.matmul
    with devices._setting(matmul, "fp32_precision", "bf16"):
        with devices.full_precision(torch.device("cpu")):
            assert matmul.fp32_precision == "ieee"
        assert matmul.fp32_precision == "bf16"


def test_outputs_run_in_batches_that_fit_the_device(monkeypatch):
    spec = InputSpec(224, "squeeze", "bilinear", "RGB", (0.5,) * 3, (0.5,) * 3)
    for free, size in ((None, 4), (1, 1), (2 * 10**9, 19), (80 * 10**9, 256)):
        monkeypatch.setattr(outputs, "free_memory", lambda _, free=free: free)
        assert outputs.batch_size(spec, torch.device("cpu")) == size
