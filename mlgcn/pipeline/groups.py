"""Groups of rows that must stay together: those that the user names, and copies of one row.

A row whose twin is in the training rows is no test of anything.
"""

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from mlgcn.errors import InputError

# Equal rows are copies only if fewer than this many such rows are expected by chance.
_MOST_BY_CHANCE = 0.1
# A row's near copies are those that are this many times nearer to it than the next row is.
_JUMP = 7
# The rows that each is compared with: a tenth of all, within these limits and this many pairs.
_LEAST_CANDIDATES, _MOST_CANDIDATES, _MOST_PAIRS = 9, 64, 2**19
_LEAST_REPLICATED_ROWS = 10
# Candidates come from an approximate search in a random projection to this many dimensions. It
# misses no row that is 1 + slack times nearer than those that it returns.
_SKETCH_WIDTH, _SEARCH_SLACK = 10, 4
_BLOCK_CELLS = 2**18


def group_numbers(groups: ArrayLike, n: int) -> np.ndarray:
    """Numbers the n rows' groups, whatever they are called. A row with no name is its own group."""
    import pandas as pd

    names = np.asarray(groups, object)
    if names.shape != (n,):
        raise InputError(f"groups must name a group for each of the {n} rows, not {names.shape}")
    numbers = pd.factorize(names)[0]
    return np.where(numbers < 0, n + np.arange(n), numbers)


def find_groups(x: np.ndarray, named: np.ndarray | None = None) -> np.ndarray:
    """Joins named groups, copies and near copies, in time that grows about as n.

    Args:
        x: Scaled features [n, d].
        named: Each row's group number [n], if the user gave any.

    Returns:
        For each row [n], the first row of its group.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(x))
    equal = _first_of(
        [hashlib.blake2b((row + 0.0).tobytes(), digest_size=16).digest() for row in x]
    )
    distinct = np.flatnonzero(equal == rows)
    links = [
        np.stack([rows, np.where(_equal_by_chance(x, equal), rows, equal)]),
        distinct[_near_copies(x if len(distinct) == len(x) else x[distinct])],
    ]
    if named is not None:
        links.append(np.stack([rows, _first_of(named.tolist())]))
    ends = np.hstack(links)
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(x), len(x)))
    return _first_of(connected_components(graph, directed=False)[1].tolist())


def _first_of(keys: list) -> np.ndarray:
    """Returns, for each key, where it first occurs."""
    firsts: dict = {}
    return np.array([firsts.setdefault(key, place) for place, key in enumerate(keys)])


def _equal_by_chance(x: np.ndarray, equal: np.ndarray) -> np.ndarray:
    """Marks the rows whose values are so common that independent rows would share them."""
    times = np.bincount(equal)
    if np.count_nonzero(times) >= _LEAST_REPLICATED_ROWS and np.gcd.reduce(times) > 1:
        return np.zeros(len(x), bool)  # The whole table was given several times.
    repeated = np.flatnonzero(times[equal] > 1)
    log_expected = np.full(len(repeated), np.log(len(x)))
    if len(repeated):
        for column in x.T:
            values, counts = np.unique(column, return_counts=True)
            log_expected += np.log(counts[np.searchsorted(values, column[repeated])] / len(x))
    by_chance = np.zeros(len(x), bool)
    by_chance[repeated] = log_expected > np.log(_MOST_BY_CHANCE)
    return by_chance


def _near_copies(x: np.ndarray) -> np.ndarray:
    """Returns the pairs [2, p] of distinct rows that are near copies."""
    if len(x) <= _LEAST_CANDIDATES:
        return np.zeros((2, 0), int)
    count = max(min(len(x) // 10, _MOST_CANDIDATES, _MOST_PAIRS // len(x)), _LEAST_CANDIDATES)
    neighbours, distances = _candidates(x, count)
    jumps = distances[:, 1:] / np.maximum(distances[:, :-1], 1e-30)
    greatest = jumps.max(axis=1)
    # In few dimensions some rows are that close by chance. If a share q of the rows has a jump of
    # sqrt(J), about q^2 have one of J. Near copies count only where they are clearly more.
    milder = np.mean((greatest > np.sqrt(_JUMP)) & (greatest <= _JUMP))
    believed = (greatest > _JUMP) & (np.mean(greatest > _JUMP) > 6 * milder**2)
    before_jump = np.arange(count) <= jumps.argmax(axis=1)[:, None]
    rows, places = np.nonzero(before_jump & believed[:, None])
    return np.stack([rows, neighbours[rows, places]])


def _candidates(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns rows near to each row, and their true distances, nearest first [n, count]."""
    from scipy.spatial import KDTree

    (n, d), sketch = x.shape, x
    if d > _SKETCH_WIDTH:
        sketch = x @ np.random.RandomState(0).standard_normal((d, _SKETCH_WIDTH)).astype(x.dtype)
    _, found = KDTree(sketch).query(sketch, count + 1, eps=_SEARCH_SLACK, workers=-1)
    distances, step = np.empty(found.shape), max(_BLOCK_CELLS // (d * count), 1)
    for start in range(0, n, step):
        block = slice(start, start + step)
        gaps = x[found[block]]
        gaps -= x[block, None]
        distances[block] = np.sqrt(np.einsum("nkd,nkd->nk", gaps, gaps))
    distances[found == np.arange(n)[:, None]] = np.inf
    order = np.argsort(distances, axis=1)[:, :count]
    return np.take_along_axis(found, order, axis=1), np.take_along_axis(distances, order, axis=1)
