"""Two preprocessing steps that keep a few extreme cells from squeezing the rest of their column.

Both leave an ordinary column exactly as it is. They judge a column by its median and the cells that
differ from it, so that one which is mostly zeros is judged by its other values.
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

# A value is wild if it lies beyond the ordinary ones by more than this many times their range.
# The second figure is for a value that fills much of its column.
_REACH, _REACH_IF_COMMON = 3, 30
# At most this share of a column's cells, or of its distinct values, can be wild on one side.
# More than that are a part of its distribution.
_MOST_WILD = 0.05
_LEAST_CELLS = 10
# A column has a heavy tail if its range is more than this many times its interquartile range. The
# most skewed column of emotions, scene and yeast has 56. The second, lower limit applies if most
# columns exceed it, since no ordinary column is then left to learn from.
_HEAVY_ALONE, _HEAVY_TOGETHER = 60, 12
_LEAST_CELLS_FOR_A_TAIL = 30
_KNOTS = 33
_NORMAL = NormalDist()


class Bounds(NamedTuple):
    """Each feature's ordinary range, and what a wild value on either side of it becomes, all [d].

    Where training had wild values they stay apart, one range beyond the ordinary ones, since they
    may mean something. On a side with none, a model has learned nothing there, and a new row's
    wild value becomes the nearest ordinary one.
    """

    low: np.ndarray
    high: np.ndarray
    below: np.ndarray
    above: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        """Measures the training rows [n, d], which hold NaN where a cell is missing."""
        least, greatest = (np.nan_to_num(end.reduce(x, axis=0)) for end in (np.fmin, np.fmax))
        low, high = least.copy(), greatest.copy()
        for column, values, median in _varied_columns(x):
            # Among the distinct values, a code such as -9999 counts once however common it is.
            distinct = np.unique(values)
            ranges = [
                _ordinary_range(values, median, _REACH),
                _ordinary_range(distinct, distinct[len(distinct) // 2], _REACH_IF_COMMON),
            ]
            low[column], high[column] = min(ranges, key=lambda ends: ends[1] - ends[0])
        width = column_range(low, high)
        below, above = np.where(least < low, width, 0), np.where(greatest > high, width, 0)
        return cls(low, high, low - below, high + above)

    def wild(self, x: np.ndarray) -> np.ndarray:
        """Marks the wild cells of rows [m, d]."""
        reach = _REACH * column_range(self.low, self.high)
        return (x < self.low - reach) | (x > self.high + reach)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Returns rows [m, d] with their wild cells bounded."""
        wild = self.wild(x)
        return np.where(wild, x.clip(self.below, self.above), x) if wild.any() else x

    def without_wild(self, x: np.ndarray) -> np.ndarray:
        """Blanks the wild cells, so that later steps measure only the ordinary ones."""
        wild = self.wild(x)
        return np.where(wild, np.nan, x) if wild.any() else x


class Tails(NamedTuple):
    """Maps the h `columns` with heavy tails to normal scores, which for a lognormal is the log.

    Attributes:
        columns: Their numbers [h].
        quantiles: Each one's values [h, q] at the quantiles of `scores`.
        scores: Evenly spaced quantiles of the standard normal [q].
    """

    columns: np.ndarray
    quantiles: np.ndarray
    scores: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        """Measures the training rows [n, d], which hold NaN where a cell is missing."""
        ratios = np.zeros(x.shape[1])
        for column, values, median in _varied_columns(x):
            lower, upper = _inner_range(values, median, 0.25)
            if len(values) >= _LEAST_CELLS_FOR_A_TAIL and upper > lower:
                ratios[column] = (values[-1] - values[0]) / (upper - lower)
        are_most_heavy = len(ratios) and np.median(ratios) > _HEAVY_TOGETHER
        limit = _HEAVY_TOGETHER if are_most_heavy else _HEAVY_ALONE
        columns = np.flatnonzero(ratios > limit)
        farthest = -_NORMAL.inv_cdf(1 / (len(x) + 1))
        scores = np.linspace(-farthest, farthest, _KNOTS)
        shares = [_NORMAL.cdf(score) for score in scores]
        quantiles = [np.nanquantile(x[:, column], shares) for column in columns]
        return cls(columns, np.reshape(quantiles, (len(columns), _KNOTS)), scores)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Returns rows [m, d] with those columns mapped."""
        mapped = x.copy() if len(self.columns) else x
        for column, quantiles in zip(self.columns, self.quantiles, strict=True):
            # A value that fills several quantiles takes the middle of their scores.
            knots, places = np.unique(quantiles, return_inverse=True)
            scores = np.bincount(places, self.scores) / np.bincount(places)
            found = np.interp(x[:, column], knots, scores)
            mapped[:, column] = np.where(np.isnan(x[:, column]), np.nan, found)
        return mapped


def column_range(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Returns high - low, or 1 for a column that is constant but for the rounding of float64."""
    rounding = 4 * np.spacing(np.maximum(abs(low), abs(high)))
    return np.where(high - low > rounding, high - low, 1.0)


def _varied_columns(x: np.ndarray) -> Iterator[tuple[int, np.ndarray, float]]:
    """Yields each column of at least ten cells and three values, sorted, and its median.

    Of the cells that equal the median, only one is kept.
    """
    is_extreme = (x == np.fmin.reduce(x, axis=0)) | (x == np.fmax.reduce(x, axis=0))
    for column in np.flatnonzero(~np.all(is_extreme | np.isnan(x), axis=0)).tolist():
        cells = np.sort(x[:, column])
        cells = cells[: np.searchsorted(cells, np.nan)]
        if len(cells) < _LEAST_CELLS:
            continue
        median = cells[len(cells) // 2]
        yield (
            column,
            np.concatenate([cells[cells < median], [median], cells[cells > median]]),
            median,
        )


def _inner_range(values: np.ndarray, median: float, share: float) -> tuple[float, float]:
    """Returns the range of the median and the sorted `values`, less this share at either end."""
    dropped = max(int(share * len(values)), 1)
    return min(values[dropped], median), max(values[-1 - dropped], median)


def _ordinary_range(values: np.ndarray, median: float, ranges: float) -> tuple[float, float]:
    """Widens the inner range until no value is left within so many `ranges` of it."""
    low, high = _inner_range(values, median, _MOST_WILD)
    if low == high:  # Only the least and the greatest value differ: the nearer one is ordinary.
        low, high = (values[0], high) if low - values[0] < values[-1] - high else (low, values[-1])
    while True:
        reach = ranges * column_range(np.array(low), np.array(high))
        within = values[(values >= low - reach) & (values <= high + reach)]
        if (within[0], within[-1]) == (low, high):
            return low, high
        low, high = within[0], within[-1]
