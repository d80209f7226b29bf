"""Checkpoints as each trainer writes them."""

import collections
import os
import runpy
import shlex
import sys
import zipfile
from argparse import Namespace
from copy import deepcopy
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest
import timm
import torch
import torchvision
from making import FACTORY, save, tiny
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import prune

import kdviz
from kdviz.errors import ChoiceError, KdvizError
from kdviz.networks.architectures import build
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.networks.epochs import find_series
from kdviz.networks.inspection import inspect_network
from kdviz.networks.loading import load_network
from kdviz.networks.names import ModelName
from kdviz.networks.recognition import identify
from kdviz.study.manifest import read_manifest
from kdviz.study.parsing import parse_options

STUDENT, TEACHER = tiny(1).state_dict(), tiny(2).state_dict()
OPTIMISER = {"state": {0: {"momentum_buffer": torch.ones(3)}}, "param_groups": [{"lr": 0.1}]}


class HistoryBuffer:
    def __init__(self):
        self._log_history = np.arange(4.0)


class AttributeDict(dict):
    pass


class Trap:
    def __init__(self, function, path):
        self.call = function, (str(path),)

    def __reduce__(self):
        return self.call


def under(prefix, state):
    return {prefix + key: tensor for key, tensor in state.items()}


@pytest.fixture
def factory(tmp_path):
    return ModelName.parse(f"{save(FACTORY, tmp_path / 'net.py')}:make")


def holds(network, state):
    return all(torch.equal(t, state[key].to(t.dtype)) for key, t in network.state_dict().items())


def added(model, path, role="other", part=None, options=""):
    """The network as a new study gets it, its model's name, and all that was said of it."""
    options = parse_options(options, "--options")
    found = identify(model, Path(path), role=role, part=part, options=options)
    network, notes = load_network(found.model, found.file, found.part, None, options, ask=True)
    return network, str(found.model), " ".join([*found.notes, *notes])


def asked(setting, *arguments, **settings):
    with pytest.raises(ChoiceError) as question:
        added(*arguments, **settings)
    assert question.value.setting == setting
    return question.value.options


def same_outputs(one, other, channels=3):
    images = torch.randn(2, channels, 32, 32)
    return torch.allclose(one.eval()(images), other.eval()(images), atol=1e-5)


@pytest.fixture(scope="module")
def resnet():
    return torchvision.models.resnet18(num_classes=5)


FILES = {
    "plain.pt": STUDENT,
    "optimized_model.pth": {"optimized_model": STUDENT},
    "nested.pth": {"state_dict": STUDENT, "epoch": 3},
    "other-key.pth": {"model_state_dict": STUDENT, "optimizer_state_dict": OPTIMISER},
    "parallel.pt": {"model": under("module.", STUDENT)},
    "compiled.pt": under("_orig_mod.", STUDENT),
    "both.pt": under("module._orig_mod.", STUDENT),
    "model_3.pth": {  # torchvision's references
        "model": STUDENT,
        "optimizer": OPTIMISER,
        "args": Namespace(lr=0.1, output_dir=Path("out")),
    },
    "checkpoint-3.pth.tar": {  # timm
        "arch": "mine",
        "state_dict": STUDENT,
        "args": Namespace(),
        "metric": np.float64(0.5),
    },
    "epoch=3-step=40.ckpt": {  # Lightning
        "state_dict": under("model.", STUDENT) | {"loss.weight": torch.ones(3)},
        "hyper_parameters": AttributeDict(
            config=HistoryBuffer(), by=collections.defaultdict(list, a=[])
        ),
    },
    "epoch_40": {  # mdistiller
        "model": under("module.student.", STUDENT) | under("module.teacher.", TEACHER),
        "optimizer": {"param_groups": [{"lr": np.float32(0.05)}]},
    },
    "a:1_b:2/ckpt_epoch_40.pth": {"model": STUDENT, "opt": Namespace(), "accuracy": np.int64(7)},
    "torchdistill.pt": {"model": STUDENT, "best_value": 0.7, "args": Namespace(config="x.yaml")},
    "epoch_3.pth": {  # mmrazor
        "state_dict": under("architecture.", STUDENT) | under("teacher.", TEACHER),
        "message_hub": {"log_scalars": {"loss": HistoryBuffer()}},
    },
    "5.pth.tar": {"state_dict": under("net.", STUDENT)},  # the paper's scripts
}


