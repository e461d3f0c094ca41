"""Rows that are far nearer to each other than to any other row, as after rounding."""

import numpy as np

from mlgcn.runtime.memory import densify
from mlgcn.validation import Features

# A row's near duplicates are those that are this many times nearer to it than the next row is.
_JUMP = 7
# Each row is compared with a tenth of the others, within these limits on rows and on pairs.
_LEAST_CANDIDATES, _MOST_CANDIDATES, _MOST_PAIRS = 9, 64, 2**19
# Candidates come from an approximate search in a random projection to this many dimensions. It
# misses no row that is 1 + slack times nearer than those that it returns.
_SKETCH_WIDTH, _SEARCH_SLACK = 10, 4
_CHUNK_CELLS = 2**18


def near_pairs(x: Features) -> np.ndarray:
    """Returns the pairs [2, p] of these distinct, scaled rows that are near duplicates."""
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
    sketch = densify(sketch, "the features")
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
