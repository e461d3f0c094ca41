"""The statistical tests: paired on one data set, and by rank over several."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05
# Scores that agree to this many decimals differ by rounding error alone.
_DECIMALS = 7
# Scores are float32, and a spread of differences draws on four of them.
_RELATIVE_ROUNDING = 4 * float(np.finfo(np.float32).eps)
# Below this many data sets, not even a method that wins on all of them passes a sign test.
_FEWEST_DATASETS = 6


def corrected_t_test(differences: np.ndarray, test_train_ratio: float, scale: float = 1) -> float:
    """Returns the two-sided p-value of Nadeau and Bengio's corrected resampled t-test.

    Splits of one data set share rows, so the r differences d are correlated, and the plain
    paired test is too bold. With r - 1 degrees of freedom,

        t = mean(d) / sqrt((1 / r + n_test / n_train) var(d)).

    Args:
        differences: [r], one method's score less the other's on each split; NaN is left out.
        test_train_ratio: n_test / n_train.
        scale: The largest score, which tells what spread is only rounding error.

    Returns:
        1 if the methods always agree. NaN if the variance cannot be estimated: there is one
        pair, or every pair differs by the same amount, as coarse metrics can by chance.
    """
    pairs = differences[~np.isnan(differences)]
    if len(pairs) < 2:
        return math.nan
    rounding = _RELATIVE_ROUNDING * scale
    if np.ptp(pairs) <= rounding:
        return 1.0 if abs(pairs.mean()) <= rounding else math.nan
    t = pairs.mean() / math.sqrt((1 / len(pairs) + test_train_ratio) * pairs.var(ddof=1))
    return float(2 * stats.t.sf(abs(t), len(pairs) - 1))


def holm(p_values: pd.Series) -> pd.Series:
    """Adjusts m p-values for their number: the i-th smallest is max_{j <= i} (m - j + 1) p_j.

    NaN stands for a test that was not made, and does not count towards m.
    """
    ascending = p_values.dropna().sort_values()
    adjusted = (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)


@functools.cache
def critical_difference(methods: int, datasets: int, alpha: float = ALPHA) -> float:
    """Returns the least gap in mean rank that Nemenyi's test calls significant.

    For k methods on N data sets, with q the studentised range's upper alpha point,

        CD = q / sqrt(2) * sqrt(k (k + 1) / (6 N)).
    """
    q = stats.studentized_range.ppf(1 - alpha, methods, np.inf)
    return float(q * math.sqrt(methods * (methods + 1) / (12 * datasets)))


@dataclass(frozen=True)
class Ranking:
    """Friedman's comparison of methods over data sets.

    Attributes:
        mean_ranks: By method; 1 is best.
        datasets: How many data sets were ranked.
        p_value: For the hypothesis that all methods rank alike.
    """

    mean_ranks: pd.Series
    datasets: int
    p_value: float

    @property
    def critical_difference(self) -> float:
        """Nemenyi's critical difference at `ALPHA`."""
        return critical_difference(len(self.mean_ranks), self.datasets)

    @property
    def has_too_few_datasets(self) -> bool:
        """Whether only methods at opposite ends of the ranking could be told apart."""
        half_the_field = len(self.mean_ranks) / 2
        return self.datasets < _FEWEST_DATASETS or self.critical_difference > half_the_field

    def separated(self) -> np.ndarray:
        """Returns [k, k], true for the pairs that differ: none unless Friedman's test rejects."""
        ranks = self.mean_ranks.to_numpy()
        return (abs(ranks[:, None] - ranks) > self.critical_difference) & (self.p_value < ALPHA)


def friedman(losses: pd.DataFrame) -> Ranking | None:
    """Ranks the methods on each data set, and tests whether their mean ranks differ.

    Ranks compare only within one field of methods, so a method that lacks a score on a data set
    is left out. A data set on which no method has a score is left out first.

    Args:
        losses: Methods by data sets; lower is better.

    Returns:
        None if fewer than two methods or two data sets remain.
    """
    complete = losses.dropna(axis="columns", how="all").dropna(axis="index")
    if min(complete.shape) < 2:
        return None
    ranks = complete.round(_DECIMALS).rank()
    return Ranking(ranks.mean(axis="columns"), ranks.shape[1], _rank_p_value(ranks.to_numpy()))


def _rank_p_value(ranks: np.ndarray) -> float:
    if (ranks == ranks[0]).all():
        return 1.0
    if len(ranks) == 2:
        # For two methods, Friedman's test is an approximation of the sign test.
        wins, defeats = int((ranks[0] < ranks[1]).sum()), int((ranks[0] > ranks[1]).sum())
        return float(stats.binomtest(wins, wins + defeats).pvalue)
    return float(stats.friedmanchisquare(*ranks).pvalue)
