"""People measure while training runs, and trainers rotate their checkpoints."""

import errno
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import zlib
from contextlib import closing

import numpy as np
import pytest
from making import edit, kdviz_command, measured, picture, save, tiny

import kdviz
from kdviz import KdvizError
from kdviz.entropy.result import EntropyMap
from kdviz.files import limits
from kdviz.files.access import replacing
from kdviz.measure import runner as runner_module
from kdviz.measure.measuring import Measuring, Wanted
from kdviz.measure.runner import ModelRunner
from kdviz.study import store
from kdviz.study.results import ResultBatch
from kdviz.study.study import Study
from kdviz.training import checkpointing


def stamp(weights, image):
    """A map that tells which weights and which input it was made from."""
    seed = zlib.crc32(weights.detach().numpy().tobytes() + np.ascontiguousarray(image).tobytes())
    return np.random.default_rng(seed).normal(-2.8, 0.3, (16, 16)).astype(np.float32)


@pytest.fixture(autouse=True)
def quick_maps(monkeypatch):
    def stamped(model, images, layer, request, *_):
        maps = (stamp(model.head.bias, image.numpy()) for image in images)
        return [EntropyMap(one, 0.03, True, 1, "fast", request.version) for one in maps]

    monkeypatch.setattr(runner_module, "entropy_maps", stamped)


def measure(folder):
    return kdviz_command("measure", folder, "--allow-code")


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_a_rotated_epoch_outlives_a_half_written_one(study):
    measured(study)
    before = kdviz.open_study(study).findings()["differences"]
    (study / "student" / "epoch_0.pt").unlink()
    for name in ("epoch_3.pt", "epoch_1.pt"):
        whole = save(
            tiny(1 if "1" in name else 30).state_dict(), study / "student" / name
        ).read_bytes()
        halve(study / "student" / name)
        assert kdviz.open_study(study).findings()["differences"] == before
        (study / "student" / name).write_bytes(whole)
        assert kdviz.open_study(study).epochs("student") == [0, 1, 2, 3]


def test_a_checkpoint_that_goes_before_it_is_measured_holds_nothing_up(study):
    halve(broken := save(tiny(30).state_dict(), study / "student" / "epoch_3.pt"))
    assert kdviz_command("measure", study, "--allow-code", "--no-maps").code == 1
    broken.unlink()
    (study / "student" / "epoch_1.pt").unlink()
    assert measure(study).code == 0
    curves = kdviz.open_study(study).curves("student")
    assert curves.epochs == (0, 2) and np.isfinite([*curves.distance, *curves.rho[:, -1]]).all()


def test_an_epoch_that_diverged_is_named_and_left_out(study):
    state = tiny(1).state_dict()
    state["conv.weight"][0] = float("nan")
    save(state, study / "student" / "epoch_1.pt")
    ran = measure(study)
    assert ran.err.count("epoch_1.pt has weights that are not finite") == 1
    findings = kdviz.open_study(study).findings()
    assert "epoch_1.pt has weights that are not finite" in " ".join(findings["notes"])
    assert findings["networks"][1]["epochs"] == [0, 2]
    withheld = {row["metric"] for row in findings["differences"] if row["verdict"] == "withheld"}
    assert withheld == {"d_mean", "d_std"}  # its weight distance skips an epoch


def test_a_photo_that_is_replaced_during_a_run_is_not_stored_under_the_old_key(study):
    opened = Study(study)
    assert opened.scope().photos
    save(picture(seed=50), study / "photos" / "one.png")
    runner = ModelRunner("cpu", [network.model for network in opened.networks.values()])
    outcome = Measuring(opened, lambda *_: None, Wanted()).on(runner)
    assert "one.png changed while it was in use" in outcome.problems[0].sentence
    save(picture(seed=0), study / "photos" / "one.png")
    assert np.isnan(kdviz.open_study(study).maps("student")[0]).all()
    assert measure(study).code == 0 and np.isfinite(kdviz.open_study(study).maps("student")).all()


@pytest.mark.parametrize("lost", [100, 600, 4096])
def test_results_that_lost_their_end_are_named_and_can_be_repaired(study, lost):
    measured(study)
    before, path = kdviz.open_study(study).maps("student"), study / "results.sqlite"
    os.truncate(path, path.stat().st_size - lost)
    damaged = path.read_bytes()
    with pytest.raises(KdvizError, match=r"results\.sqlite.*--repair"):
        kdviz.open_study(study).findings()
    ran = kdviz_command("measure", study, "--allow-code", "--repair", "--no-maps")
    assert ran.code == 0 and (study / "damaged-1.sqlite").read_bytes() == damaged
    saved = kdviz.open_study(study).maps("student")
    kept = np.isfinite(saved)
    assert kept.mean() >= 0.5 and np.array_equal(saved[kept], before[kept])


@pytest.mark.parametrize("copies_that_fit", [0, 1])
def test_a_repair_on_a_full_disk_says_so_and_changes_nothing(study, monkeypatch, copies_that_fit):
    def copy(source, target):
        if not next(fits):
            raise OSError(errno.ENOSPC, "No space left on device")
        target.write_bytes(source.read_bytes())

    path, fits = study / "results.sqlite", iter([True] * copies_that_fit + [False])
    save("not a database" * 20, path)
    before = sorted(study.iterdir())
    monkeypatch.setattr(shutil, "copyfile", copy)
    ran = kdviz_command("measure", study, "--repair")
    assert ran.code == 1 and "No space left on device. Free some disk space" in ran.err
    assert sorted(study.iterdir()) == before and path.read_text("utf-8") == "not a database" * 20


