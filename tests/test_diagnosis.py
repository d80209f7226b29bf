"""Diagnosis: each check on outputs that are made for it, and then through the commands."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import torch
from colours import CLASSES, RIGHT, add_network, make_colours, outputs
from making import edit, kdviz_command, left_half, picture, save
from scipy.special import log_softmax

import kdviz
from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import Readings
from kdviz.findings.diagnosis.checks import diagnose
from kdviz.study.altered import altered_photos
from kdviz.study.results import ResultBatch, output_source
from kdviz.study.study import Study

EACH = 100  # photos of a class, held out and in training


@pytest.fixture(scope="module")
def unmeasured(tmp_path_factory):
    folder = make_colours(tmp_path_factory.mktemp("diagnosis") / "study")
    shutil.rmtree(folder / "photos")
    for number in range(3 * EACH):
        label = CLASSES[number % 3]
        save(picture(4, 4, number), folder / "photos" / label / f"{number}.png")
        save(left_half(4, 4), folder / "photos" / label / f"{number}_mask.png")
        save(picture(4, 4, 1000 + number), folder / "seen" / label / f"{number}.png")
    edit(folder / "study.toml", "limit = 3", "limit = 3\ntraining = 'seen'")
    add_network(folder, "baseline", 4 * RIGHT)
    study = Study(folder)
    photos = study.scope().all_photos
    sets = {
        one.name: [*own.values()]
        for one, own in altered_photos(study, photos).by_alteration.items()
    }
    return study, {"plain": photos.listed, "training": study.index.list_training(), **sets}


def answers(wrong, sure=0.9, to=lambda truth: (truth + 1) % 3):
    """A network that errs on this share of each class, or on a share for each, and is so sure."""

    def logs(photos):
        truth = np.array([CLASSES.index(photo.label) for photo in photos])
        lots = np.array([int(photo.path.stem) // 3 for photo in photos]) / EACH
        said = np.where(lots < np.broadcast_to(wrong, 3)[truth], to(truth), truth)
        return log_softmax(np.log(np.where(np.eye(3)[said], sure, (1 - sure) / 2)), axis=1)

    return logs


def scattered(truth):
    return (truth + 1 + np.arange(len(truth)) % 2) % 3


def findings(unmeasured, against="teacher", **designs):
    """`designs` go by network, or by network and set of photos. The rest is as in a sound study."""
    study, sets = unmeasured
    usual = {"teacher": answers(0.1), "student": answers(0.1), "baseline": answers(0.3, 0.7)}
    batch = ResultBatch()
    for name, network in study.networks.items():
        for which, photos in sets.items():
            design = designs.get(f"{name}_{which.split()[0]}") or designs.get(name) or usual[name]
            logs, images = design(photos).astype("f4"), [photo.whole_key for photo in photos]
            batch.add_predictions(network, network.measured[-1], images, logs)
            if which in ("plain", "training"):
                batch.add_vectors(output_source(network, network.measured[-1]), images, logs)
    study.results.put(batch)
    pair = study.network("student"), study.network(against)
    found = diagnose(Readings(study, study.scope()), *pair).findings
    return [(one.kind, one.subject) for one in found]


WEAK = {"baseline": answers(0.7, 0.4)}  # so that a poor student still gains by distillation
PLANTED = {
    "nothing": ({}, []),
    "never": ({"student": answers([0, 0, 1], 0.7)} | WEAK, [("class-never-predicted", "red")]),
    "seldom": (
        {"student": answers([0.1, 0, 0.7], 0.7)} | WEAK,
        [("class-seldom-predicted", "red")],
    ),
    "scattered": (
        {"student": answers([0.1, 0.1, 0.5], 0.7, scattered)} | WEAK,
        [("class-seldom-predicted", "red")],
    ),
    "confused": (
        {"student": answers([0.5, 0.5, 0], 0.7, lambda truth: 1 - truth.clip(0, 1))},
        [("classes-confused", "green, blue")],
    ),
    "too often": (
        {"student": answers([0, 0.4, 0.4], 0.7, np.zeros_like)},
        [("class-too-often-predicted", "blue")],
    ),
    "gains": (
        {
            "student": answers(0.2, 0.8),
            "student_blur": answers(0.1),
            "student_training": answers(0.1),
        },
        [("trained-on-other-photos", "blur")],
    ),
    "spared": (
        {"student": answers(0.15), "teacher_grey": answers(0.4)},
        [("trained-on-other-photos", "grey")],
    ),
    "gains where the teacher suffers": (
        {
            "student": answers(0.3, 0.7),
            "student_grey": answers(0.1),
            "teacher_grey": answers(0.2),
        },
        [("trained-on-other-photos", "grey")],
    ),
    "robust at no price": ({"teacher_grey": answers(0.4)}, []),
    "fragile": ({"student_dark": answers(0.4)}, [("fragile", "dark")]),
    "both fragile": ({"student_dark": answers(0.4), "teacher_dark": answers(0.4)}, []),
    "background": (
        {"student_background": answers(0.4)},
        [("goes-by-background", "background swapped")],
    ),
    "no closer": (
        {"student": answers(0.06, 0.6), "baseline": answers(0.06, 0.6)},
        [("teacher-no-better", None), ("distillation-added-nothing", None)],
    ),
    "one-hot": ({"teacher_training": answers(0.1, 0.999)}, [("targets-one-hot", None)]),
    "cannot fit": ({"student": answers(0.28, 0.7)} | WEAK, [("cannot-fit-teacher", None)]),
    "few photos": (
        {"student": answers(0.25, 0.75), "student_training": answers(0.1)} | WEAK,
        [("needs-more-photos", None)],
    ),
    "overconfident": (
        {
            "student": answers(0.3, 0.99),
            "teacher": answers(0.3, 0.7),
            "baseline": answers(0.9, 0.9),
        },
        [("overconfident", None)],
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_comes_first_and_a_sound_student_has_none(unmeasured, name):
    designs, wanted = PLANTED[name]
    assert findings(unmeasured, **designs)[: len(wanted) or None] == wanted


def test_to_have_wrong_already_what_the_teacher_loses_is_not_to_be_spared(unmeasured):
    found = findings(unmeasured, student=answers(0.3, 0.7), teacher_grey=answers(0.3))
    assert ("trained-on-other-photos", "grey") not in found


def test_against_another_network_nothing_is_said_of_distillation(unmeasured):
    same = {"student": answers(0.3, 0.7), "baseline": answers(0.3, 0.7)}
    assert ("distillation-added-nothing", None) in findings(unmeasured, **same)
    assert findings(unmeasured, "baseline", **same) == []


def test_an_effect_of_just_the_size_is_rarely_shown_and_one_at_its_reach_mostly():
    random = np.random.default_rng(0)

    def tests(effect):
        for _ in range(400):
            lots = random.random(300)
            more, fewer = lots < 0.05 + effect, lots > 0.95
            yield effects.paired(more, fewer, 0.1, 1), effects.mean(1.0 * more - fewer, 0.1, 1)

    for kind, at_size in enumerate(zip(*tests(0.1), strict=True)):
        assert np.mean([one.is_shown for one in at_size]) <= 2 * effects.LEVEL
        at_reach = [both[kind].is_shown for both in tests(effects.usual_reach(at_size))]
        assert 0.65 < np.mean(at_reach) < 0.92
    more, fewer = np.arange(100) < 24, np.zeros(100, bool)
    assert effects.paired(more, fewer, 0.1, 1).is_shown
    assert not effects.paired(more, fewer, 0.1, 1000).is_shown


def test_the_report_and_the_sheet_name_the_fault_and_outlive_the_checkpoint(tmp_path):
    folder = make_colours(tmp_path / "study")
    (folder / "photos" / "red").rename(folder / "photos" / "<i>red")
    edit(folder / "study.toml", "'red'", "'<i>red'")
    for seed in range(5):
        save(picture(seed=seed), folder / "seen" / "blue" / f"{seed}.png")
    edit(folder / "study.toml", "limit = 3", "limit = 3\ntraining = 'seen'")
    outputs(folder)
    report = json.loads(kdviz_command("report", folder, "--json").out)
    first = report["diagnosis"][0]
    assert (first["network"], first["finding"]) == ("student", "class-never-predicted")
    assert first["subject"] == "<i>red" and "“green”" in first["evidence"] and first["remedy"]
    assert [row["photos"] for row in report["accuracies"]] == [30, 30]
    assert len(Study(folder).index.training()) == 5

    pair = "--candidate", "student", "--reference", "teacher"
    assert kdviz_command("gate", folder, *pair, "--out", tmp_path / "v.pdf").code == 1
    assert kdviz_command("gate", folder, *pair, "--out", tmp_path / "v.html").code == 3
    sheet = (tmp_path / "v.html").read_text("utf-8")
    assert "student never says “&lt;i&gt;red”" in sheet and "<i>red" not in sheet
    assert hashlib.sha256((folder / "student.pt").read_bytes()).hexdigest() in sheet
    assert sheet.count("<img") == 6 and str(tmp_path) not in sheet

    (folder / "student.pt").unlink()
    text = kdviz_command("report", folder).out
    assert "Gate: no verdict" in text and "never says" in text and str(tmp_path) not in text


def test_a_network_that_wants_another_input_is_told_so_and_the_remedy_works(tmp_path):
    folder = make_colours(tmp_path / "study")
    add_network(folder, "other-bgr", 5 * torch.eye(3), channels="RGB")
    add_network(folder, "student-scaled", 5 * RIGHT, mean=[0.9, 0, 0])

    def first_findings():
        outputs(folder)
        rows = kdviz.open_study(folder).findings()["diagnosis"]
        return {row["network"]: row for row in reversed(rows)}

    found = first_findings()
    assert found["student"]["finding"] == "class-never-predicted"
    assert found["student-scaled"]["finding"] == "trained-on-other-input"
    assert found["other-bgr"]["subject"] == "BGR"
    assert 'channels = "BGR"' in found["other-bgr"]["remedy"]
    edit(folder / "study.toml", "channels = 'RGB'", 'channels = "BGR"')
    assert "other-bgr" not in first_findings()


def test_a_training_split_is_used_only_once_it_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(make_colours(tmp_path / "made"))
    shutil.move("photos", "data/val")
    for seed, label in enumerate(CLASSES):
        save(picture(seed=seed), tmp_path / "made" / "data" / "train" / label / "0.png")
    given = "--student student.pt --model net.py:Colours --images data --size 20 --fit squeeze"
    given += " --mean 0,0,0 --std 1,1,1 --classes blue,green,red"
    assert "--training-split train" in kdviz_command("init", "a", *given.split()).out
    assert Study(tmp_path / "made" / "a").index.list_training() == []
    for name, flags in (("b", "--training-split train"), ("c", "--training-images data")):
        assert "a sample of 3," in kdviz_command("init", name, *f"{given} {flags}".split()).out
        listed = Study(tmp_path / "made" / name).index.list_training()
        assert {photo.path.parent.parent.name for photo in listed} == {"train"}