@pytest.mark.parametrize("name", FILES)
def test_every_trainers_file_loads_whole(tmp_path, factory, name):
    path = save(FILES[name], tmp_path / (name.replace(":", "_") if os.name == "nt" else name))
    network, _ = inspect_network(factory, path, role="student")
    assert holds(network, STUDENT)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_safetensors_in_half_precision(tmp_path, factory, dtype):
    half = {k: t.to(dtype) if t.is_floating_point() else t for k, t in STUDENT.items()}
    save_file(half, tmp_path / "w.safetensors")
    network, _ = inspect_network(factory, tmp_path / "w.safetensors")
    assert holds(network, half) and network.conv.weight.dtype == torch.float32


def test_an_old_file_that_is_no_zip_and_names_numpy_1(tmp_path, factory):
    path = tmp_path / "old.pth"
    content = {"model": STUDENT, "args": Namespace(), "best": np.float64(1)}
    torch.save(content, path, _use_new_zipfile_serialization=False)
    assert b"numpy._core" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"numpy._core", b"numpy.core"))
    assert holds(inspect_network(factory, path)[0], STUDENT)


def test_a_file_saved_on_cuda(tmp_path, factory):
    with (
        zipfile.ZipFile(save(STUDENT, tmp_path / "cpu.pt")) as old,
        zipfile.ZipFile(tmp_path / "cuda.pt", "w") as new,
    ):
        for name in old.namelist():
            data = old.read(name)
            if name.endswith("data.pkl"):
                data = data.replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0")
                assert b"cuda:0" in data
            new.writestr(name, data)
    assert holds(inspect_network(factory, tmp_path / "cuda.pt")[0], STUDENT)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("function", [os.mkdir, os.makedirs, Path.mkdir])
def test_a_checkpoint_never_runs_code(tmp_path, function, zipped):
    mark, path = tmp_path / "ran", tmp_path / "trap.pt"
    torch.save(
        {"model": STUDENT, "x": Trap(function, mark)}, path, _use_new_zipfile_serialization=zipped
    )
    try:
        assert read_checkpoint(path).tensors
    except KdvizError as error:
        assert "runs no code" in str(error)
    assert not mark.exists()


def test_a_pickled_module_names_the_object_and_the_line_that_saves_it(tmp_path):
    with pytest.raises(KdvizError, match=r"torch\.nn\.modules.*torch\.save\(model\.state_dict"):
        read_checkpoint(save(tiny(), tmp_path / "whole.pt"))


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b"<html>"])
def test_a_damaged_file(tmp_path, name, damage):
    path = tmp_path / name
    (save_file if name.endswith("safetensors") else torch.save)(STUDENT, path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(KdvizError, match=f"{name}.*cut short"):
        read_checkpoint(path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: s.pop("bn.running_mean"), r"the file lacks bn.running_mean \(6\)"),
        (lambda s: s.update({"bn.x": torch.ones(2, 5)}), r"the network lacks bn.x \(2 × 5\)"),
        (
            lambda s: s.update({"conv.weight": torch.ones(6, 3, 3, 3)}),
            "6 × 3 × 3 × 3 in the file and 6 × 3 × 4 × 4",
        ),
    ],
)
def test_loading_is_strict(tmp_path, factory, change, words):
    change(state := dict(STUDENT))
    with pytest.raises(KdvizError, match=words):
        inspect_network(factory, save(state, tmp_path / "w.pt"))


def test_a_file_with_two_networks_asks_which(tmp_path, factory):
    path = save({"state_dict": under("a.", STUDENT) | under("b.", TEACHER)}, tmp_path / "two.ckpt")
    with pytest.raises(ChoiceError) as asked:
        inspect_network(factory, path)
    assert (asked.value.setting, asked.value.options) == ("part", ["a", "b"])
    assert holds(inspect_network(factory, path, part="b")[0], TEACHER)
    with pytest.raises(KdvizError, match="no part 'c'"):
        inspect_network(factory, path, part="c")


@pytest.mark.parametrize("own", ["student.", "model."])
def test_a_role_finds_its_part(tmp_path, factory, own):
    path = save(
        {"state_dict": under(own, STUDENT) | under("teacher.", TEACHER)}, tmp_path / "kd.ckpt"
    )
    assert holds(inspect_network(factory, path, role="student")[0], STUDENT)
    assert holds(inspect_network(factory, path, role="teacher")[0], TEACHER)


