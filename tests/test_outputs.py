"""What a network puts out is read rightly, however it is wrapped, laid out or rounded."""

from collections import namedtuple
from copy import deepcopy
from dataclasses import make_dataclass

import numpy as np
import pytest
import timm
import torch
from torch import nn
from torch.ao import quantization
from torch.nn import functional

from kdviz.errors import ChoiceError, KdvizError
from kdviz.networks.layers import survey, tap
from kdviz.networks.loading import count_outputs, load_network
from kdviz.networks.names import ModelName
from kdviz.networks.outputs import outputs_of
from kdviz.networks.readout import declare, readout
from kdviz.networks.recognition import identify

IMAGES = torch.randn(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))


class Ending(nn.Module):
    """A feature of 32 values, and whatever `end` makes of that and of the three heads."""

    def __init__(self, end):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.embed, self.end = nn.Conv2d(3, 8, 3), nn.Linear(8, 32), end
        self.head, self.second, self.projector = (nn.Linear(32, n) for n in (3, 3, 24))

    def feature(self, images):
        return self.embed(self.conv(images).relu().mean(dim=(2, 3)))

    def forward(self, images):
        return self.end(self, self.feature(images))


def outputs(network, *layers, images=IMAGES):
    (batch,) = outputs_of(network, [images], dict.fromkeys(layers, False))
    return batch


def by_hand(scores):
    return scores.exp() / scores.exp().sum(dim=1, keepdim=True)


@pytest.mark.parametrize(
    "end",
    [
        lambda m, f: (f, m.head(f)),
        lambda m, f: [m.head(f), f],
        lambda m, f: (f.detach(), m.head(f)),
        lambda m, f: ([f[..., None, None].expand(-1, -1, 2, 2), f.flatten(1)], m.head(f)),
        lambda m, f: {"embedding": f, "loss": f.sum(), "out": m.head(f)},
        lambda m, f: {"other": m.second(f), "logits": m.head(f)},
        lambda m, f: namedtuple("Both", "f scores")(f, m.head(f)),
        lambda m, f: make_dataclass("Both", ["f", "scores"])(f, m.head(f)),
        lambda m, f: (functional.normalize(m.projector(f)), m.head(f)),
        lambda m, f: ((scores := m.head(f)).softmax(1).amax(1), scores.softmax(1), scores),
        lambda m, f: by_hand(m.head(f)),
        lambda m, f: (f, by_hand(m.head(f)) + 1e-9),
        lambda m, f: by_hand(m.head(f)).log(),
        lambda m, f: by_hand(m.head(f)).detach(),
        lambda m, f: 100 * m.head(f).softmax(1),
        lambda m, f: torch.stack([m.head(f).softmax(1)] * 2).mean(0),
    ],
)
def test_the_class_scores_are_found_and_get_one_softmax(end):
    network = Ending(end)
    expected = network.head(network.feature(IMAGES)).log_softmax(1).detach()
    assert outputs(network).log_probabilities == pytest.approx(expected.numpy(), abs=1e-5)
    assert survey(network, IMAGES[:1])[1] == "embed"


def test_a_sigmoid_by_hand_is_a_yes_or_no_for_each_class():
    network = Ending(lambda m, f: 1 / (1 + (-m.head(f)).exp()))
    got = outputs(network)
    assert got.independent
    assert np.exp(got.log_probabilities) == pytest.approx(network(IMAGES).detach(), abs=1e-6)


def test_two_heads_are_a_question_that_an_option_settles():
    network = Ending(lambda m, f: (f, m.head(f), m.second(f)))
    with pytest.raises(ChoiceError) as asked:
        outputs(network)
    assert asked.value.options == ["output=1", "output=2"]
    declare(network, output=2)
    expected = network(IMAGES)[2].log_softmax(1).detach()
    assert outputs(network).log_probabilities == pytest.approx(expected.numpy(), abs=1e-5)


@pytest.mark.parametrize(
    "end",
    [
        lambda m, f: functional.normalize(m.projector(f)),
        lambda m, f: functional.layer_norm(f, [32]),
        lambda m, f: f.relu(),
    ],
)
def test_a_feature_has_no_classes_and_is_measured_as_it_is_put_out(end):
    network = Ending(end)
    got, own = outputs(network), network(IMAGES).detach()
    assert got.log_probabilities.shape == (4, 0)
    assert got.features[":output"] == pytest.approx(own.numpy(), abs=1e-6)
    assert survey(network, IMAGES[:1])[1] == ":output"
    assert torch.equal(tap(network, ":output", IMAGES[:1])(IMAGES), own)
    readout(network, IMAGES).require_certain(has_names=False)


