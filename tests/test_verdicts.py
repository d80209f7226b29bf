"""The six verdicts are corrected for being six, and withheld where maps do not compare."""

import math

import numpy as np
import pytest
from scipy.stats import ttest_1samp
from simulations import any_claim_rates

from kdviz.errors import Problem
from kdviz.findings.intervals import crossed_mean
from kdviz.findings.metrics import METRICS
from kdviz.findings.verdicts import corrected, hypothesis, judged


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
