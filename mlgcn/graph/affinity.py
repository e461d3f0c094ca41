"""Eq. 1: the sparse affinity S, learned from squared distances d.

    min over S of  sum_ij d_ij S_ij + beta sum_i |s_i|^2   with  S_ii = 0, S_ij >= 0, sum_j S_ij = 1

The rows separate, and row i is the projection of -d_i / (2 beta) onto the probability simplex.
"""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from mlgcn.errors import InputError
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.graph.sparse import BYTES_PER_EDGE, Graph
from mlgcn.runtime.compilation import call
from mlgcn.runtime.memory import require_memory

DEFAULT_K = 10
_TIE_TOLERANCE = 1e-6
_FIRST_WIDTH, _WIDENING = 32, 4
_TRIAL_QUERIES = 64


def project_simplex(values: Array) -> Array:
    """Projects each row onto the probability simplex.

        min over s of  |s - values|^2   with  s >= 0, sum(s) = 1

    Args:
        values: [..., k]. An entry of -inf gets no weight.

    Returns:
        The projections [..., k] along the last axis.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> F.project_simplex(jnp.array([1.0, 0.5, -3.0])).tolist()
        [0.75, 0.25, 0.0]
    """
    values = jnp.asarray(values, jnp.result_type(values, float))
    # The shift changes nothing exactly, and keeps the sum at 1 in float32. Entries below -1 then
    # get no weight, so clipping them only keeps their sums from overflowing.
    shifted = values - jax.lax.stop_gradient(values.max(axis=-1, keepdims=True))
    project_rows = jnp.vectorize(optax.projections.projection_simplex, signature="(k)->(k)")
    return project_rows(jnp.maximum(shifted, -2.0))


def weights_by_k(distances: Array, k: int | Array | None = None) -> Array:
    """Solves one row with the largest beta that leaves k neighbours (Nie, Wang and Huang 2014).

        s_j = (d_{k+1} - d_j) / sum_{h <= k} (d_{k+1} - d_h)

    Args:
        distances: The smallest squared distances, ascending.
        k: It may be traced. By default, all but the last of them are neighbours.

    Returns:
        The weights of all but the last. Where the distances all tie, those of the k are equal.
    """
    distances = jnp.asarray(distances)
    width = len(distances) - 1
    count = width if k is None else k
    gaps = distances[count] - distances[:-1]
    gaps = jnp.where(gaps[0] > _TIE_TOLERANCE * distances[count], gaps, 1.0)
    gaps = jnp.where(jnp.arange(width) < count, gaps, 0)
    return gaps / gaps.sum()


def weights_by_beta(distances: Array, beta: float | Array) -> Array:
    """Solves one row for a given beta, from ascending squared distances that hold its support."""
    gaps = distances - distances[0]
    # A gap of 2 beta gets no weight. Leaving out wider ones keeps a tiny beta from overflowing.
    within_reach = gaps <= 2 * beta
    scaled = -jnp.where(within_reach, gaps, 0) / (2 * jnp.maximum(beta, np.finfo("f").tiny))
    return project_simplex(jnp.where(within_reach, scaled, -jnp.inf))


def candidate_count(width: int, beta: float | Array | None) -> int:
    """Returns the neighbours that a graph of this width needs. With k, one more sets beta."""
    return width + 1 if beta is None else width


def affinity_from(
    neighbours: Neighbours, beta: float | Array | None = None, k: int | Array | None = None
) -> Graph:
    """Gives each row its Eq. 1 weights over its `candidate_count` nearest, or only `k` of them."""
    indices, distances = neighbours
    if beta is None:
        return Graph(indices[:, :-1], jax.vmap(weights_by_k, (0, None))(distances, k))
    return Graph(indices, jax.vmap(weights_by_beta, (0, None))(distances, beta))