def test_a_teacher_inside_its_student_is_not_taken_for_it(tmp_path, factory):
    path = save(STUDENT | under("teacher.", TEACHER), tmp_path / "w.pt")
    assert asked("part", factory, path, "student") == ["top", "teacher"]
    assert holds(inspect_network(factory, path, part="top")[0], STUDENT)


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        (
            {"model": STUDENT, "model_ema": {"n_averaged": torch.tensor(5), "module": TEACHER}},
            ["model", "model_ema"],
        ),
        ({"state_dict": under("net.", STUDENT) | under("ema.net.", TEACHER)}, ["net", "ema.net"]),
        (STUDENT | under("ema.", TEACHER), ["top", "ema"]),
    ],
)
def test_weights_beside_their_average_are_asked_about(tmp_path, factory, content, parts):
    path = save(content, tmp_path / "w.pth")
    assert asked("part", factory, path) == parts
    for part, state in zip(parts, (STUDENT, TEACHER), strict=True):
        network, _, said = added(factory, path, part=part)
        assert holds(network, state) and "not used" in said
    assert holds(load_network(factory, read_checkpoint(path))[0], STUDENT)  # as format 1 stored it


@pytest.mark.parametrize(
    ("content", "trained"),
    [
        ({"state_dict": STUDENT, "state_dict_ema": TEACHER}, "state_dict"),
        (
            {"current_model_state": {"net": STUDENT}, "state_dict": under("net.", TEACHER)},
            "current_model_state",
        ),
        (
            {"ema_state_dict": {"steps": torch.ones(()), "module": STUDENT}, "state_dict": TEACHER},
            "ema_state_dict",
        ),
    ],
    ids=["timm", "Lightning", "mmengine"],
)
def test_the_average_is_taken_where_the_trainers_loader_takes_it(
    tmp_path, factory, content, trained
):
    network, _, said = added(factory, path := save(content, tmp_path / "last.ckpt"))
    assert holds(network, TEACHER) and repr(trained) in said
    assert holds(added(factory, path, part=trained)[0], STUDENT)


@pytest.mark.parametrize("name", ["top", "ema", "teacher_head", "student_proj"])
def test_a_layer_may_have_any_name(tmp_path, name):
    source = "from torch.nn import *\nfrom collections import OrderedDict\n"
    source += f"def make(): return Sequential(OrderedDict(a=Linear(3, 3), {name}=Linear(3, 2)))"
    model = ModelName.parse(f"{save(source, tmp_path / 'own.py')}:make")
    state = {key: torch.randn_like(tensor) for key, tensor in build(model).state_dict().items()}
    network, _, said = added(model, save(state, tmp_path / "w.pt"), "student")
    assert holds(network, state) and not said


def test_layers_beside_a_network_are_asked_about(tmp_path, factory):
    projector = nn.Linear(3, 4).state_dict()
    path = save({"model": STUDENT, "projector": projector}, tmp_path / "beside.pt")
    assert asked("part", factory, path) == ["model"]
    assert "not used: projector." in added(factory, path, part="model")[2]

    path = save(STUDENT | under("projector.", projector), tmp_path / "within.pt")
    assert asked("options", factory, path) == ["unused=projector"]
    network, _, said = added(factory, path, options="unused=projector")
    assert holds(network, STUDENT) and "not used: projector." in said
    with pytest.raises(KdvizError, match="unused names typo"):
        added(factory, path, options="unused=projector+typo")


def test_the_class_count_comes_from_the_file(tmp_path, factory):
    assert (
        inspect_network(factory, save(tiny(classes=7).state_dict(), tmp_path / "w.pt"))[1].outputs
        == 7
    )


CIFAR = """
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.pool, self.fc = nn.Conv2d(3, 4, 4, 4), nn.AvgPool2d(8), nn.Linear(4, 10)

    def forward(self, x):
        x = self.pool(self.conv(x))
        return self.fc(x.reshape(ROWS))
"""


@pytest.mark.parametrize("rows", ["len(x), -1", "-1, 4"])
def test_a_32_px_network_is_caught_at_224_px(tmp_path, rows):
    model = ModelName.parse(f"{save(CIFAR.replace('ROWS', rows), tmp_path / 'cifar.py')}:Net")
    with pytest.raises(KdvizError, match="set its size to 32"):
        inspect_network(model, None, size=224)
    assert inspect_network(model, None)[1].input.size == 32


