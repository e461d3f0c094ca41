"""Checks on the arrays that users pass in."""

from typing import Any

import numpy as np

from mlgcn.errors import InputError


def labelled_rows(y: Any) -> Any:
    """Marks the rows [n] of NumPy or JAX labels [n, c] that have a known label."""
    return ((y == 0) | (y == 1)).any(axis=1)


def check_matrix(values: Any, name: str) -> np.ndarray:
    """Returns `values` as a float64 matrix with at least one row and one column."""
    try:
        matrix = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}") from error
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"{name} must be a matrix with rows and columns, not {matrix.shape}")
    return matrix


def check_features(values: Any, name: str = "x", allow_missing: bool = False) -> np.ndarray:
    """Returns finite features [n, d] in float64, with NaN for a missing cell if that is allowed."""
    x = check_matrix(values, name)
    _refuse_first(
        np.isinf(x) if allow_missing else ~np.isfinite(x), x, name, "features must be finite"
    )
    return x


def check_labels(values: Any, name: str = "y") -> np.ndarray:
    """Returns labels [n, c] of 0, 1 and NaN in float32."""
    y = check_matrix(values, name)
    _refuse_first((y != 0) & (y != 1) & ~np.isnan(y), y, name, "labels are 0, 1 or NaN (unknown)")
    return y.astype(np.float32)


def _refuse_first(wrong: np.ndarray, values: np.ndarray, name: str, rule: str) -> None:
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"{name} holds {values[row, column]:g} in row {row}, column {column} "
            f"(counting from 0); {rule}"
        )
