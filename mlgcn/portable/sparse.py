"""A compressed sparse row (CSR) matrix, with the few operations that a prediction needs."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Csr:
    """Row i holds `data[indptr[i]:indptr[i + 1]]` in the columns `indices`, as in SciPy."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of(cls, x: Any) -> Self:
        """Converts a dense matrix, or shares the arrays of a CSR matrix such as SciPy's."""
        if not isinstance(x, np.ndarray):
            return cls(x.data, x.indices, x.indptr, x.shape)
        rows, columns = x.nonzero()
        return cls.of_cells(x[rows, columns], rows, columns, (len(x), x.shape[1]))

    @classmethod
    def of_cells(
        cls, values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
    ) -> Self:
        """Returns the matrix with these cells, which are in the order of their rows."""
        return cls(values, columns, rows.searchsorted(np.arange(shape[0] + 1)), shape)

    @property
    def lengths(self) -> np.ndarray:
        """How many values each row stores [m]."""
        return self.indptr[1:] - self.indptr[:-1]

    def owners(self) -> np.ndarray:
        """Returns the row of each value."""
        return np.arange(self.shape[0]).repeat(self.lengths)

    def with_data(self, data: np.ndarray) -> Self:
        """Returns the matrix with other values in the same places."""
        return type(self)(data, self.indices, self.indptr, self.shape)

    def take(self, rows: np.ndarray) -> Self:
        """Returns a copy of the rows with these numbers."""
        lengths = self.indptr[rows + 1] - self.indptr[rows]
        starts = np.append(0, lengths.cumsum())
        places = np.arange(starts[-1]) + (self.indptr[rows] - starts[:-1]).repeat(lengths)
        shape = len(rows), self.shape[1]
        return type(self)(self.data[places], self.indices[places], starts, shape)

    def split(self, width: int) -> tuple[np.ndarray, Self]:
        """Returns the first `width` columns as a dense matrix, and the others."""
        m, d = self.shape
        first = np.zeros((m, width), self.data.dtype)
        if not width:
            return first, self
        rows, is_first = self.owners(), self.indices < width
        first[rows[is_first], self.indices[is_first]] = self.data[is_first]
        values, rows, columns = (part[~is_first] for part in (self.data, rows, self.indices))
        return first, self.of_cells(values, rows, columns - width, (m, d - width))

    def squared_lengths(self) -> np.ndarray:
        """Returns each row's sum of squares [m], in float64."""
        sums, filled = np.zeros(self.shape[0]), self.lengths > 0
        sums[filled] = np.add.reduceat(self.data**2, self.indptr[:-1][filled], dtype=float)
        return sums

    def __matmul__(self, w: np.ndarray) -> np.ndarray:
        """Returns x w [m, h] for w [d, h]. It reads only the rows of w that x uses."""
        product = np.empty((self.shape[0], w.shape[1]), np.result_type(self.data, w))
        starts = self.indptr.tolist()
        for row, span in enumerate(map(slice, starts, starts[1:])):
            used = w.take(self.indices[span], axis=0).astype(product.dtype, copy=False)
            product[row] = self.data[span] @ used
        return product


Matrix = np.ndarray | Csr


def matrix(x: Any) -> Matrix:
    """Returns a dense matrix as it is, and a CSR matrix such as SciPy's as a `Csr`."""
    return x if isinstance(x, np.ndarray) else Csr.of(x)


def dense(x: Matrix) -> np.ndarray:
    """Returns any matrix as a dense one."""
    return x.split(x.shape[1])[0] if isinstance(x, Csr) else x


def side_by_side(parts: Sequence[Matrix]) -> Matrix:
    """Joins the columns of matrices with the same rows. The result is sparse if any of them is."""
    if len(filled := [part for part in parts if part.shape[1]]) == 1:
        return filled[0]
    if not any(isinstance(part, Csr) for part in filled):
        return np.hstack(list(map(dense, filled)))
    return joined(list(map(Csr.of, filled)))


def joined(parts: Sequence[Csr]) -> Csr:
    """Like `side_by_side`, for sparse matrices."""
    starts = np.sum([part.indptr for part in parts], axis=0)
    data, indices = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
    free, width = starts[:-1], 0
    for part in parts:
        places = (free - part.indptr[:-1]).repeat(part.lengths) + np.arange(len(part.data))
        data[places], indices[places] = part.data, part.indices + width
        free, width = free + part.lengths, width + part.shape[1]
    return Csr(data, indices, starts, (len(free), width))


def stacked(parts: Sequence[Csr]) -> Csr:
    """Joins the rows of sparse matrices with the same columns."""
    if len(parts) == 1:
        return parts[0]
    data, indices, lengths = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("data", "indices", "lengths")
    )
    return Csr(data, indices, np.append(0, lengths.cumsum()), (len(lengths), parts[0].shape[1]))
