"""Who is compared with whom, at which layers and epochs, and what is said when nobody can be."""

import shutil
import sys

import numpy as np
import pytest
from making import FACTORY, edit, kdviz_command, make_photos, measured, save, tiny

import kdviz
from kdviz.files.paths import DEMO
from kdviz.findings.gallery import read_gallery
from kdviz.findings.history import histories_of
from kdviz.networks.architectures import build
from kdviz.networks.names import ModelName
from kdviz.study.manifest import Manifest, read_manifest
from kdviz.study.pairing import layers_beside, methods, pairing_problems, pairings, training_method
from kdviz.study.study import Study


def manifest(**networks):
    usual = {"model": "timm:resnet18", "layers": ["a"], "size": 224, "mean": [0], "std": [1]}
    entries = {n: {"role": n.split("_")[0], **usual, **own} for n, own in networks.items()}
    return Manifest.checked({"networks": entries}, "the test")


@pytest.mark.parametrize(
    ("student", "baseline", "matched"),
    [
        ({"layers": ["a", "b"]}, {"layers": ["b", "a"]}, ["a", "b"]),
        ({"layers": ["a", "b"]}, {"layers": ["b"]}, [None, "b"]),
        ({"layers": ["a"]}, {"layers": ["b"]}, [None]),
        ({"layers": ["a"]}, {"layers": ["x"], "model": "timm:vgg11"}, ["x"]),
        ({"layers": ["a", "b"]}, {"layers": ["x", "y"], "model": "timm:vgg11"}, [None, None]),
        (
            {"layers": ["a", "b"], "distilled_layer": "b"},
            {"layers": ["x"], "model": "timm:vgg11"},
            [None, "x"],
        ),
        ({"layers": ["a", "b"], "baseline_layers": ["y", "x"]}, {"layers": ["x", "y"]}, ["y", "x"]),
    ],
)
def test_layers_are_matched_by_name_or_declaration_and_never_by_place(student, baseline, matched):
    study = manifest(student=student, baseline=baseline)
    assert [p.baseline and p.baseline.layer for p in pairings(study)] == matched
    assert len(list(pairing_problems(study))) == matched.count(None)
    for layer, match in zip(student["layers"], matched, strict=True):
        assert layers_beside(study, ["student", "baseline"], layer).get("baseline") == match


def gallery_at(folder, layer):
    return read_gallery(
        study := Study(folder), study.scope().maps, layer, study.scope().photos.listed
    )


def test_gallery_and_findings_show_the_layer_that_they_name(study):
    edit(
        study / "study.toml",
        '"baseline"\nlayers = ["feature"]',
        '"baseline"\nlayers = ["act", "feature"]',
    )
    edit(
        study / "study.toml", '"teacher.pt"\nlayers = ["feature"]', '"teacher.pt"\nlayers = ["act"]'
    )
    assert "student at feature is not compared with its teacher" in measured(study).err
    results, gallery = kdviz.open_study(study), gallery_at(study, "feature")
    assert gallery.layers == ["act", "feature", "feature"] and gallery.pairs == [(1, 2)]
    assert np.array_equal(gallery.entropy[:, 2], results.maps("baseline", "feature")[:, -1])
    assert gallery_at(study, "act").pairs == []
    rows = [(row["network"], row["layer"]) for row in results.findings()["pairs"]]
    assert rows == [("student", "feature"), ("baseline", "feature")]


def test_a_photo_that_never_has_a_concept_has_no_peak():
    results = kdviz.open_study(DEMO)
    curves = results.curves("student", b=0.5)
    never = (curves.n_fg == 0).all(axis=1)
    assert 0 < never.sum() < len(never)
    assert np.array_equal(np.isnan(curves.peak_distance), never)
    counted = [photo.label is not None for photo in Study(DEMO).scope().photos.named.values()]
    student = results.findings(b=0.5)["networks"][1]
    peaks = curves.distance[curves.n_fg.argmax(axis=1)][~never & counted]
    assert student["d_mean"] == pytest.approx(peaks.mean())
    assert student["without_peak"] == (never & counted).sum()
    second = results.findings(b=9)["hypotheses"][1]
    assert (
        second["verdict"] == "no data" and "no photo has a concept on the object" in second["how"]
    )


SQUEEZED = ("--preset", "imagenet", "--fit", "squeeze", "--size", 32)


def init(study, *more):
    sources = [word for n in ("student", "baseline") for word in (f"--{n}", study / n)]
    model = ["--model", f"{study / 'net.py'}:make", "--images", study / "photos"]
    return kdviz_command("init", study / "new", *sources, *model, *SQUEEZED, *more)


def test_without_masks_there_is_no_data_and_a_warning_comes_first(study):
    for mask in (study / "photos").glob("*_mask.png"):
        mask.unlink()
    warning = "every verdict is “no data”"
    assert warning in init(study).err and warning in measured(study / "new").err
    with pytest.warns(UserWarning, match=warning):
        kdviz.Recorder(
            study / "new",
            "late",
            tiny(),
            architecture=f"{study / 'net.py'}:make",
            preset="imagenet",
            fit="squeeze",
            size=32,
        )
    for row in kdviz.open_study(study / "new").findings()["hypotheses"]:
        assert row["verdict"] == "no data" and "Add masks" in row["how"]


