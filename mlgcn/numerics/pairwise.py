"""The inner products of every row of one matrix with every row of another."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.matrices import AnyMatrix, take_rows
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows

# Sparse rows are made dense this many at a time: enough to fill a vector, and few for the cache.
_DENSE_ROWS = 32


def inner_products(queries: AnyMatrix, rows: AnyMatrix, lower: bool = False) -> Array:
    """Returns queries [m, d] @ rows [n, d]^T, of two matrices of one kind.

    For sparse ones, the time grows as m times the values of `rows`. It halves if only the `lower`
    triangle, with the diagonal, has to be right.
    """
    if isinstance(queries, SideBySide) and isinstance(rows, SideBySide):
        of_dense = inner_products(queries.dense, rows.dense)
        return of_dense + inner_products(queries.sparse, rows.sparse, lower)
    if isinstance(queries, SparseRows) and isinstance(rows, SparseRows):
        return _of_sparse(queries, rows, lower)
    # GPUs and TPUs round the operands unless they are told not to.
    return jnp.dot(queries, rows.T, precision="highest")  # type: ignore[arg-type, union-attr]


def _of_sparse(queries: SparseRows, rows: SparseRows, lower: bool) -> Array:
    m, size = len(queries), min(len(queries), _DENSE_ROWS)

    def on_block(numbers: Array) -> Array:
        block = take_rows(queries, numbers, distinct=True)
        needed = rows.first(numbers[-1] + 1) if lower else rows
        if (room := len(block.values)) < block.width:
            # Only the block's own columns are made dense, and one of zeros stands for all others.
            places = jnp.full(block.width, room, jnp.int32).at[block.columns].min(jnp.arange(room))
            block, needed = block.renumbered(places, room + 1), needed.renumbered(places, room + 1)
        dense = jnp.zeros((block.width, size), block.dtype)
        return (needed @ dense.at[block.columns, block.owners()].add(block.values)).T

    blocks = jnp.arange(math.ceil(m / size) * size).reshape(-1, size)
    return jax.lax.map(on_block, blocks).reshape(-1, len(rows))[:m]
