"""The gate: its tests against a margin, and which file it judges."""

from itertools import product

import pytest
from scipy.stats import multinomial
from simulations import false_pass, gate_rates

from kdviz.findings import margins
from kdviz.findings.margins import Tally


def slow_chance(tally, drop):
    """Find the likeliest chance of a gain on a grid, and add up every table that is as bad."""
    n, lost, gained = tally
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
