"""A network is measured as it was trained, on the input that it saw. Or kdviz says why not."""

import json
from argparse import Namespace
from copy import deepcopy

import numpy as np
import pytest
import timm
import torch
from making import edit, kdviz_command, make_photos, measured, picture, save, tiny
from PIL import Image
from torch import nn
from torchvision import models

import kdviz
from kdviz import KdvizError
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD, normalise
from kdviz.networks.inspection import inspect_network
from kdviz.networks.loading import predict
from kdviz.networks.names import ModelName
from kdviz.study.manifest import read_manifest
from kdviz.study.study import Study

PHOTO = picture(32, 32)
INPUT = torch.from_numpy(normalise(PHOTO, 32, IMAGENET_MEAN, IMAGENET_STD))[None]
PRESET = ("--preset", "imagenet", "--fit", "squeeze")
POOLED = """
from torch.nn import *

def make(*ends, num_classes=3):
    layers = Conv2d(3, 8, 3), ReLU(), AdaptiveAvgPool2d(1), Flatten(), Linear(8, num_classes)
    return Sequential(*layers, *ends)

def lone(): return make(Sigmoid(), num_classes=1)
def several(): return make(Sigmoid())
def normalised(): return make(Softmax(1))
def keywords(**options): return make(**options)

def aware():
    from torch.ao import quantization as Q
    network = Sequential(Q.QuantStub(), *make())
    network.qconfig = Q.get_default_qat_qconfig("x86")
    return Q.prepare_qat(network.train())
"""
exec(POOLED, BUILDERS := {})


def factory(tmp_path, name):
    return ModelName.parse(f"{save(POOLED, tmp_path / 'nets.py')}:{name}")


def loaded(tmp_path, network, model=None, **settings):
    return inspect_network(model, save(network.state_dict(), tmp_path / "w.pt"), **settings)


def same_outputs(one, other, images=INPUT):
    return torch.allclose(one.eval()(images), other.eval()(images), atol=1e-5)


def init(tmp_path, *flags, images=None):
    images = images or make_photos(tmp_path / "photos")
    return kdviz_command("init", tmp_path / "study", "--images", images, *flags)


@pytest.mark.parametrize(
    ("processor", "settings"),
    [
        ("MobileViT", {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}),
        ("ViT", {"size": {"height": 32, "width": 32}, "do_normalize": False}),
        (
            "ViT",
            {"size": {"height": 32, "width": 32}, "do_rescale": False, "image_mean": [99, 9, 0]},
        ),
        ("Bit", {"size": {"height": 32, "width": 32}, "do_center_crop": False, "crop_size": 24}),
    ],
)
def test_a_hugging_face_network_in_shards_gets_what_its_processor_gives(
    tmp_path, processor, settings
):
    import transformers

    config = transformers.ViTConfig(
        image_size=32, patch_size=8, hidden_size=16, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=16, num_labels=3, problem_type="multi_label_classification",
    )  # fmt: skip
    (model := transformers.ViTForImageClassification(config)).save_pretrained(
        tmp_path, max_shard_size="9KB"
    )
    (own := getattr(transformers, f"{processor}ImageProcessor")(**settings)).save_pretrained(
        tmp_path
    )
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    network, found = inspect_network(None, tmp_path)
    expected = own(PHOTO, return_tensors="pt").pixel_values
    assert torch.allclose(
        torch.from_numpy(found.input.for_outputs(PHOTO)), expected[0].float(), atol=1e-3, rtol=1e-4
    )
    assert all("from its processor" in line for line in found.input_words)
    likeliest = model.eval()(expected.float()).logits.sigmoid().max().item()
    assert predict(network, expected[0].float()).probability == pytest.approx(likeliest, abs=1e-3)


def test_a_corrected_input_is_another_map_and_the_old_ones_are_kept(study):
    measured(study)
    for old, new in [
        ('"teacher.pt"', '"teacher.pt"\nchannels = "BGR"'),
        ('"teacher.pt"', '"teacher.pt"\noptions = { multi_label = true }'),
    ]:
        edit(study / "study.toml", old, new)
        assert np.isnan(kdviz.open_study(study).maps("teacher")).all()
        edit(study / "study.toml", new, old)
    same = (
        'channels = "RGB"\nsize = [32, 32]\nmean = [123.675, 116.28, 103.53]\nstd = [58.395, '
        "57.12, 57.375]"
    )
    edit(study / "study.toml", "size = 32", same)
    results = kdviz.open_study(study)
    assert np.isfinite(results.maps("teacher")).all()


