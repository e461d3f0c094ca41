"""Eq. 1: the sparse affinity S, learned from squared distances d.

    min over S of  sum_ij d_ij S_ij + beta sum_i |s_i|^2   with  S_ii = 0, S_ij >= 0, sum_j S_ij = 1

The rows separate, and row i is the projection of -d_i / (2 beta) onto the probability simplex.
"""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.typing import ArrayLike

from mlgcn.errors import InputError
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.graph.search import SEARCHES, check_search, nearest_others, require_exact
from mlgcn.runtime.memory import require_memory
from mlgcn.settings import Rule
from mlgcn.validation import check_features

if TYPE_CHECKING:
    import scipy.sparse

# An edge's index and weight, its transposed copy and the sort that makes that copy.
BYTES_PER_EDGE = 48
# A feature as given and centred, both in float64, and in float32.
_BYTES_PER_FEATURE = 20
_TIE_TOLERANCE = 1e-6
_TRIAL_QUERIES = 64


class Graph(NamedTuple):
    """Sparse rows: row i gives `weights[i]` to the rows `indices[i]`. Both are [m, width].

    Weights fall along a row and sum to 1; a row with fewer neighbours is padded with zeros.
    """

    indices: Array
    weights: Array

    def to_scipy(self) -> "scipy.sparse.csr_array":
        """Returns S as a sparse [n, n] array without the padding."""
        import scipy.sparse

        n, width = self.indices.shape
        starts = np.arange(
            0, (n + 1) * width, width, dtype=scipy.sparse.get_index_dtype(maxval=n * width)
        )
        entries = (np.array(self.weights).ravel(), np.array(self.indices).ravel(), starts)
        matrix = scipy.sparse.csr_array(entries, shape=(n, n))
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix

    def embedding(self, dimensions: int = 2, random_state: int = 0) -> np.ndarray:
        """Returns the Laplacian embedding [n, dimensions], in which joined rows lie close."""
        from mlgcn.graph.embedding import laplacian_embedding

        return laplacian_embedding(self.to_scipy(), dimensions, random_state)


def weights_by_k(distances: Array) -> Array:
    """Solves one row with the largest beta that leaves k neighbours (Nie, Wang and Huang 2014).

        s_j = (d_{k+1} - d_j) / sum_{h <= k} (d_{k+1} - d_h)

    Args:
        distances: The k + 1 smallest squared distances, ascending.

    Returns:
        The weights of the nearest k, which are equal where all the distances tie.
    """
    gaps = distances[-1] - distances[:-1]
    gaps = jnp.where(gaps[0] > _TIE_TOLERANCE * distances[-1], gaps, 1.0)
    return gaps / gaps.sum()


def weights_by_beta(distances: Array, beta: float | Array) -> Array:
    """Solves one row for a given beta, from ascending squared distances that hold its support."""
    # The shift changes nothing exactly, and keeps the sum at 1 in float32. Entries below -1
    # get no weight, so clipping them only keeps a tiny beta from overflowing.
    gaps = distances - distances[0]
    return optax.projections.projection_simplex(
        jnp.where(gaps > 0, jnp.maximum(-gaps / (2 * beta), -2.0), 0.0)
    )


def candidate_count(width: int, beta: float | None) -> int:
    """Returns how many neighbours `weigh` needs. With k, the one after the last sets its beta."""
    return width + (beta is None)


@jax.jit
def weigh(neighbours: Neighbours, beta: float | None) -> Graph:
    """Gives each row its Eq. 1 weights over its `candidate_count` nearest."""
    indices, distances = neighbours
    if beta is None:
        return Graph(indices[:, :-1], jax.vmap(weights_by_k)(distances))
    return Graph(indices, jax.vmap(weights_by_beta, (0, None))(distances, beta))


@jax.jit(static_argnames="width")
def connect(
    rows: Array, queries: Array, width: int, beta: float | None, exclude: Array | None = None
) -> Graph:
    """Gives each query [m, d] its Eq. 1 weights over `rows` [n, d].

    Args:
        rows: As for `nearest`.
        queries: As for `nearest`.
        width: Without `beta`, the number of neighbours k. With it, at least `support_width`.
        beta: One beta for all rows, or None.
        exclude: As for `nearest`.
    """
    return weigh(nearest(rows, queries, candidate_count(width, beta), exclude), beta)


def support_width(rows: Array, queries: Array, beta: float, exclude: Array | None = None) -> int:
    """Returns the most neighbours that `beta` gives any query. Runs on the host.

    The candidate list widens until every query leaves its last candidate unused. A few queries go
    first, so that a beta far too large is refused before the full search.
    """
    available = len(rows) - (exclude is not None)
    width = min(32, available)
    for part in (slice(_TRIAL_QUERIES), slice(None)):
        while True:
            require_memory(
                len(queries) * width * BYTES_PER_EDGE,
                "this beta gives rows so many neighbours that the graph",
                "lower beta, or set k instead",
            )
            graph = connect(
                rows, queries[part], width, beta, None if exclude is None else exclude[part]
            )
            support = int(np.count_nonzero(graph.weights, axis=1).max())
            if support < width or width == available:
                break
            width = min(4 * width, available)
    return support


def check_graph_size(n: int, k: int, beta: float | None) -> None:
    """Raises `InputError` unless `n` rows are enough for a graph."""
    if n < (least := 3 if beta is None else 2):
        raise InputError(f"a graph with k={k} needs at least {least} rows, not {n} sample(s)")
    if beta is None and k > n - 2:
        raise InputError(f"k={k} is too large for {n} rows; valid: 1 to {n - 2}")


def learn_graph(
    x: ArrayLike, k: int | None = None, beta: float | None = None, search: str = "exact"
) -> Graph:
    """Learns the sparse graph S of Eq. 1 over the rows of `x`.

    Args:
        x: Features [n, d], used as given.
        k: Neighbours per row, at most n - 2. The default is 10.
        beta: Instead of `k`, one beta for all rows; larger gives more neighbours.
        search: "exact", or for many rows "approximate", which needs faiss-cpu and `k`.

    Example:
        >>> learn_graph([[0], [1], [3], [7]], beta=8).to_scipy().toarray()[0]
        array([0.  , 0.75, 0.25, 0.  ], dtype=float32)
    """
    if k is not None and beta is not None:
        raise InputError("give k or beta, not both")
    k = Rule(int, at_least=1).check("k", 10 if k is None else k)
    beta = Rule(float, above=0, optional=True).check("beta", beta)
    search = Rule(str, choices=SEARCHES).check("search", search)
    require_exact(search, beta)
    x = check_features(x)
    check_graph_size(len(x), k, beta)
    check_search(search, *x.shape)
    require_memory(
        x.size * _BYTES_PER_FEATURE + len(x) * k * BYTES_PER_EDGE,
        f"a graph with k={k}",
        "lower k, or use fewer rows",
    )

    centred = x - x.mean(axis=0)
    # A power of two changes no digit, and keeps the squares within float32's range.
    unit = 2.0 ** np.frexp(max(centred.max(), -centred.min()))[1]
    rows = jnp.asarray(np.divide(centred, unit, out=centred), jnp.float32)
    del centred
    if beta is not None:
        beta = float(beta / unit**2)
        k = support_width(rows, rows, beta, jnp.arange(len(x)))
    return weigh(nearest_others(rows, candidate_count(k, beta), search), beta)
