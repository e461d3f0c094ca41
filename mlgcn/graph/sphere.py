"""The nearest neighbours of rows of length 1, dense or sparse, where closeness is a product."""

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.leaves import VISITED_ROWS, Leaves, visit
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.numerics.blocks import map_blocks
from mlgcn.numerics.matrices import AnyMatrix, take_rows
from mlgcn.numerics.pairwise import inner_products
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows

# Beyond this many dense rows, `nearest` gains more by its bins than it takes to compile.
_MOST_ROWS_TO_RANK = 20_000


def nearest_on_sphere(
    rows: AnyMatrix,
    queries: AnyMatrix,
    count: int,
    mask: Array,
    groups: Array,
    sources: Array | None = None,
    leaves: Leaves | None = None,
    stage: str | None = None,
) -> Neighbours:
    """Finds the `count` rows [n, d] nearest to each query [m, d].

    Args:
        rows: Those to search.
        queries: Of the same kind.
        count: Where too few rows are left, a list ends at an infinite distance.
        mask: Which rows may be found [n].
        groups: Each row's group [n].
        sources: For each query, a row whose whole group is left out [m].
        leaves: Of dense rows. Only the nearest of them are then searched.
        stage: Under which to report progress, if at all.
    """
    (n, d), m = rows.shape, len(queries)

    def search_by_bins(numbers: Array) -> Neighbours:
        excluded, by_group = (None, None) if sources is None else (sources[numbers], groups)
        return nearest(rows, take_rows(queries, numbers), count, excluded, mask, by_group)

    def search(numbers: Array) -> Neighbours:
        block = take_rows(queries, numbers, distinct=True)
        if leaves is None:
            compared, closeness = jnp.arange(n)[None], inner_products(block, rows)
        else:
            compared, closeness = visit(leaves, jnp.asarray(block))
        allowed = mask.at[compared].get(mode="fill", fill_value=False)
        if sources is not None:
            allowed &= groups[compared] != groups[sources[numbers], None]
        # Without barriers, XLA may turn top_k into a full sort. One around both results crashes it
        # under `shard_map`.
        top = jax.lax.top_k(jnp.where(allowed, closeness, -jnp.inf), count)
        best, places = map(jax.lax.optimization_barrier, top)
        found = places if leaves is None else jnp.take_along_axis(compared, places, axis=1)
        return Neighbours(jnp.where(best > -jnp.inf, found, 0), jnp.maximum(2 - 2 * best, 0))

    if leaves is not None:
        return map_blocks(search, m, VISITED_ROWS * d, stage)
    if n > _MOST_ROWS_TO_RANK and not isinstance(rows, SparseRows | SideBySide):
        return map_blocks(search_by_bins, m, d, stage)
    return map_blocks(search, m, n, stage)
