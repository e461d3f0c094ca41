import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from experiments.report.scores import Scores
from experiments.report.significance import (
    corrected_t_test,
    critical_difference,
    fewest_datasets,
    friedman,
    holm,
    signed_rank_test,
    wilcoxon_holm,
)


def test_without_overlap_the_t_test_is_the_ordinary_paired_one():
    a, b = np.random.default_rng(0).random((2, 10))
    assert corrected_t_test(a - b, 0.0) == pytest.approx(stats.ttest_rel(a, b).pvalue)


def test_corrected_t_test_by_hand():
    # Mean 2 and variance 1, so t = 2 / sqrt(1/3 + 2/3). With 2 degrees, p = 1 - t / sqrt(2 + t^2).
    differences = np.array([1, np.nan, 2, 3])
    assert corrected_t_test(differences, 2 / 3) == pytest.approx(1 - 2 / math.sqrt(6))


def test_methods_that_always_agree_do_not_differ():
    assert corrected_t_test(np.array([0, 0.1 + 0.2 - 0.3, 0]), 0.25) == 1


@pytest.mark.parametrize("differences", [[], [0.1], [0.1, np.nan], [0.3 - 0.2, 0.2 - 0.1]])
def test_no_t_test_without_a_variance(differences):
    assert math.isnan(corrected_t_test(np.array(differences), 0.25))


def test_the_rounding_of_large_float32_scores_is_no_variance(make_run):
    # In each repeat, one of 119 rows costs the second method one more rank.
    ranks = np.array([230, 241, 259])
    coverage = {"a": np.float32(ranks / 119), "b": np.float32((ranks + 1) / 119)}
    assert np.ptp(coverage["b"] - coverage["a"]) > 1e-7
    run = make_run({("d", m): values for m, values in coverage.items()}, columns=["coverage"])
    assert math.isnan(Scores(*run).summary("coverage", 0).p_value.loc["b", "d"])


def test_holm_by_hand():
    adjusted = holm([0.01, 0.04, np.nan, 0.03, 0.005])
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])
    assert list(holm([0.6, 0.7])) == [1, 1]


def test_wilcoxon_with_holm_by_hand():
    # Of the 2^7 patterns of signs, one has a rank sum of 0, and five have at most 3: the empty
    # set, {1}, {2}, {3} and {1, 2}. Holm doubles the smaller two-sided p-value.
    losses = pd.DataFrame(
        [[0] * 7, [1, 2, 3, 4, 5, 6, 7], [-1, -2, 3, -4, -5, -6, -7], [1] + [np.nan] * 6],
        index=["reference", "worse", "better", "failed"],
    )
    tests = wilcoxon_holm(losses, "reference")
    assert tests["worse"] == (7, 0, 0, pytest.approx(2 * 2 / 128), True)
    assert tests["better"] == (1, 0, 6, pytest.approx(2 * 5 / 128), False)
    assert math.isnan(tests["failed"].p_value)


def test_wilcoxon_drops_draws_and_shares_tied_ranks():
    # The ranks are 1.5, 1.5, 3 and 4. Three of the 16 patterns have a rank sum of at most 1.5.
    test = signed_rank_test(np.array([0.1 + 0.2 - 0.3, 0.3 - 0.2, -0.1, 0.2, 0.3]))
    assert test == (3, 1, 1, pytest.approx(2 * 3 / 16), True)
    assert signed_rank_test(np.zeros(5)).p_value == 1


@pytest.mark.parametrize(("comparisons", "fewest"), [(1, 6), (2, 7), (19, 10)])
def test_a_clean_sweep_is_significant_from_the_fewest_datasets_on(comparisons, fewest):
    assert fewest_datasets(comparisons) == fewest
    below, at = (
        comparisons * signed_rank_test(np.arange(n) + 1.0).p_value for n in (fewest - 1, fewest)
    )
    assert below > 0.05 > at


@pytest.mark.parametrize(("alpha", "expected"), [(0.05, 1.929), (0.10, 1.739)])
def test_critical_difference_of_five_methods_on_ten_datasets(alpha, expected):
    assert critical_difference(5, 10, alpha) == pytest.approx(expected, abs=5e-4)


def test_friedman_by_hand():
    # Three methods in one order on N = 6 sets: chi-square is 2 N, and its tail is exp(-N).
    ranking = friedman(pd.DataFrame([[0.3] * 6, [0.1] * 6, [0.2] * 6]))
    assert list(ranking.mean_ranks) == [3, 1, 2]
    assert ranking.p_value == pytest.approx(math.exp(-6))
    # The critical difference is 1.35, which only the first and the last exceed.
    assert np.argwhere(ranking.separated()).tolist() == [[0, 1], [1, 0]]


def test_two_methods_take_the_sign_test_which_also_guards_nemenyis():
    ranking = friedman(pd.DataFrame([[0.1] * 5, [0.2] * 5]))
    assert ranking.p_value == pytest.approx(2 / 2**5)
    assert ranking.critical_difference < 1
    assert not ranking.separated().any()


def test_rounding_error_breaks_no_tie():
    ranking = friedman(pd.DataFrame([[0.3, 0.3], [0.1 + 0.2, 0.3], [0.3, 0.3]]))
    assert list(ranking.mean_ranks) == [2, 2, 2]
    assert ranking.p_value == 1


def test_friedman_leaves_out_empty_datasets_then_incomplete_methods():
    losses = pd.DataFrame([[1, 1, np.nan], [0, np.nan, np.nan], [2, 2, np.nan]], index=list("abc"))
    ranking = friedman(losses)
    assert (ranking.mean_ranks.to_dict(), ranking.datasets) == ({"a": 1, "c": 2}, 2)
    assert friedman(losses.loc[["a", "b"]]) is None
    assert friedman(losses[[0]]) is None
