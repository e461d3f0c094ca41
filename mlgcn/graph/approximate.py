"""Approximate nearest neighbours from faiss's HNSW index (Malkov and Yashunin 2020)."""

from types import ModuleType

import numpy as np

from mlgcn.errors import InputError, notify

_LINKS = 16  # HNSW's M.
# The search widens until a sample of rows finds this share of its true neighbours.
_TARGET_RECALL = 0.97
_SAMPLE_ROWS = 500
_WIDENINGS = (2, 4, 8, 16, 32, 64)
_TIE_TOLERANCE = 1e-5


def import_faiss() -> ModuleType:
    """Returns faiss, or raises `InputError` with the command that installs it."""
    try:
        import faiss
    except ImportError as error:
        raise InputError("search=approximate needs faiss: pip install faiss-cpu") from error
    return faiss


def approximate_neighbours(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Approximates the `count` nearest other rows of each row [n, d], in O(n log n) on the CPU.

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
    radius = np.sum((farthest - sample) ** 2, axis=1, keepdims=True) * (1 + _TIE_TOLERANCE)
    for widening in _WIDENINGS:
        index.hnsw.efSearch = widening * wanted
        # Recall is measured by distance, so that a tie counts as found. The row itself is skipped.
        if np.mean(index.search(sample, wanted)[0][:, 1:] <= radius) >= _TARGET_RECALL:
            distances, indices = index.search(rows, wanted)
            break
    else:
        notify("the approximate search missed too many neighbours; using the exact search")
        distances, indices = np.zeros((n, wanted), np.float32), np.full((n, wanted), -1)

    # faiss pads with -1 where it found too few rows, which can happen among many duplicates.
    if (short := np.flatnonzero(indices[:, -1] < 0)).size:
        distances[short], indices[short] = faiss.knn(rows[short], rows, wanted)

    # Each row is removed from its own list. If duplicates crowded it out, the last entry goes.
    dropped = indices == np.arange(n)[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    indices, distances = (found[~dropped].reshape(n, count) for found in (indices, distances))
    return indices.astype(np.int32), distances
