"""Scaling numbers as the training rows were scaled. A missing cell is NaN."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from .sparse import Csr, Matrix, dense, joined

# New rows may leave [0, 1], but not so far that their squares overflow float32.
_LARGEST_SCALED = 1e12
# The value that marks a wild cell. At 1, it would set rows far apart for having a missing cell.
_MARK = 0.5


class MinMax(NamedTuple):
    """Per column [d], from the training rows: the mean that fills a gap, the minimum, the range."""

    fill: np.ndarray
    minimum: np.ndarray
    range: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Fills and scales rows [m, d]."""
        shifted = np.where(np.isnan(x), self.fill, x) - self.minimum
        return (shifted / self.range).clip(-_LARGEST_SCALED, _LARGEST_SCALED)


class Bounds(NamedTuple):
    """Which cells of each feature are wild, and what they become.

    A wild value becomes the nearest ordinary one, and a code for "missing" becomes missing. It may
    still mean something, so where training had wild values, a further column marks them.

    Attributes:
        floor: Lower cells are wild [d].
        ceiling: Higher cells are wild [d].
        below: What the lower ones become [d], or NaN for missing.
        above: The same for the higher ones [d].
        marked: The m sides that get a column: j for below column j, and d + j for above it.
    """

    floor: np.ndarray
    ceiling: np.ndarray
    below: np.ndarray
    above: np.ndarray
    marked: np.ndarray

    def wild(self, x: np.ndarray) -> np.ndarray:
        """Marks the wild cells of rows [m, d]."""
        return (x < self.floor) | (x > self.ceiling)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Returns rows [m, d] with their wild cells replaced."""
        wild = self.wild(x)
        return (
            np.where(wild, np.where(x < self.floor, self.below, self.above), x) if wild.any() else x
        )

    def marks(self, x: np.ndarray) -> np.ndarray:
        """Returns the further columns of rows [m, d], which are True where a cell is wild."""
        sides, columns = np.divmod(self.marked, len(self.floor) or 1)
        cells = x[:, columns]
        return np.where(sides, cells > self.ceiling[columns], cells < self.floor[columns])

    def without_wild(self, x: np.ndarray) -> np.ndarray:
        """Blanks the wild cells, so that later steps measure only the ordinary ones."""
        wild = self.wild(x)
        return np.where(wild, np.nan, x) if wild.any() else x


class Tails(NamedTuple):
    """Maps the h `columns` with heavy tails to normal scores, which for a lognormal is the log.

    Attributes:
        columns: Their numbers [h].
        quantiles: Each one's values [h, q] at the quantiles of `scores`.
        scores: Evenly spaced quantiles of the standard normal [q].
    """

    columns: np.ndarray
    quantiles: np.ndarray
    scores: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Returns rows [m, d] with those columns mapped."""
        mapped = x.copy() if len(self.columns) else x
        for column, quantiles in zip(self.columns, self.quantiles, strict=True):
            # A value that fills several quantiles takes the middle of their scores.
            knots, places = np.unique(quantiles, return_inverse=True)
            scores = np.bincount(places, self.scores) / np.bincount(places)
            found = np.interp(x[:, column], knots, scores)
            mapped[:, column] = np.where(np.isnan(x[:, column]), np.nan, found)
        return mapped


@dataclasses.dataclass(frozen=True, eq=False)
class Scaling:
    """Scales by `min_max`. If it is robust, `bounds` and `tails` first tame the extreme cells."""

    min_max: MinMax
    bounds: Bounds | None = None
    tails: Tails | None = None

    def transform(self, cells: Matrix) -> np.ndarray:
        """Returns rows [m, d] scaled, with their marks beside them, in float32."""
        x = dense(cells)
        return np.hstack([self.scale(x), self.marks(x)], dtype=np.float32)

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

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Rebuilds it from the arrays of each step."""
        steps = {"min_max": MinMax, "bounds": Bounds, "tails": Tails}
        return cls(**{name: steps[name](**arrays[name]) for name in arrays})


@dataclasses.dataclass(frozen=True, eq=False)
class SparseScaling:
    """Divides all columns by one `unit`, except for a few that hold measurements, such as an age.

    Attributes:
        unit: The median, over the rows, of the largest magnitude in the columns that are rare.
        limit: The largest magnitude that a cell keeps. It is infinite unless the scaling is robust.
        fill: What a missing cell becomes [d], before it is divided.
        measured: The positions [h] of the columns of measurements.
        measurements: Their scaling, which is that of dense numbers, shifted to keep zero at zero.
    """

    unit: np.ndarray
    limit: np.ndarray
    fill: np.ndarray
    measured: np.ndarray
    measurements: Scaling

    def transform(self, cells: Matrix) -> Csr:
        """Returns rows [m, d] scaled, with the marks of the measurements beside them."""
        x = Csr.of(cells)
        filled = np.where(np.isnan(x.data), self.fill[x.indices], x.data)
        values = filled.clip(-self.limit, self.limit) / self.unit

        places = np.flatnonzero(np.isin(x.indices, self.measured))
        rows = np.searchsorted(x.indptr, places, side="right") - 1
        columns = np.searchsorted(self.measured, x.indices[places])
        measurements = np.zeros((x.shape[0], len(self.measured)))
        measurements[rows, columns] = x.data[places]
        values[places] = self.measurements.scale(measurements)[rows, columns]

        scaled = x.with_data(values.clip(-_LARGEST_SCALED, _LARGEST_SCALED).astype(np.float32))
        marks = self.measurements.marks(measurements)
        return joined([scaled, Csr.of(marks)]) if marks.size else scaled

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Rebuilds it from its arrays."""
        return cls(**{**arrays, "measurements": Scaling.from_arrays(arrays["measurements"])})