def test_a_factory_may_import_its_neighbours_and_its_faults_are_named(tmp_path):
    save(FACTORY, tmp_path / "neighbouring_models.py")
    file = save("from neighbouring_models import make\ndef bad(): return 1 / 0", tmp_path / "f.py")
    assert inspect_network(ModelName.parse(f"{file}:make"), None)[1].outputs == 3
    for function, words in [("bad", "ZeroDivisionError"), ("mak", "Did you mean 'make'")]:
        with pytest.raises(KdvizError, match=words):
            inspect_network(ModelName.parse(f"{file}:{function}"), None)


def test_an_architecture_is_recognised_from_its_shapes(tmp_path):
    state = torchvision.models.squeezenet1_1(num_classes=5).state_dict()
    network, found = inspect_network(None, save(under("module.", state), tmp_path / "w.pt"))
    assert (str(found.model), found.outputs) == ("torchvision:squeezenet1_1", 5)
    assert holds(network, state)


def test_mmpretrain_splits_a_resnet_into_backbone_and_head(tmp_path, resnet):
    state = resnet.state_dict()
    split = {
        ("head." if key.startswith("fc") else "backbone.") + key: t for key, t in state.items()
    }
    meta = {"dataset_meta": {"classes": [*"abcde"]}}
    path = save({"state_dict": split, "meta": meta}, tmp_path / "epoch_1.pth")
    assert "torchvision:resnet18" in asked("model", None, path)
    assert holds(added(ModelName.parse("torchvision:resnet18"), path)[0], state)
    assert read_checkpoint(path).settings["classes"] == [*"abcde"]


def test_look_alikes_are_told_apart_by_their_modules_or_asked_about(tmp_path):
    blurred = timm.create_model("resnetblur18", num_classes=2)
    network, name, _ = added(None, save({"model": blurred.state_dict()}, tmp_path / "w.pt"))
    assert name == "timm:resnetblur18" and same_outputs(network, blurred)
    save_file(blurred.state_dict(), tmp_path / "w.safetensors")
    assert "timm:resnetblur18" in asked("model", None, tmp_path / "w.safetensors")


def test_look_alikes_that_compute_the_same_need_no_question(tmp_path):
    theirs = timm.create_model("densenet121", num_classes=2)
    save_file(theirs.state_dict(), tmp_path / "w.safetensors")
    network, name, _ = added(None, tmp_path / "w.safetensors")
    assert name == "torchvision:densenet121" and same_outputs(network, theirs)