def test_a_projector_is_a_question_unless_its_outputs_have_names():
    network = Ending(lambda m, f: (f, m.projector(f)))
    readout(network, IMAGES).require_certain(has_names=True)
    with pytest.raises(ChoiceError, match="24 values"):
        readout(network, IMAGES).require_certain(has_names=False)
    declare(network, gives="features")
    readout(network, IMAGES).require_certain(has_names=True)
    assert outputs(network).features[":output"].shape == (4, 24)

    narrow = readout(Ending(lambda m, f: m.head(f)), IMAGES)
    narrow.require_certain(has_names=False)
    with pytest.raises(ChoiceError):
        narrow.require_certain(has_names=False, beside_features=True)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext", "test_efficientnet"])
def test_a_timm_backbone_has_no_classes_in_a_wrapper_too(name):
    backbone = timm.create_model(name, num_classes=0, **({"img_size": 32} if "vit" in name else {}))
    assert readout(backbone, IMAGES).certainty == "sure"
    assert not readout(backbone, IMAGES).has_classes
    assert not readout(nn.Sequential(backbone), IMAGES).has_classes


class Rearranged(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.how = how

    def forward(self, x):
        return self.how(x).contiguous()


@pytest.mark.parametrize("channels", [16, 256])  # with 16, all three axes are as long
@pytest.mark.parametrize(
    "how",
    [
        lambda x: x.permute(0, 2, 3, 1),
        lambda x: x.flatten(2),
        lambda x: x.flatten(2).mT,
        lambda x: x.flatten(2).permute(2, 0, 1),
    ],
)
def test_positions_are_pooled_wherever_they_lie(how, channels):
    network = nn.Sequential(nn.Conv2d(3, channels, 2, 2), nn.ReLU(), Rearranged(how))
    features = outputs(network, "1", "2").features
    assert features["1"].shape[1] <= 2048
    assert features["2"] == pytest.approx(features["1"], abs=1e-6)


def test_a_swin_stage_is_pooled_over_its_positions():
    from torchvision.models import SwinTransformer

    swin = SwinTransformer([2, 2], 16, [2], [2], [4, 4], num_classes=3).eval()
    stage = swin.features(IMAGES).detach().permute(0, 3, 1, 2)  # 16 × 16 × 16
    expected = functional.avg_pool2d(stage, 2).flatten(1).numpy()
    assert outputs(swin, "features").features["features"] == pytest.approx(expected, abs=1e-5)


def test_the_layout_is_found_past_a_residual_branch_that_starts_at_zero():
    branch = nn.Linear(16, 16)
    last = Rearranged(lambda x: x.permute(0, 2, 3, 1))
    block = Rearranged(lambda x: x + 0 * branch(x))
    features = outputs(nn.Sequential(nn.Conv2d(3, 16, 2, 2), last, block), "0", "2").features
    assert features["2"] == pytest.approx(features["0"], abs=1e-6)


def test_a_distilled_deit_is_measured_at_the_class_token_as_a_plain_one_is():
    for name in ("deit_tiny_patch16_224", "deit_tiny_distilled_patch16_224"):
        deit = timm.create_model(name, img_size=32, depth=1, num_classes=3).eval()
        layer, token = survey(deit, IMAGES[:1])[1], deit.forward_features(IMAGES)[:, 0].detach()
        assert outputs(deit, layer).features[layer] == pytest.approx(token.numpy(), abs=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Please use quant_min")
def test_a_quantisation_aware_network_predicts_with_its_rounding_and_learns_no_range():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3)
    plain = nn.Sequential(quantization.QuantStub(), *layers)
    plain.qconfig = quantization.get_default_qat_qconfig("x86")
    aware = quantization.prepare_qat(plain.train())
    floats = outputs(plain).log_probabilities
    assert outputs(aware).log_probabilities == pytest.approx(floats), "it has no ranges yet"

    aware(0.2 * IMAGES)
    frozen, before = deepcopy(aware).apply(quantization.disable_observer), deepcopy(aware)
    expected = frozen.eval()(IMAGES).log_softmax(1).detach().numpy()
    assert outputs(aware).log_probabilities == pytest.approx(expected, abs=1e-6)
    assert expected != pytest.approx(floats, abs=1e-3)
    assert all(map(torch.equal, aware.state_dict().values(), before.state_dict().values()))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Please use quant_min")
@pytest.mark.parametrize("model", [None, ModelName("timm", "test_resnet")])
def test_a_librarys_network_is_not_loaded_without_its_quantisers(tmp_path, model):
    network = timm.create_model("test_resnet", num_classes=3)
    network.qconfig = quantization.get_default_qat_qconfig("x86")
    torch.save(quantization.prepare_qat(network.train()).state_dict(), tmp_path / "aware.pt")
    with pytest.raises(KdvizError, match="prepare_qat"):
        found = identify(model, tmp_path / "aware.pt")
        load_network(found.model, found.file)


def test_a_lone_output_counts_as_two_classes():
    assert count_outputs(nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, 1)), 3, 16) == 2
