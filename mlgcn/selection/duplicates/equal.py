"""Rows whose features are equal, and not by chance."""

import hashlib
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from mlgcn.data.matrix import row_bytes
from mlgcn.selection.duplicates.chance import MOST_BY_CHANCE, most_duplicates
from mlgcn.validation import Features

_LEAST_REPLICATED_ROWS = 10
# In a table of up to so many columns, copies may differ in so many, such as a date and an amount.
_MOST_TABLE_COLUMNS, _MOST_VARYING_COLUMNS = 200, 2


def equal_pairs(x: Features, firsts: np.ndarray) -> np.ndarray:
    """Pairs each row with its `firsts` [n], or with itself if they are equal by chance [2, n]."""
    numbers = np.arange(len(firsts))
    return np.stack([numbers, np.where(_equal_by_chance(x, firsts), numbers, firsts)])


def nearly_equal_pairs(x: Features) -> np.ndarray:
    """Like `equal_pairs`, but it ignores one or two columns in which most rows differ."""
    if isinstance(x, np.ndarray) and _MOST_VARYING_COLUMNS < x.shape[1] <= _MOST_TABLE_COLUMNS:
        varies = np.array([2 * len(np.unique(column)) > len(x) for column in x.T])
        if 0 < varies.sum() <= _MOST_VARYING_COLUMNS:
            return equal_pairs(rest := x[:, ~varies], first_equal_rows(rest))
    return np.zeros((2, 0), int)


def first_equal_rows(x: Features) -> np.ndarray:
    """Returns, for each row [n], the first row that equals it."""
    return first_of([hashlib.blake2b(row, digest_size=16).digest() for row in _row_bytes(x)])


def first_of(keys: list) -> np.ndarray:
    """Returns, for each key, where it first occurs."""
    firsts: dict = {}
    return np.array([firsts.setdefault(key, place) for place, key in enumerate(keys)])


def _equal_by_chance(x: Features, firsts: np.ndarray) -> np.ndarray:
    """Marks the rows [n] that are common, or whose values independent rows would share."""
    n, times = len(firsts), np.bincount(firsts)
    if np.count_nonzero(times) >= _LEAST_REPLICATED_ROWS and np.gcd.reduce(times) > 1:
        return np.zeros(n, bool)  # The whole table was given several times.
    by_chance = times[firsts] > most_duplicates(n)
    if len(repeated := np.flatnonzero(times[firsts] > 1)):
        log_chances = _log_chances if isinstance(x, np.ndarray) else _sparse_log_chances
        by_chance[repeated] |= np.log(n) + log_chances(x, repeated) > np.log(MOST_BY_CHANCE)
    return by_chance


def _row_bytes(x: Features) -> Iterator[bytes]:
    if isinstance(x, np.ndarray):
        return ((row + 0.0).tobytes() for row in x)  # Adding 0 turns -0.0 into 0.0.
    return row_bytes(x)


def _log_chances(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns the log of the chance of each of these `rows`, if the columns are independent."""
    total = np.zeros(len(rows))
    for column in x.T:
        values, counts = np.unique(column, return_counts=True)
        total += np.log(counts[np.searchsorted(values, column[rows])] / len(x))
    return total


def _sparse_log_chances(x: csr_array, rows: np.ndarray) -> np.ndarray:
    """Only stored values count, because two empty texts are not a copy and its original."""
    n, d = x.shape
    values = np.unique(x.data, return_inverse=True)[1]
    _, cells, counts = np.unique(values * d + x.indices, return_inverse=True, return_counts=True)
    return csr_array((np.log(counts[cells] / n), x.indices, x.indptr), x.shape)[rows].sum(axis=1)
