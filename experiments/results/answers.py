"""A result's true labels, scores and predictions, from which any metric can be recomputed."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mlgcn.errors import InputError
from mlgcn.metrics import Comparison, compute, metric_names

PER_LABEL = ("positives", "precision", "recall", "f1", "average_precision", "auc")
_UNKNOWN = -1


class Answers(NamedTuple):
    """The m test rows of one result.

    Attributes:
        y: The true labels [m, c]: 0, 1 or NaN (unknown).
        scores: The unrounded scores [m, c], or None if they were too large to store.
        predicted: The boolean decisions [m, c].
        rows: The rows' positions in the data set [m], counted from 0.
        probabilities: Whether the scores are probabilities.
    """

    y: np.ndarray
    scores: np.ndarray | None
    predicted: np.ndarray
    rows: np.ndarray
    probabilities: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads a file that was written from `to_bytes`."""
        try:
            with np.load(io.BytesIO(path.read_bytes())) as arrays:
                y, predicted, scores = arrays["y"], arrays["predicted"], arrays.get("scores")
                rows, probabilities = arrays["rows"], bool(arrays["probabilities"])
            if y.ndim != 2 or any(
                a is not None and a.shape != y.shape for a in (predicted, scores)
            ):
                raise ValueError("its arrays differ in shape")
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is damaged; delete it and run again") from error
        return cls(np.where(y == _UNKNOWN, np.nan, y), scores, predicted, rows, probabilities)

    def to_bytes(self) -> bytes:
        """Returns a compressed `.npz`. No score is rounded, as that would make new ties."""
        arrays = {
            "y": np.nan_to_num(self.y, nan=_UNKNOWN).astype(np.int8),
            "predicted": self.predicted.astype(bool),
            "rows": self.rows,
            "probabilities": np.array(self.probabilities),
        }
        if self.scores is not None:
            single = self.scores.astype(np.float32)
            arrays["scores"] = single if np.array_equal(single, self.scores) else self.scores
        file = io.BytesIO()
        np.savez_compressed(file, **arrays)
        return file.getvalue()

    def metrics(self, names: set[str]) -> dict[str, float]:
        """Computes the named metrics, leaving out those that the stored arrays do not allow."""
        if self.scores is None:
            return {}
        values = compute(self.comparison(), names & set(metric_names(self.probabilities)))
        return {name: float(value) for name, value in values.items()}

    def per_label(self) -> np.ndarray:
        """Returns each label's `PER_LABEL` values [c, 6], with NaN for an undefined metric."""
        comparison = self.comparison()
        decided = comparison.decisions("macro")
        table = np.full((len(PER_LABEL), self.y.shape[1]), np.nan)
        table[0] = np.sum(self.y == 1, axis=0)
        table[1:4] = np.where(
            decided.has_known, [decided.precision, decided.recall, decided.f1], np.nan
        )
        if self.scores is not None:
            ranked = comparison.ranking("macro")
            table[4] = np.where(ranked.has_relevant, ranked.average_precision, np.nan)
            table[5] = np.where(ranked.has_both, ranked.auc, np.nan)
        return table.T

    def comparison(self) -> Comparison:
        """Returns the arrays as metrics take them."""
        scores = None if self.scores is None else self.scores.astype(float)
        return Comparison(np, self.y, scores, self.predicted.astype(float))
