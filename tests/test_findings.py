"""Intervals, verdicts, the two conventions, and exports."""

import csv
import io
import json
import re
from itertools import pairwise

import numpy as np
import pytest
from making import edit, kdviz_command, left_half, make_photos, measured, save
from simulations import simulated_run

import kdviz
from kdviz.dynamics import Movement
from kdviz.entropy.result import EntropyMap
from kdviz.findings.metrics import METRICS
from kdviz.findings.report import gather
from kdviz.findings.verdicts import Difference, difference, hypothesis
from kdviz.reports.tables import paper_rows
from kdviz.study.results import ResultBatch
from kdviz.study.study import Study


def simulate(name, random, photos):
    """Draw values for two equal networks. A photo is easy or hard for both."""
    ease = random.gamma(6, 1 / 6, photos)
    return [simulated_run(random, ease, 0)[name] for _ in range(2)]


@pytest.mark.parametrize("photos", [20, 50])
@pytest.mark.parametrize("name", METRICS)
def test_with_no_true_difference_one_is_claimed_about_one_time_in_twenty(name, photos):
    random = np.random.default_rng(1)
    verdicts = [
        difference(METRICS[name], *simulate(name, random, photos)).verdict for _ in range(800)
    ]
    assert 0.025 <= 1 - verdicts.count("not settled") / 800 <= 0.075


def test_the_interval_of_a_mean_is_students_and_the_photos_stay_paired():
    baseline = np.arange(10) * 100.0
    found = difference(METRICS["n_fg"], baseline + np.tile([1, 3], 5), baseline)
    assert found.difference == 2 and found.verdict == "supported"
    assert found.high - 2 == pytest.approx(2.262 / 3, rel=0.05)  # t(9) · s / √10, with s² = 10/9
    assert (
        difference(METRICS["n_bg"], baseline + np.tile([1, 3], 5), baseline).verdict
        == "contradicted"
    )


def test_too_few_photos_or_no_difference_settle_nothing():
    few = difference(METRICS["n_fg"], np.array([9.0, 9, 9]), np.zeros(3))
    assert (few.difference, few.verdict) == (9, "not settled") and np.isnan(few.low)
    assert difference(METRICS["rho"], np.ones(9), np.ones(9)).verdict == "not settled"
    assert difference(METRICS["d_mean"], np.full(9, np.nan), np.ones(9)).verdict == "no data"


def test_a_hypothesis_whose_metrics_disagree_is_mixed_and_says_how():
    said = dict.fromkeys(METRICS, "supported") | {"n_bg": "contradicted"}
    differences = {name: Difference(0, 0, 0, verdict) for name, verdict in said.items()}
    assert hypothesis(1, differences) == ("mixed", "Supported on N_fg and λ; contradicted on N_bg.")
    assert hypothesis(2, differences)[0] == "supported"


def test_the_papers_table_has_its_49_pairs():
    rho = np.array([float(row["rho"]) for row in paper_rows(3)]).reshape(49, 2)
    assert (rho[:, 0] < rho[:, 1]).sum() == 14


def plant(study, map_key, photo, found):
    (batch := ResultBatch()).add_map(map_key, study.scope().photos.named[photo].key, found, "cpu")
    study.results.put(batch)


def planted(cells, background=-2.5, foreground=None):
    """A map whose given cells of the top row, on the object, are far below the background."""
    entropy = np.where(
        left_half(16, 16), background if foreground is None else foreground, background
    )
    entropy[0, cells] = -4.0
    return EntropyMap(entropy, 0.03, True, 1, "fast", 1)


@pytest.fixture
def worked(study):
    """Three photos, at epochs 0, 1 and 40, with maps and movements put in by hand."""
    make_photos(study / "photos", ["one", "two", "zero"])
    for name in ("student", "baseline"):
        (study / name / "epoch_2.pt").rename(study / name / "epoch_40.pt")
    save({"w": 1}, study / "baseline/epoch_0.pt")
    save({"w": 2}, study / "baseline/epoch_1.pt")
    opened = Study(study)
    maps = {
        "one": [planted([7]), planted([0, 1]), planted([1])],
        "two": [planted([], -2.0)] * 3,  # no concept against its own background
        "zero": [planted([0]), planted([0]), planted([0], foreground=-2.0)],  # the authors drop it
    }
    for network in map(opened.network, ("student", "baseline")):
        for epoch, checkpoint in enumerate(network.series):
            for photo, own in maps.items():
                map_key = opened.scope().maps.key(network, checkpoint, "feature")
                plant(opened, map_key, photo, own[epoch])
        names, weights = ["conv.weight", "feature.weight"], [c.weights for c in network.series]
        by_step = [[9, 8]] if network.name == "student" else None
        (batch := ResultBatch()).add_parameters(network, "feature", names)
        for before, after in pairwise(weights):
            batch.add_movement(before, after, Movement(names, [3, 4], [[6, 8]], by_step))
        opened.results.put(batch)
    return study


