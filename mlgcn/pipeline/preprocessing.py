"""What leads from raw features to a method's input: steps that are fitted on the training rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mlgcn.errors import counted, listing, notify
from mlgcn.pipeline.sparse_scaling import SparseScaling, sparse_values
from mlgcn.pipeline.text_features import TextFeatures
from mlgcn.pipeline.wild_values import Bounds, Tails, column_range
from mlgcn.runtime.memory import densify
from mlgcn.text.rows import RawRows, TextRows, numbers_of
from mlgcn.validation import Features, compressed

# New rows may leave [0, 1], but not so far that their squares overflow float32.
_FARTHEST = 1e12
# Working by blocks spares a float64 copy of all rows.
_BLOCK_ROWS = 4096


class Scaling(NamedTuple):
    """Per feature [d], from the training rows: a missing cell's filling, minimum and range."""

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
        return (shifted / self.range).clip(-_FARTHEST, _FARTHEST)


# Each kind of step, in the order in which they apply, under the name of its arrays in a saved
# model. A step is a record of arrays with `fit` and `apply`, and unless it is the last, with
# `to_fit_on`, which gives the rows that the next step measures. The first is chosen by the data and
# not by a recipe. Where it is, the others see only the columns that it sets apart.
STEPS: dict[str, Any] = {
    "sparse": SparseScaling,
    "bounds": Bounds,
    "tails": Tails,
    "scaling": Scaling,
}
DEFAULT_STEPS, MIN_MAX = tuple(STEPS)[1:], ("scaling",)


class Preprocessor(NamedTuple):
    """Fitted `steps` by name, in the order in which they apply, and what vectorises any `text`."""

    steps: dict[str, Any]
    text: TextFeatures | None = None

    @classmethod
    def fit(cls, names: Sequence[str], x: RawRows, always_dense: bool = False) -> Self:
        """Fits each step to the training rows [n, d], whose container changes nothing."""
        if isinstance(x, TextRows):
            return cls(cls.fit(names, x.numbers).steps, TextFeatures.fit(x))
        if always_dense or sparse_values(x) is None:
            return cls(_fitted(names, densify(x, "the features")))
        x = compressed(x)
        sparse = SparseScaling.fit(x, robust="bounds" in names)
        apart = sparse.columns_apart(x)
        steps = _fitted(names, apart)
        # The point of a column's range that is nearest to zero becomes zero.
        origin = np.clip(0, np.fmin.reduce(apart, axis=0), np.fmax.reduce(apart, axis=0))
        [shift], scaling = cls(steps)._through_steps(origin[None]), steps["scaling"]
        steps["scaling"] = scaling._replace(minimum=scaling.minimum + shift * scaling.range)
        return cls({"sparse": sparse} | steps)

    @property
    def is_sparse(self) -> bool:
        """Whether `apply` gives sparse rows."""
        return "sparse" in self.steps or self.text is not None

    def apply(self, x: RawRows) -> Features:
        """Turns raw rows [m, d] into a method's input. Only that is float32: an offset is safe."""
        if isinstance(x, TextRows):
            assert self.text is not None
            return self.text.beside(self.apply(x.numbers), x)
        if "sparse" in self.steps:
            return self._apply_sparse(compressed(x))
        result = np.empty(x.shape, np.float32)
        for block, rows in _dense_blocks(x):
            result[block] = self._through_steps(rows)
        return result

    def wild_counts(self, raw: RawRows) -> np.ndarray:
        """Counts the wild cells [d] of raw rows [m, d], leaving out any text."""
        x = numbers_of(raw)
        if "bounds" not in self.steps:
            return np.zeros(x.shape[1], int)
        bounds = self.steps["bounds"]
        if "sparse" not in self.steps:
            return np.sum([bounds.wild(rows).sum(axis=0) for _, rows in _dense_blocks(x)], axis=0)
        x, sparse = compressed(x), self.steps["sparse"]
        counts, apart = sparse.wild_counts(x), sparse.columns_apart(x)
        counts[sparse.apart] = np.sum(bounds.wild(apart) & (apart != 0), axis=0)
        return counts

    def long_tailed(self) -> np.ndarray:
        """Returns the numbers of the columns that are scaled by quantiles."""
        columns = self.steps["tails"].columns if "tails" in self.steps else np.zeros(0, int)
        return self.steps["sparse"].apart[columns] if "sparse" in self.steps else columns

    def notify_wild(self, x: RawRows, features: Sequence[str]) -> None:
        """Tells the user about the wild cells of raw rows [m, d], if there are any."""
        if (counts := self.wild_counts(x)).any():
            names = listing([features[column] for column in np.flatnonzero(counts).tolist()])
            notify(
                f"pulled in {counted(int(counts.sum()), 'cell')} far outside the usual range of "
                f"{names}; blank any that stand for a missing one, or turn this off with "
                "robust=False (--norobust)"
            )

    def notify_tails(self, features: Sequence[str]) -> None:
        """Tells the user about the columns with heavy tails, if there are any."""
        if len(columns := self.long_tailed()):
            names = listing([features[column] for column in columns])
            notify(f"scaled {names} by quantiles, because of a very long tail")

    def _through_steps(self, rows: np.ndarray) -> np.ndarray:
        for name, step in self.steps.items():
            rows = rows if name == "sparse" else step.apply(rows)
        return rows

    def _apply_sparse(self, x: csr_array) -> csr_array:
        sparse = self.steps["sparse"]
        if x.shape[1] != len(sparse.fill):
            raise ValueError(f"{x.shape[1]} features were given for {len(sparse.fill)}")
        values = sparse.apply(x, self._through_steps(sparse.columns_apart(x)))
        values = values.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        scaled = csr_array((values, x.indices.copy(), x.indptr.copy()), shape=x.shape)
        scaled.eliminate_zeros()
        return scaled


def _fitted(names: Sequence[str], x: np.ndarray) -> dict[str, Any]:
    """Fits each step to dense rows, as the earlier steps leave them."""
    steps: dict[str, Any] = {}
    x = np.asarray(x, np.float64)
    for name in names:
        steps[name] = STEPS[name].fit(x)
        if name != names[-1]:
            x = steps[name].to_fit_on(x)
    return steps


def _dense_blocks(x: Features) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, x.shape[0], _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        rows = x[block] if isinstance(x, np.ndarray) else x[block].toarray()
        yield block, np.asarray(rows, np.float64)


def notify_missing(cells: int) -> None:
    """Tells the user about this many missing cells, if there are any."""
    if cells:
        notify(f"filled {counted(cells, 'missing feature cell')} with the training rows' mean")
