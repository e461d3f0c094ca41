"""The exact Euclidean search. It takes a block of queries at a time, so nothing is n x n."""

import math
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks

# The closeness of a row that must not be found.
_FARTHEST = -1e37
# With more rows, a block would hold too few queries to keep its matrix product efficient.
_MOST_ROWS_AT_ONCE = 2**16
# A block's products with this many rows stay in a CPU's cache.
_TILE_ROWS = 1024


class Neighbours(NamedTuple):
    """Each query's nearest rows, nearest first: `indices` and squared `distances`, both [m, k]."""

    indices: Array
    distances: Array


class RowFilter(NamedTuple):
    """Which rows a query may find, given the `mask`, `groups` and `exclude` of `Index.search`."""

    mask: Array
    groups: Array | None
    exclude: Array | None

    def outside_group(self, numbers: Array) -> Array | bool:
        """Marks the row numbers [..., v] that are outside the group of the excluded row [...]."""
        if self.groups is None or self.exclude is None:
            return True
        return self.groups.at[numbers].get(mode="clip") != self.groups[self.exclude, None]

    def allows(self, numbers: Array) -> Array:
        """Like `outside_group`, but also rejects masked rows and numbers beyond the last row."""
        unmasked = self.mask.at[numbers].get(mode="fill", fill_value=False)
        return unmasked & self.outside_group(numbers)


# Maps a query to the numbers of the rows that may be its nearest, and to their `_closeness`.
_Shortlist = Callable[[Array, RowFilter], tuple[Array, Array]]


@jax.jit(static_argnames="count")
def nearest(
    rows: Array,
    queries: Array,
    count: int,
    exclude: Array | None = None,
    mask: Array | None = None,
    groups: Array | None = None,
) -> Neighbours:
    """Finds the `count` centred rows [n, d] nearest to each query. See `Index.search`.

    Selecting from n values costs more than the product that gives them. So the rows are divided
    into bins, and the bins are ranked by their nearest member. The `count` nearest rows must lie in
    the first `count` bins, or in one more to make up for the excluded row.
    """
    chex.assert_rank([rows, queries], 2)
    if exclude is None:
        exclude, groups = jnp.full(len(queries), -1), None
    real = jnp.ones(len(rows), bool) if mask is None else mask
    plan = _at_once if len(rows) <= _MOST_ROWS_AT_ONCE else _by_tiles
    shortlist, row_elements = plan(jax.lax.stop_gradient(rows), real, count + 1)

    def search(query: Array, excluded: Array) -> Neighbours:
        row_filter = RowFilter(real, groups, excluded)
        members, closeness = shortlist(jax.lax.stop_gradient(query), row_filter)
        # A row is left out by its index, because its duplicates lie at distance zero too.
        chosen = members[top_k(jnp.where(members == excluded, -jnp.inf, closeness), count)[1]]
        found = row_filter.allows(chosen)
        indices = jnp.where(found, chosen, 0)
        # `_closeness` loses precision for close pairs, so the chosen rows are measured directly.
        distances = jnp.where(found, jnp.sum((rows[indices] - query) ** 2, axis=1), jnp.inf)
        distances, indices = jax.lax.sort((distances, indices), num_keys=2)
        return Neighbours(indices, distances)

    row_elements = max(row_elements, count * rows.shape[1])
    return map_in_blocks(search, queries, exclude, row_elements=row_elements)


def top_k(values: Array, count: int) -> tuple[Array, Array]:
    """Returns the `count` largest values along the last axis, and their positions."""
    # Without barriers, XLA may turn top_k into a full sort. A single barrier around both results
    # crashes XLA under `shard_map`.
    largest, positions = map(jax.lax.optimization_barrier, jax.lax.top_k(values, count))
    return largest, positions


def _at_once(rows: Array, real: Array, kept_bins: int) -> tuple[_Shortlist, int]:
    """Returns a shortlist that multiplies by all rows at once, and its elements held per query."""
    n = len(rows)
    size = max(math.isqrt(n // kept_bins), 1)
    bins = math.ceil(n / size)
    half_norms = _half_norms(rows, real)

    def shortlist(query: Array, row_filter: RowFilter) -> tuple[Array, Array]:
        allowed = row_filter.outside_group(jnp.arange(n))
        closeness = jnp.where(allowed, _closeness(rows, half_norms, query), _FARTHEST)
        closeness = jnp.pad(closeness, (0, bins * size - n), constant_values=_FARTHEST)
        _, best = top_k(closeness.reshape(size, bins).max(axis=0), min(kept_bins, bins))
        members = (best + bins * jnp.arange(size)[:, None]).ravel()
        return members, closeness[members]

    return shortlist, n


def _by_tiles(rows: Array, real: Array, kept_bins: int) -> tuple[_Shortlist, int]:
    """Like `_at_once`, but keeps only each bin's best closeness, and measures kept bins again."""
    n, d = rows.shape
    # The search scans n / size bins, and then the size * d elements of each kept bin. This size
    # makes those two costs equal, which minimises their sum.
    size = max(math.isqrt(n // (kept_bins * d)), 1)
    bins_per_tile = math.ceil(_TILE_ROWS / size)
    tile = jnp.arange(size * bins_per_tile)
    starts = jnp.arange(0, n, len(tile))
    bins, half_norms = len(starts) * bins_per_tile, _half_norms(rows, real)

    def shortlist(query: Array, row_filter: RowFilter) -> tuple[Array, Array]:
        def best_in_tile(start: Array) -> Array:
            part = rows.at[start + tile].get(mode="clip")
            norms = half_norms.at[start + tile].get(fill_value=-_FARTHEST, mode="fill")
            allowed = row_filter.outside_group(start + tile)
            closeness = jnp.where(allowed, _closeness(part, norms, query), _FARTHEST)
            return closeness.reshape(size, -1).max(axis=0)

        _, best = top_k(jax.lax.map(best_in_tile, starts).ravel(), min(kept_bins, bins))
        firsts = starts[best // bins_per_tile] + best % bins_per_tile
        members = (firsts + bins_per_tile * jnp.arange(size)[:, None]).ravel()
        distances = jnp.sum((rows.at[members].get(mode="clip") - query) ** 2, axis=1)
        return members, jnp.where(row_filter.allows(members), -distances, _FARTHEST)

    return shortlist, max(bins, kept_bins * size * d)


def _half_norms(rows: Array, real: Array) -> Array:
    """Returns |r|^2 / 2 for each row. Masked rows get a huge value, which puts them far away."""
    # In blocks, because XLA would otherwise hold the squares of all rows at once.
    norms = map_in_blocks(lambda row: jnp.sum(row**2) / 2, rows, row_elements=rows.shape[1])
    return jnp.where(real, norms, -_FARTHEST)


def _closeness(rows: Array, half_norms: Array, query: Array) -> Array:
    """Returns q . r - |r|^2 / 2 for each row, which is -|q - r|^2 / 2 up to a constant."""
    # By default, GPUs and TPUs round the operands to a lower precision.
    return jnp.dot(query, rows.T, precision="highest") - half_norms
