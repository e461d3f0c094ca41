"""Checks on the arrays that users pass in. SciPy is slow to import, so that waits for its use."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mlgcn.errors import InputError, listing

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Rows of features on the host, dense or sparse.
Features: TypeAlias = "np.ndarray | csr_array"

_FINITE = "features must be finite"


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
    _refuse_first(np.isinf(x) if allow_missing else ~np.isfinite(x), x, name, _FINITE)
    return x


def check_any_features(values: Any, name: str) -> Features:
    """Like `check_features` with missing cells allowed, but a sparse matrix stays sparse."""
    from scipy.sparse import issparse

    if not issparse(values):
        return check_features(values, name, allow_missing=True)
    if values.ndim != 2 or 0 in values.shape:
        raise InputError(f"{name} must be a matrix with rows and columns, not {values.shape}")
    x = compressed(values)
    if len(places := np.flatnonzero(np.isinf(x.data))):
        first = places[0]
        row = np.searchsorted(x.indptr, first, side="right") - 1
        raise _wrong_cell(name, x.data[first], row, x.indices[first], _FINITE)
    return x


def compressed(x: Any) -> "csr_array":
    """Returns a canonical float64 CSR matrix: sorted, with no duplicates and no stored zeros."""
    from scipy.sparse import csr_array

    rows = csr_array(x, dtype=np.float64)
    if not (rows.has_canonical_format and rows.data.all()):
        rows = rows.copy()  # The caller's arrays stay as they are.
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows


def check_labels(values: Any, name: str = "y") -> np.ndarray:
    """Returns labels [n, c] of 0, 1 and NaN in float32."""
    y = check_matrix(values, name)
    _refuse_first((y != 0) & (y != 1) & ~np.isnan(y), y, name, "labels are 0, 1 or NaN (unknown)")
    return y.astype(np.float32)


def same_column_order(**tables: Any) -> list[Any]:
    """Returns the tables, with the columns of every DataFrame in the order of the first one's."""
    frames = [name for name, table in tables.items() if hasattr(table, "columns")]
    for name in frames[1:]:
        tables[name] = in_column_order(tables[name], name, tables[frames[0]].columns)
    return list(tables.values())


def in_column_order(table: Any, name: str, order: Iterable[object]) -> Any:
    """Puts a DataFrame's columns in this order. If no name matches, the table is left as it is."""
    wanted = list(map(str, order))
    columns = list(map(str, getattr(table, "columns", wanted)))
    if columns == wanted or set(columns).isdisjoint(wanted):
        return table
    if sorted(columns) != sorted(wanted) or len(set(columns)) < len(columns):
        odd = sorted(set(columns) ^ set(wanted)) or sorted(set(columns))
        raise InputError(f"the columns of {name} cannot be matched by name: see {listing(odd)}")
    originals = list(table.columns)
    return table[[originals[columns.index(column)] for column in wanted]]


def _refuse_first(wrong: np.ndarray, values: np.ndarray, name: str, rule: str) -> None:
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise _wrong_cell(name, values[row, column], row, column, rule)


def _wrong_cell(name: str, value: float, row: Any, column: Any, rule: str) -> InputError:
    return InputError(
        f"{name} holds {value:g} in row {row}, column {column} (counting from 0); {rule}"
    )