def affinity(
    x: ArrayLike,
    k: int | None = None,
    beta: float | Array | None = None,
    *,
    queries: ArrayLike | None = None,
    mask: Array | None = None,
) -> Graph:
    """Learns Eq. 1's sparse graph S over the rows of `x`. Nothing is n x n unless S is.

    Args:
        x: Features [n, d]. They are centred here, but in their own precision.
        k: Neighbours per row, 10 by default and at most n - 2: each row takes the largest beta
            that leaves it so many. Static under `jit`.
        beta: Instead, one beta for all rows, which may be traced. A traced program cannot choose
            its width, so every other row is a candidate, or with `k` only the nearest k. That is
            exact where a row's last weight is zero. `mlgcn.learn_graph` finds the width itself.
        queries: New rows [m, d]. If they are given, the result holds their weights over `x`.
        mask: False for the rows of `x` that are padding [n]. Those get no edges.

    Returns:
        Indices and weights, both [n, k], heaviest first. Each row's weights sum to 1, and are
        differentiable in `x`, `queries` and `beta`.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> graph = F.affinity(jnp.array([[0.0], [1], [3], [7]]), k=2)
        >>> graph.indices[0].tolist(), [round(11 * w) for w in graph.weights[0].tolist()]
        ([1, 2], [6, 5])
    """
    x = jnp.asarray(x, jnp.result_type(x, float))
    chex.assert_rank(x, 2)
    n = len(x)
    available = n - 1 if queries is None else n
    if k is None:
        k = DEFAULT_K if beta is None else available
    most = available - 1 if beta is None else available
    if not 1 <= k <= most:
        raise InputError(f"k={k} does not suit {n} rows; valid: 1 to {most}")
    if isinstance(beta, int | float) and not beta > 0:
        raise InputError(f"beta must be above 0, not {beta}")

    mean = jnp.mean(x, axis=0, where=None if mask is None else mask[:, None])
    rows, count = x - mean, candidate_count(k, beta)
    if queries is not None:
        chex.assert_shape(jnp.asarray(queries), (None, x.shape[1]))
        return affinity_from(nearest(rows, jnp.asarray(queries) - mean, count, mask=mask), beta)
    graph = affinity_from(nearest(rows, rows, count, jnp.arange(n), mask), beta)
    return graph if mask is None else without_padding(graph, mask)


def without_padding(graph: Graph, mask: Array) -> Graph:
    """Takes their edges from the rows that `mask` [n] marks as padding."""
    return Graph(graph.indices, jnp.where(mask[:, None], graph.weights, 0))


def query_graph(
    rows: Array,
    queries: Array,
    beta: float | Array | None,
    exclude: Array | None = None,
    mask: Array | None = None,
    *,
    width: int,
) -> Graph:
    """Gives each query its Eq. 1 weights over `rows`. The arrays are as for `nearest`.

    Without `beta`, `width` is the number of neighbours k. With it, at least `support_width`.
    """
    return affinity_from(nearest(rows, queries, candidate_count(width, beta), exclude, mask), beta)


def support_width(
    rows: ArrayLike,
    queries: ArrayLike,
    beta: float,
    exclude: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> int:
    """Returns the most neighbours that `beta` gives any query. Runs on the host.

    The candidate list widens until every query leaves its last candidate unused. A few queries go
    first, so that a beta far too large is refused before the full search.
    """
    rows, queries = jax.device_put(rows), np.asarray(queries)
    available = np.shape(rows)[0] if exclude is None else np.shape(rows)[0] - 1
    width = min(_FIRST_WIDTH, available)
    for part in (slice(_TRIAL_QUERIES), slice(None)):
        excluded = None if exclude is None else np.asarray(exclude)[part]
        while True:
            require_memory(
                len(queries) * width * BYTES_PER_EDGE,
                "this beta gives rows so many neighbours that the graph",
                "lower beta, or set k instead",
            )
            graph = call(query_graph, rows, queries[part], beta, excluded, mask, width=width)
            support = int(np.count_nonzero(np.asarray(graph.weights), axis=1).max())
            if support < width or width == available:
                break
            width = min(_WIDENING * width, available)
    return support


def check_graph_size(n: int, k: int, beta: float | None) -> None:
    """Raises `InputError` unless `n` rows are enough for a graph."""
    if n < (least := 3 if beta is None else 2):
        raise InputError(f"a graph with k={k} needs at least {least} rows, not {n} sample(s)")
    if beta is None and k > n - 2:
        raise InputError(f"k={k} is too large for {n} rows; valid: 1 to {n - 2}")
