"""Fitting the two steps that keep a few extreme cells from squeezing the rest of their column.

Both leave an ordinary column exactly as it is. They judge a column by its median and the cells that
differ from it, so that one which is mostly zeros is judged by its other values.
"""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from mlgcn.portable.scaling import Bounds, Tails

# A value is wild if it lies beyond the ordinary ones by more than this many times their range.
_REACH = 3
# At most this share of a column's cells can be wild on one side, unless they hold a code. More
# than that are a part of its distribution.
_MOST_WILD = 0.05
# A code for "missing", such as -999, fills this many cells and this share of them. It lies this
# many ranges out: the first figure if the column has so many other values, and else the second.
_LEAST_CODED_CELLS, _LEAST_CODED_SHARE, _MOST_CODES = 3, 0.01, 3
_CODE_REACH, _CODE_REACH_AMONG_FEW, _MANY_VALUES = 1.0, 10.0, 10
# Among many values, a code that fills a share of the cells within these limits need only lie
# beyond a clear gap, as 99 does for an age, or 0 for a blood pressure.
_SPIKE_SHARES, _GAP, _VALUES_FOR_A_GAP = (0.03, 0.3), 0.2, 30
_LEAST_CELLS = 10
# A column has a heavy tail if its range is more than this many times its interquartile range. The
# most skewed column of emotions, scene and yeast has 56. The second, lower limit applies if most
# columns exceed it, since no ordinary column is then left to learn from.
_HEAVY_ALONE, _HEAVY_TOGETHER = 60, 12
_LEAST_CELLS_FOR_A_TAIL = 30
_KNOTS = 33
_NORMAL = NormalDist()


def fit_bounds(x: np.ndarray) -> Bounds:
    """Measures the training rows [n, d], which hold NaN where a cell is missing."""
    least, greatest = (np.nan_to_num(end.reduce(x, axis=0)) for end in (np.fmin, np.fmax))
    low, high = least.copy(), greatest.copy()
    low_code, high_code = np.full(len(low), -np.inf), np.full(len(low), np.inf)
    for column, cells in _varied_columns(x):
        low_code[column], high_code[column] = _codes(cells)
        cells = cells[(cells > low_code[column]) & (cells < high_code[column])]
        low[column], high[column] = _ordinary_range(*_around_median(cells))
    reach = _REACH * column_range(low, high)
    floor = np.maximum(low - reach, (low + low_code) / 2)
    ceiling = np.minimum(high + reach, (high + high_code) / 2)
    below = np.where(np.isinf(low_code), low, np.nan)
    above = np.where(np.isinf(high_code), high, np.nan)
    marked = np.flatnonzero(np.concatenate([least < floor, greatest > ceiling]))
    return Bounds(floor, ceiling, below, above, marked)


def fit_tails(x: np.ndarray) -> Tails:
    """Measures the training rows [n, d], which hold NaN where a cell is missing."""
    ratios = np.zeros(x.shape[1])
    for column, cells in _varied_columns(x):
        values, median = _around_median(cells)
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
    return Tails(columns, np.reshape(quantiles, (len(columns), _KNOTS)), scores)


def column_range(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Returns high - low, or 1 for a column that is constant but for the rounding of float64."""
    rounding = 4 * np.spacing(np.maximum(abs(low), abs(high)))
    return np.where(high - low > rounding, high - low, 1.0)


def _varied_columns(x: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yields each column of at least ten cells and three values, and its sorted cells."""
    is_extreme = (x == np.fmin.reduce(x, axis=0)) | (x == np.fmax.reduce(x, axis=0))
    for column in np.flatnonzero(~np.all(is_extreme | np.isnan(x), axis=0)).tolist():
        cells = np.sort(x[:, column])
        cells = cells[: np.searchsorted(cells, np.nan)]
        if len(cells) >= _LEAST_CELLS:
            yield column, cells


def _around_median(cells: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the sorted cells, with only one of those that equal their median; and the median."""
    median = cells[len(cells) // 2]
    return np.concatenate([cells[cells < median], [median], cells[cells > median]]), median


def _codes(cells: np.ndarray) -> tuple[float, float]:
    """Returns the innermost code at each end of the sorted cells, or infinity if there is none."""
    values, counts = np.unique(cells, return_counts=True)
    low, high = -_highest_code(-values[::-1], counts[::-1]), _highest_code(values, counts)
    # The one negative value of an amount, such as -1 for an age, need not lie far out.
    is_only_negative = values[0] <= -1 and values[0] % 1 == 0 and values[1] >= 0
    if is_only_negative and _fills(counts)[0] and len(values) > _MANY_VALUES:
        low = max(low, values[0])
    return low, high


def _fills(counts: np.ndarray) -> np.ndarray:
    """Marks the values that fill enough cells to be a code."""
    return counts >= max(_LEAST_CODED_CELLS, _LEAST_CODED_SHARE * counts.sum())


def _highest_code(values: np.ndarray, counts: np.ndarray) -> float:
    """Returns the first of up to three codes that end the rising `values`, or infinity."""
    fills, (least, most) = _fills(counts), _SPIKE_SHARES
    for first in range(max(len(values) - _MOST_CODES, 2), len(values)):
        others = values[:first]
        # From the middle, so that a code at the other end does not count as range.
        width = 2 * (others[-1] - np.median(others))
        has_many = len(others) >= _MANY_VALUES and values[first] != 0
        reach = _CODE_REACH if has_many else _CODE_REACH_AMONG_FEW
        if first >= _VALUES_FOR_A_GAP and least <= counts[first:].sum() / counts.sum() <= most:
            reach = _GAP if fills[first:].all() else reach
        if fills[first:].any() and values[first] - others[-1] > reach * width:
            return values[first]
    return np.inf


def _inner_range(values: np.ndarray, median: float, share: float) -> tuple[float, float]:
    """Returns the range of the median and the sorted `values`, less this share at either end."""
    dropped = max(int(share * len(values)), 1)
    return min(values[dropped], median), max(values[-1 - dropped], median)


def _ordinary_range(values: np.ndarray, median: float) -> tuple[float, float]:
    """Widens the inner range until no value is left within reach of it."""
    if len(values) < 3:
        return values[0], values[-1]
    low, high = _inner_range(values, median, _MOST_WILD)
    if low == high:  # Only the least and the greatest value differ: the nearer one is ordinary.
        low, high = (values[0], high) if low - values[0] < values[-1] - high else (low, values[-1])
    while True:
        reach = _REACH * column_range(np.array(low), np.array(high))
        within = values[(values >= low - reach) & (values <= high + reach)]
        if (within[0], within[-1]) == (low, high):
            return low, high
        low, high = within[0], within[-1]