def stem(channels, kernel, stride, pool):
    conv = nn.Conv2d(channels, 64, kernel, stride, kernel // 2, bias=False)
    return {"conv1": conv} | ({} if pool else {"maxpool": nn.Identity()})


def head(*between):
    return {"fc": nn.Sequential(nn.Dropout(), nn.Linear(512, 9), *between, nn.Linear(9, 4))}


CIFAR_STEM = "first_stride=1,first_pool=false"


@pytest.mark.parametrize(
    ("modules", "answers", "as_in_format_1"),
    [
        (stem(3, 3, 1, True), ["first_stride=1,first_pool=true"], False),
        (stem(1, 7, 2, True), ["first_stride=2,first_pool=true"], True),
        (head(nn.GELU(), nn.BatchNorm1d(9), nn.Dropout()), ["head_activation=gelu"], False),
        (
            stem(3, 3, 1, False) | head(nn.ReLU(), nn.Dropout()),
            [CIFAR_STEM, f"{CIFAR_STEM},head_activation=relu"],
            True,
        ),
        (head(), [], True),
        ({"fc": nn.Identity()}, [], True),
    ],
)
def test_what_shapes_cannot_tell_of_a_stem_or_a_head_is_asked(
    tmp_path, resnet, modules, answers, as_in_format_1
):
    changed = deepcopy(resnet)
    changed._modules.update(modules)
    path, channels = save(changed.state_dict(), tmp_path / "w.pt"), changed.conv1.in_channels
    given = ""
    for answer in answers:
        assert answer in asked("options", None, path, options=given)
        given = answer
    network, name, _ = added(None, path, options=given)
    assert name == "torchvision:resnet18" and same_outputs(network, changed, channels)
    stored, _ = load_network(ModelName.parse(name), read_checkpoint(path))
    assert same_outputs(stored, changed, channels) == as_in_format_1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_recorder_answers_from_its_model_and_refuses_one_that_differs(tmp_path, resnet):
    changed, settings = deepcopy(resnet), {"preset": "imagenet", "size": 32}
    changed._modules.update(stem(3, 3, 2, False))
    kdviz.Recorder(tmp_path, "student", changed, **settings)
    entry = read_manifest(tmp_path).networks["student"]
    assert entry.options == {"first_stride": 2, "first_pool": False}
    (changed := deepcopy(resnet)).relu = nn.SiLU()
    with pytest.raises(KdvizError, match="other outputs than the model"):
        kdviz.Recorder(tmp_path, "baseline", changed, **settings)


def test_a_pruned_library_network_with_projectors_is_recognised(tmp_path):
    network = torchvision.models.squeezenet1_1(num_classes=5)
    prune.l1_unstructured(network.features[0], "weight", 0.5)
    network.adapter, network.projector = nn.Linear(4, 4), nn.Linear(4, 4)
    path = save(network.state_dict(), tmp_path / "w.pt")
    assert asked("options", None, path) == ["unused=adapter+projector"]
    again, _, said = added(None, path, options="unused=adapter+projector")
    assert same_outputs(again, network) and said.endswith("not used: adapter, projector.")
    for option, words in (("head_activation=gelu", "no effect"), ("first_stride=7", "1 or 2")):
        with pytest.raises(KdvizError, match=words):
            added(None, path, options=option)


def test_googlenet_asks_whether_it_transforms_its_input(tmp_path):
    network = torchvision.models.googlenet(
        num_classes=4, aux_logits=False, transform_input=True, init_weights=False
    )
    path = save(network.state_dict(), tmp_path / "w.pt")
    assert asked("options", None, path) == ["transform_input=true", "transform_input=false"]
    assert added(None, path, options="transform_input=true")[0].transform_input


def test_only_a_failure_to_connect_says_so(monkeypatch):
    def unreachable(*_, **__):
        raise URLError("no route")

    with pytest.raises(KdvizError, match=r"Cannot build.*colour"):
        build(ModelName.parse("timm:test_resnet"), pretrained=True, colour=1)
    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", unreachable)
    with pytest.raises(KdvizError, match="connect to the internet"):
        build(ModelName.parse("torchvision:squeezenet1_1"), pretrained=True)


def test_shapes_that_fit_several_are_offered_unless_the_file_says(tmp_path):
    state = timm.create_model("tf_mobilenetv3_small_075", num_classes=2).state_dict()
    with pytest.raises(ChoiceError) as asked:
        inspect_network(None, save(state, tmp_path / "bare.pt"))
    assert {"timm:mobilenetv3_small_075", "timm:tf_mobilenetv3_small_075"} <= set(
        asked.value.options
    )
    args = Namespace(img_size=96, mean=[0.1, 0.2, 0.3], std=[1, 1, 1])
    said = {"arch": "tf_mobilenetv3_small_075", "state_dict": state, "args": args}
    _, found = inspect_network(None, save(said, tmp_path / "last.pth.tar"))
    assert (str(found.model), found.input.size, found.input.mean) == (
        f"timm:{said['arch']}",
        96,
        (0.1, 0.2, 0.3),
    )


def test_a_transformer_trained_at_another_size(tmp_path):
    state = timm.create_model("test_vit", img_size=32, num_classes=2).state_dict()
    path = save(state, tmp_path / "w.pt")
    assert holds(inspect_network(ModelName.parse("timm:test_vit"), path, size=32)[0], state)


def test_unknown_shapes_point_to_a_factory(tmp_path):
    with pytest.raises(KdvizError, match=r"FILE\.py:FUNCTION"):
        inspect_network(None, save(STUDENT, tmp_path / "w.pt"))


def test_a_hugging_face_trainers_folder(tmp_path):
    import transformers

    config = transformers.ViTConfig(
        image_size=32, patch_size=8, hidden_size=16, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=16, id2label={0: "no", 1: "yes"},
    )  # fmt: skip
    for step in (500, 1000):
        model = transformers.ViTForImageClassification(config)
        model.save_pretrained(tmp_path / f"checkpoint-{step}")
        save(OPTIMISER, tmp_path / f"checkpoint-{step}" / "optimizer.pt")
    network, found = inspect_network(None, tmp_path)
    assert (list(found.series.files), found.series.unit) == ([500, 1000], "step")
    assert (found.input.size, found.classes, found.default_layer) == (
        32,
        ("no", "yes"),
        "classifier:input",
    )
    assert holds(network, model.state_dict())

    model.save_pretrained(tmp_path)
    assert list(identify(None, tmp_path).series.files) == [500, 1000]
    (best := transformers.ViTForImageClassification(config)).save_pretrained(tmp_path)
    run, top = asked("checkpoints", None, tmp_path)
    assert holds(added(None, top)[0], best.state_dict())
    assert find_series(Path(run)) == find_series(tmp_path) == found.series


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("e2.pt e10.pt best.pt ._e3.pt notes.txt", {2: "e2.pt", 10: "e10.pt"}),
        ("model_0.pth model_1.pth checkpoint.pth", {1: "model_0.pth", 2: "model_1.pth"}),
        (
            "checkpoint-0.pth.tar checkpoint-9.pth.tar last.pth.tar model_best.pth.tar",
            {1: "checkpoint-0.pth.tar", 10: "checkpoint-9.pth.tar"},
        ),
        (
            "epoch=0-step=5.ckpt epoch=0-step=5-v1.ckpt last.ckpt last-v1.ckpt",
            {1: "epoch=0-step=5-v1.ckpt"},
        ),
        ("epoch=1-step=9.ckpt epoch=1-step=10.ckpt", {2: "epoch=1-step=10.ckpt"}),
        (
            "epoch_40 student_40 epoch_120 student_120 best latest student_best",
            {40: "epoch_40", 120: "epoch_120"},
        ),
        (
            "ckpt_epoch_40.pth ckpt_epoch_80.pth resnet32_last.pth",
            {40: "ckpt_epoch_40.pth", 80: "ckpt_epoch_80.pth"},
        ),
        ("epoch_1.pth best_accuracy_top1_epoch_7.pth last_checkpoint", {1: "epoch_1.pth"}),
        ("0.pth.tar 2.pth.tar 15.pth.tar", {0: "0.pth.tar", 2: "2.pth.tar", 15: "15.pth.tar"}),
        ("resnet18_3.pt resnet18_12.pt", {3: "resnet18_3.pt", 12: "resnet18_12.pt"}),
        ("elastic_1.pt elastic_2.pt", {1: "elastic_1.pt", 2: "elastic_2.pt"}),
        ("last_layer_e1.pt last_layer_e2.pt", {1: "last_layer_e1.pt", 2: "last_layer_e2.pt"}),
        ("best_85.pt", {None: "best_85.pt"}),
        ("optimized_model.pth optimizer.pth", {None: "optimized_model.pth"}),
        ("optimized_model.pth model.pth", {None: "model.pth"}),
        ("optimized.pt run/e1.pt", {1: "e1.pt"}),
        ("model.pt step_3/last.pt", {None: "model.pt"}),
        ("model.safetensors pytorch_model.bin", {None: "model.safetensors"}),
        (
            "c/checkpoint_0/model.safetensors c/checkpoint_1/model.safetensors"
            " c/checkpoint_1/optimizer.bin",
            {0: "model.safetensors", 1: "model.safetensors"},
        ),
        ("epoch_2/w.pt epoch_10/w.pt", {2: "w.pt", 10: "w.pt"}),
        ("epoch_90/e1.pt epoch_90/e2.pt epoch_90/best.pt", {1: "e1.pt", 2: "e2.pt"}),
        (
            "latest global_step5/mp_rank_00_model_states.pt"
            " global_step5/bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt",
            {5: "mp_rank_00_model_states.pt"},
        ),
        (
            "epoch=0-step=5.ckpt/checkpoint/mp_rank_00_model_states.pt epoch=0-step=5.ckpt/latest",
            {1: "mp_rank_00_model_states.pt"},
        ),
        ("resnet18.pt", {None: "resnet18.pt"}),
        ("best.pt last.pt", {None: "last.pt"}),
        ("logs/version_0/checkpoints/epoch=4-step=9.ckpt", {5: "epoch=4-step=9.ckpt"}),
    ],
)
def test_epochs_from_names(tmp_path, names, expected):
    for name in names.split():
        save("", tmp_path / name)
    assert [(e, p.name) for e, p in find_series(tmp_path).files.items()] == list(expected.items())


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("student_1.pt teacher_1.pt", "several series"),
        ("seed_0/w.pt seed_1/w.pt", "several runs"),
        (
            "latest global_step5/zero_pp_rank_0_mp_rank_00_model_states.pt",
            r"zero_to_fp32\.py .* --tag global_step5",
        ),
        ("v0/epoch_1.pt v1/epoch_1.pt", "several runs: v0, v1"),
        ("resnet18.pt resnet50.pt", "no epoch in their names"),
        ("notes.txt", "holds no checkpoint"),
    ],
)
def test_an_ambiguous_folder_says_why(tmp_path, names, words):
    for name in names.split():
        save("", tmp_path / name)
    with pytest.raises(KdvizError, match=words):
        find_series(tmp_path)


