"""The file that ships is judged as it is: ONNX directly, and any other through a factory."""

import json
import re

import numpy as np
import onnx
import pytest
import torch
from making import kdviz_command, save
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from kdviz import KdvizError, open_study
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.networks.epochs import find_series
from kdviz.networks.layers import survey
from kdviz.networks.loading import load_network
from kdviz.networks.names import ModelName
from kdviz.networks.onnx_files import input_shape
from kdviz.networks.outputs import outputs_of
from kdviz.networks.recognition import identify
from kdviz.networks.shards import shards

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = torch.Generator().manual_seed(0)
IMAGES = torch.randn(5, 3, 32, 32, generator=RANDOM) + torch.randn(5, 3, 1, 1, generator=RANDOM)
WEIGHT = torch.randn(3, 4, generator=RANDOM).numpy()
EXPECTED = (IMAGES.mean(dim=(2, 3)) @ torch.from_numpy(WEIGHT)).log_softmax(1).numpy()


def onnx_model(weight=WEIGHT, batch=1, channels_last=False, softmax=False):
    """A linear layer on the mean colour."""
    nodes = [
        helper.make_node(
            "Transpose", ["x"], ["t"], perm=[0, 3, 1, 2] if channels_last else range(4)
        ),
        helper.make_node("GlobalAveragePool", ["t"], ["p"]),
        helper.make_node("Flatten", ["p"], ["f"]),
        helper.make_node("MatMul", ["f", "w"], ["s"]),
        helper.make_node("Softmax" if softmax else "Identity", ["s"], ["y"]),
    ]
    shape = [batch, 32, 32, 3] if channels_last else [batch, 3, 32, 32]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [batch, weight.shape[1]])
    graph = helper.make_graph(nodes, "net", [x], [y], [numpy_helper.from_array(weight, "w")])
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])


def loaded(path):
    found = identify(None, path)
    return load_network(found.model, found.file)[0]


def log_probabilities(network):
    return next(outputs_of(network, [IMAGES], {})).log_probabilities


@pytest.mark.parametrize(
    "how", [{}, {"batch": 2}, {"batch": "n"}, {"channels_last": True}, {"softmax": True}]
)
def test_an_onnx_file_gives_its_outputs_and_has_no_layers(tmp_path, how):
    onnx.save(onnx_model(**how), tmp_path / "net.onnx")
    network = loaded(tmp_path / "net.onnx")
    assert log_probabilities(network) == pytest.approx(EXPECTED, abs=1e-5)
    assert input_shape(network) == (3, 32) and survey(network, IMAGES[:1]) == ([], "")


def test_an_int8_file_gives_each_photo_what_onnx_runtime_gives_it_alone(tmp_path):
    from onnxruntime import InferenceSession
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(onnx_model(batch="n"), tmp_path / "int8.onnx")
    session = InferenceSession(tmp_path / "int8.onnx")
    own = np.concatenate([session.run(None, {"x": image[None].numpy()})[0] for image in IMAGES])
    got = log_probabilities(loaded(tmp_path / "int8.onnx"))
    assert got == pytest.approx(torch.from_numpy(own).log_softmax(1).numpy(), abs=1e-6)
    assert got != pytest.approx(EXPECTED, abs=1e-4)


@pytest.mark.parametrize("how", ["parent", "absolute", "link", "constant"])
def test_an_onnx_file_cannot_name_weights_outside_its_folder(tmp_path, how):
    (outside := tmp_path / "weights.bin").write_bytes(WEIGHT.tobytes())
    (folder := tmp_path / "shipped").mkdir()
    (folder / "link.bin").symlink_to(outside)
    model = onnx_model()
    location = {"absolute": str(outside), "link": "link.bin"}.get(how, "../weights.bin")
    onnx.external_data_helper.set_external_data(weight := model.graph.initializer[0], location)
    weight.ClearField("raw_data")
    if how == "constant":
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=weight))
        del model.graph.initializer[0]
    (path := folder / "net.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(KdvizError, match="outside its folder"):
        shards(path)
    with pytest.raises(KdvizError, match="outside its folder"):
        load_network(ModelName.parse("onnx"), read_checkpoint(path))


def test_a_damaged_onnx_file_and_a_folder_of_them_are_named(tmp_path):
    whole = onnx_model().SerializeToString()
    for name, content in (("cut.onnx", whole[:-40]), ("empty.onnx", b"")):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(KdvizError, match="cut short"):
            loaded(tmp_path / name)
    with pytest.raises(KdvizError, match=r"cut\.onnx\n.*empty\.onnx"):
        find_series(tmp_path)


def linear_on_colour():
    network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 4, bias=False))
    network[2].weight.data = torch.from_numpy(WEIGHT.T.copy())
    return network.eval()


