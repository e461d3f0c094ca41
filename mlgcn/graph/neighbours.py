"""Exact nearest neighbours, a block of queries at a time, so that nothing is n x n."""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.blocks import map_in_blocks


class Neighbours(NamedTuple):
    """Each query's nearest rows, nearest first: `indices` and squared `distances`, both [m, k]."""

    indices: Array
    distances: Array


@functools.partial(jax.jit, static_argnames="count")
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
    half_norms = jnp.sum(rows**2, axis=1) / 2
    if exclude is None:
        exclude = jnp.full(len(queries), -1)

    def search(query: Array, excluded: Array) -> Neighbours:
        # -|q - r|^2 / 2 up to a constant. GPUs and TPUs round the operands unless told not to.
        closeness = jnp.dot(query, rows.T, precision="highest") - half_norms
        closeness = jnp.where(jnp.arange(n) == excluded, -jnp.inf, closeness)
        # Without the barrier, XLA may turn top_k into a full sort.
        indices = jax.lax.optimization_barrier(jax.lax.top_k(closeness, count)[1])
        # The expansion above cancels for close pairs, so the chosen few are measured directly.
        distances = jnp.sum((rows[indices] - query) ** 2, axis=1)
        distances, indices = jax.lax.sort((distances, indices), num_keys=2)
        return Neighbours(indices, distances)

    return map_in_blocks(search, queries, exclude, row_elements=max(n, count * d))


def nearest_others(rows: Array, count: int) -> Neighbours:
    """Finds, for each of `rows` [n, d], the `count` nearest other rows."""
    return nearest(rows, rows, count, exclude=jnp.arange(len(rows)))
