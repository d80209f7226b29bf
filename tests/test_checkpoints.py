"""Checkpoints as each trainer writes them."""

import collections
import os
import zipfile
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from making import FACTORY, save, tiny
from safetensors.torch import save_file

from kdviz.errors import ChoiceError, KdvizError
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.networks.epochs import find_series
from kdviz.networks.inspection import inspect_network
from kdviz.networks.names import ModelName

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


FILES = {
    "plain.pt": STUDENT,
    "nested.pth": {"state_dict": STUDENT, "epoch": 3},
    "other-key.pth": {"model_state_dict": STUDENT, "optimizer_state_dict": OPTIMISER},
    "parallel.pt": {"model": under("module.", STUDENT)},
    "compiled.pt": under("_orig_mod.", STUDENT),
    "both.pt": under("module._orig_mod.", STUDENT),
    "model_3.pth": {  # torchvision's references
        "model": STUDENT,
        "model_ema": {"n_averaged": torch.tensor(5), **under("module.", TEACHER)},
        "optimizer": OPTIMISER,
        "args": Namespace(lr=0.1, output_dir=Path("out")),
    },
    "checkpoint-3.pth.tar": {  # timm
        "arch": "mine",
        "state_dict": STUDENT,
        "state_dict_ema": TEACHER,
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
        (lambda s: s.update(extra=torch.ones(2, 5)), r"the network lacks extra \(2 × 5\)"),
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
    path = save(STUDENT | under("teacher.", TEACHER) | under("ema.", TEACHER), tmp_path / "w.pt")
    with pytest.raises(ChoiceError, match="top, teacher"):
        inspect_network(factory, path, role="student")
    assert holds(inspect_network(factory, path, part="top")[0], STUDENT)


def test_averaged_weights_can_be_asked_for(tmp_path, factory):
    path = save(FILES["model_3.pth"], tmp_path / "w.pth")
    assert "model_ema" in inspect_network(factory, path)[1].notes[0]
    assert holds(inspect_network(factory, path, part="model_ema")[0], TEACHER)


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
    assert inspect_network(model, None)[1].size == 32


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


def test_mmpretrain_splits_a_resnet_into_backbone_and_head(tmp_path):
    state = torchvision.models.resnet18(num_classes=4).state_dict()
    split = {
        ("head." if key.startswith("fc") else "backbone.") + key: t for key, t in state.items()
    }
    path = save({"state_dict": split, "meta": {"epoch": 1}}, tmp_path / "epoch_1.pth")
    network, found = inspect_network(None, path, size=32)
    assert str(found.model) == "torchvision:resnet18" and holds(network, state)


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
    assert (str(found.model), found.size, found.mean) == (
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
    assert (found.size, found.classes, found.default_layer) == (
        32,
        ["no", "yes"],
        "classifier:input",
    )
    assert holds(network, model.state_dict())

    transformers.ViTModel(config).save_pretrained(tmp_path / "headless")
    with pytest.raises(KdvizError, match="the file lacks classifier"):
        inspect_network(None, tmp_path / "headless")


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
        ("student_1.pt teacher_1.pt", r"several series.*student_\*"),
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
