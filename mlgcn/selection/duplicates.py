"""Groups of rows that must stay together: those that the user names, and duplicates.

A test row with a duplicate among the training rows would make any method look better than it is.
"""

import hashlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csr_array

from mlgcn.data.matrix import row_bytes
from mlgcn.errors import InputError
from mlgcn.validation import Features

# Equal rows are duplicates only if fewer than this many such rows are expected by chance.
_MOST_BY_CHANCE = 0.1
# A row's near duplicates are those that are this many times nearer to it than the next row is.
_JUMP = 7
# Each row is compared with a tenth of the others, within these limits on rows and on pairs.
_LEAST_CANDIDATES, _MOST_CANDIDATES, _MOST_PAIRS = 9, 64, 2**19
_LEAST_REPLICATED_ROWS = 10
# Candidates come from an approximate search in a random projection to this many dimensions. It
# misses no row that is 1 + slack times nearer than those that it returns.
_SKETCH_WIDTH, _SEARCH_SLACK = 10, 4
_CHUNK_CELLS = 2**18


def group_numbers(groups: ArrayLike, n: int) -> np.ndarray:
    """Numbers the n rows' groups, whatever they are called. A row with no name is its own group."""
    import pandas as pd

    names = np.asarray(groups, object)
    if names.shape != (n,):
        raise InputError(f"groups must name a group for each of the {n} rows, not {names.shape}")
    numbers = pd.factorize(names)[0]
    return np.where(numbers < 0, n + np.arange(n), numbers)


def find_groups(x: Features, named: np.ndarray | None = None) -> np.ndarray:
    """Joins named groups, duplicates and near duplicates, in about linear time.

    Args:
        x: Scaled features [n, d], as a `Preprocessor` gives them.
        named: Each row's group number [n], if the user gave any.

    Returns:
        For each row [n], the first row of its group.
    """
    from scipy.sparse.csgraph import connected_components

    n = x.shape[0]
    rows = np.arange(n)
    equal = _first_of([hashlib.blake2b(row, digest_size=16).digest() for row in _row_bytes(x)])
    distinct = np.flatnonzero(equal == rows)
    links = [
        np.stack([rows, np.where(_equal_by_chance(x, equal), rows, equal)]),
        distinct[_near_duplicates(x if len(distinct) == n else x[distinct])],
    ]
    if named is not None:
        links.append(np.stack([rows, _first_of(named.tolist())]))
    ends = np.hstack(links)
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n, n))
    return _first_of(connected_components(graph, directed=False)[1].tolist())


def _row_bytes(x: Features) -> Iterator[bytes]:
    if isinstance(x, np.ndarray):
        return ((row + 0.0).tobytes() for row in x)  # Adding 0 turns -0.0 into 0.0.
    return row_bytes(x)


def _first_of(keys: list) -> np.ndarray:
    """Returns, for each key, where it first occurs."""
    firsts: dict = {}
    return np.array([firsts.setdefault(key, place) for place, key in enumerate(keys)])


def _equal_by_chance(x: Features, equal: np.ndarray) -> np.ndarray:
    """Marks the rows whose values are so common that independent rows would share them."""
    n, times = len(equal), np.bincount(equal)
    if np.count_nonzero(times) >= _LEAST_REPLICATED_ROWS and np.gcd.reduce(times) > 1:
        return np.zeros(n, bool)  # The whole table was given several times.
    repeated = np.flatnonzero(times[equal] > 1)
    by_chance = np.zeros(n, bool)
    if len(repeated):
        log_chances = _log_chances if isinstance(x, np.ndarray) else _sparse_log_chances
        by_chance[repeated] = np.log(n) + log_chances(x, repeated) > np.log(_MOST_BY_CHANCE)
    return by_chance


def _log_chances(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns the log of the chance of each of these `rows`, if the columns are independent."""
    total = np.zeros(len(rows))
    for column in x.T:
        values, counts = np.unique(column, return_counts=True)
        total += np.log(counts[np.searchsorted(values, column[rows])] / len(x))
    return total


def _sparse_log_chances(x: csr_array, rows: np.ndarray) -> np.ndarray:
    """Starts from the chance of a row of zeros, and corrects it for each stored value."""
    n, d = x.shape
    zeros = np.maximum(n - np.bincount(x.indices, minlength=d), 1)
    values = np.unique(x.data, return_inverse=True)[1]
    _, cells, counts = np.unique(values * d + x.indices, return_inverse=True, return_counts=True)
    odds = csr_array((np.log(counts[cells] / zeros[x.indices]), x.indices, x.indptr), x.shape)
    return np.log(zeros / n).sum() + odds[rows].sum(axis=1)


def _near_duplicates(x: Features) -> np.ndarray:
    """Returns the pairs [2, p] of distinct rows that are near duplicates."""
    if (n := x.shape[0]) <= _LEAST_CANDIDATES:
        return np.zeros((2, 0), int)
    count = max(min(n // 10, _MOST_CANDIDATES, _MOST_PAIRS // n), _LEAST_CANDIDATES)
    neighbours, distances = _candidates(x, count)
    jumps = distances[:, 1:] / np.maximum(distances[:, :-1], 1e-30)
    greatest = jumps.max(axis=1)
    # In few dimensions some rows are that close by chance. If a share q of the rows has a jump of
    # sqrt(J), about q^2 have one of J. Near duplicates count only if there are far more.
    milder = np.mean((greatest > np.sqrt(_JUMP)) & (greatest <= _JUMP))
    believed = (greatest > _JUMP) & (np.mean(greatest > _JUMP) > 6 * milder**2)
    before_jump = np.arange(count) <= jumps.argmax(axis=1)[:, None]
    rows, places = np.nonzero(before_jump & believed[:, None])
    return np.stack([rows, neighbours[rows, places]])


def _candidates(x: Features, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns rows near to each row, and their true distances, nearest first [n, count]."""
    from scipy.spatial import KDTree

    (n, d), sketch = x.shape, x
    if d > _SKETCH_WIDTH:
        sketch = x @ np.random.RandomState(0).standard_normal((d, _SKETCH_WIDTH)).astype(x.dtype)
    _, found = KDTree(sketch).query(sketch, count + 1, eps=_SEARCH_SLACK, workers=-1)
    row_cells = max(x.size // n, 1)  # The size of sparse rows is what they store.
    distances, step = np.empty(found.shape), max(_CHUNK_CELLS // (row_cells * count), 1)
    for start in range(0, n, step):
        chunk = np.arange(start, min(start + step, n))
        distances[chunk] = _distances(x, chunk, found[chunk])
    distances[found == np.arange(n)[:, None]] = np.inf
    order = np.argsort(distances, axis=1)[:, :count]
    return np.take_along_axis(found, order, axis=1), np.take_along_axis(distances, order, axis=1)


def _distances(x: Features, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns the distances from `rows` [m] to their `others` [m, k]."""
    if isinstance(x, np.ndarray):
        gaps = x[others]
        gaps -= x[rows, None]
        return np.sqrt(np.einsum("nkd,nkd->nk", gaps, gaps))
    gaps = x[others.ravel()] - x[rows.repeat(others.shape[1])]
    return np.sqrt(gaps.power(2).sum(axis=1)).reshape(others.shape)
