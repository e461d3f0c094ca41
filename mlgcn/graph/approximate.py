"""Approximate nearest neighbours from faiss's HNSW index (Malkov and Yashunin 2020)."""

from types import ModuleType

import numpy as np

from mlgcn.errors import InputError, notify

_LINKS = 16
# The search widens until a sample of rows finds this share of its true neighbours.
_WANTED_RECALL = 0.97
_SAMPLE_ROWS = 500
_WIDENINGS = (2, 4, 8, 16, 32, 64)
_TIE_TOLERANCE = 1e-5


def import_faiss() -> ModuleType:
    """Returns faiss, or raises `InputError` with how to install it."""
    try:
        import faiss
    except ImportError as error:
        raise InputError("search=approximate needs faiss: pip install faiss-cpu") from error
    return faiss


def approximate_neighbours(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Finds nearly the `count` nearest other rows of each row [n, d], in O(n log n) on the CPU.

    Returns:
        Their indices and their squared distances [n, count], nearest first.
    """
    faiss = import_faiss()
    rows = np.ascontiguousarray(rows, np.float32)
    n, wanted = len(rows), count + 1
    index = faiss.IndexHNSWFlat(rows.shape[1], _LINKS)
    index.add(rows)

    sample = rows[np.random.RandomState(0).permutation(n)[:_SAMPLE_ROWS]]
    farthest = rows[faiss.knn(sample, rows, wanted)[1][:, -1]]
    reach = np.sum((farthest - sample) ** 2, axis=1, keepdims=True) * (1 + _TIE_TOLERANCE)
    for widening in _WIDENINGS:
        index.hnsw.efSearch = widening * wanted
        # By distance, so that a tie counts as found; and without the row itself, which is easy.
        if np.mean(index.search(sample, wanted)[0][:, 1:] <= reach) >= _WANTED_RECALL:
            distances, indices = index.search(rows, wanted)
            break
    else:
        notify("the approximate search misses too many neighbours of these rows; using the exact")
        distances, indices = np.zeros((n, wanted), np.float32), np.full((n, wanted), -1)

    # faiss pads with -1 where it reached too few rows, as it can among many copies of one.
    if (short := np.flatnonzero(indices[:, -1] < 0)).size:
        distances[short], indices[short] = faiss.knn(rows[short], rows, wanted)

    # Each row drops itself, wherever its copies have put it, or else its farthest.
    dropped = indices == np.arange(n)[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    indices, distances = (found[~dropped].reshape(n, count) for found in (indices, distances))
    return indices.astype(np.int32), distances
