"""What leads from raw features to a method's input: steps that are fitted on the training rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mlgcn.errors import notify

# New rows may leave [0, 1], but not so far that their squares overflow float32.
_FARTHEST = 1e12
# Scaling by blocks spares a float64 copy of all rows.
_BLOCK_ROWS = 1024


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
        spread = np.fmax.reduce(x, axis=0) - minimum
        mean = x.sum(axis=0, where=present) / np.maximum(counts, 1)
        return cls(mean, minimum, np.where(spread > 0, spread, 1.0))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Fills and scales rows [m, d]. Only the result is float32, so an offset is harmless."""
        scaled = np.empty(x.shape, np.float32)
        for start in range(0, len(x), _BLOCK_ROWS):
            rows = x[start : start + _BLOCK_ROWS]
            shifted = np.where(np.isnan(rows), self.fill, rows) - self.minimum
            scaled[start : start + _BLOCK_ROWS] = (shifted / self.range).clip(-_FARTHEST, _FARTHEST)
        return scaled


# Each kind of step, under the name of its arrays in a saved model. A step is a record of arrays
# with `fit` and `apply`.
STEPS: dict[str, Any] = {"scaling": Scaling}
DEFAULT_STEPS = ("scaling",)


class Preprocessor(NamedTuple):
    """Fitted `steps` by name, in the order in which they apply."""

    steps: dict[str, Any]

    @classmethod
    def fit(cls, names: Sequence[str], x: np.ndarray) -> Self:
        """Fits each step to the training rows [n, d], as the earlier steps leave them."""
        steps: dict[str, Any] = {}
        for name in names:
            steps[name] = STEPS[name].fit(cls(steps).apply(x))
        return cls(steps)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Turns raw rows [m, d] into a method's input."""
        for step in self.steps.values():
            x = step.apply(x)
        return x


def notify_missing(cells: int) -> None:
    """Tells the user about this many missing cells, if there are any."""
    if cells:
        noun = "cell" if cells == 1 else "cells"
        notify(f"filled {cells:,} missing feature {noun} with the training rows' mean")
