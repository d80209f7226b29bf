"""A study stores facts of one network on one photo, and compares them when it is read."""

import lzma
import os
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import torch
from colours import make_colours
from making import (
    FACTORY,
    edit,
    kdviz_command,
    left_half,
    make_photos,
    make_study,
    measured,
    picture,
    save,
    tiny,
)

import kdviz
from kdviz import similarity
from kdviz.data.editing import toggled
from kdviz.errors import KdvizError
from kdviz.findings.likeness import likeness_of
from kdviz.measure import models, outputs, planning
from kdviz.study import altered
from kdviz.study.results import ResultBatch, output_source
from kdviz.study.study import Study

CLASSES = ("ant", "bee", "cow")


@pytest.fixture
def folder(tmp_path):
    """Three tiny networks, and twelve photos in three classes."""
    shutil.rmtree(make_study(tmp_path / "study") / "photos")
    for n in range(12):
        save(picture(seed=n), tmp_path / "study" / "photos" / CLASSES[n % 3] / f"{n}.png")
        save(left_half(), tmp_path / "study" / "photos" / CLASSES[n % 3] / f"{n}_mask.png")
    return tmp_path / "study"


def measure(folder, *flags, code=0):
    ran = kdviz_command("measure", folder, "--allow-code", *(flags or ["--no-maps"]))
    assert ran.code == code, ran.err
    return ran


def student(folder):
    return kdviz.open_study(folder).findings()["likeness"][0]


def test_any_two_networks_compare_as_their_own_outputs_do(folder):
    measure(folder)
    study = Study(folder)
    scope, one, other = study.scope(), study.network("student"), study.network("baseline")
    found = likeness_of(study, scope, scope.all_photos, one, one.measured[-1:], other).values
    images = np.stack([one.spec.input.for_outputs(photo.whole()) for photo in scope.all_photos])
    with torch.no_grad():
        ours, theirs = (tiny(seed).eval()[:-1](torch.from_numpy(images)) for seed in (2, 4))
        p, q = (tiny(s).head(x).log_softmax(1) for s, x in ((4, theirs), (2, ours)))
    assert found["kl"][:, 0] == pytest.approx(
        (p.exp() * (p - q)).sum(1).numpy(), rel=0.02, abs=1e-4
    )
    x, y = similarity.gram(ours.numpy()), similarity.gram(theirs.numpy())
    cka = similarity.cka(*(similarity.hsic(*pair) for pair in ((x, y), (x, x), (y, y)))).mean()
    assert found["cka"].mean() == pytest.approx(cka, abs=2e-3)


@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_features_of_any_size_survive_float16(folder, size):
    study, batch = Study(folder), ResultBatch()
    network, photos = study.network("teacher"), study.scope().photos.listed
    values = size * np.random.default_rng(0).uniform(1, 9, (12, 5)).astype(np.float32)
    source = output_source(network, network.measured[0], "feature")
    batch.add_vectors(source, [photo.whole_key for photo in photos], values)
    study.results.put(batch)
    stored = study.results.features(network, network.measured[0], "feature", photos[::-1])
    assert stored.take(np.arange(12)) == pytest.approx(values[::-1], rel=1e-3)


def test_a_photo_that_is_added_or_removed_costs_that_photo(folder):
    measure(folder)
    save(picture(seed=50), folder / "photos" / "ant" / "new.png")
    tasks = list(planning.pending_outputs(study := Study(folder), study.scope()))
    assert [[photo.name for photo in task.photos] for task in tasks] == 7 * [["ant/new"]]
    measure(folder)
    shutil.rmtree(folder / "photos" / "cow")
    study = Study(folder)
    assert not list(planning.pending_outputs(study, study.scope()))
    kept = student(folder)
    (folder / "results.sqlite").unlink()
    measure(folder)
    assert kept["photos"] == 9 and kept["cka"] == pytest.approx(student(folder)["cka"], abs=1e-3)


@pytest.mark.parametrize("table", ["predictions", "vectors"])
def test_what_is_missing_is_found_from_the_results(folder, table):
    measure(folder)
    before = student(folder)
    with closing(sqlite3.connect(folder / "results.sqlite")) as database, database:
        database.execute(f"DELETE FROM {table} WHERE rowid % 2")
    assert student(folder) != before
    measure(folder)
    assert student(folder) == pytest.approx(before, abs=1e-4)


