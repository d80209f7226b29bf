"""Likeness to the teacher, methods over seeds, the gate and model-labelled foregrounds."""

import csv
import io
import shutil

import numpy as np
import pytest
import torch
from colours import CLASSES, RIGHT, add_network, make_colours, outputs
from making import (
    FACTORY,
    edit,
    kdviz_command,
    left_half,
    measured,
    picture,
    save,
    tiny,
)
from PIL import Image
from simulations import claim_rate

import kdviz
from kdviz import similarity
from kdviz.findings.intervals import crossed_interval, mean_interval, share_interval
from kdviz.findings.likeness import by_class, read_likeness
from kdviz.measure import planning, runner
from kdviz.study.manifest import read_manifest
from kdviz.study.pairing import by_seed
from kdviz.study.study import Study


def slow_hsic(x, y):
    """Equation 3 of Nguyen et al., ICLR 2021."""
    n = len(x)
    k, m = (z @ z.T * (1 - np.eye(n)) for z in (x, y))
    terms = np.trace(k @ m) + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 / (n - 2) * (k @ m).sum()
    return terms / (n * (n - 3))


def cka(x, y):
    k, m = similarity.gram(x), similarity.gram(y)
    return similarity.cka(similarity.hsic(k, m), similarity.hsic(k, k), similarity.hsic(m, m))


def test_hsic_is_the_published_estimator_and_its_jackknife():
    x, y = (np.random.default_rng(seed).normal(1, 1, (9, 3 + seed)) for seed in (0, 1))
    left_out = np.array([slow_hsic(np.delete(x, i, 0), np.delete(y, i, 0)) for i in range(9)])
    found = similarity.hsic(similarity.gram(x), similarity.gram(y))
    assert found.mean() == pytest.approx(slow_hsic(x, y))
    assert found == pytest.approx(9 * slow_hsic(x, y) - 8 * left_out)


def test_cka_is_one_for_a_rotation_and_zero_for_wide_noise():
    x, y = np.random.default_rng(0).normal(size=(2, 40, 500))
    assert cka(x, 3 * x @ np.linalg.qr(y.T @ y)[0] + 7).mean() == pytest.approx(1)
    assert abs(cka(x, y).mean()) < 0.1 and np.isnan(cka(x, 0 * y)).all()


def test_the_interval_of_cka_covers_the_true_value():
    """For y = x + noise of the same size, CKA is 1/2."""
    draws = np.random.default_rng(0).normal(size=(300, 2, 80, 4))
    spans = [mean_interval(cka(x, x + noise)) for x, noise in draws]
    assert 0.9 < np.mean([span.low < 0.5 < span.high for span in spans]) < 0.99


def test_kl_map_correlations_and_wilson_by_hand():
    teacher, student = np.log([[0.5, 0.5]]), np.log([[0.25, 0.75]])
    assert similarity.kl(teacher, student) == pytest.approx([0.5 * np.log(4 / 3)])
    maps = np.stack([left_half(16, 16), left_half(16, 16).T]) / 1.0
    same, others = similarity.map_correlations(maps * [[[2]], [[-1]]], maps)
    assert same == pytest.approx([1, -1]) and others == pytest.approx([0, 0])
    assert share_interval(np.arange(10.0).clip(max=2) // 2) == pytest.approx(
        (0.8, 0.490, 0.943), abs=1e-3
    )


def test_an_interval_over_seeds_and_photos_is_students_where_only_one_varies():
    values = np.array([1.0, 2, 3])
    for table in (np.tile(values, (4, 1)), np.tile(values, (4, 1)).T):
        assert crossed_interval([table]) == pytest.approx(mean_interval(values))
    assert crossed_interval([np.array([[1, np.nan, 3], [4, 4, 4]])]).mean == 3


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(("by_seed", "by_photo"), [(1, 0), (0, 1), (0.25, 0.7)])
def test_equal_methods_are_told_apart_about_one_time_in_twenty(by_seed, by_photo, paired):
    assert 0.02 < claim_rate(3, by_seed, by_photo, paired, trials=800) < 0.085


@pytest.fixture
def colours(tmp_path):
    return make_colours(tmp_path)


def likeness(folder):
    return {row["network"]: row for row in kdviz.open_study(folder).findings()["likeness"]}


