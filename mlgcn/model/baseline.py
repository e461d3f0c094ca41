"""The baseline that ignores the features, which the commands show as `prior`."""

import collections
from typing import NamedTuple, Self

import numpy as np

from mlgcn.metrics import Comparison
from mlgcn.validation import labelled_rows


class Baseline(NamedTuple):
    """Of the training labels: their `frequencies` [c], and the `commonest` label set [c]."""

    frequencies: np.ndarray
    commonest: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        """Measures labels [n, c]."""
        frequencies = np.sum(y == 1, axis=0) / np.maximum(np.sum(~np.isnan(y), axis=0), 1)
        counts = collections.Counter(map(bytes, np.packbits(y[labelled_rows(y)] == 1, axis=1)))
        packed = np.frombuffer(max(sorted(counts), key=counts.__getitem__), np.uint8)
        return cls(frequencies, np.unpackbits(packed, count=y.shape[1]).astype(bool))

    def compare(self, y: np.ndarray, metric: str = "hamming_loss") -> Comparison:
        """Compares the truth `y` [m, c] with the frequencies, and the best set for `metric`."""
        # Ties are broken, because tied labels would all take the worst of their ranks.
        scores = self.frequencies + 1e-12 * np.arange(len(self.frequencies))
        chosen = self._best_set(metric)
        return Comparison(np, y, np.broadcast_to(scores, y.shape), np.broadcast_to(chosen, y.shape))

    def _best_set(self, metric: str) -> np.ndarray:
        if metric == "subset_accuracy":
            return self.commonest
        if metric.startswith("macro_"):
            return self.frequencies > 0
        if metric.startswith(("micro_", "example_", "jaccard_")):
            falling = np.sort(self.frequencies)[::-1]
            f1 = 2 * falling.cumsum() / (np.arange(1, len(falling) + 1) + falling.sum())
            return self.frequencies >= falling[f1.argmax()]
        return self.frequencies > 0.5
