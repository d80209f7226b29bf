"""Concepts and dynamics on cases worked on paper, and their invariants."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kdviz import KdvizError, find_concepts
from kdviz.dynamics import Movement, d_mean, d_std, peak, rho, weight_distance
from kdviz.grid import foreground_cells

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 10**6)
LEFT = np.tile(np.arange(16) < 8, (16, 1))


def test_concepts_by_hand():
    entropy = np.full((16, 16), -2.5)
    entropy[0, 8:10] = -3.5  # H̄ = −2.5 − 2/128 = −2.515625
    entropy[1, :3] = -3.0
    entropy[2, 0] = -2.765625  # exactly b below, which is not more than b
    entropy[3, 0] = -2.766
    c = find_concepts(entropy, LEFT, b=0.25)
    assert (c.n_fg, c.n_bg, c.ratio, c.threshold) == (4, 2, 4 / 6, -2.765625)
    assert c.foreground[3, 0] and not c.foreground[2, 0] and c.background[0, 9]


def test_no_concept_leaves_lambda_undefined():
    c = find_concepts(np.full((16, 16), -2.8), LEFT)
    assert (c.n_fg, c.n_bg) == (0, 0) and math.isnan(c.ratio)


@pytest.mark.parametrize(("fill", "words"), [(False, "no foreground"), (True, "no background")])
def test_counts_need_both_sides(fill, words):
    c = find_concepts(np.eye(16), np.full((16, 16), fill))
    assert math.isnan(c.n_fg) and math.isnan(c.n_bg) and math.isnan(c.ratio)
    assert words in c.undefined


def test_a_mask_is_no_foreground():
    with pytest.raises(KdvizError, match="16 × 16"):
        find_concepts(np.eye(16), np.ones((224, 224)))


@quick
@given(seeds, st.floats(0, 1), st.floats(0, 1))
def test_concepts_ignore_an_offset_and_shrink_as_b_grows(seed, b, more):
    entropy = np.random.default_rng(seed).normal(-2.8, 0.3, (16, 16))
    loose, strict = find_concepts(entropy, LEFT, b), find_concepts(entropy, LEFT, b + more)
    assert not (strict.foreground & ~loose.foreground).any()
    assert np.array_equal(find_concepts(entropy + 2, LEFT, b).background, loose.background)


def test_a_cell_is_foreground_from_exactly_half():
    mask = np.zeros((32, 64), bool)
    mask[0, :4] = True  # 4 of cell (0, 0)'s 8 pixels
    mask[0, 4:7] = True  # 3 of its neighbour's
    assert np.argwhere(foreground_cells(mask)).tolist() == [[0, 0]]


@quick
@given(seeds, st.integers(1, 50), st.integers(1, 50))
def test_foreground_cells_go_by_exact_area_at_any_size(seed, height, width):
    mask = np.random.default_rng(seed).random((height, width)) < 0.5
    fine = np.kron(mask, np.ones((16, 16))).reshape(16, height, 16, width)
    assert np.array_equal(foreground_cells(mask), fine.mean(axis=(1, 3)) >= 0.5)


def test_weight_distance_by_hand():
    names = ["a", "b", "head"]
    recorded = Movement(names, [6, 8, 99], [[3, 4, 50], [0, 2, 50]])  # ‖w_0‖ = 10; strides 5 and 2
    later = Movement(names, [70, 70, 70], [[5, 12, 50]])  # stride 13, still over ‖w_0‖
    assert weight_distance([recorded, later], {"a", "b"}) == pytest.approx([0, 0.5, 0.7, 2.0])


def test_d_mean_and_d_std_by_hand():
    distance = np.array([0, 1, 2, 6])
    n_fg = [[1, 5, 5, 2], [0, 1, 9, 3], [1, 2, 3, 4]]  # the first of two equal peaks counts
    at_peak = distance[[peak(row) for row in n_fg]]
    assert at_peak.tolist() == [1, 2, 6]
    assert d_mean(at_peak) == 3
    assert d_std(at_peak) == pytest.approx((4 + 1 + 9) / 3)


def test_rho_by_hand():
    held = np.zeros((4, 16, 16), bool)
    for epoch, cells in enumerate([[], [0, 1, 2], [1, 2, 3, 4], [2, 4]]):
        held[epoch, 0, cells] = True
    assert rho(held) == pytest.approx([np.nan, 1, 4 / 5, 2 / 5], nan_ok=True)


@quick
@given(seeds)
def test_rho_is_one_without_detours_and_falls_with_more_epochs(seed):
    held = np.random.default_rng(seed).random((6, 16, 16)) < 0.2
    assert (rho(np.logical_or.accumulate(held)) == 1).all()
    assert 0 < rho(held)[-1] <= rho(held[1::2])[-1] <= 1