def test_timm_rebuilds_its_network_with_its_input_and_its_order_of_classes(tmp_path):
    network = timm.create_model("test_resnet", num_classes=3, global_pool="max", act_layer="silu")
    network.fc.bias.data[1] = 50
    args = Namespace(
        model="test_resnet",
        gp="max",
        model_kwargs={"act_layer": "silu"},
        input_size=[3, 48, 32],
        mean=None,
    )
    file = save(
        {"arch": "test_resnet", "state_dict": network.state_dict(), "args": args},
        tmp_path / "last.pth.tar",
    )
    for name in ("c1", "c2", "c10"):
        make_photos(tmp_path / "tree" / name, ["a"])
    ran = init(tmp_path, "--student", file, images=tmp_path / "tree")
    assert "for: c2 " in ran.out and "48 × 32 px, height × width (from the checkpoint)" in ran.out
    spec = read_manifest(tmp_path / "study").networks["student"]
    assert (spec.classes, spec.mean) == (("c1", "c2", "c10"), network.pretrained_cfg["mean"])
    assert same_outputs(
        inspect_network(ModelName.parse(spec.model), file, options=spec.options)[0], network
    )

    save(network.state_dict(), tmp_path / "hub" / "pytorch_model.bin")
    config = {
        "architecture": "test_resnet",
        "global_pool": "max",
        "model_args": {"act_layer": "silu"},
    }
    config |= {
        "label_names": [*"xyz"],
        "pretrained_cfg": {"input_size": [3, 64, 64], "mean": [0.1] * 3, "std": [0.3] * 3},
    }
    save(json.dumps(config), tmp_path / "hub" / "config.json")
    again, found = inspect_network(None, tmp_path / "hub")
    assert (found.input.size, found.input.std, found.classes) == (64, (0.3,) * 3, (*"xyz",))
    assert same_outputs(again, network)
    with pytest.raises(KdvizError, match="takes no option checkpoint_path"):
        inspect_network(None, tmp_path / "hub", options={"checkpoint_path": "other.pt"})


@pytest.fixture(scope="module")
def resnet():
    return models.resnet18(num_classes=5)


def test_cut_channels_point_to_a_factory(tmp_path, resnet):
    (network := deepcopy(resnet)).layer1[0].conv1 = nn.Conv2d(64, 40, 3, bias=False)
    for model in (None, ModelName.parse("torchvision:resnet18")):
        with pytest.raises(KdvizError, match=r"pruned.*FILE\.py:FUNCTION"):
            loaded(tmp_path, network, model, size=32)


@pytest.mark.parametrize("name", ["lone", "several", "normalised"])
def test_outputs_that_are_probabilities_are_taken_as_they_are(tmp_path, name):
    (network := BUILDERS[name]())[4].bias.data -= 4
    own = network(INPUT)[0]
    own = torch.cat([1 - own, own]) if name == "lone" else own
    save(PHOTO, tmp_path / "photos" / "a.png")
    weights = save(network.state_dict(), tmp_path / "w.pt")
    init(
        tmp_path,
        "--student",
        weights,
        "--model",
        factory(tmp_path, name),
        "--size",
        32,
        *PRESET,
        images=tmp_path / "photos",
    )
    kdviz_command("measure", tmp_path / "study", "--allow-code", "--no-maps")
    stored = kdviz.open_study(tmp_path / "study").predictions("student")
    again, _ = inspect_network(factory(tmp_path, name), weights, size=32)
    guess = predict(again, INPUT[0])
    assert guess.output == stored.output.item() == own.argmax()
    assert [guess.probability, stored.probability.item()] == pytest.approx(
        [own.max().item()] * 2, abs=1e-5
    )


