"""Operations on a matrix [n, d] that is dense or sparse, so that a method is written once.

`x @ w`, `x.shape` and `len(x)` already work on both kinds. Every function here but `transpose` and
`column_sums` also accepts a `SideBySide`.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import MINIBATCH_ROWS, SparseRows, add_transposed_product, rows_of

Matrix = Array | SparseRows
AnyMatrix = Matrix | SideBySide
_M = TypeVar("_M", bound=Matrix)
_A = TypeVar("_A", bound=AnyMatrix)


def transposed_product(x: AnyMatrix, g: Array) -> Array:
    """Returns x^T @ g, for g [n, h]. For repeated products, `transpose` x once instead."""
    if isinstance(x, SideBySide):
        return jnp.vstack([transposed_product(x.dense, g), transposed_product(x.sparse, g)])
    if not isinstance(x, SparseRows):
        return x.T @ g
    g = jnp.asarray(g)
    return add_transposed_product(jnp.zeros((x.width, g.shape[1]), g.dtype), x, g)


def transpose(x: _M) -> _M:
    """Returns x^T. For a sparse x that costs a sort of its values."""
    if not isinstance(x, SparseRows):
        return x.T  # type: ignore[return-value]
    (n, d), capacity = x.shape, len(x.values)
    is_stored = jnp.arange(capacity) < x.starts[-1]
    columns = jnp.where(is_stored, x.columns, d)
    order = jnp.argsort(columns)
    rows = jnp.where(is_stored, x.owners()[order], 0)
    starts = _starts(jnp.bincount(columns, length=d))
    return SparseRows(jnp.asarray(x.values)[order], rows, starts, n, n, capacity)  # type: ignore[return-value]


def take_rows(x: _A, numbers: Array, distinct: bool = False) -> _A:
    """Returns the rows with these `numbers` [m]. A number of n or more gives a row of zeros.

    A sparse result has the capacity for m copies of the longest row. Products skip unused capacity,
    but elementwise operations do not. If the numbers are `distinct`, the result only needs the
    capacity for the m longest rows, which is far less when a few rows are very long.
    """
    if isinstance(x, SideBySide):
        return x.map(lambda part: take_rows(part, numbers, distinct))
    if not isinstance(x, SparseRows):
        return jnp.asarray(x).at[numbers].get(mode="fill", fill_value=0)  # type: ignore[return-value]
    m = len(numbers)
    capacity, heaviest = m * x.longest, MINIBATCH_ROWS * x.longest
    if distinct:
        heaviest = x.heaviest
        capacity = min(capacity, math.ceil(m / MINIBATCH_ROWS) * heaviest, len(x.values))
    first, end = (jnp.take(x.starts, numbers + step, mode="clip") for step in (0, 1))
    starts, places = _starts(end - first), jnp.arange(capacity)
    sources = places + (first - starts[:-1])[rows_of(starts, capacity)]
    values, columns = (
        jnp.where(places < starts[-1], jnp.take(part, sources, mode="clip"), 0)
        for part in (x.values, x.columns)
    )
    return SparseRows(values, columns, starts, x.width, x.longest, heaviest)  # type: ignore[return-value]


def map_values(function: Callable[[Array], Array], x: _A) -> _A:
    """Applies an elementwise `function` that maps 0 to 0."""
    if isinstance(x, SideBySide):
        return x.map(lambda part: map_values(function, part))
    return x.with_values(function(x.values)) if isinstance(x, SparseRows) else function(x)  # type: ignore[return-value]


def scale_rows(x: _A, factors: Array) -> _A:
    """Multiplies each row by its finite factor [n]."""
    if isinstance(x, SideBySide):
        return x.map(lambda part: scale_rows(part, factors))
    if not isinstance(x, SparseRows):
        return x * factors[:, None]  # type: ignore[return-value]
    return x.with_values(x.values * jnp.asarray(factors)[x.owners()])


def scale_columns(x: _A, factors: Array) -> _A:
    """Multiplies each column by its finite factor [d]."""
    if isinstance(x, SideBySide):
        first, others = jnp.split(factors, [x.dense.shape[1]])
        return type(x)(x.dense * first, scale_columns(x.sparse, others))
    if not isinstance(x, SparseRows):
        return x * factors  # type: ignore[return-value]
    return x.with_values(x.values * jnp.asarray(factors)[x.columns])


def row_sums(x: AnyMatrix) -> Array:
    """Returns each row's sum [n]."""
    if isinstance(x, SideBySide):
        return row_sums(x.dense) + row_sums(x.sparse)
    if not isinstance(x, SparseRows):
        return x.sum(axis=1)
    return jnp.zeros(len(x), x.dtype).at[x.owners()].add(x.values, indices_are_sorted=True)


def column_sums(x: Matrix) -> Array:
    """Returns each column's sum [d]."""
    if not isinstance(x, SparseRows):
        return x.sum(axis=0)
    return jnp.zeros(x.width, x.dtype).at[x.columns].add(x.values)


def _starts(lengths: Array) -> Array:
    return jnp.cumulative_sum(lengths, include_initial=True).astype(jnp.int32)
