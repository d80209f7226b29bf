"""Our batch norm against paper and against PyTorch's, and the lessons built on it."""

import numpy as np
import pytest
import torch
from making import tiny
from torch import nn

from kdviz import KdvizError
from kdviz.entropy.result import ignore_progress
from kdviz.files.paths import DEMO
from kdviz.measure.runner import ModelRunner
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.study.study import Study
from kdviz.tutorials import normalising, race, sentences
from kdviz.tutorials.batch_norm import BatchNorm


def test_four_values_by_hand():
    """μ = 4 and v = 5, so with ε = 4 the divisor is 3."""
    layer, x = BatchNorm(1, epsilon=4), torch.tensor([[1.0], [3], [5], [7]])
    layer.gamma.data, layer.beta.data = torch.tensor([6.0]), torch.tensor([1.0])
    assert layer(x).flatten().tolist() == pytest.approx([-5, -1, 3, 7])
    assert (layer.running_mean.item(), layer.running_var.item()) == pytest.approx((0.4, 1.4))
    assert layer.eval()(x)[0].item() == pytest.approx(6 * 0.6 / 5.4**0.5 + 1)
    assert layer.running_mean.item() == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("shape", "theirs"), [((6, 3), nn.BatchNorm1d), ((2, 3, 4, 5), nn.BatchNorm2d)]
)
def test_outputs_gradients_and_running_statistics_are_pytorchs(shape, theirs):
    torch.manual_seed(0)
    ours, theirs = BatchNorm(3, 1e-3, 0.3, unbiased=True).double(), theirs(3, 1e-3, 0.3).double()
    for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        other.data = own.data.normal_().clone()
    for training in (True, True, True, False):
        x = (2 + 3 * torch.randn(shape, dtype=torch.double)).requires_grad_()
        along, found = torch.randn_like(x), []
        for layer in (ours, theirs):
            y = layer.train(training)(x)
            gradients = torch.autograd.grad(y, [x, *layer.parameters()], along)
            found.append([y, *gradients, layer.running_mean, layer.running_var])
        torch.testing.assert_close(*found)


def test_the_textbooks_running_variance_is_the_one_difference():
    x, ours, theirs = torch.randn(4, 3), BatchNorm(3, momentum=1), nn.BatchNorm1d(3, momentum=1)
    torch.testing.assert_close(ours(x), theirs(x))
    torch.testing.assert_close(ours.running_var, theirs.running_var * 3 / 4)


@pytest.mark.parametrize(("shape", "words"), [((1, 3), "two values"), ((4, 2), "batch × 3")])
def test_what_it_cannot_normalise(shape, words):
    with pytest.raises(KdvizError, match=words):
        BatchNorm(3)(torch.ones(shape))


@pytest.mark.parametrize("before", [True, False])
def test_the_runners_differ_in_batch_norm_alone(before):
    normed, plain = race.twins(before, torch.Generator().manual_seed(0))
    assert isinstance(normed[1 if before else 2], BatchNorm)
    linears = [[m for m in net if isinstance(m, nn.Linear)] for net in (normed, plain)]
    for one, other in zip(*linears, strict=True):
        assert torch.equal(one.weight, other.weight) and one.weight is not other.weight


def test_the_race_is_learned_and_too_long_a_step_is_reported():
    *_, last = race.race(0.03, 64, True, 0)
    assert last.normed.accuracy[0] < 0.7 and last.normed.accuracy[-1] > 0.9
    standings = race.race(1e12, 64, True, 0)
    assert not next(standings).plain.diverged and next(standings).plain.diverged


def test_an_accuracy_of_exactly_90_percent_counts_as_reached(monkeypatch):
    def nine_of_ten(count, _):
        return torch.ones(count, 2), (torch.arange(count) % 10 > 0).float()

    monkeypatch.setattr(race, "spirals", nine_of_ten)
    monkeypatch.setattr(race, "STEPS", race.LOOK_EVERY)
    *_, last = race.race(0.03, 64, True, 0)
    assert "first reached 90%" in sentences.of_race(last).partition("Without")[2]


@pytest.mark.parametrize("seed", [5, 6])
def test_the_advice_holds_that_at_a_rate_of_one_only_batch_norm_learns(seed):
    *_, last = race.race(1.0, 64, True, seed)
    assert last.normed.accuracy[-1] > 0.8 > 0.6 > last.plain.accuracy[-1]


def test_the_steps_and_the_drift_are_those_of_the_demos_student():
    demo, runner, layer = Study(DEMO), ModelRunner("cpu"), "block1.bn1"
    student, pictures = (
        demo.network("student"),
        [p.picture() for p in demo.scope().photos.counted[:2]],
    )
    found = normalising.step_through(runner, student, layer, 5, pictures, -2, 0.5, 1e-5)
    images = torch.stack([runner.input(student, picture) for picture in pictures])
    network = runner.load(student, student.measured[-1])
    real = network.block1.conv1(network.backbone(images))[:, 5].detach()
    assert found.x == pytest.approx(real.flatten().numpy(), abs=1e-4)
    assert (found.y.mean(), found.y.std()) == pytest.approx((0.5, 2), abs=1e-3)
    guarded = normalising.step_through(runner, student, layer, 5, pictures, 1, 0, 10)
    assert guarded.undoing_gamma * guarded.x_hat + guarded.mu == pytest.approx(guarded.x, abs=1e-4)

    (drift,) = normalising.drift(runner, [student], layer, ignore_progress)
    saved = read_checkpoint(student.series[3].path).tensors
    assert drift.deviations[3] ** 2 == pytest.approx(saved[f"{layer}.running_var"].float().numpy())
    assert not drift.means[0].any() and drift.means[-1, 5] == found.running_mean


def test_in_train_mode_an_output_depends_on_its_company_and_the_network_is_untouched():
    network, images = tiny().eval(), torch.randn(4, 3, 32, 32)
    alone, accompanied = (
        normalising.InTrainMode(network, "feature", images[:1], company).eval()(images[:1])
        for company in (images[:0], 3 * images[1:])
    )
    assert alone.shape == accompanied.shape and not np.allclose(alone, accompanied, atol=0.1)
    assert not network.bn.training and not network.bn.running_mean.any()