def test_a_second_baseline_is_named_as_ambiguous_and_can_be_chosen(study):
    second = ["--network", f"plain={study / 'baseline'}", "--role", "plain=baseline"]
    assert "could be any of baseline, plain" in init(study, *second).err
    findings = kdviz.open_study(study / "new").findings()
    assert not findings["hypotheses"] and 'baseline = "baseline"' in findings["notes"][0]

    shutil.rmtree(study / "new")
    run = ["--training-seed", "student=3", "--training-method", "student=features"]
    assert not init(study, *second, "--baseline-of", "student=plain", *run).err
    spec = read_manifest(study / "new").networks["student"]
    assert (spec.training_seed, spec.training_method) == (3, "features")
    assert kdviz.open_study(study / "new").findings()["hypotheses"][0]["baseline"] == "plain"

    relations = {"role": "student", "baseline": "plain", "training_seed": 4, "training_method": "x"}
    kdviz.Recorder(
        study / "new",
        "kd",
        tiny(),
        architecture=f"{study / 'net.py'}:make",
        preset="imagenet",
        fit="squeeze",
        size=32,
        **relations,
    )
    assert (
        read_manifest(study / "new").networks["kd"].model_dump(include=set(relations)) == relations
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--baseline-of", "student=nobody"], "no network here"),
        (["--teacher-of", "baseline=student"], "only a student has partners"),
        (["--role", "student=pupil"], "'teacher', 'student', 'baseline' or 'other'"),
        (["--training-seed", "one"], "valid integer"),
    ],
)
def test_a_wrong_relation_is_refused(study, flags, words):
    ran = init(study, *flags)
    assert ran.code == 1 and words in ran.err and not (study / "new").exists()


def test_a_student_takes_the_baseline_of_its_own_seed():
    seeds = {"baseline_0": {"training_seed": 0}, "baseline_1": {"training_seed": 1}}
    (pairing,) = pairings(manifest(student={"training_seed": 1}, **seeds))
    assert pairing.baseline.network == "baseline_1"


def add_student(study, name, more):
    entry = 'role = "student"\nmodel = "net.py:make"\nlayers = ["feature"]\nsize = 32'
    with (study / "study.toml").open("a", encoding="utf-8") as file:
        file.write(f"\n[networks.{name}]\n{entry}\n{more}\n")


def test_only_declared_repeats_are_pooled(study):
    add_student(study, "temperature-2", 'checkpoints = "student"\ntraining_seed = 1')
    add_student(study, "temperature-4", 'checkpoints = "baseline"\ntraining_seed = 2')
    measured(study)
    findings = kdviz.open_study(study).findings()
    assert not findings["methods"] and any("not pooled" in note for note in findings["notes"])
    edit(study / "study.toml", "training_seed", 'training_method = "soft"\ntraining_seed')
    assert not any("not pooled" in note for note in kdviz.open_study(study).findings()["notes"])
    assert methods(read_manifest(study)) == {"soft": ["temperature-2", "temperature-4"]}


def test_the_released_trainers_students_are_still_repeats(study):
    add_student(study, "soft-seed4", 'checkpoints = "weights/soft-seed4"\ntraining_seed = 4')
    edit(
        study / "study.toml",
        "seed = 4",
        'seed = 4\nteacher = "teacher"\nbaseline = "baseline-seed4"',
    )
    edit(study / "study.toml", "networks.baseline", "networks.baseline-seed4")
    assert training_method(read_manifest(study), "soft-seed4") == "soft"


def test_a_short_run_cuts_only_its_own_comparison(study):
    before = measured(study) and kdviz.open_study(study).findings()
    add_student(study, "short", 'checkpoints = "student"\nepochs = [0, 1]')
    after, opened = kdviz.open_study(study).findings(), Study(study)
    assert after["networks"][:3] == before["networks"] and after["pairs"][:3] == before["pairs"]
    assert [row["epochs"] for row in after["pairs"][4:]] == [[0, 1], [0, 1]]
    assert "short and baseline are compared on the epochs that they share: 0, 1." in after["notes"]
    layers = [(opened.network(name), "feature") for name in ("student", "short")]
    whole, short = histories_of(
        opened, opened.scope().maps, layers, opened.scope().photos.named["one"], 0.2
    )
    assert (whole.epochs, short.epochs) == ([0, 1, 2], [0, 1, 1])
    assert whole.n_fg.tolist() == kdviz.open_study(study).curves("student").n_fg[0].tolist()


@pytest.mark.parametrize("home", ["", "src/"])
def test_two_factories_do_not_share_a_module(tmp_path, monkeypatch, home):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = f"import sys, pathlib; sys.path.append(str(pathlib.Path(__file__).parent / {home!r}))"
    entries = '[images]\nfolder = "photos"\n'
    for name, width in (("first", 48), ("second", 20)):
        save(FACTORY.replace("48", str(width)), tmp_path / name / f"{home}model.py")
        factory = save(f"{path}\nfrom model import make", tmp_path / name / "net.py")
        assert build(ModelName.parse(f"{factory}:make")).feature.out_features == width
        entries += (
            f'[networks.{name}]\nmodel = "{name}/net.py:make"\nlayers = ["feature"]\nsize = 32\n'
        )
    if not home:  # the two factory files have the same text, and must not share their maps either
        save(entries, tmp_path / "study.toml")
        make_photos(tmp_path / "photos", ["one"])
        assert "Measured 2 maps" in measured(tmp_path).out
