"""The two checks of a map. Each must be able to fail."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from making import tiny
from torch import nn

import kdviz
from kdviz.entropy import checks
from kdviz.entropy.probe import probing
from kdviz.networks.layers import trial_batch

IMAGE = trial_batch(3, 32)[0]


def randomised(network, layer):
    own = kdviz.entropy_map(network, IMAGE, layer)
    other = kdviz.entropy_map(checks.shuffled(network, 0), IMAGE, layer, seed=1)
    return checks.compare_randomised(own, other)


def test_a_map_that_follows_the_weights_passes_and_the_network_is_untouched():
    network = tiny()
    found = randomised(network, "feature")
    assert found.passed and abs(found.correlation) < 0.5
    assert torch.equal(network.feature.weight, tiny().feature.weight)


def test_a_map_that_no_weight_shapes_fails():
    assert not randomised(nn.Sequential(nn.Tanh(), nn.Conv2d(3, 2, 1)), "0").passed


def test_the_same_picture_at_another_contrast_fails():
    own = kdviz.entropy_map(tiny(), IMAGE, "feature")
    found = checks.compare_randomised(own, replace(own, entropy=2 * own.entropy))
    assert found.distance > 2 * found.error and not found.passed


class Gain(nn.Module):
    def forward(self, x):
        return torch.cat([3 * x[:, :, :8], x[:, :, 8:]], dim=2)


@pytest.mark.parametrize(("rows", "ratio"), [(slice(0, 4), 9), (slice(4, 8), 3 / 11)])
def test_noise_on_concepts_by_hand(rows, ratio):
    """The top four rows of cells weigh 9. Of the cells outside rows 4 to 7, a third are those."""
    concepts = np.zeros((16, 16), bool)
    concepts[rows] = True
    with probing(nn.Sequential(Gain()), IMAGE[None], "0", False, 0, torch.device("cpu")) as probe:
        found = checks.noise_on_concepts(probe, concepts, lambda _: None)
        with pytest.raises(kdviz.KdvizError, match="1 to 128"):
            checks.noise_on_concepts(probe, ~concepts, lambda _: None)
    assert found.ratio == pytest.approx(ratio, rel=0.05) and found.passed == (ratio > 1)
