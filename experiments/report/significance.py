"""The statistical tests: paired on one data set, and by rank over several."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special, stats

ALPHA = 0.05
# Scores that agree to this many decimals differ by rounding error alone.
_DECIMALS = 7
# Scores are float32, and the range of two differences carries the rounding errors of four scores.
_RELATIVE_ROUNDING = 4 * float(np.finfo(np.float32).eps)
# Up to this many data sets, a signed-rank test with ties is an exact permutation test.
_MAX_PERMUTED = 13


def corrected_t_test(
    differences: np.ndarray, test_train_ratio: float, scale: float = 1
) -> np.ndarray:
    """Returns the two-sided p-value of Nadeau and Bengio's corrected resampled t-test.

    Splits of one data set share rows, so the r differences d are correlated, and the plain
    paired test rejects too often. With r - 1 degrees of freedom,

        t = mean(d) / sqrt((1 / r + n_test / n_train) var(d)).

    Args:
        differences: [r, ...], one method's score minus the other's on each split, for any number
            of comparisons; NaN is left out.
        test_train_ratio: n_test / n_train.
        scale: The largest score, which sets the size of a rounding error.

    Returns:
        1 if the methods always agree. NaN if the variance cannot be estimated: there is one
        pair, or every pair differs by the same amount, as coarse metrics can by chance.
    """
    known = ~np.isnan(differences)
    r = known.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # Those cases are replaced below.
        mean = differences.sum(axis=0, where=known) / r
        variance = np.square(differences - mean).sum(axis=0, where=known) / (r - 1)
        t = mean / np.sqrt((1 / r + test_train_ratio) * variance)
    highest = differences.max(axis=0, where=known, initial=-np.inf)
    lowest = differences.min(axis=0, where=known, initial=np.inf)
    rounding = _RELATIVE_ROUNDING * scale
    return np.select(
        [r < 2, highest - lowest > rounding, abs(mean) <= rounding],
        [np.nan, 2 * special.stdtr(r - 1, -abs(t)), 1.0],
        default=np.nan,
    )


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjusts m p-values for their number: the i-th smallest is max_{j <= i} (m - j + 1) p_j.

    NaN stands for a test that was not made, and does not count towards m.
    """
    adjusted = np.array(p_values, float)
    m = np.count_nonzero(~np.isnan(adjusted))
    order = np.argsort(adjusted)[:m]  # NaN sorts last.
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(m, 0, -1)).clip(max=1)
    return adjusted


class SignedRanks(NamedTuple):
    """On how many data sets the reference `wins`, `ties` and `loses`, and Wilcoxon's `p_value`."""

    wins: int
    ties: int
    loses: int
    p_value: float
    reference_leads: bool

    @property
    def datasets(self) -> int:
        return self.wins + self.ties + self.loses


def signed_rank_test(differences: np.ndarray) -> SignedRanks:
    """Runs Wilcoxon's two-sided signed-rank test over data sets. Zero differences are dropped.

    Args:
        differences: [N], a method's loss minus the reference's on each data set; NaN is left out.

    Returns:
        The p-value is NaN below two data sets. The reference leads if its wins have the larger
        sum of ranks.
    """
    pairs = differences[~np.isnan(differences)].round(_DECIMALS)
    decided = pairs[pairs != 0]
    if len(pairs) < 2:
        p_value = math.nan
    elif len(decided) < 2:
        p_value = 1.0
    else:
        # With tied ranks in a small sample, SciPy's default method depends on its version.
        is_permuted = len(set(abs(decided))) < len(decided) <= _MAX_PERMUTED
        method = stats.PermutationMethod(n_resamples=np.inf) if is_permuted else "auto"
        p_value = float(stats.wilcoxon(decided, method=method).pvalue)
    wins, loses = int((decided > 0).sum()), int((decided < 0).sum())
    leads = bool(np.sign(decided) @ stats.rankdata(abs(decided)) > 0)
    return SignedRanks(wins, len(pairs) - len(decided), loses, p_value, leads)


def wilcoxon_holm(losses: pd.DataFrame, reference: str) -> dict[str, SignedRanks]:
    """Tests each other row of `losses` (methods by data sets), with Holm-adjusted p-values."""
    differences = losses.drop(index=reference) - losses.loc[reference]
    tests = {method: signed_rank_test(row.to_numpy()) for method, row in differences.iterrows()}
    adjusted = holm([test.p_value for test in tests.values()])
    return {name: tests[name]._replace(p_value=p) for name, p in zip(tests, adjusted, strict=True)}


def fewest_datasets(comparisons: int) -> int:
    """Returns the fewest data sets on which one of m Holm-adjusted tests can be significant.

    A method that wins on all N data sets has p = 2 / 2^N, which is then multiplied by m.
    """
    return math.floor(math.log2(2 * comparisons / ALPHA)) + 1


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
        mean_ranks: Each method's mean rank; 1 is best.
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
        half_the_methods = len(self.mean_ranks) / 2
        return self.datasets < fewest_datasets(1) or self.critical_difference > half_the_methods

    def separated(self) -> np.ndarray:
        """Returns [k, k], true for the pairs that differ: none unless Friedman's test rejects."""
        ranks = self.mean_ranks.to_numpy()
        return (abs(ranks[:, None] - ranks) > self.critical_difference) & (self.p_value < ALPHA)


def friedman(losses: pd.DataFrame) -> Ranking | None:
    """Ranks the methods on each data set, and tests whether their mean ranks differ.

    Every data set must rank the same methods. So data sets without any score are dropped, and then
    the methods that lack a score on a remaining data set.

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
