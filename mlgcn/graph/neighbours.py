"""Exact nearest neighbours, a block of queries at a time, so that nothing is n x n."""

import math
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks

_NOWHERE = -1e37
# Beyond this, a block would hold too few queries to keep its product efficient.
_MOST_ROWS_AT_ONCE = 2**16
# A block's products with this many rows stay in a CPU's cache.
_TILE_ROWS = 1024

# Tells which of some row numbers a query may have as neighbours.
_Allowed = Callable[[Array], Array | bool]
# From a query to the rows that may be its nearest, and how close each is; greater is nearer.
_Shortlist = Callable[[Array, _Allowed], tuple[Array, Array]]


class Neighbours(NamedTuple):
    """Each query's nearest rows, nearest first: `indices` and squared `distances`, both [m, k]."""

    indices: Array
    distances: Array


@jax.jit(static_argnames="count")
def nearest(
    rows: Array,
    queries: Array,
    count: int,
    exclude: Array | None = None,
    mask: Array | None = None,
    groups: Array | None = None,
) -> Neighbours:
    """Finds the `count` rows nearest to each query.

    Args:
        rows: The rows to search [n, d]. Centre them: a large offset destroys float32 distances.
        queries: [m, d], centred in the same way.
        count: How many neighbours to return.
        exclude: For each query, the index of a row to leave out [m]. A row is left out of its own
            search by index, because its duplicates lie at distance zero too.
        mask: False for the rows that are padding [n]. Where too few others are left, a list ends
            with row 0 at an infinite distance.
        groups: Each row's group number [n]. An excluded row's whole group is then left out.

    Returns:
        The neighbours, whose distances are differentiable in `rows` and `queries`.
    """
    chex.assert_rank([rows, queries], 2)
    if exclude is None:
        exclude = jnp.full(len(queries), -1)
    real = jnp.ones(len(rows), bool) if mask is None else mask
    # Selecting from n values costs more than the product that gives them. So the rows are put in
    # bins, and only the bins with the nearest best members are searched: the `count` nearest
    # rows cannot lie in any others. One more bin makes up for the excluded row.
    plan = _at_once if len(rows) <= _MOST_ROWS_AT_ONCE else _by_tiles
    shortlist, row_elements = plan(jax.lax.stop_gradient(rows), real, count + 1)

    def search(query: Array, excluded: Array) -> Neighbours:
        def allowed(numbers: Array) -> Array | bool:
            return groups is None or groups.at[numbers].get(mode="clip") != groups[excluded]

        members, closeness = shortlist(jax.lax.stop_gradient(query), allowed)
        chosen = members[_largest(jnp.where(members == excluded, -jnp.inf, closeness), count)]
        found = real.at[chosen].get(mode="fill", fill_value=False) & allowed(chosen)
        indices = jnp.where(found, chosen, 0)
        # `_closeness` cancels for close pairs, so the chosen few are measured directly.
        distances = jnp.where(found, jnp.sum((rows[indices] - query) ** 2, axis=1), jnp.inf)
        distances, indices = jax.lax.sort((distances, indices), num_keys=2)
        return Neighbours(indices, distances)

    row_elements = max(row_elements, count * rows.shape[1])
    return map_in_blocks(search, queries, exclude, row_elements=row_elements)


def _at_once(rows: Array, real: Array, kept_bins: int) -> tuple[_Shortlist, int]:
    """Shortlists from one product with all rows. Also returns the numbers held for each query."""
    n = len(rows)
    size = max(math.isqrt(n // kept_bins), 1)
    bins = math.ceil(n / size)
    half_norms = _half_norms(rows, real)

    def shortlist(query: Array, allowed: _Allowed) -> tuple[Array, Array]:
        closeness = jnp.where(allowed(jnp.arange(n)), _closeness(rows, half_norms, query), _NOWHERE)
        closeness = jnp.pad(closeness, (0, bins * size - n), constant_values=_NOWHERE)
        best = _largest(closeness.reshape(size, bins).max(axis=0), min(kept_bins, bins))
        members = (best + bins * jnp.arange(size)[:, None]).ravel()
        return members, closeness[members]

    return shortlist, n


def _by_tiles(rows: Array, real: Array, kept_bins: int) -> tuple[_Shortlist, int]:
    """Like `_at_once`, but keeps only each bin's best, and revisits the bins that it picks."""
    n, d = rows.shape
    # The search scans n / size bins, and then the size * d numbers of each kept bin. This
    # size makes those two costs equal, and so their sum least.
    size = max(math.isqrt(n // (kept_bins * d)), 1)
    bins_per_tile = math.ceil(_TILE_ROWS / size)
    tile = jnp.arange(size * bins_per_tile)
    starts = jnp.arange(0, n, len(tile))
    bins, half_norms = len(starts) * bins_per_tile, _half_norms(rows, real)

    def shortlist(query: Array, allowed: _Allowed) -> tuple[Array, Array]:
        def best_in_tile(start: Array) -> Array:
            part = rows.at[start + tile].get(mode="clip")
            norms = half_norms.at[start + tile].get(fill_value=-_NOWHERE, mode="fill")
            closeness = jnp.where(allowed(start + tile), _closeness(part, norms, query), _NOWHERE)
            return closeness.reshape(size, -1).max(axis=0)

        best = _largest(jax.lax.map(best_in_tile, starts).ravel(), min(kept_bins, bins))
        firsts = starts[best // bins_per_tile] + best % bins_per_tile
        members = (firsts + bins_per_tile * jnp.arange(size)[:, None]).ravel()
        distances = jnp.sum((rows.at[members].get(mode="clip") - query) ** 2, axis=1)
        exists = real.at[members].get(mode="fill", fill_value=False)
        return members, jnp.where(exists & allowed(members), -distances, _NOWHERE)

    return shortlist, max(bins, kept_bins * size * d)


def _half_norms(rows: Array, real: Array) -> Array:
    """Returns |r|^2 / 2 for each row. A vast norm puts a row that is padding far away."""
    # By blocks, or XLA would hold the squares of all rows.
    norms = map_in_blocks(lambda row: jnp.sum(row**2) / 2, rows, row_elements=rows.shape[1])
    return jnp.where(real, norms, -_NOWHERE)


def _closeness(rows: Array, half_norms: Array, query: Array) -> Array:
    """Returns q . r - |r|^2 / 2 for each row, which is -|q - r|^2 / 2 up to a constant."""
    # GPUs and TPUs round the operands unless they are told not to.
    return jnp.dot(query, rows.T, precision="highest") - half_norms


def _largest(values: Array, count: int) -> Array:
    # Without the barrier, XLA may turn top_k into a full sort.
    return jax.lax.optimization_barrier(jax.lax.top_k(values, count)[1])