@pytest.mark.parametrize("block", [512, 12])
def test_outputs_cover_all_photos_with_the_values_known_on_paper(colours, monkeypatch, block):
    monkeypatch.setattr(planning, "OUTPUTS_PER_TASK", block)
    assert "Measured the outputs. The study has 0 of" in outputs(colours).out
    for file in colours.glob("*.pt"):
        file.unlink()
    row, results = likeness(colours)["student"], kdviz.open_study(colours)
    assert (len(results.photos), row["photos"], row["lost"], row["gained"]) == (3, 30, 10, 0)
    assert (row["accuracy"], row["agreement"]) == pytest.approx((19 / 30, 20 / 30))
    assert (row["teacher_mistakes"], row["shared_mistakes"], row["map_likeness"]) == (1, 1, None)
    assert row["cka"] == pytest.approx(1) and row["lost_low"] < 10 < row["lost_high"]
    files = sorted(colours.glob("photos/*/*.png"))
    x = torch.tensor([Image.open(file).getpixel((0, 0)) for file in files]) / 255
    teacher, student = 5 * x.flip(1), 5 * torch.stack([x[:, 2], x[:, 0] + x[:, 1], 0 * x[:, 0]], 1)
    kl = (teacher.softmax(1) * (teacher.log_softmax(1) - student.log_softmax(1))).sum(1).mean()
    assert row["kl"] == pytest.approx(float(kl), rel=2e-3)
    assert results.findings()["networks"][0]["accuracy"] == pytest.approx(29 / 30)
    (one,) = read_likeness(study := Study(colours), study.scope())
    assert [(c.label, c.lost, c.inherited) for c in by_class(one)][:2] == [
        ("red", 10, 0),
        ("blue", 0, 1),
    ]
    assert one.layer_cka.values[0, 0] == pytest.approx(1)


def test_predictions_are_in_the_api_the_csv_and_the_npz(colours):
    outputs(colours)
    found = kdviz.open_study(colours).predictions("student")
    assert found.classes == CLASSES and found.output[:, 0].tolist() == [1] + [0] * 9 + [1] * 20
    for kind in ("csv", "npz"):
        kdviz_command("report", colours, "--out", colours / f"r.{kind}")
    rows = csv.DictReader(io.StringIO((colours / "r.csv").read_text("utf-8-sig")))
    last = [row for row in rows if row["table"] == "predictions"][-1]
    assert [last[k] for k in ("network", "photo", "prediction", "right")] == [
        "student",
        "red/9",
        "green",
        "False",
    ]
    assert np.array_equal(np.load(colours / "r.npz")["prediction"][1], found.output[:, 0])


def test_classes_in_another_order_are_matched_and_other_classes_are_named(colours):
    add_network(colours, "student-turned", 5 * RIGHT.roll(1, 0), classes=["red", "blue", "green"])
    add_network(colours, "student-few", 5 * RIGHT[:2], classes=["blue", "green"])
    outputs(colours)
    turned, few = (likeness(colours)[f"student-{name}"] for name in ("turned", "few"))
    assert turned["agreement"] == 1 and turned["kl"] == pytest.approx(0, abs=1e-6)
    assert (few["agreement"], few["kl"], few["accuracy"]) == (None, None, 19 / 30) and few[
        "cka"
    ] > 0.99
    notes = " ".join(kdviz.open_study(colours).findings()["notes"])
    assert (
        "student-few and teacher have different classes" in notes and "no output for red" in notes
    )


def test_a_new_photo_is_taken_up_and_a_broken_one_is_a_warning(colours):
    outputs(colours)
    save(Image.new("RGB", (20, 20), "red"), colours / "photos" / "red" / "new.png")
    save("no picture", colours / "photos" / "red" / "broken.png")
    assert (
        "measure --no-maps"
        in kdviz_command("gate", colours, "--candidate", "student", "--reference", "teacher").err
    )
    assert "broken.png" in outputs(colours).err and likeness(colours)["student"]["lost"] == 11
    study = Study(colours)
    assert not planning.can_measure_outputs(study, study.scope())


def test_without_its_teachers_checkpoint_a_student_still_gets_its_accuracy(colours):
    Study(colours)  # which remembers the file
    (colours / "teacher.pt").unlink()
    assert "Warning: outputs" not in outputs(colours).err
    row = likeness(colours)["student"]
    assert row["accuracy"] == pytest.approx(19 / 30) and row["kl"] is row["agreement"] is None


