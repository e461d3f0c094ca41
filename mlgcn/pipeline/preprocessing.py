"""What leads from raw features to a method's input: steps that are fitted on the training rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mlgcn.errors import counted, listing, notify
from mlgcn.pipeline.wild_values import Bounds, Tails, column_range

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
# `to_fit_on`, which gives the rows that the next step measures.
STEPS: dict[str, Any] = {"bounds": Bounds, "tails": Tails, "scaling": Scaling}
DEFAULT_STEPS, MIN_MAX = tuple(STEPS), ("scaling",)


class Preprocessor(NamedTuple):
    """Fitted `steps` by name, in the order in which they apply."""

    steps: dict[str, Any]

    @classmethod
    def fit(cls, names: Sequence[str], x: np.ndarray) -> Self:
        """Fits each step to the training rows [n, d], as the earlier steps leave them."""
        steps: dict[str, Any] = {}
        x = np.asarray(x, np.float64)
        for name in names:
            steps[name] = STEPS[name].fit(x)
            if name != names[-1]:
                x = steps[name].to_fit_on(x)
        return cls(steps)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Turns raw rows [m, d] into a method's input. Only that is float32: an offset is safe."""
        result = np.empty(x.shape, np.float32)
        for start in range(0, len(x), _BLOCK_ROWS):
            rows = np.asarray(x[start : start + _BLOCK_ROWS], np.float64)
            for step in self.steps.values():
                rows = step.apply(rows)
            result[start : start + _BLOCK_ROWS] = rows
        return result

    def notify_wild(self, x: np.ndarray, features: Sequence[str]) -> None:
        """Tells the user about the wild cells of raw rows [m, d], if there are any."""
        if "bounds" in self.steps and (counts := self.steps["bounds"].wild(x).sum(axis=0)).any():
            names = listing([features[column] for column in np.flatnonzero(counts).tolist()])
            notify(
                f"pulled in {counted(int(counts.sum()), 'cell')} far outside the usual range of "
                f"{names}; blank any that stand for a missing one, or turn this off with "
                "robust=False (--norobust)"
            )

    def notify_tails(self, features: Sequence[str]) -> None:
        """Tells the user about the columns with heavy tails, if there are any."""
        if "tails" in self.steps and len(columns := self.steps["tails"].columns):
            names = listing([features[column] for column in columns])
            notify(f"scaled {names} by quantiles, because of a very long tail")


def notify_missing(cells: int) -> None:
    """Tells the user about this many missing cells, if there are any."""
    if cells:
        notify(f"filled {counted(cells, 'missing feature cell')} with the training rows' mean")
