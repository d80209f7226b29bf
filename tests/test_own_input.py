"""A network gets its own evaluation input, pixel for pixel. Where nothing states it, kdviz asks."""

import json
import shlex
from argparse import Namespace

import numpy as np
import pytest
import timm
import torch
from making import FACTORY, kdviz_command, make_photos, picture, save, tiny
from torchvision import transforms

import kdviz
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD
from kdviz.data.inputs import InputSpec, View, plain_fit
from kdviz.networks import preprocessing
from kdviz.networks.checkpoints import read_checkpoint
from kdviz.networks.inspection import inspect_network
from kdviz.study.manifest import read_manifest

# Their crops begin at whole, half and odd half pixels, and the last is smaller than any input.
PICTURES = [picture(*size) for size in ((64, 48), (71, 50), (45, 97), (53, 40), (90, 90), (20, 23))]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(FACTORY, tmp_path / "net.py"), save(tiny().state_dict(), tmp_path / "w.pt")
    make_photos(tmp_path / "photos")
    return tmp_path


def run(line):
    return kdviz_command(*shlex.split(line))


def spec_of(size, fit):
    return InputSpec(size, plain_fit(fit), "bilinear", "RGB", IMAGENET_MEAN, IMAGENET_STD)


def timm_file(path, **args):
    state = timm.create_model("test_resnet", num_classes=3).state_dict()
    noted = Namespace(model="test_resnet", **args)
    return save({"arch": "test_resnet", "state_dict": state, "args": noted}, path)


@pytest.mark.parametrize(
    ("resize", "crop", "fit"),
    [(72, 64, 64 / 72), (37, 32, "32/37"), ((32, 32), 32, "squeeze"), ((40, 40), 32, "squash:0.8")],
)
def test_the_pixels_are_torchvisions(resize, crop, fit):
    steps = transforms.Resize(resize), transforms.CenterCrop(crop), transforms.ToTensor()
    theirs = transforms.Compose([*steps, transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)])
    for one in PICTURES:
        assert np.array_equal(spec_of(crop, fit).for_outputs(one), theirs(one))


@pytest.mark.parametrize(
    "args",
    [
        {"img_size": 32, "crop_pct": None, "interpolation": ""},
        {"img_size": 33, "crop_pct": 0.9, "interpolation": "bilinear", "mean": [0.2, 0.3, 0.4]},
        {"input_size": [3, 48, 32], "crop_pct": 0.875},
        {"img_size": 32, "crop_pct": 0.9, "crop_mode": "squash"},
        {"img_size": 32, "crop_pct": 1.0, "crop_mode": "border"},
        {"img_size": 32, "crop_pct": 1.15},
    ],
)
def test_the_pixels_are_those_of_timms_validation(tmp_path, args):
    network, found = inspect_network(None, timm_file(tmp_path / "last.pth.tar", **args))
    theirs = timm.data.create_transform(**timm.data.resolve_data_config(args, model=network))
    assert not found.unknown
    for one in PICTURES:
        assert np.array_equal(found.input.for_outputs(one), theirs(one))


@pytest.mark.parametrize(
    ("processor", "settings"),
    [
        ("ConvNext", {"size": {"shortest_edge": 32}, "crop_pct": 0.9}),
        ("DeiT", {"size": {"height": 39, "width": 39}, "crop_size": 32}),
        ("Bit", {"size": {"shortest_edge": 35}, "crop_size": 32, "resample": 2}),
        ("ViT", {"size": {"height": 48, "width": 32}}),
    ],
)
def test_the_pixels_are_those_of_a_hugging_face_processor(tmp_path, processor, settings):
    import transformers

    (own := getattr(transformers, f"{processor}ImageProcessor")(**settings)).save_pretrained(
        tmp_path
    )
    spec = InputSpec(**preprocessing._from_processor(tmp_path))
    for one in PICTURES:
        theirs = own(one, return_tensors="pt").pixel_values[0]
        assert np.allclose(spec.for_outputs(one), theirs, atol=1e-4)  # a level is 40 times that


def test_torchvisions_reference_script_states_its_input(tmp_path):
    args = Namespace(val_resize_size=232, val_crop_size=224, interpolation="bicubic")
    file = read_checkpoint(save({"model": tiny().state_dict(), "args": args}, tmp_path / "a.pth"))
    spec = InputSpec(**preprocessing.noted(file).values)
    assert (spec.interpolation, spec.mean) == ("bicubic", IMAGENET_MEAN)
    assert spec.fit_words == "the centre, after resizing the shorter side to 232 px"


