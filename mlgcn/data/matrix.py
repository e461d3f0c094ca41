"""Operations on a matrix of features that give identical results for dense and sparse ones.

A sparse matrix stores every cell that is not +0.0, including NaN and -0.0, so that it has the same
hash as the dense one. SciPy is slow to import, so the code for dense data imports it only on use.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DenseOrSparse: TypeAlias = "np.ndarray | csr_array"

_CHUNK_CELLS = 2**21
# Past this size, 17 GB as float64, hashing the zeros of a nearly empty matrix takes too long.
_MOST_HASHED_CELLS, _NEARLY_EMPTY = 2**31, 0.01


def is_sparse(x: DenseOrSparse) -> bool:
    """Tells a sparse matrix from a NumPy array."""
    return not isinstance(x, np.ndarray)


def is_stored(values: np.ndarray) -> np.ndarray:
    """Returns the mask of the values that a sparse matrix must store."""
    return (values != 0) | np.signbit(values)


def to_sparse(x: DenseOrSparse) -> "csr_array":
    """Returns `x` as a float64 `csr_array` with sorted indices and no duplicates."""
    from scipy.sparse import csr_array, vstack

    if isinstance(x, np.ndarray):
        return vstack([_compress(chunk) for chunk in _row_chunks(x)], format="csr")
    x = csr_array(x, dtype=float)
    if x.has_canonical_format and is_stored(x.data).all():
        return x
    cells = x.tocoo(copy=True)
    cells.sum_duplicates()
    kept = is_stored(cells.data)
    return csr_array((cells.data[kept], (cells.row[kept], cells.col[kept])), shape=x.shape)


def stack(parts: Sequence[DenseOrSparse]) -> DenseOrSparse:
    """Concatenates the rows, as sparse if any part is. A single part is not copied."""
    if len(parts) == 1:
        return parts[0]
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    return vstack(list(map(to_sparse, parts)), format="csr")


def count_missing(x: DenseOrSparse) -> np.ndarray:
    """Returns the number of NaN in each column, [d]."""
    if isinstance(x, np.ndarray):
        return np.isnan(x).sum(axis=0)
    return np.bincount(x.indices[np.isnan(x.data)], minlength=x.shape[1])


def row_bytes(x: DenseOrSparse) -> Iterator[bytes]:
    """Yields bytes for each row, which are equal for equal rows of `x`."""
    if isinstance(x, np.ndarray):
        return (row.tobytes() for row in x)
    spans = map(slice, x.indptr[:-1], x.indptr[1:])
    return (x.indices[span].tobytes() + x.data[span].tobytes() for span in spans)


def sha256(x: DenseOrSparse, y: np.ndarray) -> str:
    """Returns a hash of the shapes and values, which is the same for dense and sparse `x`.

    It covers every cell, or in a huge and nearly empty `x` the stored cells and their indices.
    """
    digest = hashlib.sha256(repr((x.shape, y.shape)).encode())
    x = x if isinstance(x, np.ndarray) else to_sparse(x)
    if _is_huge_and_nearly_empty(x):
        x = to_sparse(x)
        digest.update(b"sparse")
        for part, dtype in ((x.indptr, "<i8"), (x.indices, "<i8"), (x.data, "<f8")):
            digest.update(np.ascontiguousarray(part, dtype).data)
    else:
        for chunk in _row_chunks(x):
            digest.update(np.ascontiguousarray(chunk, "<f8").data)
    digest.update(np.ascontiguousarray(y, "<f4").data)
    return digest.hexdigest()


def _is_huge_and_nearly_empty(x: DenseOrSparse) -> bool:
    if (cells := math.prod(x.shape)) <= _MOST_HASHED_CELLS:
        return False
    chunks = _row_chunks(x) if isinstance(x, np.ndarray) else [x.data]
    return sum(int(is_stored(chunk).sum()) for chunk in chunks) < _NEARLY_EMPTY * cells


def _row_chunks(x: DenseOrSparse) -> Iterator[np.ndarray]:
    """Yields the rows, dense, a few at a time."""
    step = max(_CHUNK_CELLS // max(x.shape[1], 1), 1)
    for start in range(0, max(x.shape[0], 1), step):
        chunk = x[start : start + step]
        yield chunk if isinstance(chunk, np.ndarray) else _expand(chunk)


def _compress(chunk: np.ndarray) -> "csr_array":
    from scipy.sparse import csr_array

    stored = is_stored(chunk)
    indices = tuple(index.astype(np.int32) for index in stored.nonzero())
    return csr_array((chunk[stored].astype(float), indices), shape=chunk.shape)


def _expand(chunk: "csr_array") -> np.ndarray:
    # `toarray` adds each value to a zero, which drops the sign of -0.0.
    cells, dense = chunk.tocoo(), np.zeros(chunk.shape)
    dense[cells.row, cells.col] = cells.data
    return dense