def test_two_methods_are_compared_over_seeds_and_photos(colours):
    wrong = torch.tensor([[0.0, 0, 1], [1, 1, 0], [0, 0, 0]])
    for seed in range(3):
        for method, weight in (("good", RIGHT), ("bad", wrong)):
            more = {"training_method": method, "training_seed": seed}
            add_network(colours, f"student-{method}{seed}", (4 + seed / 10) * weight, **more)
    outputs(colours)
    rows = {row["metric"]: row for row in kdviz.open_study(colours).findings()["methods"]}
    assert (rows["accuracy"]["method"], rows["accuracy"]["against"]) == ("good", "bad")
    assert rows["accuracy"]["difference"] == pytest.approx(1 / 3) and rows["accuracy"]["seeds"] == 3
    verdicts = [rows[metric]["verdict"] for metric in ("accuracy", "kl", "cka", "n_fg")]
    assert verdicts == ["higher", "lower", "not settled", "no data"]
    assert by_seed(read_manifest(colours))["1"] == [
        "teacher",
        "student",
        "student-good1",
        "student-bad1",
    ]


def test_two_accuracies_never_differ_by_more_than_everything(colours):
    never = RIGHT.roll(1, dims=0)
    for method, weights in (("a", (RIGHT, never)), ("b", (never, RIGHT))):
        for seed, weight in enumerate(weights):
            more = {"training_method": method, "training_seed": seed}
            add_network(colours, f"student-{method}{seed}", 4 * weight, **more)
    outputs(colours)
    rows = {row["metric"]: row for row in kdviz.open_study(colours).findings()["methods"]}
    assert [rows["accuracy"][key] for key in ("difference", "low", "high")] == [0, -1, 1]


def test_map_likeness_is_one_for_a_copy_of_the_teacher(study):
    shutil.copy(study / "teacher.pt", study / "student" / "epoch_2.pt")
    edit(study / "study.toml", "format = 1", "format = 1\ngrain = 0.5")
    measured(study)
    rows = likeness(study)
    assert (
        rows["student"]["map_likeness"] == pytest.approx(1) and rows["student"]["map_photos"] == 2
    )
    assert rows["baseline"]["teacher"] == "teacher" and rows["baseline"]["map_likeness"] < 0.9


def test_the_recorder_saves_a_frozen_teacher_once(tmp_path):
    model, teacher = f"{save(FACTORY, tmp_path / 'net.py')}:make", tiny()
    for _ in range(2):
        with kdviz.Recorder(
            tmp_path / "s", "teacher", teacher, architecture=model, size=32, preset="imagenet"
        ) as recorder:
            for _ in range(3):
                recorder.end_epoch(0.9)
    assert len(list(tmp_path.glob("s/weights/teacher/*"))) == 1
    assert kdviz.open_study(tmp_path / "s").findings()["networks"][0]["accuracy"] == 0.9
    with kdviz.Recorder(
        tmp_path / "s", "teacher", teacher, architecture=model, size=32, preset="imagenet"
    ) as recorder:
        teacher.head.bias.data += 1
        recorder.end_epoch()
    assert len(list(tmp_path.glob("s/weights/teacher/*"))) == 2


def test_model_labelled_foregrounds_say_so_and_replace_nothing(study, monkeypatch):
    monkeypatch.setattr(runner.ModelRunner, "foreground", lambda *_: ~left_half())
    save(picture(seed=5), study / "photos" / "bare.png")
    flags = ["--student", study / "teacher.pt", "--model", f"{study / 'net.py'}:make", "--size", 32]
    flags += ["--preset", "imagenet", "--fit", "squeeze"]
    folder = study / "auto"
    ran = kdviz_command(
        "init", folder, *flags, "--images", study / "photos", "--foreground", "auto"
    )
    assert "Model-labelled foregrounds: 1" in ran.out
    results = kdviz.open_study(folder)
    assert results.foreground("bare")[0, 15] and results.foreground("one")[0, 0]
    for kind in ("txt", "html"):
        kdviz_command("report", folder, "--out", file := folder / f"r.{kind}")
        assert "1 of these 3 photos is model-labelled" in file.read_text("utf-8")

    opened = Study(folder)
    opened.foregrounds.edit(opened.scope().photos.named["bare"], left_half())
    assert results.foreground("bare")[0, 0] and opened.foregrounds.having(
        "edited", opened.scope().photos.listed
    ) == {"bare"}
    opened.foregrounds.edit(opened.scope().photos.named["bare"], None)
    save(left_half(), study / "photos" / "bare_mask.png")
    assert kdviz.open_study(folder).foreground("bare")[0, 0]