def from_factory(tmp_path, source):
    return load_network(ModelName.parse(f"{save(source, tmp_path / 'load.py')}:net"), None)[0]


@pytest.mark.parametrize("name", ["traced.pt", "exported.pt2"])
def test_the_factory_that_a_refusal_prints_judges_the_same_file(tmp_path, name):
    if name == "traced.pt":
        torch.jit.trace(linear_on_colour(), IMAGES).save(tmp_path / name)
    else:
        torch.export.save(torch.export.export(linear_on_colour(), (IMAGES[:2],)), tmp_path / name)
    with pytest.raises(KdvizError) as refusal:
        loaded(tmp_path / name)
    network = from_factory(tmp_path, re.search(r"import torch\n.*", str(refusal.value))[0])
    assert log_probabilities(network) == pytest.approx(EXPECTED, abs=1e-5)
    assert survey(network, IMAGES[:1]) == ([], "")


def test_a_factory_may_return_a_function_or_a_network_converted_to_int8(tmp_path):
    np.save(weight := tmp_path / "weight.npy", WEIGHT)
    function = f"lambda images: images.numpy().mean(axis=(2, 3)) @ numpy.load({str(weight)!r})"
    network = from_factory(tmp_path, f"import numpy\ndef net(): return {function}")
    assert log_probabilities(network) == pytest.approx(EXPECTED, abs=1e-5)

    converted = torch.ao.quantization.quantize_dynamic(linear_on_colour())
    with pytest.raises(KdvizError, match=r"loads int8\.pt into it"):
        loaded(file := save(converted.state_dict(), tmp_path / "int8.pt"))
    network = from_factory(
        tmp_path,
        f"""import torch
from torch.nn import *
def net():
    plain = Sequential(AdaptiveAvgPool2d(1), Flatten(), Linear(3, 4, bias=False))
    converted = torch.ao.quantization.quantize_dynamic(plain)
    converted.load_state_dict(torch.load({str(file)!r}))
    return converted""",
    )
    own = torch.cat([converted(image[None]) for image in IMAGES]).log_softmax(1).numpy()
    assert log_probabilities(network) == pytest.approx(own, abs=1e-6)


def test_an_onnx_file_is_judged_again_when_only_its_second_file_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, right = np.random.default_rng(0), np.eye(3, dtype=np.float32)
    for number in range(60):
        pixels = 150 * right[number % 3] + random.integers(0, 100, (32, 32, 3))
        save(pixels.astype(np.uint8), tmp_path / "photos" / "abc"[number % 3] / f"{number}.png")
    onnx.save(onnx_model(right), "float.onnx")
    outside = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(onnx_model(right), "shipped.onnx", **outside)
    flags = "--teacher float.onnx --student shipped.onnx --mean 0,0,0 --std 1,1,1 --images photos"
    assert kdviz_command("init", "study", *flags.split()).code == 0

    def judged():
        assert kdviz_command("measure", "study", "--controls").code == 0
        flags = "--candidate student --reference teacher --margin 0.1 --json"
        ran = kdviz_command("gate", "study", *flags.split())
        return ran.code, json.loads(ran.out)["overall"]["lost"]

    assert judged() == (0, 0)
    (tmp_path / "weights").write_bytes((right * np.float32([1, 1, 0])).tobytes())
    assert judged() == (3, 20)

    report = json.loads(kdviz_command("report", "study", "--json").out)
    assert report["likeness"][0]["agreement"] == pytest.approx(2 / 3)
    assert any("student has no maps" in note for note in report["notes"])
    assert kdviz_command("site", "study", "--out", "site.html").code == 0
    assert kdviz_command("report", "study", "--out", "report.html").code == 0
    refused = kdviz_command("map", "photos/a/0.png", "--weights", "float.onnx")
    assert refused.code == 1 and "has no maps" in refused.err
    with pytest.raises(KdvizError, match="has no maps"):
        open_study("study").maps("student")
