"""The six verdicts are corrected for being six, and withheld where maps do not compare."""

import math
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from making import make_photos, save
from scipy.stats import ttest_1samp
from simulations import any_claim_rates

import kdviz
from kdviz.dynamics import Movement
from kdviz.entropy.result import EntropyMap
from kdviz.errors import Problem
from kdviz.findings.intervals import crossed_mean
from kdviz.findings.metrics import METRICS
from kdviz.findings.verdicts import corrected, hypothesis, judged
from kdviz.study.results import ResultBatch
from kdviz.study.study import Study


def expected_with(*chances):
    """Each metric goes the way that the paper expects, with an interval that suits its p."""
    return {
        name: judged(m, m.expected, m.expected - 20 * p, m.expected + 20 * p, p)
        for (name, m), p in zip(METRICS.items(), chances, strict=True)
    }


def test_holms_rule_on_paper():
    six = corrected(expected_with(0.001, 0.009, 0.02, 0.021, 0.5, 0.04), {})
    assert [one.p for one in six.values()] == pytest.approx([0.006, 0.045, 0.08, 0.08, 0.5, 0.08])
    assert [one.verdict for one in six.values()] == ["supported"] * 2 + ["not settled"] * 4
    assert [name for name, one in six.items() if one.reason] == ["ratio", "d_mean", "rho"]
    assert hypothesis(3, six) == (
        "not settled",
        "Not settled on ρ. The interval of ρ leaves out zero, but among 6 metrics that could be "
        "chance (p = 0.08 by Holm's rule).",
    )


def test_a_withheld_metric_has_its_reason_for_a_number_and_is_no_test():
    problem = Problem("not comparable", "network", "student", "Other epochs.")
    some = corrected(expected_with(0.011, 0.5, 0.5, 0.5, math.nan, 0.001), {"rho": problem})
    assert some["n_fg"].p == pytest.approx(0.044) and math.isnan(some["rho"].difference)
    assert hypothesis(3, some) == ("withheld", "Other epochs.")


def test_p_over_seeds_or_photos_alone_is_students():
    values = np.array([1.0, 2.5, 0.5, 3, 2])
    for table in (np.tile(values, (3, 1)), np.tile(values[:, None], (1, 7))):
        assert crossed_mean([table]).p == pytest.approx(ttest_1samp(values, 0).pvalue)
    assert crossed_mean([np.zeros((3, 5))]).p == 1 and crossed_mean([np.ones((3, 5))]).p < 1e-6


@pytest.mark.parametrize("seeds", [1, 3])
def test_six_intervals_often_tell_equals_apart_and_six_verdicts_rarely(seeds):
    intervals, verdicts = any_claim_rates(20, seeds, 0.1 * (seeds > 1), trials=100)
    assert verdicts < 0.1 < intervals


def planted_findings(folder, baseline_epochs=(1, 2, 3), spoiled=None):
    """Two seeds of a student that keeps five concepts, and of a baseline that drops three of four.

    `spoiled` is an epoch, and what is amiss with one map of the first baseline there.
    """
    make_photos(folder / "photos", "abcdef")
    lines = ["format = 1", "[images]", "folder = 'photos'"]
    for role, seed in product(("student", "baseline"), (0, 1)):
        lines += [f"[networks.{role}{seed}]", f"role = '{role}'", f"training_method = '{role}'"]
        lines += [f"training_seed = {seed}", f"checkpoints = '{role}{seed}'", "layers = ['x']"]
        lines += ["model = 'timm:resnet18'", f"baseline = 'baseline{seed}'" * (role == "student")]
        for epoch in (1, 2, 3) if role == "student" else baseline_epochs:
            save({"w": f"{role}{seed}{epoch}"}, folder / f"{role}{seed}" / f"epoch_{epoch}.pt")
    save("\n".join(lines), folder / "study.toml")
    study, batch = Study(folder), ResultBatch()
    for name, network in study.networks.items():
        for checkpoint, photo in product(network.series, study.scope().photos):
            entropy = np.full((16, 16), -2.5)
            entropy[0, : 5 if "student" in name else 4 if checkpoint.epoch < 3 else 1] = -4
            one = EntropyMap(entropy, 0.03, True, 1, "fast", 2)
            if spoiled and (name, checkpoint.epoch, photo.name) == ("baseline0", spoiled[0], "c"):
                one = replace(one, **spoiled[1])
            batch.add_map(study.scope().maps.key(network, checkpoint, "x"), photo.key, one, "cpu")
        for before, after in pairwise(network.series):
            batch.add_movement(before.weights, after.weights, Movement(["w"], [1], [[1]], None))
        batch.add_parameters(network, "x", ["w"])
    study.results.put(batch)
    return kdviz.open_study(folder).findings()


@pytest.mark.parametrize(
    ("amiss", "withheld", "reason"),
    [
        ({}, (), None),
        ({"spoiled": (3, {"reached": False})}, tuple(METRICS), "baseline0 are flagged, on c"),
        ({"spoiled": (2, {"reached": False})}, ("d_mean", "d_std", "rho"), "flagged"),
        ({"spoiled": (3, {"solver": 1})}, tuple(METRICS), "versions of the solver (1, 2)"),
        ({"baseline_epochs": (0, 2, 4)}, ("d_mean", "d_std", "rho"), "different epochs"),
        ({"baseline_epochs": (1, 3)}, ("d_mean", "d_std"), "over different checkpoints"),
    ],
)
def test_maps_that_do_not_compare_give_no_verdict(tmp_path, amiss, withheld, reason):
    findings = planted_findings(tmp_path, **amiss)
    pair = [row for row in findings["differences"] if row["student"] == "student0"]
    for rows in (pair, [row for row in findings["methods"] if row["metric"] in METRICS]):
        by_metric = {row["metric"]: row for row in rows}
        assert tuple(m for m in METRICS if by_metric[m]["verdict"] == "withheld") == withheld
        for metric in withheld:
            assert reason in by_metric[metric]["reason"] and by_metric[metric]["low"] is None
        for metric in {"n_fg", "rho"} - set(withheld):
            assert by_metric[metric]["verdict"] in ("supported", "higher")
    assert not withheld or reason in findings["verdicts"][1]["how"]
