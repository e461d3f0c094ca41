"""What happens around every method: scaling before it, and constant labels after it."""

from typing import NamedTuple, Self

import jax
import numpy as np

from mlgcn.errors import InputError
from mlgcn.methods.base import Method
from mlgcn.runtime.memory import require_memory, require_room, used_bytes

# New rows may leave [0, 1], but not so far that their squares overflow float32.
_FARTHEST = 1e12
# Scaling by blocks spares a float64 copy of all rows.
_BLOCK_ROWS = 1024
# While an accelerator fits, the host holds the rows scaled, stacked, and perhaps in an index.
_HOST_COPIES = 4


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


def usable_rows(method: Method, y: np.ndarray) -> np.ndarray:
    """Marks the training rows [n] that a method is given, or says why it cannot use them."""
    known = ~np.isnan(y)
    if not known.any():
        raise InputError("every label is unknown, so there is nothing to learn from")
    labelled = known.any(axis=1)
    if not method.partial_labels and (partly := np.sum(labelled & ~known.all(axis=1))):
        raise InputError(
            f"this method cannot use rows whose labels are partly unknown ({partly} here); "
            "drop those rows, or choose a method that can, such as gcn or br"
        )
    return labelled | method.uses_unlabelled_rows


def check_size(method: Method, n: int, d: int, c: int) -> None:
    """Raises `InputError` if a settled method cannot fit n rows, d features and c labels."""
    method.check(n, d, c)
    needed = method.working_bytes(n, d, c)
    what = f"fitting {n:,} rows, {d:,} features and {c:,} labels with this method"
    device = jax.local_devices()[0]
    # A CPU device keeps no statistics.
    if method.traceable and (room := (device.memory_stats() or {}).get("bytes_limit")):
        require_room(needed, what, method.memory_advice, f"the {device.device_kind}", room)
        needed = _HOST_COPIES * 4 * n * (d + c)
    require_memory(used_bytes() + needed, what, method.memory_advice)


def constant_labels(y: np.ndarray) -> np.ndarray:
    """Returns, per label [c], the one value that it takes in training, or NaN if it takes both."""
    ever_on, ever_off = (y == 1).any(axis=0), (y == 0).any(axis=0)
    return np.where(ever_on & ever_off, np.nan, ever_on).astype(np.float32)


def finish(
    method: Method, constants: np.ndarray, scores: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Checks a method's scores and decisions [m, c], and writes the constant labels into them."""
    varies = np.isnan(constants)
    if not np.isfinite(scores[:, varies]).all():
        advice = (
            "; lower learning_rate" if hasattr(method, "learning_rate") else "; change its settings"
        )
        raise InputError(f"the fit diverged{advice}")
    lowest, highest = method.score_range
    certain = np.where(constants == 1, highest, lowest).astype(scores.dtype)
    return np.where(varies, scores, certain), np.where(varies, labels, constants == 1)
