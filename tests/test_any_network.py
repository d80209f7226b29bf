"""`entropy_map` on networks as users really write them."""

import gc
import random
from copy import deepcopy

import numpy as np
import pytest
import torch
from making import tiny
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import kdviz
from kdviz import KdvizError
from kdviz.entropy.probe import probing
from kdviz.entropy.result import Request
from kdviz.networks.devices import choose_device
from kdviz.networks.layers import parameters_behind, survey
from kdviz.networks.running import trial_batch

IMAGE = trial_batch(3, 32)[0]
CPU = torch.device("cpu")


def entropy(network, layer, image=IMAGE, **options):
    return kdviz.entropy_map(network, image, layer, device="cpu", **{"grain": 0} | options).entropy


def conv():
    torch.manual_seed(0)
    return nn.Conv2d(3, 4, 3, padding=1)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_an_in_place_relu_after_the_layer_changes_nothing():
    followed = nn.Sequential(conv(), nn.ReLU(inplace=True))
    assert np.array_equal(entropy(followed, "0"), entropy(nn.Sequential(conv()), "0"))


def test_relu_is_the_same_as_measuring_a_relu():
    network = nn.Sequential(conv(), nn.ReLU())
    assert np.array_equal(entropy(network, "0", relu=True), entropy(network, "1"))


def test_of_a_module_called_twice_the_last_call_counts():
    shared = nn.Tanh()
    twice, apart = (
        nn.Sequential(shared, conv(), shared),
        nn.Sequential(nn.Tanh(), conv(), nn.Tanh()),
    )
    assert np.array_equal(entropy(twice, "0"), entropy(apart, "2"))
    assert survey(twice, IMAGE[None])[0][1].calls == 2


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: (x, None),
        lambda x: {"ids": x.long(), "out": x},
        lambda x: {"loss": x.sum(), "logits": x},
        lambda x: [(x,)],
    ],
)
def test_tuples_and_dicts(wrap):
    network = nn.Sequential(conv(), Apply(wrap))
    assert np.array_equal(entropy(network, "1"), entropy(network, "0"))


def test_tokens_with_the_batch_second():
    first = nn.Sequential(conv(), Apply(lambda x: x.flatten(2).permute(0, 2, 1)))
    second = nn.Sequential(conv(), Apply(lambda x: x.flatten(2).permute(2, 0, 1)))
    assert entropy(first, "1") == pytest.approx(entropy(second, "1"), abs=1e-4)


def test_a_model_that_uses_view_or_changes_its_input():
    network = nn.Sequential(Apply(lambda x: x.mul_(2)), conv(), Apply(lambda x: x.view(len(x), -1)))
    image = IMAGE.clone()
    assert np.isfinite(entropy(network, "2", image)).all()
    assert torch.equal(image, IMAGE)


def test_a_vision_transformer_is_measured_at_its_class_token():
    from torchvision.models import VisionTransformer

    torch.manual_seed(0)
    vit = VisionTransformer(32, 8, num_layers=1, num_heads=2, hidden_dim=32, mlp_dim=32)
    layers, default = survey(vit, IMAGE[None])
    assert default == "heads.head:input"
    assert {layer.name: layer.shape for layer in layers}[default] == (32,)
    for layer in (default, "encoder.ln"):
        assert entropy(vit, layer).mean() == pytest.approx(-2.8, abs=0.05)


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("torchvision:resnet18", "avgpool"),
        ("torchvision:mobilenet_v3_small", "classifier.1"),
        ("timm:resnet10t", "global_pool"),
        ("timm:test_vit", "head_drop"),
    ],
)
def test_the_default_layer_feeds_the_classifier(name, layer):
    from kdviz.networks.inspection import inspect_network
    from kdviz.networks.names import ModelName

    assert (
        inspect_network(ModelName.parse(name), None, size=64, pretrained=False)[1].default_layer
        == layer
    )


def test_a_misspelt_layer_gets_the_nearest_names():
    with pytest.raises(KdvizError, match="Did you mean 'feature'"):
        entropy(tiny(), "featrue")


def test_a_layer_that_never_runs():
    network = Apply(lambda x: x)
    network.spare = conv()
    with pytest.raises(KdvizError, match="never runs"):
        entropy(network, "spare")


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_is_measured_in_eval_mode_and_left_as_it_was(fails):
    network = tiny().train()
    network.act.eval()
    network.conv.bias.requires_grad_(False)
    before = deepcopy(network)

    def progress(fraction):
        if fails and fraction > 0.2:
            raise InterruptedError

    if fails:
        with pytest.raises(InterruptedError):
            entropy(network, "feature", progress=progress)
    else:
        assert np.array_equal(entropy(network, "feature"), entropy(tiny().eval(), "feature"))
    for now, then in zip(network.modules(), before.modules(), strict=True):
        assert now.training == then.training
        assert not now._forward_hooks and not now._forward_pre_hooks
    for now, then in zip(network.parameters(), before.parameters(), strict=True):
        assert now.requires_grad == then.requires_grad and now.grad is None
    assert all(map(torch.equal, network.state_dict().values(), before.state_dict().values()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_are_measured_in_float32(dtype):
    network = tiny().to(dtype)
    assert np.array_equal(
        entropy(network, "feature"), entropy(deepcopy(network).float(), "feature")
    )
    assert network.conv.weight.dtype == dtype


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x * 0 + 1, "does not move"),
        (lambda x: torch.relu(x - 100), "does not move"),
        (lambda x: x / 0, "not finite"),
        (lambda x: x.detach(), "No gradient"),
        (lambda x: nn.functional.dropout(x), "two outputs"),
    ],
)
def test_a_feature_that_has_no_map_is_explained(function, words):
    with pytest.raises(KdvizError, match=words):
        entropy(nn.Sequential(Apply(function)), "0")


