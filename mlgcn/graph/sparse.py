"""A graph as a list of k weighted neighbours for each row, and its products with a dense matrix."""

from typing import TYPE_CHECKING, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.errors import InputError
from mlgcn.graph.edge_sum import edge_sum

if TYPE_CHECKING:
    import scipy.sparse

# An edge's index and weight, their transposed copy, and the scratch space for sorting that copy.
BYTES_PER_EDGE = 48
_SEGMENT_WIDTH = 8
_UNROLLED_NEIGHBOURS = 16


class Graph(NamedTuple):
    """A sparse matrix S: row i gives `weights[i]` to the columns `indices[i]`.

    In Eq. 1's graph, each row's weights are in falling order and sum to 1. A row with fewer than k
    neighbours is padded with weights of zero.

    Attributes:
        indices: The neighbours' column numbers [m, k], counted from 0.
        weights: The neighbours' weights [m, k].
    """

    indices: Array
    weights: Array

    def to_scipy(self, columns: int | None = None) -> "scipy.sparse.csr_array":
        """Returns S as a SciPy matrix. If S is not square, give its number of `columns`."""
        import scipy.sparse

        n, width = self.indices.shape
        check_graph(self, columns or n)
        index_type = np.int32 if n * width < 2**31 else np.int64
        starts = np.arange(0, (n + 1) * width, width, dtype=index_type)
        entries = (np.array(self.weights).ravel(), np.array(self.indices).ravel(), starts)
        matrix = scipy.sparse.csr_array(entries, shape=(n, columns or n))
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix

    def embedding(self, dimensions: int = 2, random_state: int = 0) -> np.ndarray:
        """Returns the Laplacian embedding [n, dimensions], in which neighbours lie close."""
        from mlgcn.graph.embedding import laplacian_embedding

        return laplacian_embedding(self.to_scipy(), dimensions, random_state)


class Transpose(NamedTuple):
    """S^T, whose rows differ in length, cut into `segments` of equal length.

    `rows` says which row of S^T each segment belongs to.
    """

    segments: Graph
    rows: Array


def neighbour_sum(graph: Graph | Edges, values: Array) -> Array:
    """Returns S @ values: each row's weighted sum of its neighbours' values.

    Args:
        graph: S, with m rows over n columns: a learned graph, or given edges.
        values: One row for each column of S [n, c].

    Returns:
        The sums [m, c]. One neighbour is added at a time, so no [m, k, c] array is formed.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> graph = F.Graph(jnp.array([[0, 1]]), jnp.array([[0.75, 0.25]]))
        >>> F.neighbour_sum(graph, jnp.array([[4.0], [8.0]])).tolist()
        [[5.0]]
    """

    def add_neighbour(total: Array, neighbour: Graph) -> tuple[Array, None]:
        rows = values.at[neighbour.indices].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )
        return total + neighbour.weights[:, None] * rows, None

    chex.assert_rank(values, 2)
    if isinstance(graph, Edges):
        chex.assert_shape(values, (graph.nodes, None))
        return edge_sum(graph, values)
    check_graph(graph, len(values))
    # Without the barrier, XLA computes the values anew for every neighbour.
    values = jax.lax.optimization_barrier(jnp.asarray(values))
    dtype = jnp.result_type(values, graph.weights)
    zeros = jnp.zeros((len(graph.indices), values.shape[1]), dtype)
    columns = Graph(graph.indices.T, graph.weights.T)
    return jax.lax.scan(add_neighbour, zeros, columns, unroll=_UNROLLED_NEIGHBOURS)[0]


def neighbour_mean(graph: Graph | Edges, values: Array) -> Array:
    """Returns each row's weighted mean of its neighbours' values, or 0 if it has no neighbour.

    Args:
        graph: S, with m rows over n columns: a learned graph, or given edges.
        values: One row for each column of S [n, c].

    Returns:
        The means [m, c].

    Example:
        >>> import jax.numpy as jnp, mlgcn
        >>> from mlgcn import functional as F
        >>> edges = mlgcn.load_edges([(0, 1), (0, 2)], nodes=4)
        >>> F.neighbour_mean(edges, jnp.array([[1.0], [4.0], [8.0], [5.0]])).tolist()
        [[6.0], [1.0], [1.0], [0.0]]
    """
    totals = total_weights(graph)[:, None]
    return neighbour_sum(graph, values) / jnp.where(totals > 0, totals, 1)


def total_weights(graph: Graph | Edges) -> Array:
    """Returns the row sums of S [m]."""
    if isinstance(graph, Edges):
        return edge_sum(graph, jnp.ones((graph.nodes, 1)))[:, 0]
    return graph.weights.sum(axis=1)


def ends_of(graph: Graph | Edges) -> tuple[Array, Array]:
    """Returns each edge's source and target, in arrays that are shaped like the weights."""
    if isinstance(graph, Edges):
        return graph.sources, graph.targets
    return graph.indices, jnp.indices(graph.indices.shape)[0]


def check_graph(graph: Graph, columns: int) -> None:
    """Raises `InputError` for an index outside range(columns). Traced indices cannot be checked."""
    chex.assert_equal_shape(graph)
    if isinstance(graph.indices, jax.core.Tracer):
        return
    indices = np.asarray(graph.indices)
    if indices.size and not 0 <= indices.min() <= indices.max() < columns:
        raise InputError(
            f"the graph's indices run from {indices.min()} to {indices.max()}, over {columns} rows"
        )


def transpose(graph: Graph) -> Transpose:
    """Returns S^T for a square S."""
    n, width = graph.indices.shape
    order = jnp.argsort(graph.indices.ravel())
    targets = graph.indices.ravel()[order]

    # Each row's edges fill its segments in turn, so only its last segment can be partly empty.
    padding = -jnp.bincount(targets, length=n) % _SEGMENT_WIDTH
    slots = jnp.arange(n * width) + (jnp.cumsum(padding) - padding)[targets]
    segment_count = n * (width + _SEGMENT_WIDTH - 1) // _SEGMENT_WIDTH

    def into_segments(edge_values: Array) -> Array:
        empty = jnp.zeros(segment_count * _SEGMENT_WIDTH, edge_values.dtype)
        filled = empty.at[slots].set(edge_values, unique_indices=True)
        return filled.reshape(segment_count, _SEGMENT_WIDTH)

    segments = Graph(into_segments(order // width), into_segments(graph.weights.ravel()[order]))
    return Transpose(segments, rows=into_segments(targets)[:, 0])


def add_incoming(total: Array, transposed: Transpose, values: Array) -> Array:
    """Returns total + S^T @ values, with one scattered update per segment instead of per edge."""
    sums = neighbour_sum(transposed.segments, values)
    return total.at[transposed.rows].add(
        sums, mode="promise_in_bounds", wrap_negative_indices=False
    )
