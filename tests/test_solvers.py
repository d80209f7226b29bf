"""Both methods against answers that are known exactly, and against an independent run."""

import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import kdviz
from kdviz.entropy.result import rms

REFERENCES = Path(__file__).parents[1] / "benchmarks" / "references"
published = partial(kdviz.entropy_map, grain=0)


def schedule_by_hand(derivative, kappa=6):
    """The published schedule, given the exact derivative of D/δ² by σ."""
    sigma, maps = np.full((16, 16), 0.01), []
    for step in range(80):
        weight = kappa * (1.5 if step >= 60 else 1)
        sigma = np.clip(sigma - 1e-4 * (derivative(sigma) - weight / 256 / sigma), 0.001, 1)
        maps.append(np.log(sigma) + 0.5 * math.log(2 * math.pi * math.e))
    return min(maps, key=lambda entropy: abs(entropy.mean() + 2.8))


def gains():
    """Uneven, and with no symmetry that could hide a transposed grid."""
    gain = np.exp(np.random.default_rng(0).normal(0, 0.3, (16, 16)))
    gain[2:6, 9:15] *= 4
    return gain


def linear_network(width):
    """f = Wx, so D = Σ a_i σ_i² with a_i the squared norm of cell i's columns."""
    layer = nn.Linear(3 * 32 * 32, width)
    scale = torch.tensor(np.kron(gains(), np.ones((2, 2))), dtype=torch.float32)
    weight = torch.randn(width, 3, 32, 32, generator=torch.Generator().manual_seed(1234)) * scale
    layer.weight.data = weight.flatten(1)
    a = weight.square().reshape(width, 3, 16, 2, 16, 2).sum(dim=(0, 1, 3, 5)).numpy()
    return nn.Sequential(nn.Flatten(), layer), lambda sigma: 2 * a * sigma / (a.sum() * 0.01**2)


@pytest.mark.parametrize(
    ("method", "width", "kappa", "bound"),
    [
        ("reference", 512, 6, 0.015),
        ("reference", 512, 7, 0.015),
        ("fast", 512, 6, 0.03),
        ("fast", 512, 7, 0.03),
        ("fast", 8, 6, 0.05),
    ],
)
def test_a_linear_network_gets_its_exact_map(method, width, kappa, bound):
    network, derivative = linear_network(width)
    found = published(network, torch.zeros(3, 32, 32), "1", method, entropy_weight=kappa)
    exact = schedule_by_hand(derivative, kappa)
    assert exact.std() > 0.15
    assert rms(found.entropy - exact) < bound
    assert found.reached
    assert found.entropy.mean() == pytest.approx(-2.8, abs=0.006)


def test_the_stated_error_of_the_reference_is_its_true_error():
    network, derivative = linear_network(64)
    maps = [published(network, torch.zeros(3, 32, 32), "1", "reference", s) for s in (0, 1, 2)]
    true = rms(np.array([found.entropy for found in maps]) - schedule_by_hand(derivative))
    assert 1 / 1.5 < rms(np.array([found.error for found in maps])) / true < 1.5


class Rectifier(nn.Module):
    """f = Σ g |x| in each of 16 groups of cells. At x = 0 it has no odd part and no Jacobian."""

    def forward(self, x):
        return (x.abs() * torch.tensor(gains(), dtype=torch.float32)).sum(dim=(1, 3))


@pytest.mark.parametrize(("method", "bound"), [("reference", 0.01), ("fast", 0.03)])
def test_a_feature_that_noise_only_shifts_gets_its_exact_map(method, bound):
    g, channels, mean_abs = gains(), 12, math.sqrt(2 / math.pi)

    def shift(sigma):
        return channels * mean_abs * (g * sigma).sum(axis=1, keepdims=True)

    def d(sigma):
        return (shift(sigma) ** 2).sum() + channels * (1 - mean_abs**2) * ((g * sigma) ** 2).sum()

    def derivative(sigma):
        by_sigma = 2 * channels * (shift(sigma) * mean_abs * g + (1 - mean_abs**2) * g**2 * sigma)
        return by_sigma / d(np.full((16, 16), 0.01))

    found = published(nn.Sequential(Rectifier()), torch.zeros(channels, 16, 16), "0", method)
    assert rms(found.entropy - schedule_by_hand(derivative)) < bound


@pytest.mark.parametrize("width", [512, 8])
def test_converged_meets_the_closed_form(width):
    """The most Σ ln σ_i for which Σ a_i σ_i² = 1.5 δ² has every a_i σ_i² the same."""
    network, derivative = linear_network(width)
    a_over_delta2 = derivative(np.ones((16, 16))) / 2
    exact = 0.5 * np.log(1.5 / 256 / a_over_delta2 * 2 * math.pi * math.e)
    found = published(network, torch.zeros(3, 32, 32), "1", "converged")
    assert found.reached and exact.std() > 0.4
    assert rms(found.entropy - exact) < min(0.06, 2 * found.error)


def test_converged_gives_all_noise_to_cells_that_the_feature_ignores():
    half = nn.Sequential(nn.ZeroPad2d((0, -8, 0, 0)))
    found = published(half, torch.zeros(3, 16, 16), "0", "converged").entropy
    sigma = np.exp(found) / math.sqrt(2 * math.pi * math.e)
    assert sigma[:, 8:] == pytest.approx(1, abs=0.02)
    assert sigma[:, :8] == pytest.approx(0.01 * math.sqrt(1.5), rel=0.04)


def test_a_hard_case_gets_more_work():
    easy, hard = (
        published(linear_network(width)[0], torch.zeros(3, 32, 32), "1") for width in (512, 1)
    )
    assert hard.passes > 1.3 * easy.passes


def test_a_map_that_never_reaches_the_mean_is_flagged():
    network, _ = linear_network(64)
    found = published(network, torch.zeros(3, 32, 32), "1", entropy_weight=1)
    assert not found.reached
    assert found.entropy.mean() < -2.9


@pytest.mark.parametrize("name", ["dog-resnet18-128", "dark-owl-resnet18-fc-128"])
def test_fast_meets_an_independent_run_on_a_real_photo(name):
    from making import kdviz_command, unavailable

    case = json.loads((REFERENCES / f"{name}.json").read_text(encoding="utf-8"))
    ran = kdviz_command(
        *("map", REFERENCES / case["image"], "--model", case["model"]),
        *("--layer", case["layer"], "--size", case["size"], "--json"),
        *("--preset", "imagenet", "--fit", "squeeze", "--grain", 0),
    )
    if "Cannot download" in ran.err:
        unavailable("the pretrained ResNet-18 cannot be downloaded")
    assert rms(np.array(json.loads(ran.out)["entropy"]) - case["entropy"]) < 0.06


@pytest.mark.gpu
@pytest.mark.parametrize("method", ["fast", "reference"])
def test_the_gpu_is_chosen_and_gives_the_exact_map(method):
    from kdviz.networks.devices import choose_device

    if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
        pytest.skip("no GPU")
    assert choose_device().type != "cpu"
    network, derivative = linear_network(512)
    found = published(network, torch.zeros(3, 32, 32), "1", method)
    assert rms(found.entropy - schedule_by_hand(derivative)) < 0.03
    assert network[1].weight.device.type == "cpu"