def test_each_checkpoint_is_loaded_once_and_each_photo_decoded_once(folder, monkeypatch):
    measure(folder)  # which also checks the factory
    for n in range(5):
        save(picture(seed=50 + n), folder / "photos" / "ant" / f"new{n}.png")
    loads, reads, load, read = [], [], models.load_network, outputs.read_whole
    monkeypatch.setattr(planning, "OUTPUTS_PER_TASK", 2)
    monkeypatch.setattr(planning, "factory_checks", lambda _: [])
    monkeypatch.setattr(models, "load_network", lambda *a: loads.append(a[1].path) or load(*a))
    monkeypatch.setattr(outputs, "read_whole", lambda p: reads.append(p.name) or read(p))
    measure(folder)
    assert len(loads) == len(set(loads)) == 6  # of seven, two have the same weights
    assert len(reads) == 5


@pytest.mark.parametrize(("flags", "held"), [(["--no-alterations"], 0), ([], 4)])
def test_without_epochs_only_photos_that_are_altered_are_held(tmp_path, monkeypatch, flags, held):
    folder, reads, read = make_colours(tmp_path), [], outputs.read_whole
    monkeypatch.setattr(altered, "ALTERED_PHOTOS", 4)
    monkeypatch.setattr(outputs, "read_whole", lambda p: reads.append(p.name) or read(p))
    edit(folder / "study.toml", "size = 32", "size = 16")
    measure(folder, "--no-maps", *flags)
    assert sorted(Counter(reads).values()) == [1] * held + [2] * (30 - held)  # of two networks


def test_earlier_checkpoints_keep_vectors_of_a_sample(folder, monkeypatch):
    monkeypatch.setattr(planning, "EARLIER_PHOTOS", 5)
    measure(folder)
    study = Study(folder)
    network, photos = study.network("student"), study.scope().photos.listed
    stored = [study.results.log_probabilities(network, c, photos) for c in network.measured]
    assert [one.known.sum() for one in stored] == [5, 5, 12]
    assert kdviz.open_study(folder).predictions("student").output.min() >= 0


def test_a_study_keeps_its_numbers_when_its_photos_are_gone(folder, tmp_path):
    edit(folder / "study.toml", 'folder = "photos"', 'folder = "photos"\nlimit = 2')
    measure(folder, "--maps")
    study = Study(folder)
    study.foregrounds.edit(study.scope().photos.listed[0], ~left_half())
    before = kdviz.open_study(folder).findings()
    shutil.rmtree(folder / "photos")
    sent = kdviz.open_study(shutil.move(folder, tmp_path / "elsewhere" / "study"))
    after = sent.findings()
    assert {**after, "notes": 0} == {**before, "notes": 0} and after["likeness"][0]["photos"] == 12
    assert any("have no pictures" in note for note in after["notes"])
    with pytest.raises(kdviz.KdvizError, match="is not here"):
        sent.picture(sent.photos[0])
    assert "Measured 0 maps" in measure(tmp_path / "elsewhere" / "study", "--maps").out
    for command in ("report", "site"):
        ran = kdviz_command(command, tmp_path / "elsewhere" / "study", "--out", tmp_path / "a.html")
        assert ran.code == 0, ran.err


def test_a_folder_that_was_never_there_is_an_error(folder):
    measure(folder)
    edit(folder / "study.toml", 'folder = "photos"', 'folder = "fotos"')
    assert "There is no folder of images" in kdviz_command("report", folder).err


def test_copies_count_once_and_a_copy_in_another_class_counts_in_none(folder):
    shutil.copy(folder / "photos/ant/0.png", folder / "photos/ant/0 copy.png")
    shutil.copy(folder / "photos/bee/1.png", folder / "photos/cow/1.png")
    said = measure(folder).err
    assert "ant/0 copy" in said and "bee/1 = cow/1" in said
    assert len(kdviz.open_study(folder).photos) == 12 and student(folder)["photos"] == 11


def test_maps_and_masks_lie_on_the_view_and_an_edit_follows_it(folder):
    study = Study(folder)
    study.foregrounds.edit(study.scope().photos.listed[0], ~left_half())
    edit(
        folder / "study.toml", 'checkpoints = "teacher.pt"', 'checkpoints = "teacher.pt"\nfit = 0.5'
    )
    study = Study(folder)
    edited, plain = study.scope().photos.listed[:2]
    assert plain.picture().size == (24, 24) and plain.whole().size == (64, 48)
    assert study.foregrounds.cells(plain).sum(axis=0).tolist() == 8 * [16] + 8 * [0]
    assert (study.foregrounds.cells(edited) == ~study.foregrounds.cells(plain)).all()
    wanted = study.foregrounds.cells(plain).copy()
    wanted[3, 11] = True
    study.foregrounds.edit(plain, toggled(study.foregrounds.mask(plain), 3, 11))
    assert (Study(folder).foregrounds.cells(plain) == wanted).all()


def test_a_checkpoint_with_outputs_alone_still_counts_when_it_is_deleted(folder):
    measure(folder)
    before = student(folder)
    (folder / "student" / "epoch_2.pt").unlink()
    assert kdviz.open_study(folder).epochs("student") == [0, 1, 2] and student(folder) == before