def test_a_factory_that_takes_keywords_gets_the_number_of_classes(tmp_path):
    network = BUILDERS["make"](num_classes=100)
    assert loaded(tmp_path, network, factory(tmp_path, "keywords"), size=32)[1].outputs == 100


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Please use quant_min")
def test_a_quantisation_aware_network_is_measured_without_rounding_and_left_unchanged(tmp_path):
    (network := BUILDERS["aware"]())(torch.randn(8, 3, 32, 32))
    before = deepcopy(network.state_dict())
    _, found = loaded(tmp_path, network, factory(tmp_path, "aware"), size=32)
    assert "measured with it off" in " ".join(found.notes)
    plain = BUILDERS["make"]()
    plain[0].load_state_dict({key: before[f"1.{key}"] for key in ("weight", "bias")})
    with pytest.warns(UserWarning, match="with it off"):
        ours = kdviz.entropy_map(network, INPUT[0], "3")
    assert np.allclose(ours.entropy, kdviz.entropy_map(plain, INPUT[0], "2").entropy, atol=0.01)
    assert all(torch.equal(tensor, before[key]) for key, tensor in network.state_dict().items())
    assert not same_outputs(network[:2], plain[:1])

    converted = torch.ao.quantization.convert(network.eval())
    with pytest.raises(KdvizError, match="converted to int8"):
        loaded(tmp_path, converted)


@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_measured_is_named_with_its_remedy(tmp_path):
    torch.jit.trace(tiny().eval(), INPUT).save(tmp_path / "traced.pt")
    save("", tmp_path / "model.pt2")
    save(
        {"base_model.model.q.lora_A.weight": torch.ones(2, 4)},
        tmp_path / "lora" / "adapter_model.bin",
    )
    named = {
        "traced.pt": "TorchScript",
        "model.pt2": "torch.export",
        "lora": "LoRA.*merge",
    }
    for name, words in named.items():
        with pytest.raises(KdvizError, match=words):
            inspect_network(None, tmp_path / name)


def test_an_input_that_is_not_square_is_measured_and_scored_at_that_size(tmp_path):
    source = POOLED + (
        "\nclass Strict(Identity):\n    def forward(self, x):\n        assert x.shape[2:] == "
        "(64, 32)\n        return x\n"
    )
    source += "def strict(): return Sequential(Strict(), *make())\n"
    model = f"{save(source, tmp_path / 'strict.py')}:strict"
    assert init(tmp_path, "--student", model, "--size", "64x32", *PRESET).code == 0
    assert kdviz_command("measure", tmp_path / "study", "--allow-code", "--controls").code == 0
    findings = kdviz.open_study(tmp_path / "study").findings()
    assert {row["map"] for row in findings["controls"] if row["photos"]} >= {"entropy", "grad-cam"}
    assert Study(tmp_path / "study").network("student").spec.size == (64, 32)
    ran = kdviz_command(
        "map", tmp_path / "photos" / "one.png", "--model", model, "--size", "64,32,3"
    )
    assert "one side, or a height and a width" in ran.err


def test_accuracy_near_chance_brings_a_warning_before_any_map(tmp_path):
    for number in range(12):
        label, colour = [("blue", (0, 0, 200)), ("red", (200, 0, 0))][number % 2]
        save(Image.new("RGB", (32, 32), colour), tmp_path / "tree" / label / f"{number}.png")
    network = BUILDERS["make"](num_classes=2)
    for tensor in network.parameters():
        tensor.data.zero_()
    network[0].weight.data[0, 2] = network[0].weight.data[1, 0] = 1
    network[4].weight.data[:, :2] = torch.eye(2)
    flags = [
        "--student",
        save(network.state_dict(), tmp_path / "w.pt"),
        "--model",
        factory(tmp_path, "make"),
        "--size",
        32,
        *PRESET,
        *("--classes", "blue,red"),
    ]
    right = init(tmp_path / "right", *flags, images=tmp_path / "tree")
    assert "Right on 12 of 12" in right.out and "near chance" not in right.err
    wrong = init(tmp_path / "wrong", *flags, "--channels", "bgr", images=tmp_path / "tree")
    assert (
        "Right on 0 of 12 photos. That is near chance" in wrong.err
        and "BGR, with mean" in wrong.out
    )


def test_a_setting_with_no_effect_is_named_in_format_1_and_is_otherwise_an_error(tmp_path, study):
    edit(study / "study.toml", '"teacher.pt"', '"teacher.pt"\nbaseline = "student"')
    notes = kdviz.open_study(study).findings()["notes"]
    assert "networks.teacher.baseline has no effect" in " ".join(notes)
    with pytest.raises(KdvizError, match="`images` has no effect"):
        kdviz.Recorder(study, "other", tiny(), images=tmp_path)
    with pytest.raises(KdvizError, match="takes no entropy weight"):
        kdviz.entropy_map(tiny(), INPUT[0], "feature", "converged", entropy_weight=3)
