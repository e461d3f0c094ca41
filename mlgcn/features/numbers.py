"""Dense numbers: missing cells are filled, and each column is scaled to [0, 1]."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from mlgcn.features.transformer import Pieces, Preprocessing, Transformer, nonzero_counts
from mlgcn.features.wild_values import column_range, fit_bounds, fit_tails
from mlgcn.portable.scaling import MinMax, Scaling
from mlgcn.runtime.memory import densify, shareable_floats
from mlgcn.validation import Features

# Scaling a few rows at a time avoids a float64 copy of them all.
_CHUNK_ROWS = 4096
# Duplicates are found by evenly spaced columns: as many as give this many cells, or else so few.
_MOST_PIECES, _LEAST_PIECES_PER_ROW = 2**22, 8


def fit_min_max(x: np.ndarray) -> MinMax:
    """Measures the training rows [n, d], which hold NaN where a cell is missing."""
    present = ~np.isnan(x)
    counts = present.sum(axis=0)
    minimum = np.where(counts, np.fmin.reduce(x, axis=0), 0.0)
    mean = x.sum(axis=0, where=present) / np.maximum(counts, 1)
    return MinMax(mean, minimum, column_range(minimum, np.fmax.reduce(x, axis=0)))


class Numbers(Scaling, Transformer):
    """Fits a `Scaling`."""

    block = view = "numbers"
    description = "scaled column by column"

    @classmethod
    def fit(cls, cells: Features, settings: Preprocessing) -> tuple[Self, np.ndarray]:
        fitted = cls.measure(densify(cells, "the features"), settings.robust, settings.maps_tails)
        return fitted, fitted.apply(cells)

    @classmethod
    def measure(cls, x: np.ndarray, robust: bool, maps_tails: bool = True) -> Self:
        """Fits each step to the training rows [n, d] as the earlier steps leave them."""
        x = np.asarray(x, np.float64)
        if not robust:
            return cls(fit_min_max(x))
        bounds = fit_bounds(x)
        x = bounds.without_wild(x)
        if not maps_tails:
            return cls(fit_min_max(x), bounds)
        tails = fit_tails(x)
        return cls(fit_min_max(tails.apply(x)), bounds, tails)

    def apply(self, cells: Features) -> np.ndarray:
        scaled = shareable_floats((cells.shape[0], self.width))
        for rows, chunk in _dense_chunks(cells):
            scaled[rows] = self.transform(chunk)
        return scaled

    @property
    def width(self) -> int:
        return len(self.min_max.fill) + self.mark_count

    def blank_row(self) -> np.ndarray:
        return np.full((1, len(self.min_max.fill)), np.nan)

    def to_arrays(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def pieces(cls, cells: Features) -> Pieces:
        """A piece is a value in a column. Zeros and missing cells are no pieces."""
        n, d = cells.shape
        step = max(d // max(_MOST_PIECES // n, _LEAST_PIECES_PER_ROW), 1)
        x = densify(cells[:, ::step], "the features")
        numbers = np.zeros(x.shape, int)
        for j, column in enumerate(x.T):
            numbers[:, j] = n * j + np.unique(column, return_inverse=True)[1]
        present = abs(x) > 0
        starts = np.append(0, present.sum(axis=1).cumsum())
        of_rows = csr_array((present[present], numbers[present], starts), (n, x.size))
        return Pieces(of_rows)

    def wild_counts(self, cells: Features) -> dict[int, int]:
        if self.bounds is None:
            return {}
        by_chunk = [self.bounds.wild(chunk).sum(axis=0) for _, chunk in _dense_chunks(cells)]
        return nonzero_counts(np.sum(by_chunk, axis=0))

    def long_tailed(self) -> list[int]:
        return [] if self.tails is None else self.tails.columns.tolist()


def _dense_chunks(x: Features) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, x.shape[0], _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        chunk = x[rows] if isinstance(x, np.ndarray) else x[rows].toarray()
        yield rows, np.asarray(chunk, np.float64)
