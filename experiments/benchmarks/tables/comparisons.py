"""Comparing methods in a table of results, always on the repeats that they share."""

from collections.abc import Sequence

import pandas as pd

from mlgcn.metrics import HEADLINE_METRICS, METRICS

KEYS = ["dataset", "method", "noise", "repeat"]
HEADLINE = list(HEADLINE_METRICS)
SIGNS = pd.Series({name: -1 if METRICS[name].lower_is_better else 1 for name in HEADLINE})

_SETTING = ["dataset", "noise"]
# Equal means can differ by this much, as their terms are summed in another order.
_ROUNDING = 1e-9


def shared_repeats(rows: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """Returns these methods' results on the repeats that they all have."""
    rows = rows[rows["method"].isin(methods)]
    return rows[rows.groupby([*_SETTING, "repeat"])["method"].transform("size") == len(methods)]


def signed_means(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns means by data set, noise and method, signed so that higher is better."""
    return rows.groupby([*_SETTING, "method"])[HEADLINE].mean() * SIGNS


def paired_means(rows: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """Returns these methods' `signed_means` over their shared repeats."""
    return signed_means(shared_repeats(rows, methods))


def lead(means: pd.DataFrame, ours: Sequence[str], summary: str = "max") -> pd.DataFrame:
    """Returns, by data set and noise, the mean of `ours` minus this `summary` of the others."""
    is_ours = means.index.isin(ours, level="method")
    found = means[is_ours].groupby(_SETTING).mean() - means[~is_ours].groupby(_SETTING).agg(summary)
    return found.mask(found.abs() < _ROUNDING, 0.0)


def mean_ranks(means: pd.DataFrame) -> pd.DataFrame:
    """Returns each method's mean rank over data sets and noise levels; 1 is best."""
    ranks = means.round(7).groupby(_SETTING).rank(ascending=False)
    return ranks.groupby("method").mean().sort_values("average_precision")
