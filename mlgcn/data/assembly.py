"""Assembles encoded columns into one matrix, dense or sparse."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlgcn.data import limits
from mlgcn.data.matrix import is_stored
from mlgcn.data.options import SparseChoice
from mlgcn.data.table import Column, SparseColumn

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array

# Below this size, or above this share of stored cells, a sparse matrix saves little.
_FEWEST_SPARSE_CELLS, _FULLEST_SPARSE = 10**6, 0.25


class Piece(NamedTuple):
    """The `positions` [w] of some columns of `x`, and their `cells`: sparse [n, w] or dense [n]."""

    positions: np.ndarray
    cells: "coo_array | np.ndarray"


def wants_sparse(sparse: SparseChoice, shape: tuple[int, int], columns: Sequence[Column]) -> bool:
    """Decides whether `x` is sparse. For "auto", it counts the cells that the file stores."""
    if sparse != "auto":
        return bool(sparse)
    n, d = shape
    if n * d < _FEWEST_SPARSE_CELLS:
        return False
    stored = sum(c.stored_count if isinstance(c, SparseColumn) else n for c in columns)
    return stored <= _FULLEST_SPARSE * n * d


def assemble_dense(path: str, shape: tuple[int, int], pieces: Iterable[Piece]) -> np.ndarray:
    """Returns the array of that shape that the pieces fill."""
    limits.check_dense_features(path, *shape)
    limits.check_width(path, *shape)
    x = np.zeros(shape)
    for positions, cells in pieces:
        if isinstance(cells, np.ndarray):
            x[:, positions[0]] = cells
        else:
            x[cells.row, positions[cells.col]] = cells.data
    return x


def assemble_sparse(path: str, shape: tuple[int, int], pieces: Iterable[Piece]) -> "csr_array":
    """Returns the sparse matrix of that shape that the pieces fill."""
    from scipy.sparse import csr_array

    limits.check_sparse(path, *shape)
    parts, count, checked = [], 0, 0
    for positions, cells in pieces:
        if isinstance(cells, np.ndarray):
            rows = np.flatnonzero(is_stored(cells))
            values, columns = cells[rows], positions.repeat(len(rows))
        else:
            values, rows, columns = cells.data, cells.row, positions[cells.col]
        parts.append((values, rows.astype(np.int32), columns.astype(np.int32)))
        # Asking the system for its memory is too slow to do for every column.
        if (count := count + len(values)) > 1.1 * checked:
            limits.check_sparse(path, *shape, checked := count)
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    return csr_array((values, (rows, columns)), shape=shape, dtype=float)