def test_the_view_is_what_every_network_sees():
    assert View.of([spec_of(32, "squeeze"), spec_of(32, "border")]) is None
    assert View.of([spec_of(32, 0.5), spec_of(64, 1)]).edges((200, 100)) == (75, 25, 125, 75)
    assert View.of([spec_of(32, "squash:0.5")]).edges((200, 100)) == (50, 25, 150, 75)


@pytest.mark.parametrize("answer", [1, 2])
def test_init_asks_for_all_networks_at_once_and_takes_what_it_printed(here, answer):
    timm_file(here / "t.pth.tar", img_size=48, crop_pct=0.9, interpolation="bicubic")
    line = "init s --images photos --teacher t.pth.tar --student w.pt --baseline w.pt"
    line += " --model student=net.py:make --model baseline=net.py:make"
    asked = run(line)
    assert asked.code == 1 and "student and baseline: No file states" in asked.err
    assert not (here / "s").exists()
    assert run(f"{line} {asked.err.splitlines()[answer].removeprefix('  or')}").code == 0
    teacher, student, baseline = (one.input for one in read_manifest(here / "s").networks.values())
    assert (teacher.size, teacher.fit, teacher.interpolation) == (48, 0.9, "bicubic")
    assert student == baseline == spec_of(32, 0.875)


def test_a_preset_for_all_gives_way_to_a_networks_own_input_unless_all_have_one(here):
    timm_file(here / "t.pth.tar", img_size=48, crop_pct=0.9, interpolation="bicubic")
    line = "--images photos --teacher t.pth.tar --preset imagenet"
    run(f"init a {line} --student w.pt --model student=net.py:make --fit student=squeeze")
    run(f"init b {line} --student t.pth.tar")
    fits = [[one.fit for one in read_manifest(here / name).networks.values()] for name in "ab"]
    assert fits == [[0.9, "squeeze"], [0.875, 0.875]]


def test_only_photos_of_the_inputs_size_need_no_fit_whatever_the_limit(here):
    for n in range(5):
        save(picture(32, 32, n), here / "small" / f"{n}.png")
    line = "--images small --student w.pt --model net.py:make --mean .5,.5,.5 --std 1,1,1 --limit 2"
    ran = run(f"init a {line}")
    assert ran.code == 0 and "5 photos, with maps of 2" in ran.out
    assert "no effect without a fit" in run(f"init b {line} --interpolation bicubic").err
    save(picture(33, 32), here / "small" / "wide.png")
    assert "--fit 0.875" in run(f"init b {line}").err


def test_map_asks_too_and_lays_its_mask_on_the_part_that_the_network_sees(here):
    line = "map photos/one.png --model net.py:make --weights w.pt --json --mask mask.png"
    mask = np.zeros((48, 64), bool)
    mask[:, :10] = True  # beside the centre
    save(mask, here / "mask.png")
    assert "--preset imagenet" in run(line).err
    cropped = json.loads(run(f"{line} --preset imagenet").out)
    assert (cropped["view"], cropped["n_fg"], cropped["grain"]) == ([11, 3, 53, 45], None, 0.5)
    image = torch.from_numpy(spec_of(32, 0.875).for_maps(picture().crop((11, 3, 53, 45))))
    direct = kdviz.entropy_map(tiny(), image, "feature")
    assert np.allclose(cropped["entropy"], direct.entropy, atol=1e-4)


def test_the_recorder_asks_in_python_and_leaves_the_studys_settings_alone(here):
    def record(name="student", **more):
        return kdviz.Recorder(
            "s", name, tiny(), architecture="net.py:make", images="photos", **more
        )

    with pytest.raises(kdviz.KdvizError, match=r"fit=0\.875, interpolation='bilinear', mean=\("):
        record()
    assert not (here / "s").exists()
    given = {"fit": 32 / 36, "mean": torch.full([3], 0.5), "std": np.ones(3)}
    record(**given), record(**given, grain=0.5)
    manifest = read_manifest(here / "s")
    assert "grain = 0.5" in (here / "s" / "study.toml").read_text("utf-8")
    assert (manifest.grain, manifest.networks["student"].mean) == (0.5, (0.5,) * 3)
    for name, more in (("baseline", {"grain": 0}), ("student", {"size": 64})):
        with pytest.raises(kdviz.KdvizError, match=f"`{next(iter(more))}` has no effect"):
            record(name, **given, **more)
    assert read_manifest(here / "s") == manifest