def test_a_diverged_checkpoint_that_is_deleted_stops_failing(folder):
    state = {name: tensor * np.nan for name, tensor in tiny().state_dict().items()}
    save(state, folder / "student" / "epoch_3.pt")
    assert "not finite" in measure(folder, code=1).err
    (folder / "student" / "epoch_3.pt").unlink()
    measure(folder)
    assert Study(folder).network("student").judged().kind == "gone"


def test_outputs_that_are_not_finite_are_named_and_not_scored(folder):
    (network := tiny(9)).bn.running_var[:] = np.nan
    save(network.state_dict(), folder / "teacher.pt")
    measure(folder)
    findings = kdviz.open_study(folder).findings()
    assert [findings["likeness"][0][name] for name in ("teacher_accuracy", "kl")] == [None, None]
    assert any("teacher are not finite on 12 photos" in note for note in findings["notes"])


def test_a_factory_is_checked_by_its_outputs(folder, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    save(FACTORY, folder / "body.py")
    save("import body\ndef make(): return body.make()\n", folder / "net.py")
    measure(folder)
    before = student(folder)
    save(f"{FACTORY}\n# a comment", folder / "body.py")
    assert student(folder)["photos"] == 0  # until it is checked
    assert "Outputs" in measure(folder).err and student(folder) == before
    second = int((folder / "body.py").stat().st_mtime)
    edit(folder / "body.py", "nn.ReLU()", "nn.Tanh()")
    os.utime(folder / "body.py", (second + 0.999,) * 2)  # the same size, in the same second
    measure(folder)
    assert student(folder)["photos"] == 12 and student(folder)["cka"] != before["cka"]


def test_a_factory_that_loads_other_weights_itself_has_changed(folder):
    loading = "def loaded():\n    (n := make()).load_state_dict(torch.load(WEIGHTS))\n    return n"
    save(
        f"import torch\nWEIGHTS = {str(folder / 'teacher.pt')!r}\n{FACTORY}\n{loading}",
        folder / "own.py",
    )
    edit(
        folder / "study.toml",
        'model = "net.py:make"\ncheckpoints = "teacher.pt"',
        'model = "own.py:loaded"',
    )
    measure(folder)
    assert student(folder)["kl"] > 1e-3
    save(tiny(2).state_dict(), folder / "teacher.pt")  # the student's own last weights
    measure(folder)
    assert student(folder)["kl"] == pytest.approx(0, abs=1e-6)


def test_a_file_of_format_1_is_migrated_only_when_vectors_are_stored(folder):
    def version():
        with closing(sqlite3.connect(folder / "results.sqlite")) as database:
            return database.execute("PRAGMA user_version").fetchone()[0]

    measure(folder)
    before = student(folder)
    with closing(sqlite3.connect(folder / "results.sqlite")) as database:
        database.executescript("DROP TABLE vectors; DELETE FROM files; PRAGMA user_version = 1")
    assert student(folder)["accuracy"] == before["accuracy"] and version() == 1
    measure(folder)
    assert student(folder) == before and version() == 2


def test_an_edited_mask_is_said_to_be_so(folder):
    study = Study(folder)
    study.foregrounds.edit(study.scope().photos.listed[0], ~left_half())
    assert "1 of these 12 photos is edited" in " ".join(
        kdviz.open_study(folder).findings()["notes"]
    )


def test_packed_results_lie_below_new_ones_and_are_never_written(folder):
    measured(folder)
    before = kdviz.open_study(folder).maps("student")
    packed = folder / "results.sqlite.xz"
    packed.write_bytes(content := lzma.compress((folder / "results.sqlite").read_bytes()))
    (folder / "results.sqlite").unlink()
    assert np.array_equal(kdviz.open_study(folder).maps("student"), before)
    save(picture(seed=77), folder / "photos" / "new.png")
    assert "Measured 6 maps" in measured(folder).out and packed.read_bytes() == content
    packed.write_bytes(content[:-100])
    with pytest.raises(KdvizError, match=r"results\.sqlite\.xz.*Restore"):
        kdviz.open_study(folder).maps("student")


def test_a_folder_for_outputs_alone_gets_no_maps_and_counts_when_it_is_gone(study):
    make_photos(study / "more", ("three", "four", "five"), first_seed=5)
    edit(study / "study.toml", "[images]\n", '[images]\noutputs_only = ["more"]\n')
    assert "has 14 of 14" in measured(study).out
    shutil.rmtree(study / "more")
    results, scope = kdviz.open_study(study), Study(study).scope()
    assert results.photos == ["one", "two"] == [photo.name for photo in scope.all_photos.shown]
    assert (results.predictions("student").output >= 0).sum(axis=0).tolist() == [5, 5, 5]
