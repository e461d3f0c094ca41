"""Dense numbers: missing cells are filled, and each column is scaled to [0, 1]."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mlgcn.features.transformer import Pieces, Preprocessing, Transformer, nonzero_counts
from mlgcn.features.wild_values import Bounds, Tails, column_range
from mlgcn.runtime.memory import densify, shareable_floats
from mlgcn.validation import Features

# New rows may leave [0, 1], but not so far that their squares overflow float32.
LARGEST_SCALED = 1e12
# Scaling a few rows at a time avoids a float64 copy of them all.
_CHUNK_ROWS = 4096
# The value that marks a wild cell. At 1, it would set rows far apart for having a missing cell.
_MARK = 0.5
# Duplicates are found by evenly spaced columns: as many as give this many cells, or else so few.
_MOST_PIECES, _LEAST_PIECES_PER_ROW = 2**22, 8


class MinMax(NamedTuple):
    """Per column [d], from the training rows: the mean that fills a gap, the minimum, the range."""

    fill: np.ndarray
    minimum: np.ndarray
    range: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        """Measures the training rows [n, d], which hold NaN where a cell is missing."""
        present = ~np.isnan(x)
        counts = present.sum(axis=0)
        minimum = np.where(counts, np.fmin.reduce(x, axis=0), 0.0)
        mean = x.sum(axis=0, where=present) / np.maximum(counts, 1)
        return cls(mean, minimum, column_range(minimum, np.fmax.reduce(x, axis=0)))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Fills and scales rows [m, d]."""
        shifted = np.where(np.isnan(x), self.fill, x) - self.minimum
        return (shifted / self.range).clip(-LARGEST_SCALED, LARGEST_SCALED)


@dataclasses.dataclass(frozen=True, eq=False)
class Numbers(Transformer):
    """Scales by `min_max`. If it is robust, `bounds` and `tails` first tame the extreme cells."""

    min_max: MinMax
    bounds: Bounds | None = None
    tails: Tails | None = None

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
            return cls(MinMax.fit(x))
        bounds = Bounds.fit(x)
        x = bounds.without_wild(x)
        if not maps_tails:
            return cls(MinMax.fit(x), bounds)
        tails = Tails.fit(x)
        return cls(MinMax.fit(tails.apply(x)), bounds, tails)

    def apply(self, cells: Features) -> np.ndarray:
        n, d = cells.shape
        scaled = shareable_floats((n, self.width))
        for rows, chunk in _dense_chunks(cells):
            scaled[rows, :d], scaled[rows, d:] = self.scale(chunk), self.marks(chunk)
        return scaled

    def scale(self, x: np.ndarray) -> np.ndarray:
        """Scales rows [m, d] in float64, in which a large common offset loses no precision."""
        for step in (self.bounds, self.tails, self.min_max):
            x = x if step is None else step.apply(x)
        return x

    def marks(self, x: np.ndarray) -> np.ndarray:
        """Returns the further columns, which mark the wild cells of rows [m, d]."""
        return np.zeros((len(x), 0)) if self.bounds is None else _MARK * self.bounds.marks(x)

    @property
    def mark_count(self) -> int:
        """How many columns `marks` gives."""
        return 0 if self.bounds is None else len(self.bounds.marked)

    @property
    def width(self) -> int:
        return len(self.min_max.fill) + self.mark_count

    def blank_row(self) -> np.ndarray:
        return np.full((1, len(self.min_max.fill)), np.nan)

    def to_arrays(self) -> dict[str, Any]:
        return {name: step._asdict() for name, step in vars(self).items() if step is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        steps = {"min_max": MinMax, "bounds": Bounds, "tails": Tails}
        return cls(**{name: steps[name](**arrays[name]) for name in arrays})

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