def test_a_pattern_picks_one_series(tmp_path):
    for name in ("student_1.pt", "student_2.pt", "teacher_3.pt"):
        save("", tmp_path / name)
    assert list(find_series(tmp_path / "student_*").files) == [1, 2]


@pytest.mark.parametrize(
    ("names", "choices", "in_format_1"),
    [
        ("best.pt last.pt", {"best.pt": 1, "last.pt": 1}, "last.pt"),
        ("e1.pt e2.pt model_best.pt teacher.pt", {"e*": 2, "model_best.pt": 1}, "e2.pt"),
        ("net_1.pt net_2.pt net.pt", {"net_*": 2, "net.pt": 1}, "net_2.pt"),
        (
            "epoch_1.pt epoch_2.pt epoch_1_ema.pt epoch_2_ema.pt",
            {"epoch_*[0-9].pt": 2, "epoch_*[0-9]_ema.pt": 2},
            "epoch_2_ema.pt",
        ),
        (
            " ".join(f"checkpoint-{n}/model{m}.bin" for n in (5, 10) for m in ("", "_1")),
            {"checkpoint-*/model.bin": 2, "checkpoint-*/model_1.bin": 2},
            "checkpoint-10/model_1.bin",
        ),
        ("model.bin model_1.bin", {"model.bin": 1, "model_1.bin": 1}, "model_1.bin"),
        ("w.pt epoch_1/w.pt epoch_2/w.pt", {"epoch_*/w.pt": 2, "w.pt": 1}, "w.pt"),
        ("e1.pt e2.pt final/w.pt", {"e*": 2, "final/w.pt": 1}, "e2.pt"),
        ("seed_1.pt seed_2.pt", {"seed_*": 2, "seed_1.pt": 1, "seed_2.pt": 1}, "seed_2.pt"),
    ],
)
def test_a_folder_with_other_weights_asks_and_a_stored_study_keeps_its_own(
    tmp_path, factory, names, choices, in_format_1
):
    run = tmp_path / "run"
    for seed, name in enumerate(names.split()):
        save(tiny(seed).state_dict(), run / name)
    offered = [Path(option) for option in asked("checkpoints", factory, run)]
    counts = {
        p.relative_to(run).as_posix(): len(identify(factory, p).series.files) for p in offered
    }
    assert counts == choices
    assert find_series(run).last == run / in_format_1


