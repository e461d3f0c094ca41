"""The inner products of every row of one matrix with every row of another."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.matrices import AnyMatrix, take_rows
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows

# Sparse rows are made dense this many at a time, which fills SIMD vectors and fits in the cache.
_DENSE_ROWS = 32


def inner_products(queries: AnyMatrix, rows: AnyMatrix, lower: bool = False) -> Array:
    """Returns queries [m, d] @ rows [n, d]^T, for two matrices of the same kind.

    For sparse matrices, the time grows as m times the number of values in `rows`. With `lower`, it
    halves, but only the lower triangle and the diagonal of the result are right.
    """
    if isinstance(queries, SideBySide) and isinstance(rows, SideBySide):
        of_dense = inner_products(queries.dense, rows.dense)
        return of_dense + inner_products(queries.sparse, rows.sparse, lower)
    if isinstance(queries, SparseRows) and isinstance(rows, SparseRows):
        return _of_sparse(queries, rows, lower)
    # By default, GPUs and TPUs round the operands to a lower precision.
    return jnp.dot(queries, rows.T, precision="highest")  # type: ignore[arg-type, union-attr]


def _of_sparse(queries: SparseRows, rows: SparseRows, lower: bool) -> Array:
    m, size = len(queries), min(len(queries), _DENSE_ROWS)

    def on_block(numbers: Array) -> Array:
        block = take_rows(queries, numbers, distinct=True)
        needed = rows.first(numbers[-1] + 1) if lower else rows
        if (capacity := len(block.values)) < block.width:
            # Only the columns that the block uses are made dense. All others map to a zero column.
            places = jnp.full(block.width, capacity, jnp.int32)
            places = places.at[block.columns].min(jnp.arange(capacity))
            block, needed = (x.renumbered(places, capacity + 1) for x in (block, needed))
        dense = jnp.zeros((block.width, size), block.dtype)
        return (needed @ dense.at[block.columns, block.owners()].add(block.values)).T

    blocks = jnp.arange(math.ceil(m / size) * size).reshape(-1, size)
    return jax.lax.map(on_block, blocks).reshape(-1, len(rows))[:m]