def test_the_papers_convention_by_hand(worked):
    student = kdviz.open_study(worked).findings()["pairs"][0]
    assert (student["photos"], student["n_fg"], student["n_bg"]) == (3, 2 / 3, 0)
    assert (student["ratio"], student["without_ratio"]) == (1, 1)
    assert student["rho"] == (1 / 2 + 1) / 2
    assert student["d_mean"] == pytest.approx(1)  # strides of 10 / 5; peaks at 2, none and 0
    assert (student["d_std"], student["without_peak"]) == (1, 1)


def test_the_authors_convention_by_hand(worked):
    findings = kdviz.open_study(worked).findings(b=0.3, convention="authors")
    student, baseline = findings["pairs"]
    assert (student["photos"], student["ratio"]) == (2, 1 / 2)  # no concept counts as 0
    assert student["rho"] == pytest.approx((1 / 3 + 0) / 2)  # cell 7, of epoch 0, was tried too
    assert student["d_mean"] == pytest.approx((8 / 4 + 0) / 2)
    assert baseline["d_mean"] is None
    notes = " ".join(findings["notes"])
    assert "dropped 1 of 3 photos" in notes and "steps were not recorded" in notes
    # Pooled, H̄ is −2.25, and at b = 0.2 all of photo one lies below it.
    pooled = kdviz.open_study(worked).findings(convention="authors")["pairs"][0]
    assert (pooled["n_fg"], pooled["n_bg"]) == (64, 64)


def test_the_remeasured_rho_by_hand(worked):
    assert kdviz.open_study(worked).findings()["pairs"][0]["remeasured_rho"] is None
    opened = Study(worked)
    student = opened.network("student")
    for photo, again in {
        "one": planted([1, 2, 3, 4]),
        "two": planted([]),
        "zero": planted([0]),
    }.items():
        map_key = opened.scope().maps.repeat(1).key(student, student.series[-1], "feature")
        plant(opened, map_key, photo, again)
    assert kdviz.open_study(worked).findings()["pairs"][0]["remeasured_rho"] == (1 / 4 + 1) / 2


def test_noise_maps_are_measured_on_request_and_the_sweep_agrees_with_the_report(study):
    make_photos(study / "photos", "abcde")
    for old in [*(study / "photos").glob("one*"), *(study / "photos").glob("two*")]:
        old.unlink()
    assert kdviz_command("measure", study, "--allow-code", "--noise").code == 0
    findings = kdviz.open_study(study).findings(b=0.3)
    assert 0.3 < findings["pairs"][1]["remeasured_rho"] < 1
    swept = gather(opened := Study(study), opened.scope()).comparisons[0].sweep(0.2)[0.3]
    for row in findings["differences"]:
        assert (row["low"], row["verdict"]) == (
            swept[row["metric"]].low,
            swept[row["metric"]].verdict,
        )


NAME = '=A1 é学 <b>&_%[x] "q"'


def test_exports_keep_a_name_as_text(study):
    edit(study / "study.toml", "networks.student", f"networks.{json.dumps(NAME)}")
    edit(study / "study.toml", "format = 1", 'title = "</title><script>x</script>"')
    measured(study)
    files = {}
    for suffix in ("html", "csv", "tex", "npz", "json"):
        assert kdviz_command("report", study, "--out", study / f"r.{suffix}").code == 0
        files[suffix] = (study / f"r.{suffix}").read_bytes()
    report = json.loads(files["json"])

    rows = list(csv.DictReader(io.StringIO(files["csv"].decode("utf-8-sig"))))
    assert (
        rows[1]["network"] == f"'{NAME}" and float(rows[1]["rho"]) == report["networks"][1]["rho"]
    )
    assert r"U+5B66\fi{} \textless{}b\textgreater{}\&\_\%{[}x]" in files["tex"].decode()

    page = files["html"].decode()
    outside_scripts = re.sub(r"<script\b.*?</script>", "", page, flags=re.DOTALL)
    assert "é学 <b>" not in page and "<script>x" not in page and "é学 &lt;b&gt;" in outside_scripts
    assert not re.search(r'(src|href)="(?!data:)', outside_scripts) and "<script src" not in page
    assert outside_scripts.count('class="metric"') == 6

    with np.load(io.BytesIO(files["npz"])) as maps:
        assert maps["network"].tolist() == ["teacher", *[NAME] * 3, *["baseline"] * 3]
        assert maps["epoch"].tolist() == [-1, 0, 1, 2, 0, 1, 2]
        assert np.array_equal(
            maps["entropy"][1:4].swapaxes(0, 1), kdviz.open_study(study).maps(NAME)
        )
        assert maps["foreground"].sum() == 2 * 128
