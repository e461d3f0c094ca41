"""Exact nearest neighbours, a block of queries at a time, so that nothing is n x n."""

import math
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.blocks import map_in_blocks

_NOWHERE = -1e37


class Neighbours(NamedTuple):
    """Each query's nearest rows, nearest first: `indices` and squared `distances`, both [m, k]."""

    indices: Array
    distances: Array


@jax.jit(static_argnames="count")
def nearest(rows: Array, queries: Array, count: int, exclude: Array | None = None) -> Neighbours:
    """Finds the `count` rows nearest to each query.

    Args:
        rows: The rows to search [n, d]. Centre them: a large offset destroys float32 distances.
        queries: [m, d], centred in the same way.
        count: How many neighbours to return.
        exclude: For each query, the index of a row to leave out [m]. A row is left out of its own
            search by index, because its duplicates lie at distance zero too.
    """
    chex.assert_rank([rows, queries], 2)
    n, d = rows.shape
    if exclude is None:
        exclude = jnp.full(len(queries), -1)

    # Selection costs more per row than the product does, so it runs in two short stages. The rows
    # are dealt into groups, and the nearest lie in the groups with the nearest best members.
    group_size = max(math.isqrt(n // (count + 1)), 1)
    groups = -(-n // group_size)
    kept_groups = min(count + 1, groups)
    # With this last column, a product is -|q - r|^2 / 2 up to a constant for each query.
    table = jnp.column_stack([rows, -jnp.sum(rows**2, axis=1) / 2])
    table = jnp.pad(table, ((0, groups * group_size - n), (0, 0))).at[n:, d].set(_NOWHERE)

    def search(query: Array, excluded: Array) -> Neighbours:
        # GPUs and TPUs round the operands unless they are told not to.
        closeness = jnp.dot(jnp.append(query, 1), table.T, precision="highest")
        best_groups = _largest(closeness.reshape(group_size, groups).max(axis=0), kept_groups)
        members = (best_groups + groups * jnp.arange(group_size)[:, None]).ravel()
        indices = members[
            _largest(jnp.where(members == excluded, -jnp.inf, closeness[members]), count)
        ]
        # The expansion above cancels for close pairs, so the chosen few are measured directly.
        distances = jnp.sum((rows[indices] - query) ** 2, axis=1)
        distances, indices = jax.lax.sort((distances, indices), num_keys=2)
        return Neighbours(indices, distances)

    return map_in_blocks(search, queries, exclude, row_elements=max(n, count * d))


def _largest(values: Array, count: int) -> Array:
    # Without the barrier, XLA may turn top_k into a full sort.
    return jax.lax.optimization_barrier(jax.lax.top_k(values, count)[1])
