"""Wide numbers that are mostly 0, such as word counts. Their scaling keeps zeros and ratios."""

import dataclasses
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from mlgcn.features.numbers import Numbers
from mlgcn.features.transformer import Pieces, Preprocessing, Transformer, nonzero_counts, to_scipy
from mlgcn.portable.scaling import SparseScaling
from mlgcn.portable.sparse import Csr
from mlgcn.validation import Features, compressed

# With scaling="auto", rows stay sparse if they are wider than this and at most this full.
_MOST_DENSE_COLUMNS, _MOST_FILLED = 2000, 0.1
# A value is too large to be a count above the first multiple of `unit`, and wild above the second.
_LARGE, _WILD = 5, 30
# A column is common if more than this share of the rows fill it.
_COMMON = 0.1
# More fractional columns than this are an embedding, whose proportions must be kept.
_MOST_FRACTIONAL_COLUMNS = 100


class Counts(SparseScaling, Transformer):
    """Fits a `SparseScaling`."""

    block = view = "numbers"
    description = "kept sparse and scaled by one factor"

    @classmethod
    def suits(cls, cells: Features, settings: Preprocessing) -> bool:
        n, d = map(int, cells.shape)
        if settings.scaling != "auto":
            return settings.scaling == "sparse" and d > 0
        return d > _MOST_DENSE_COLUMNS and cls.estimate_values(cells) <= _MOST_FILLED * n * d

    @classmethod
    def estimate_values(cls, cells: Features) -> int:
        is_dense = isinstance(cells, np.ndarray)
        return int(np.count_nonzero(cells) if is_dense else compressed(cells).nnz)

    @classmethod
    def fit(cls, cells: Features, settings: Preprocessing) -> tuple[Self, csr_array]:
        x = compressed(cells)
        (n, d), stored = x.shape, x.tocoo()
        is_known = ~np.isnan(stored.data)
        rows, columns, values = (part[is_known] for part in (stored.row, stored.col, stored.data))
        known = np.maximum(n - np.bincount(stored.col[~is_known], minlength=d), 1)
        filled = np.bincount(columns, minlength=d) / known

        peaks = np.zeros(n)
        np.maximum.at(peaks, rows, np.where(filled[columns] > _COMMON, 0, abs(values)))
        unit = np.median(peaks[peaks > 0]) if peaks.any() else 1.0
        limit = _WILD * unit if settings.robust else np.inf
        fill = np.bincount(columns, values.clip(-limit, limit), d) / known
        measured = np.flatnonzero(_are_measurements(columns, values, filled, unit))
        measurements = _fit_keeping_zero(_dense_columns(x, measured), settings.robust)
        fitted = cls(np.array(unit), np.array(limit), fill, measured, measurements)
        return fitted, fitted.apply(x)

    def apply(self, cells: Features) -> csr_array:
        x = compressed(cells)
        if x.shape[1] != len(self.fill):
            raise ValueError(f"{x.shape[1]} features were given for {len(self.fill)}")
        scaled = to_scipy(self.transform(Csr.of(x))).copy()  # It shares the caller's indices.
        scaled.eliminate_zeros()
        return scaled

    @property
    def width(self) -> int:
        return len(self.fill) + self.measurements.mark_count

    def blank_row(self) -> csr_array:
        return csr_array((1, len(self.fill)))  # Missing cells would fill every column.

    def to_arrays(self) -> dict[str, Any]:
        return vars(self) | {"measurements": vars(self.measurements)}

    @classmethod
    def pieces(cls, cells: Features) -> Pieces:
        return Pieces(compressed(cells))

    def wild_counts(self, cells: Features) -> dict[int, int]:
        if (bounds := self.measurements.bounds) is None:
            return {}
        x = compressed(cells)
        counts = np.bincount(x.indices[abs(x.data) > self.limit], minlength=x.shape[1])
        measurements = _dense_columns(x, self.measured)
        counts[self.measured] = np.sum(bounds.wild(measurements) & (measurements != 0), axis=0)
        return nonzero_counts(counts)

    def long_tailed(self) -> list[int]:
        tails = self.measurements.tails
        return [] if tails is None else self.measured[tails.columns].tolist()

    def squeezed_columns(self, cells: Features) -> set[int]:
        # The other columns are divided by a median, which no extreme cell can move.
        return super().squeezed_columns(cells) & set(self.measured.tolist())


def _are_measurements(
    columns: np.ndarray, values: np.ndarray, filled: np.ndarray, unit: float
) -> np.ndarray:
    """Marks the common columns [d] that cannot be counts, given the share of each that's filled."""
    d, is_common, is_mostly_filled = len(filled), filled > _COMMON, filled > 0.5

    def share(holds: np.ndarray) -> np.ndarray:
        return np.bincount(columns, holds, d) / np.maximum(np.bincount(columns, minlength=d), 1)

    large, has_fractions = share(abs(values) > _LARGE * unit), share(values % 1 != 0) > 0
    is_large = (is_mostly_filled & (large > 0)) | (is_common & (large > 0.5))
    is_fractional = is_mostly_filled & has_fractions & ~has_fractions[~is_common].any()
    return is_large | (is_fractional & (is_fractional.sum() <= _MOST_FRACTIONAL_COLUMNS))


def _fit_keeping_zero(x: np.ndarray, robust: bool) -> Numbers:
    """Fits a dense scaling that takes the point of each column's range nearest to 0 to 0."""
    fitted = Numbers.measure(x, robust)
    origin = np.clip(0, np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0))
    [shift], min_max = fitted.scale(origin[None]), fitted.min_max
    shifted = min_max._replace(minimum=min_max.minimum + shift * min_max.range)
    return dataclasses.replace(fitted, min_max=shifted)


def _dense_columns(x: csr_array, columns: np.ndarray) -> np.ndarray:
    return x[:, columns].toarray() if len(columns) else np.zeros((x.shape[0], 0))