def test_copies_of_the_last_checkpoint_need_no_question(tmp_path, factory):
    save(TEACHER, tmp_path / "e1.pt")
    for name, content in (("e2", STUDENT), ("best", STUDENT), ("last", FILES["other-key.pth"])):
        save(content, tmp_path / f"{name}.pt")
    assert list(identify(factory, tmp_path).series.files) == [1, 2]


def test_a_deleted_folder_keeps_its_place_in_a_pattern(tmp_path):
    gone = [tmp_path / "epoch_1" / name for name in ("model.pt", "other.pt")]
    there = save("", tmp_path / "epoch_2" / "model.pt")
    assert find_series(tmp_path / "epoch_*" / "model.pt", gone).files == {1: gone[0], 2: there}


@pytest.mark.filterwarnings("ignore")
def test_the_converter_that_is_named_for_a_sharded_state_works(tmp_path, factory, monkeypatch):
    from torch.distributed import checkpoint

    checkpoint.save({"model": STUDENT}, checkpoint_id=tmp_path / "out" / "step_9", no_dist=True)
    with pytest.raises(KdvizError, match="FSDP") as refusal:
        find_series(tmp_path / "out")
    module, *arguments = shlex.split(str(refusal.value).partition("python -m ")[2])
    monkeypatch.setattr(sys, "argv", [module, *arguments])
    runpy.run_module(module, run_name="__main__")
    assert holds(added(factory, tmp_path / "out")[0], STUDENT)
