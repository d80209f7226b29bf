"""The gate: its tests against a margin, and which file it judges."""

import hashlib
import json
import os
from itertools import product
from pathlib import Path

import pytest
import torch
from colours import RIGHT, add_network, make_colours, outputs
from making import edit, kdviz_command, picture, save
from scipy.stats import multinomial
from simulations import false_pass, gate_rates

from kdviz.findings import margins
from kdviz.findings.margins import Tally


def slow_chance(tally, drop):
    """Find the likeliest chance of a gain on a grid, and add up every table that is as bad."""
    n, lost, gained = tally[:3]
    grid = [g / 20000 for g in range(1, 20000) if g / 20000 + drop > 0 and g / 10000 + drop < 1]
    gain = max(
        grid,
        key=lambda g: (
            (g + drop) ** (lost + 0.5)
            * g ** (gained + 0.5)
            * (1 - 2 * g - drop) ** (n - lost - gained + 1)
        ),
    )
    tables = [
        (b, c, n - b - c)
        for b, c in product(range(n + 1), repeat=2)
        if b + c <= n and b - c >= lost - gained
    ]
    return multinomial.pmf(tables, n, [gain + drop, gain, 1 - 2 * gain - drop]).sum()


@pytest.mark.parametrize("drop", [-0.1, 0, 0.02, 0.3])
def test_the_tail_is_that_of_all_tables_added_up(drop):
    for tally in (Tally(6, 2, 0), Tally(30, 9, 2), Tally(30, 0, 4), Tally(12, 12, 0)):
        wanted = slow_chance(tally, drop)
        assert margins.chance_of_as_much(tally, drop) == pytest.approx(wanted, rel=0.01)


def test_the_bounds_are_normal_on_many_photos_and_always_agree_with_the_verdict():
    many, error = Tally(50_000, 3000, 2000), (5000 - 1000**2 / 50_000) ** 0.5 / 50_000
    assert margins.lower_bound(many, 0.025) == pytest.approx(0.02 - 1.96 * error, abs=5e-5)
    assert margins.upper_bound(many) == pytest.approx(0.02 + 1.645 * error, abs=5e-5)
    for photos, lost, gained in product((1, 6, 40, 1000), (0, 1, 6, 22, 40), (0, 1, 6)):
        if lost + gained <= photos:
            tally = Tally(photos, lost, gained)
            low, high = margins.lower_bound(tally, margins.WORSE_LEVEL), margins.upper_bound(tally)
            assert -1 <= low <= tally.drop <= high <= 1
            for margin in (0, 0.02, 0.1, 0.5):
                wanted = "worse" if low > margin else "pass" if high <= margin else "undecided"
                assert margins.overall_verdict(tally, margin) == wanted


@pytest.mark.parametrize(
    ("first", "own", "verdict"),
    [
        (Tally(100, 0, 0), "pass", "pass"),
        (Tally(10, 2, 0), "too few photos", "pass"),  # above its margin, but that could be chance
        (Tally(100, 9, 0), "too few photos", "pass"),  # beyond chance, but within its margin
        (Tally(100, 14, 0), "undecided", "undecided"),
        (Tally(100, 25, 0), "worse", "worse"),
    ],
)
def test_one_class_among_sound_ones(first, own, verdict):
    assert margins.class_verdict(first, 0.1, 3) == own
    assert margins.verdict([first, Tally(2000, 0, 0), Tally(2000, 0, 0)], 0.02, 0.1) == verdict


def test_at_the_margin_the_gate_rarely_errs_and_beyond_it_catches_a_fall():
    assert max(false_pass(photos, 0.02, 0) for photos in (100, 180, 300)) < 0.05
    assert gate_rates(300, [0.1] * 10, 0, 0.1, trials=1000)["worse"] < 0.05
    assert gate_rates(1000, [0.08] * 10, 0, 0.1, trials=300)["worse"] < 0.01
    assert gate_rates(300, [0.16] * 10, 0.06, 0.02, trials=100)["worse"] > 0.95


@pytest.fixture
def run(tmp_path):
    """Return a study whose network `run` has two sound epochs, and passes."""
    folder = make_colours(tmp_path / "my study")
    add_network(folder, "student-run", 4 * RIGHT, checkpoints="run")
    for epoch in (1, 2):
        save({"head.weight": epoch * RIGHT}, folder / "run" / f"epoch_{epoch}.pt")
    outputs(folder)
    return folder


