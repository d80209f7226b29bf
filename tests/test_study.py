"""The study format and its store: what is kept, what is found again, and what never is."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch
from making import edit, kdviz_command, left_half, measured, picture, plan_of, save, tiny

import kdviz
from kdviz import KdvizError
from kdviz.entropy.result import SOLVER_VERSIONS
from kdviz.measure.planning import pending_maps
from kdviz.measure.tasks import MapTask
from kdviz.study import fingerprints, recent_studies
from kdviz.study.manifest import read_manifest, write_manifest
from kdviz.study.study import Study


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    from making import make_study

    measured(folder := make_study(tmp_path_factory.mktemp("measured") / "study"))
    return folder


@pytest.fixture
def full(original, tmp_path):
    """A measured study, copied to another place."""
    return shutil.copytree(original, tmp_path / "moved", copy_function=shutil.copy)


def missing(folder):
    study = Study(folder)
    wanted = [task for task in pending_maps(study, study.scope()) if isinstance(task, MapTask)]
    return {(e.network.name, e.checkpoint.epoch, p.name) for e in wanted for p in e.photos}


def test_a_moved_study_has_every_map_and_measures_none_again(full):
    assert "Measured 0 maps. The study has 14 of 14." in measured(full).out


def test_a_stored_map_is_the_one_that_entropy_map_gives(full):
    image = torch.from_numpy(Study(full).network("student").spec.input.for_maps(picture(seed=1)))
    results = kdviz.open_study(full)
    assert (results.photos, results.epochs("student")) == (["one", "two"], [0, 1, 2])
    direct = kdviz.entropy_map(tiny(1), image, "feature", grain=0).entropy
    assert results.maps("student")[1, 1] == pytest.approx(direct, abs=1e-5)


def test_the_report_follows_from_the_maps_and_weights(full):
    results = kdviz.open_study(full)
    maps, on_object = results.maps("student"), results.foreground("one")
    held = (maps[..., ~on_object].mean(-1)[..., None, None] - maps > 0.15) & on_object
    w = [torch.cat([p.flatten() for p in tiny(e)[:5].parameters()]).detach() for e in range(3)]
    distance = np.cumsum([0, (w[1] - w[0]).norm(), (w[2] - w[1]).norm()]) / float(w[0].norm())
    n_fg = held.sum(axis=(2, 3))
    at_peak = distance[n_fg.argmax(axis=1)]

    report = json.loads(kdviz_command("report", full, "--json", "--b", "0.15").out)
    teacher, student, baseline = report["networks"]
    assert student["n_fg"] == n_fg[:, -1].mean() > 0
    assert student["rho"] == pytest.approx((n_fg[:, -1] / held[:, 1:].any(1).sum((1, 2))).mean())
    assert student["rho"] < 1
    assert (student["d_mean"], student["d_std"]) == pytest.approx(
        (at_peak.mean(), at_peak.var()), abs=1e-5
    )
    assert results.curves("student").distance == pytest.approx(distance, rel=1e-5)
    assert student["exact_distance"] and teacher["rho"] is None and teacher["d_mean"] is None
    assert report["differences"][5]["difference"] == pytest.approx(student["rho"] - baseline["rho"])
    assert f"{student['n_fg']:.2f}" in kdviz_command("report", full, "--b", "0.15").out


def test_with_no_concept_photos_are_counted_and_left_out(full):
    student = kdviz.open_study(full).findings(b=5)["networks"][1]
    assert (student["n_fg"], student["ratio"], student["rho"]) == (0, None, None)
    assert (student["without_ratio"], student["without_rho"]) == (2, 2)


def test_photos_of_no_class_or_no_foreground_stay_out_of_the_means(full):
    save("file,label\none.png,ant\n", full / "photos/photos.csv")
    findings = kdviz.open_study(full).findings()
    assert findings["networks"][1]["photos"] == 1 and "no class" in findings["notes"][0]
    (full / "photos/one_mask.png").unlink()
    findings = kdviz.open_study(full).findings()
    assert findings["networks"][1]["n_fg"] is None
    assert np.isfinite(kdviz.open_study(full).maps("student")).all()


def test_everything_shows_with_checkpoints_and_factory_gone(full):
    before = kdviz.open_study(full).findings()
    for name in ("student", "baseline"):
        shutil.rmtree(full / name)
    (full / "teacher.pt").unlink()
    (full / "net.py").unlink()
    after = dict(kdviz.open_study(full).findings())
    assert all("checkpoint is not here" in row["reason"] for row in after.pop("trusted"))
    assert after == {name: table for name, table in before.items() if name != "trusted"}
    assert not missing(full)


def test_a_changed_checkpoint_never_shows_its_old_map(full):
    save(tiny(77).state_dict(), full / "student/epoch_1.pt")
    assert missing(full) == {("student", 1, "one"), ("student", 1, "two")}
    assert np.isnan(kdviz.open_study(full).curves("student").distance).all()


def test_a_shorter_run_in_the_same_folder_inherits_no_epoch(full):
    shutil.rmtree(full / "student")
    for epoch in range(2):
        save(tiny(50 + epoch).state_dict(), full / f"student/epoch_{epoch}.pt")
    for _ in range(2):
        assert kdviz.open_study(full).epochs("student") == [0, 1]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("net.py", "nn.ReLU", "nn.Tanh"),
        ("study.toml", "size = 32", "size = 33"),
        ("study.toml", "size = 32", "size = 32\nmean = [0, 0, 0]"),
        ("study.toml", "size = 32", "size = 32\nrelu = true"),
        ("study.toml", "size = 32", "size = 32\nentropy_weight = 7"),
        ("study.toml", '["feature"]', '["act"]'),
        ("study.toml", "format = 1", "seed = 1"),
        ("study.toml", "format = 1", 'method = "reference"'),
    ],
)
def test_all_that_a_map_is_made_from_identifies_it(full, file, old, new):
    edit(full / file, old, new)
    assert len(missing(full)) == 14


def test_names_b_and_masks_do_not(full):
    edit(full / "study.toml", "networks.student", 'networks."学生 *_[x]<b>"')
    edit(full / "study.toml", "format = 1", "b = 0.4")
    edit(full / "study.toml", "size = 32", "size = 32\nentropy_weight = 6")
    (full / "photos/one.png").rename(full / "photos/=é.png")
    save(~left_half(), full / "photos/two_mask.png")
    assert not missing(full)
    assert "学生 *_[x]<b>" in kdviz_command("report", full).out
    save(picture(seed=5), full / "photos/two.png")
    assert {photo for *_, photo in missing(full)} == {"two"}


def test_an_edited_foreground_is_saved_and_computes_nothing(full):
    study = Study(full)
    before = kdviz.open_study(full).foreground("one")
    study.foregrounds.edit(study.scope().photos.named["one"], ~left_half())
    assert np.array_equal(kdviz.open_study(full).foreground("one"), ~before)
    assert not missing(full)
    study.foregrounds.edit(study.scope().photos.named["one"], None)
    assert np.array_equal(kdviz.open_study(full).foreground("one"), before)


def test_edits_are_no_photos_where_the_study_lies_among_them(study):
    edit(study / "study.toml", '"photos"', '"."')
    opened = Study(study)
    opened.foregrounds.edit(opened.scope().photos.listed[0], left_half())
    assert Study(study).scope().photos.named.keys() == opened.scope().photos.named.keys()


def test_opening_again_reads_no_checkpoint(full, monkeypatch):
    kdviz.open_study(full).findings()
    monkeypatch.setattr(fingerprints, "file_digest", lambda path: pytest.fail(f"read {path}"))
    assert kdviz.open_study(full).findings()["networks"]


def test_sparse_checkpoints_give_a_lower_bound_on_shared_epochs(study):
    (study / "student/epoch_0.pt").unlink()
    measured(study)
    findings = kdviz.open_study(study).findings()
    assert not findings["networks"][1]["exact_distance"]
    notes = " ".join(findings["notes"])
    assert "lower bound" in notes and "first there is (epoch 1)" in notes and "they share" in notes


def test_old_maps_still_show_after_a_solver_upgrade_and_can_be_renewed(full, monkeypatch):
    for solver, version in SOLVER_VERSIONS.items():
        monkeypatch.setitem(SOLVER_VERSIONS, solver, version + 1)
    findings = kdviz.open_study(full).findings()
    assert findings["networks"][1]["photos"] == 2 and "--refresh" in findings["notes"][0]
    assert "Measured 0 maps" in measured(full).out
    assert kdviz_command("measure", full, "--allow-code", "--refresh").code == 0
    assert not plan_of(Study(full)).outdated


def test_a_factory_does_not_run_unasked(study):
    edit(study / "net.py", "def make", f"open({str(study / 'ran')!r}, 'w').close()\ndef make")
    assert kdviz_command("report", study).code == 0
    ran = kdviz_command("measure", study)
    assert ran.code == 1 and "--allow-code" in ran.err
    assert not (study / "ran").exists()
    measured(study)
    assert (study / "ran").exists()


def test_a_bad_photo_or_checkpoint_is_reported_and_the_rest_go_on(study):
    save("not a picture", study / "photos/bad.jpg")
    save("not weights", study / "teacher.pt")
    ran = kdviz_command("measure", study, "--allow-code")
    assert ran.code == 1 and ran.err.count("bad.jpg") == 1 and ran.err.count("teacher.pt") == 1
    assert "12 of 21" in ran.out


def test_a_read_only_study_is_never_written(study, monkeypatch):
    monkeypatch.setattr("kdviz.study.study.DEMOS", {"demo": study.resolve()})
    before = sorted(study.rglob("*"))
    measured(study)
    opened = Study(study)
    opened.foregrounds.edit(opened.scope().photos.named["one"], ~left_half())
    assert sorted(study.rglob("*")) == before
    assert not missing(study) and opened.foregrounds.having("edited", opened.scope().photos.listed)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "size = 32",
            'size = "big"',
            r"networks\.teacher\.size: input should be a valid integer.*'big'",
        ),
        (
            "size = 32",
            "sise = 32",
            r"networks\.teacher: there is no key 'sise'\. Did you mean 'size'",
        ),
        ('layers = ["feature"]', "", r"networks\.teacher\.layers: this key is missing"),
        ('role = "student"', 'role = "student"\nbaseline = "base"', r"networks\.student\.baseline"),
        ("size = 32", "size = 32\nmean = [1, 2]", r"networks\.teacher: mean and std"),
        ('"photos"', '"C:\\Users"', "line 6.*forward slashes"),
        ("format = 1", "format = 3", "Upgrade kdviz"),
    ],
)
def test_a_mistake_in_the_manifest_is_reported_with_its_key(study, old, new, words):
    edit(study / "study.toml", old, new)
    with pytest.raises(KdvizError, match=words):
        kdviz.open_study(study)


def test_a_manifest_as_windows_saves_it(study):
    clean, path = read_manifest(study), study / "study.toml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_manifest(study) == clean
    path.write_text(path.read_text("utf-8-sig"), "utf-16")
    with pytest.raises(KdvizError, match="UTF-8"):
        read_manifest(study)


def test_saving_keeps_the_users_comments(study):
    edit(study / "study.toml", "[networks.student]", "# the good run\n[networks.student]")
    old = read_manifest(study)
    networks = old.networks | {"student": old.networks["student"].changed(size=64, epochs=(0, 2))}
    networks |= {"a.b": old.networks["baseline"]}
    write_manifest(study, new := old.changed(title="Mine", networks=networks))
    assert read_manifest(study) == new.upgraded()
    assert "# the good run" in (study / "study.toml").read_text("utf-8")


def test_newer_results_are_refused_untouched(full):
    with closing(sqlite3.connect(full / "results.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    before = (full / "results.sqlite").read_bytes()
    with pytest.raises(KdvizError, match="Upgrade kdviz"):
        kdviz.open_study(full)
    assert (full / "results.sqlite").read_bytes() == before


@pytest.mark.parametrize(
    "program",
    [
        "import kdviz; kdviz.open_study(sys.argv[1]).findings()",
        "from kdviz.ui import batch_norm, findings, gallery; import kdviz.ui.learn.steps, "
        "kdviz.ui.study.form",
    ],
)
def test_showing_stored_results_does_not_import_pytorch(full, program):
    """import-linter cannot hold this: it also counts the imports inside functions."""
    check = f"import sys; {program}; print('torch' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", check, full], capture_output=True, text=True)
    assert ran.stdout.strip() == "False", ran.stderr


def test_the_menu_of_studies_follows_an_edit_of_a_title(tmp_path):
    for title in ("Before", "Afterwards"):
        (tmp_path / "study.toml").write_text(f'format = 2\ntitle = "{title}"')
        assert recent_studies.titles({"mine": tmp_path}) == {"mine": title}
    (tmp_path / "study.toml").unlink()
    assert recent_studies.titles({"mine": tmp_path}) == {"mine": "mine"}
