"""The inner products of every row of one matrix with every row of another."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.matrices import AnyMatrix, take_rows
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows

# Sparse rows are made dense this many at a time: enough to fill a vector, and few for the cache.
_DENSE_ROWS = 64


def inner_products(queries: AnyMatrix, rows: AnyMatrix) -> Array:
    """Returns queries [m, d] @ rows [n, d]^T, of two matrices of one kind.

    For sparse ones, the time grows as m times the values of `rows`, and not with d.
    """
    if isinstance(queries, SideBySide) and isinstance(rows, SideBySide):
        return inner_products(queries.dense, rows.dense) + inner_products(
            queries.sparse, rows.sparse
        )
    if not isinstance(queries, SparseRows):
        # GPUs and TPUs round the operands unless they are told not to.
        return jnp.dot(queries, rows.T, precision="highest")  # type: ignore[arg-type, union-attr]
    m, size = len(queries), min(len(queries), _DENSE_ROWS)

    def on_block(columns: Array, numbers: Array) -> tuple[Array, Array]:
        block = take_rows(queries, numbers, distinct=True)
        places = block.columns, block.owners()
        columns = columns.at[places].add(block.values)
        products = rows @ columns
        # Clearing only what was written is what keeps d out of the time. The barrier orders the
        # two, so that XLA need not copy the columns.
        columns, products = jax.lax.optimization_barrier((columns, products))
        return columns.at[places].set(0), products.T

    blocks = jnp.arange(math.ceil(m / size) * size).reshape(-1, size)
    _, products = jax.lax.scan(on_block, jnp.zeros((queries.width, size), queries.dtype), blocks)
    return products.reshape(-1, len(rows))[:m]