def gate(folder, *flags, candidate="student-run", reference="teacher"):
    names = ("--candidate", candidate, "--reference", reference)
    return kdviz_command("gate", folder, *names, "--margin", 0.15, *flags)


def remeasured(folder):
    kdviz_command("measure", folder, "--allow-code", "--no-maps")
    return folder


def test_only_a_pass_exits_with_zero_and_the_file_is_named(run):
    digest = hashlib.sha256((run / "run" / "epoch_2.pt").read_bytes()).hexdigest()
    good, values = gate(run), json.loads(gate(run, "--json").out)
    assert good.code == 0 and f"student-run, epoch_2.pt, epoch 2, SHA-256 {digest}." in good.out
    judged = values["judged"]["candidate"]
    assert (judged["file"], judged["epoch"], judged["digest"]) == ("epoch_2.pt", 2, digest)
    assert values["judged"]["reference"]["file"] == "teacher.pt"

    unsure = gate(run, "--margin", 0.02)
    assert unsure.code == 4 and unsure.out.startswith("Undecided: 30 photos are too few")
    bad = gate(run, "--margin", 0.6, "--json", candidate="student")
    assert bad.code == 3 and json.loads(bad.out)["overall"]["verdict"] == "pass"
    assert "red: 0.0% against 100.0% on 10 photos" in bad.out
    mistakes = [gate(run, candidate=name) for name in ("studnet", "teacher")]
    assert {ran.code for ran in (*mistakes, gate(run, "--margin", 5))} == {1}


def diverge(file):
    save({"head.weight": RIGHT * torch.nan}, file)


def cut_short(file):
    file.write_bytes(file.with_name("epoch_1.pt").read_bytes()[:300])


def swap_unseen(file):
    before = file.stat()
    save({"head.weight": 2 * RIGHT.roll(1, 0)}, file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("spoil", "name"),
    [
        *product((diverge, cut_short), ("epoch_2.pt", "epoch_3.pt")),
        (Path.unlink, "epoch_2.pt"),
        (swap_unseen, "epoch_2.pt"),
    ],
)
def test_no_earlier_checkpoint_or_stored_result_stands_in_for_the_newest(run, spoil, name):
    spoil(run / "run" / name)
    for _ in ("before measuring", "after"):
        for ran in (gate(run), gate(run, candidate="teacher", reference="student-run")):
            assert ran.code == 1 and name in ran.err and not ran.out
        remeasured(run)


@pytest.mark.parametrize("listed", ["", "epochs = [1, 2]"])
def test_an_epoch_that_was_saved_later_is_judged(run, listed):
    edit(run / "study.toml", "checkpoints = 'run'", f"checkpoints = 'run'\n{listed}")
    save({"head.weight": RIGHT.roll(1, 0)}, run / "run" / "epoch_10.pt")
    assert "measure --no-maps" in gate(run).err
    ran = gate(remeasured(run))
    assert ran.code == 3 and "epoch 10" in ran.out


def test_outputs_that_are_not_finite_on_some_photos_are_not_left_out(run):
    edit(
        run / "net.py",
        "self.pool(x)",
        "self.pool(x) * (self.pool(x)[:, :1] < 0.5).log().mul(0).exp()",
    )
    ran = gate(remeasured(run))
    assert ran.code == 1 and "not finite on 10 of 30 photos" in ran.err


def test_unreadable_photos_are_named_and_stop_a_pass_that_they_could_undo(run):
    for number in range(2):
        save(f"no picture {number}", run / "photos" / "red" / f"broken{number}.png")
    unsure, good = gate(remeasured(run)), gate(run, "--margin", 0.3)
    assert (unsure.code, good.code) == (4, 0) and "red/broken1" in good.out
    assert "cannot be read" in good.out and "would not pass" in unsure.out


def test_a_class_that_a_network_lacks_is_named_and_hides_no_loss(run):
    save(picture(), run / "photos" / "grey" / "0.png")
    added = gate(remeasured(run))
    assert added.code == 0 and "teacher has no output for grey" in added.out

    (run / "photos" / "red").rename(run / "photos" / "scarlet")
    renamed = gate(remeasured(run), "--margin", 0.3, candidate="student")
    assert (
        renamed.code == 4 and "scarlet" in renamed.out and "classes of teacher: red" in renamed.out
    )

    (run / "photos" / "scarlet").rename(run / "photos" / "red")
    edit(run / "study.toml", "= 'run'", "= 'run'\nclasses = ['blue', 'green', 'pink']")
    lacking = gate(remeasured(run))
    assert lacking.code == 3 and "student-run has no output for red" in lacking.out
