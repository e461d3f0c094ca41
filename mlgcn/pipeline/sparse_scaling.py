"""Which features stay sparse, and a scaling for them that keeps zeros at zero and ratios intact."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mlgcn.pipeline.text_features import estimate_values
from mlgcn.text.rows import RawRows, TextRows
from mlgcn.validation import compressed

# Training rows stay sparse if they have more columns than this, and at most this share is filled.
_MOST_DENSE_COLUMNS, _MOST_FILLED = 2000, 0.1
# In units: how far beyond the words a number lies, and a wild value.
_OFF_SCALE, _WILD = 5, 30
# The share of the rows that fill a common column.
_COMMON = 0.1
# More columns of fractions beside counts are an embedding, whose proportions matter.
_MOST_SMALL_NUMBERS = 100


def sparse_values(x: RawRows, rows: np.ndarray | None = None) -> int | None:
    """Counts the cells other than 0 of these training `rows`, or of all, if they stay sparse.

    Rows with text always do, and their count is an estimate.
    """
    if isinstance(x, TextRows):
        return estimate_values(x if rows is None else x[rows])
    if (d := int(x.shape[1])) <= _MOST_DENSE_COLUMNS:
        return None
    is_dense = isinstance(x, np.ndarray)
    lengths = np.count_nonzero(x, axis=1) if is_dense else np.diff(compressed(x).indptr)
    lengths = lengths if rows is None else lengths[rows]
    filled = int(lengths.sum())
    return filled if filled <= _MOST_FILLED * len(lengths) * d else None


class SparseScaling(NamedTuple):
    """Divides all columns by one `unit`, except for a few numbers that are scaled `apart`.

    Attributes:
        apart: The numbers [h] of those columns, which go through the steps for dense features.
        unit: The median over the rows of the greatest magnitude in the columns that are not common.
        limit: The greatest magnitude that a cell keeps, which is infinite unless it is robust.
        fill: What a missing cell becomes [d], before it is divided.
    """

    apart: np.ndarray
    unit: np.ndarray
    limit: np.ndarray
    fill: np.ndarray

    @classmethod
    def fit(cls, x: csr_array, robust: bool) -> Self:
        """Measures the training rows [n, d], which store NaN where a cell is missing."""
        (n, d), cells = x.shape, x.tocoo()
        is_missing = np.isnan(cells.data)
        rows, columns, values = (part[~is_missing] for part in (cells.row, cells.col, cells.data))
        known = n - np.bincount(cells.col[is_missing], minlength=d)
        filled = np.bincount(columns, minlength=d) / np.maximum(known, 1)

        peaks = _greatest(rows, np.where(filled[columns] > _COMMON, 0, abs(values)), n)
        unit = np.median(peaks[peaks > 0]) if peaks.any() else 1.0
        is_apart = _are_numbers(columns, values, filled, unit)
        limit = _WILD * unit if robust else np.inf
        fill = np.bincount(columns, values.clip(-limit, limit), d) / np.maximum(known, 1)
        return cls(np.flatnonzero(is_apart), np.array(unit), np.array(limit), fill)

    def wild_counts(self, x: csr_array) -> np.ndarray:
        """Counts the wild cells [d] of rows [m, d], outside the columns that are scaled apart."""
        counts = np.bincount(x.indices[abs(x.data) > self.limit], minlength=len(self.fill))
        counts[self.apart] = 0
        return counts

    def columns_apart(self, x: csr_array) -> np.ndarray:
        """Returns the cells [m, h] of those columns."""
        return x[:, self.apart].toarray() if len(self.apart) else np.zeros((x.shape[0], 0))

    def apply(self, x: csr_array, scaled_apart: np.ndarray) -> np.ndarray:
        """Returns the scaled stored values of rows [m, d], given their scaled `columns_apart`."""
        filled = np.where(np.isnan(x.data), self.fill[x.indices], x.data)
        values = filled.clip(-self.limit, self.limit) / self.unit
        places = np.flatnonzero(np.isin(x.indices, self.apart))
        rows = np.searchsorted(x.indptr, places, side="right") - 1
        values[places] = scaled_apart[rows, np.searchsorted(self.apart, x.indices[places])]
        return values


def _are_numbers(
    columns: np.ndarray, values: np.ndarray, filled: np.ndarray, unit: float
) -> np.ndarray:
    """Tells the common columns [d] that cannot be words, given the share that is `filled`."""
    d, is_common, is_mostly_filled = len(filled), filled > _COMMON, filled > 0.5

    def share(holds: np.ndarray) -> np.ndarray:
        return np.bincount(columns, holds, d) / np.maximum(np.bincount(columns, minlength=d), 1)

    large, fractions = share(abs(values) > _OFF_SCALE * unit), share(values % 1 != 0) > 0
    are_small_numbers = is_mostly_filled & fractions & ~fractions[~is_common].any()
    are_large_numbers = (is_mostly_filled & (large > 0)) | (is_common & (large > 0.5))
    return are_large_numbers | (
        are_small_numbers & (are_small_numbers.sum() <= _MOST_SMALL_NUMBERS)
    )


def _greatest(owners: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    greatest = np.zeros(count)
    np.maximum.at(greatest, owners, values)
    return greatest