def test_a_killed_commands_draft_goes_with_the_next_write_and_one_in_use_stays(tmp_path):
    program = """
import os, pathlib
from kdviz.files.access import replacing
with replacing(pathlib.Path("killed.html")) as draft:
    draft.write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    assert list(tmp_path.glob(".*.html"))
    save("", tmp_path / ".own.html")
    with replacing(tmp_path / "slow.html") as slow:
        slow.write_text("slow", "utf-8")
        with replacing(tmp_path / "quick.html") as quick:
            quick.write_text("quick", "utf-8")
    assert {file.name for file in tmp_path.iterdir()} == {".own.html", "quick.html", "slow.html"}


def test_a_recorded_epoch_shows_whole_or_not_at_all_and_others_can_read_it(study, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    network, folder = tiny(), study / "weights" / "student-2"
    recorder = kdviz.Recorder(
        study,
        "student-2",
        network,
        architecture=f"{study / 'net.py'}:make",
        size=32,
        preset="imagenet",
    )
    assert (folder / "epoch-000.safetensors").stat().st_mode == (
        study / "study.toml"
    ).stat().st_mode
    network.head.bias.data += 1
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ResultBatch, "add_movement", killed)
        recorder.end_epoch()
    assert [path.name for path in folder.iterdir()] == ["epoch-000.safetensors"]
    with pytest.raises(KdvizError, match=r"study\.toml is a file"):
        checkpointing.save_weights(
            network.state_dict(), study / "study.toml" / "w.safetensors", False
        )


def test_a_second_measure_waits_and_does_no_work_twice(study):
    waiting, outcomes = threading.Event(), []

    def run(report, on_wait=lambda: None):
        opened = Study(study)
        runner = ModelRunner("cpu", [network.model for network in opened.networks.values()])
        outcomes.append(Measuring(opened, report, Wanted(), on_wait).on(runner).maps)

    second = threading.Thread(target=run, args=(lambda *_: None, waiting.set))

    def start_second(*_):
        if not waiting.is_set():
            second.start()
            assert waiting.wait(60)

    run(start_second)
    second.join()
    assert sorted(outcomes) == [0, 12]  # the learners share their first checkpoint


def test_other_mishaps_get_their_own_message(study, tmp_path, monkeypatch):
    measured(study)
    monkeypatch.setattr(store, "BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(study / "results.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert "Another program has the file open" in measure(study).err
    edit(study / "study.toml", "format = 1", f"b = {'[' * 5000}{']' * 5000}")
    assert "too deeply" in measure(study).err
    monkeypatch.setattr(limits, "PHOTOS", 1)
    ran = kdviz_command(
        "init", tmp_path / "new", "--images", study / "photos", "--student", "x", "--limit", 0
    )
    assert "the limit is 1" in ran.err and not (tmp_path / "new").exists()


@pytest.mark.parametrize("seed", range(3))
def test_whatever_happens_to_the_files_maps_neither_vanish_nor_show_for_other_weights(study, seed):
    """A state machine. `weights` and `photos` are what each file last held while it was whole."""
    chance, fresh = random.Random(seed), iter(range(100, 10_000))
    shutil.rmtree(study / "baseline")
    save(
        (study / "study.toml").read_text("utf-8").partition("[networks.baseline]")[0],
        study / "study.toml",
    )
    weights, photos, stored = {0: 0, 1: 1, 2: 2}, {"one": 0, "two": 1}, {}
    whole, given = set(weights), Study(study).network("student").spec.input.for_maps

    def path(epoch):
        return study / "student" / f"epoch_{epoch}.pt"

    def write(epoch):
        weights[epoch] = next(fresh)
        whole.add(epoch)
        save(tiny(weights[epoch]).state_dict(), path(epoch))

    for step in range(25):
        there = [epoch for epoch in weights if path(epoch).exists()]
        action = chance.choice(
            ["add", "replace", "truncate", "delete", "photo", "no photo", "measure", "measure"]
        )
        if action == "add":
            write(max(weights) + 1)
        elif action == "replace" and there[1:]:  # the earliest would be the start of another run
            write(chance.choice(there[1:]))
        elif action in ("truncate", "delete") and len(whole) > 1:
            whole.discard(epoch := chance.choice(there))
            halve(path(epoch)) if action == "truncate" else path(epoch).unlink()
        elif action == "photo":
            photos[name := chance.choice(["one", "two", "three"])] = next(fresh)
            save(picture(seed=photos[name]), study / "photos" / f"{name}.png")
        elif action == "no photo" and len(photos) > 1:
            del photos[name := chance.choice(sorted(photos))]
            (study / "photos" / f"{name}.png").unlink()
        elif action == "measure":
            measure(study)
            stored |= {
                (epoch, weights[epoch], photo): True for epoch in whole for photo in photos.values()
            }

        results = kdviz.open_study(study)
        assert results.findings()["networks"]
        maps, epochs = results.maps("student"), results.epochs("student")
        for epoch, own in weights.items():
            for row, name in enumerate(results.photos):
                shown = maps[row, epochs.index(epoch)] if epoch in epochs else np.full(1, np.nan)
                if np.isfinite(shown).any() or (epoch, own, photos[name]) in stored:
                    expected = stamp(tiny(own).head.bias, given(picture(seed=photos[name])))
                    assert np.array_equal(shown, expected), (step, action, epoch, name)