def test_many_maps_leave_no_tensor_behind():
    def tensors():
        gc.collect()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    network = nn.Sequential(conv())
    entropy(network, "0", IMAGE[:, :16, :16])
    before = tensors()
    for seed in range(20):
        entropy(network, "0", IMAGE[:, :16, :16], seed=seed)
    assert tensors() <= before
    assert not network[0]._forward_hooks


def test_the_seed_alone_decides_and_global_randomness_is_untouched():
    network = tiny()
    state = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    first = entropy(network, "feature", seed=3)
    assert torch.equal(state[0], torch.get_rng_state())
    assert np.array_equal(state[1], np.random.get_state()[1]) and state[2] == random.getstate()
    torch.manual_seed(123)
    assert np.array_equal(first, entropy(network, "feature", seed=3))
    assert not np.array_equal(first, entropy(network, "feature", seed=4))


@pytest.mark.parametrize("method", ["fast", "reference"])
def test_no_float64_tensor_is_made_since_mps_has_none(method):
    seen = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            seen.add(getattr(result, "dtype", None))
            return result

    with Watch():
        entropy(nn.Sequential(conv()), "0", IMAGE[:, :16, :16], method=method)
    assert torch.float32 in seen and torch.float64 not in seen


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_callers_mode_does_not_matter(mode):
    plain = entropy(tiny(), "feature")
    with mode():
        assert np.array_equal(entropy(tiny(), "feature", IMAGE.clone()), plain)


def test_progress_rises_to_one():
    seen = []
    entropy(tiny(), "feature", progress=seen.append)
    assert len(seen) > 5 and seen == sorted(seen) and seen[0] == 0 and seen[-1] == 1


def test_cells_line_up_on_a_size_that_16_does_not_divide():
    """Only the top right corner of a 37 × 227 image reaches the feature."""
    corner = nn.Sequential(Apply(lambda x: x[..., :9, 170:]))
    kept = entropy(corner, "0", torch.zeros(1, 37, 227)) < -2.8
    expected = np.zeros((16, 16), bool)
    expected[:4, 12:] = True
    assert np.array_equal(kept, expected)


def test_every_pixel_and_channel_gets_its_own_noise_of_its_cells_size():
    sigma = np.full((16, 16), 0.01)
    sigma[3, 7] = 0.1
    with probing(nn.Sequential(nn.Identity()), IMAGE[None], "0", Request(), CPU) as probe:
        change = probe.changes((0,), torch.tensor(sigma[None]).float(), np.array([500])).view(
            500, 3, 32, 32
        )
    cell = change[:, :, 6:8, 14:16].flatten(1)
    assert cell.std() == pytest.approx(0.1, rel=0.05)
    assert change[:, :, :6].std() == pytest.approx(0.01, rel=0.05)
    assert (torch.corrcoef(cell.T) - torch.eye(12)).abs().max() < 0.2


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (IMAGE[None], {}, "C × H × W"),
        (IMAGE.permute(1, 2, 0), {}, "C × H × W"),
        (IMAGE.to(torch.uint8), {}, "float tensor"),
        (IMAGE * torch.nan, {}, "not finite"),
        (IMAGE, {"method": "fats"}, "Did you mean 'fast'"),
        (IMAGE, {"entropy_weight": 0}, "above 0"),
        (trial_batch(3, 48)[0], {}, "cannot take an input of 3 × 48 × 48"),
    ],
)
def test_bad_arguments(image, options, words):
    with pytest.raises(KdvizError, match=words):
        entropy(tiny(), "feature", image, **options)


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_device_is_chosen_in_order(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "zeros", lambda _, device: type("On", (), {"device": device}))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
    assert choose_device() == torch.device(expected)


def test_a_device_that_is_not_there():
    with pytest.raises(KdvizError, match="no device 'cuda:99'"):
        choose_device("cuda:99")


def test_w_is_what_the_feature_depends_on_and_no_running_statistic():
    assert parameters_behind(tiny(), "act", IMAGE[None]) == [
        "conv.weight",
        "conv.bias",
        "bn.weight",
        "bn.bias",
    ]
