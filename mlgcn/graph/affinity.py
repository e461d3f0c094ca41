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
from mlgcn.graph.index import Index
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.sparse import BYTES_PER_EDGE, Graph
from mlgcn.runtime.compilation import call
from mlgcn.runtime.memory import require_memory

DEFAULT_K = 10
_TIE_TOLERANCE = 1e-6
_FIRST_WIDTH, _WIDENING = 32, 4
_TRIAL_QUERIES = 64


def project_simplex(values: Array) -> Array:
    """Projects each row onto the probability simplex.

    It solves::

        min over s of  |s - values|^2   with  s >= 0, sum(s) = 1

    Args:
        values: The rows to project [..., k]. An entry of -inf gets no weight.

    Returns:
        The projections [..., k] along the last axis.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> F.project_simplex(jnp.array([1.0, 0.5, -3.0])).tolist()
        [0.75, 0.25, 0.0]
    """
    values = jnp.asarray(values, jnp.result_type(values, float))
    # In exact arithmetic the shift has no effect; in float32 it keeps the sum at 1. After it,
    # entries below -1 get no weight, so clipping them only prevents overflow.
    shifted = values - jax.lax.stop_gradient(values.max(axis=-1, keepdims=True))
    project_rows = jnp.vectorize(optax.projections.projection_simplex, signature="(k)->(k)")
    return project_rows(jnp.maximum(shifted, -2.0))


def weights_by_k(distances: Array, k: int | Array | None = None) -> Array:
    """Solves one row with the largest beta that leaves k neighbours (Nie, Wang and Huang 2014).

        s_j = (d_{k+1} - d_j) / sum_{h <= k} (d_{k+1} - d_h)

    Args:
        distances: The smallest squared distances, ascending.
        k: The number of neighbours, which may be traced. The default is `len(distances) - 1`.

    Returns:
        A weight for every distance but the last. If all distances tie, the k weights are equal.
    """
    distances = jnp.asarray(distances)
    width = len(distances) - 1
    count = width if k is None else k
    gaps = distances[count] - distances[:-1]
    gaps = jnp.where(gaps[0] > _TIE_TOLERANCE * distances[count], gaps, 1.0)
    gaps = jnp.where(jnp.arange(width) < count, gaps, 0)
    return gaps / gaps.sum()


def weights_by_beta(distances: Array, beta: float | Array) -> Array:
    """Solves one row for a given beta, from ascending squared distances to all its neighbours."""
    gaps = distances - distances[0]
    # A gap of 2 beta gets no weight. Leaving out wider ones keeps a tiny beta from overflowing.
    within_reach = gaps <= 2 * beta
    scaled = -jnp.where(within_reach, gaps, 0) / (2 * jnp.maximum(beta, np.finfo("f").tiny))
    return project_simplex(jnp.where(within_reach, scaled, -jnp.inf))


def candidate_count(width: int, beta: float | Array | None) -> int:
    """Returns how many rows to find for `width` neighbours. Without `beta`, Eq. 1 needs d_{k+1}."""
    return width + 1 if beta is None else width


def affinity_from(
    neighbours: Neighbours, beta: float | Array | None = None, k: int | Array | None = None
) -> Graph:
    """Returns Eq. 1's graph over each row's `candidate_count` nearest rows.

    Without `beta`, a `k` below the graph's width gives weight to only the first k of them.
    """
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
    """Learns Eq. 1's sparse graph S over the rows of `x`, without all n x n distances at once.

    Args:
        x: Features [n, d]. They are centred here, in their own precision.
        k: Neighbours per row, 10 by default and at most n - 2. Each row takes the largest beta
            that leaves it k neighbours. Static under `jit`.
        beta: One beta for all rows, which may be traced. Array shapes cannot depend on its value,
            so every other row is a candidate, or only the nearest `k` if that is given too. The
            result is exact for each row whose last weight is zero. `mlgcn.learn_graph` finds the
            number of candidates itself.
        queries: New rows [m, d]. If they are given, the result holds their weights over `x`.
        mask: False for the rows of `x` that are padding [n]. Those get no edges.

    Returns:
        Indices and weights, both [n, k], in order of falling weight. Each row's weights sum to 1,
        and are differentiable in `x`, `queries` and `beta`.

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
    rows = x - mean
    if queries is not None:
        chex.assert_shape(jnp.asarray(queries), (None, x.shape[1]))
        return query_graph(rows, jnp.asarray(queries) - mean, beta, mask=mask, width=k)
    graph = query_graph(rows, rows, beta, jnp.arange(n), mask, width=k)
    return graph if mask is None else without_padding(graph, mask)


def without_padding(graph: Graph, mask: Array) -> Graph:
    """Removes the edges of the rows that `mask` [n] marks as padding."""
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
    """Gives each query its Eq. 1 weights over `rows`. The arrays are as for `Index.search`.

    Without `beta`, `width` is the number of neighbours k. With `beta`, the result is exact if
    `width` is at least `support_width`.
    """
    neighbours = Index.build(rows).search(queries, candidate_count(width, beta), exclude, mask)
    return affinity_from(neighbours, beta)


def support_width(
    rows: ArrayLike,
    queries: ArrayLike,
    beta: float,
    exclude: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> int:
    """Returns the largest number of neighbours that `beta` gives any query. Runs on the host.

    The candidate list grows until every query gives its last candidate no weight. A few queries are
    tried first, so that a beta that is far too large is refused before the full search.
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
