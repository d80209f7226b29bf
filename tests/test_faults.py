"""Crashes, full disks and files that change under a study's feet. None loses a finished map."""

import multiprocessing
import os
import random
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from making import edit, kdviz_command, left_half, make_photos, measured, plan_of, save, tiny

import kdviz
from kdviz import KdvizError
from kdviz.entropy.result import ignore_progress
from kdviz.measure import models, planning
from kdviz.measure.measuring import Measuring, Wanted
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import map_task
from kdviz.study.manifest import read_manifest, write_manifest
from kdviz.study.store import Store
from kdviz.study.study import Study

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
KILLS = 12


def started(target, *args):
    """A real process, forked from one that has PyTorch loaded, and our end of a pipe to it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["kdviz.measure.runner", "kdviz.cli", "pytest"])
    ours, theirs = context.Pipe()
    process = context.Process(target=target, args=(theirs, os.environ["KDVIZ_HOME"], *args))
    process.start()
    theirs.close()
    return process, ours


def measuring(pipe, home, folder, hardship=None):
    """`kdviz measure`, which tells of each map once it is stored, and at last how it ended."""
    import resource

    import torch

    os.environ["KDVIZ_HOME"], put = home, Store.put
    torch.set_num_threads(1)

    def put_and_tell(store, tables):
        put(store, tables)
        if maps := tables.get("maps"):
            pipe.send([row[:2] for row in maps])

    Store.put = put_and_tell
    if isinstance(hardship, int):
        resource.setrlimit(resource.RLIMIT_FSIZE, (hardship, hardship))
    elif hardship == "no rights" and os.getuid() == 0:
        # Root may write anywhere, so the answer is taken from the owner's rights.
        os.access = lambda path, mode: mode != os.W_OK or bool(Path(path).stat().st_mode & 0o200)
    pipe.send(kdviz_command("measure", folder, "--allow-code"))


def heard(pipe):
    messages = []
    try:
        while True:
            messages.append(pipe.recv())
    except (EOFError, ConnectionError):
        return messages


def stored(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return set(database.execute("SELECT source, image FROM maps"))


@posix
def test_measuring_killed_at_random_moments(study, tmp_path):
    make_photos(study / "photos", [f"photo {n}" for n in range(6)], 2)
    undisturbed = shutil.copytree(study, tmp_path / "undisturbed")
    chance, finished, interrupted = random.Random(0), set(), 0
    for kill in range(KILLS):
        if kill and not plan_of(Study(study)).missing:  # on a quick machine, start over
            (study / "results.sqlite").unlink()
            finished.clear()
        process, pipe = started(measuring, study)
        first = [pipe.recv()] if kill % 4 else []  # mostly, once it is at work
        time.sleep(chance.uniform(0, 0.4))
        process.kill()
        process.join()
        interrupted += process.exitcode == -signal.SIGKILL
        finished.update(
            key for told in first + heard(pipe) if isinstance(told, list) for key in told
        )
        assert kdviz.open_study(study).findings()["networks"]
        assert finished <= stored(study)
    assert interrupted > KILLS / 2
    assert "56 of 56" in measured(study).out
    measured(undisturbed)
    ours, theirs = (kdviz.open_study(folder).maps("student") for folder in (study, undisturbed))
    assert np.abs(ours - theirs).mean() < 1e-3


def saving(pipe, _, folder):
    study, manifest = Study(folder), read_manifest(folder)
    pipe.send("ready")
    for turn in range(10**6):
        write_manifest(folder, manifest.changed(title="ab"[turn % 2] * 5000))
        study.foregrounds.edit(study.scope().photos.named["one"], left_half() ^ bool(turn % 2))


@posix
def test_saving_killed_at_random_moments(study):
    measured(study)
    chance, before = random.Random(0), kdviz.open_study(study).maps("student")
    for _ in range(KILLS):
        process, pipe = started(saving, study)
        pipe.recv()
        time.sleep(chance.uniform(0, 0.05))
        process.kill()
        process.join()
        assert read_manifest(study).title in ("", "a" * 5000, "b" * 5000)
        assert kdviz.open_study(study).foreground("one").sum() == 128
    assert read_manifest(study).title
    assert np.array_equal(kdviz.open_study(study).maps("student"), before)
    assert "Measured 0 maps" in measured(study).out


@posix
def test_a_full_disk_while_measuring(study):
    """A cap on the size of files stands in for it."""
    kdviz_command("measure", study, "--allow-code", "--no-maps")
    cap = (study / "results.sqlite").stat().st_size + 8192  # room for a few maps
    *told, ran = heard(started(measuring, study, cap)[1])
    finished = {key for keys in told for key in keys}
    assert ran.code == 1 and "Free some disk space" in ran.err.splitlines()[-1]
    assert finished and finished == stored(study) and plan_of(Study(study)).missing
    assert "14 of 14" in measured(study).out


def saving_with_no_room(pipe, _, folder):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
    study = Study(folder)
    pipe.send(len(kdviz.open_study(folder).findings()["networks"]))
    for attempt in (
        lambda: write_manifest(folder, study.manifest.changed(title="new")),
        lambda: study.foregrounds.edit(study.scope().photos.named["one"], left_half()),
    ):
        with pytest.raises(KdvizError) as caught:
            attempt()
        pipe.send(str(caught.value))


@posix
def test_on_a_full_disk_a_study_opens_and_a_failed_save_changes_nothing(study):
    before = (study / "study.toml").read_bytes()
    networks, *messages = heard(started(saving_with_no_room, study)[1])
    assert networks == 3 and len(messages) == 2
    assert all("Cannot write" in text and "Free some disk space" in text for text in messages)
    assert (study / "study.toml").read_bytes() == before
    assert not [path for path in study.rglob(".*") if path.is_file()]


@posix
def test_a_read_only_folder_is_measured_into_the_users_own(study):
    before = sorted(study.rglob("*"))
    study.chmod(0o555)
    try:
        *_, ran = heard(started(measuring, study, "no rights")[1])
    finally:
        study.chmod(0o755)
    assert ran.code == 0 and "read-only" in ran.err and "14 of 14" in ran.out
    assert sorted(study.rglob("*")) == before
    assert not plan_of(Study(study, read_only=True)).missing


@posix
def test_the_app_and_the_command_measure_one_study_at_once(study):
    from kdviz.measure.jobs import JobQueue
    from kdviz.measure.on_demand import make_runner, measure_study

    make_photos(study / "photos", [f"photo {n}" for n in range(3)])
    process, pipe = started(measuring, study)
    pipe.recv()
    allowed = [network.model for network in Study(study).networks.values()]
    queue = JobQueue(partial(make_runner, "cpu", allowed, False))
    job = queue.submit(measure_study(study, Wanted()), bulk=True)
    while job.active:
        assert kdviz.open_study(study).findings()["networks"]
    queue.close()
    *_, ran = heard(pipe)
    process.join()
    assert ran.code == 0 and not job.error and not job.result.problems
    assert not plan_of(Study(study)).missing


def allowed_runner(folder):
    return ModelRunner("cpu", [network.model for network in Study(folder).networks.values()])


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_checkpoint_that_is_still_being_written_is_measured_once_it_is_whole(study, share):
    path = study / "student" / "epoch_2.pt"
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    ran = kdviz_command("measure", study, "--allow-code")
    assert ran.code == 1 and ran.err.count("epoch_2.pt as a checkpoint: it is cut short") == 1
    assert "12 of 12" in ran.out and kdviz.open_study(study).epochs("student") == [0, 1]
    path.write_bytes(whole)
    assert "Measured 2 maps" in measured(study).out
    assert np.isfinite(kdviz.open_study(study).curves("student").distance).all()


def test_a_checkpoint_replaced_during_a_run_is_not_stored_under_the_old_ones_name(study):
    edit(study / "study.toml", '"photos"', '"photos"\nlimit = 1')
    measured(study)
    edit(study / "study.toml", "limit = 1", "")
    opened = Study(study)
    save(tiny(77).state_dict(), study / "teacher.pt")
    outcome = Measuring(opened, lambda *_: None, Wanted()).on(allowed_runner(study))
    assert (
        plan_of(opened).missing == 1
        and "changed while it was in use" in outcome.problems[0].sentence
    )
    assert "Measured 2 maps" in measured(study).out


def test_a_learners_checkpoint_is_read_once_for_its_outputs_and_once_for_its_maps(
    study, monkeypatch
):
    for epoch in range(3, 6):
        for seed, name in enumerate(("student", "baseline"), start=1):
            save(tiny(10 * seed + epoch).state_dict(), study / name / f"epoch_{epoch}.pt")
    edit(study / "study.toml", '"photos"', '"photos"\nlimit = 1')
    edit(
        study / "study.toml", 'checkpoints = "student"', 'checkpoints = "student"\nepochs = [1, 5]'
    )
    read, original = [], models.read_checkpoint
    monkeypatch.setattr(models, "read_checkpoint", lambda p: read.append(p) or original(p))
    monkeypatch.setattr(planning, "factory_checks", lambda _: [])
    kdviz_command("measure", study, "--allow-code", "--no-maps")
    assert len(read) - 3 == len(set(read)) == 1 + 2 + 6  # the last three are timed side by side
    read.clear()
    measured(study)
    assert len(read) == len(set(read)) == 12  # epoch 0 is shared
    assert not plan_of(Study(study)).lacks_distance


def test_in_a_shared_batch_a_photo_with_no_map_does_not_take_the_others_with_it(study):
    edit(study / "net.py", "conv=", "dark=nn.ReLU(), conv=")
    save(np.zeros((48, 64, 3), np.uint8), study / "photos" / "black.png")
    opened, runner = Study(study), allowed_runner(study)
    runner.group_size, teacher = 8, opened.network("teacher")
    task = map_task(
        opened.scope().maps, teacher, teacher.measured[0], "feature", opened.scope().photos.listed
    )
    results = runner.run(task, ignore_progress)
    assert results.maps == 2 and "black: Layer 'feature' does not move" in str(results.problems[0])


def test_with_no_network_the_backbone_is_reported_and_the_rest_go_on(study, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    edit(
        study / "study.toml",
        'model = "net.py:make"\ncheckpoints = "teacher.pt"',
        'model = "timm:resnet18"',
    )
    monkeypatch.setattr("timm.create_model", offline)
    for command in ("measure", "fetch"):
        ran = kdviz_command(command, study, "--allow-code")
        assert ran.code == 1 and ran.err.count("connect to the internet") == 1
    assert plan_of(Study(study)).stored == 12


def test_damaged_results_are_named_and_left_alone(study):
    save("not a database" * 20, study / "results.sqlite")
    ran = kdviz_command("measure", study, "--allow-code")
    assert ran.code == 1 and "Restore the file" in ran.err
    assert (study / "results.sqlite").read_text("utf-8") == "not a database" * 20
