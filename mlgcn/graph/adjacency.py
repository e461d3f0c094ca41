"""Eq. 5: the renormalised adjacency A = D^-1/2 (S + I) D^-1/2, as a product with a dense matrix.

D holds the row sums of S + I. Those are 2 for S as learned, so that A = (S + I) / 2. The symmetric
option puts (S + S^T) / 2 in the place of S.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.affinity import Graph

_CHUNK_WIDTH = 8
_UNROLLED_NEIGHBOURS = 16


class Transpose(NamedTuple):
    """S^T. Its rows differ in length, so each is cut into `chunks` that add up in `owners`."""

    chunks: Graph
    owners: Array


class Adjacency(NamedTuple):
    """S, S^T and the diagonal of D [n], which is None for S as learned."""

    graph: Graph
    transpose: Transpose
    symmetric_degrees: Array | None

    @property
    def degrees(self) -> Array:
        """The diagonal of D [n]."""
        if self.symmetric_degrees is None:
            return jnp.full(len(self.graph.indices), 2.0)
        return self.symmetric_degrees


def renormalise(graph: Graph, symmetric: bool = False) -> Adjacency:
    """Prepares Eq. 5's adjacency for `propagate`."""
    degrees = None
    if symmetric:
        incoming = jnp.zeros(len(graph.indices)).at[graph.indices].add(graph.weights)
        degrees = 1 + (1 + incoming) / 2
    return Adjacency(graph, _transpose(graph), degrees)


@jax.custom_vjp
def propagate(adjacency: Adjacency, values: Array) -> Array:
    """Returns A @ values for `values` [n, c]. Differentiable in `values`."""
    if adjacency.symmetric_degrees is None:
        return (values + neighbour_sum(adjacency.graph, values)) / 2
    scale = jax.lax.rsqrt(adjacency.symmetric_degrees)[:, None]
    scaled = scale * values
    outgoing = neighbour_sum(adjacency.graph, scaled)
    return scale * _add_incoming(adjacency.transpose, scaled, 2 * scaled + outgoing) / 2


def propagate_to_new(links: Graph, degrees: Array, values: Array, new_values: Array) -> Array:
    """Returns the rows of A @ values for new rows that change nothing else in the graph.

    Args:
        links: The new rows' Eq. 1 weights over the n old rows. They sum to 1, so a new row's
            degree is 2.
        degrees: The old rows' degrees [n].
        values: The old rows' values [n, c].
        new_values: The new rows' own values [m, c].
    """
    weights = links.weights * jax.lax.rsqrt(2 * degrees[links.indices])
    return new_values / 2 + neighbour_sum(Graph(links.indices, weights), values)


def neighbour_sum(graph: Graph, values: Array) -> Array:
    """Returns S @ values [m, c], one neighbour at a time, so that nothing is [m, k, c]."""

    def add_neighbour(total: Array, neighbour: Graph) -> tuple[Array, None]:
        rows = values.at[neighbour.indices].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )
        return total + neighbour.weights[:, None] * rows, None

    values = jax.lax.optimization_barrier(values)
    zeros = jnp.zeros((len(graph.indices), values.shape[1]), values.dtype)
    columns = Graph(graph.indices.T, graph.weights.T)
    return jax.lax.scan(add_neighbour, zeros, columns, unroll=_UNROLLED_NEIGHBOURS)[0]


def _propagate_forward(adjacency: Adjacency, values: Array) -> tuple[Array, Adjacency]:
    return propagate(adjacency, values), adjacency


def _propagate_backward(adjacency: Adjacency, gradient: Array) -> tuple[None, Array]:
    """A^T @ gradient by gathers. Autodiff would scatter every edge, which is much slower."""
    if adjacency.symmetric_degrees is None:
        return None, _add_incoming(adjacency.transpose, gradient, gradient) / 2
    return None, propagate(adjacency, gradient)


propagate.defvjp(_propagate_forward, _propagate_backward)


def _add_incoming(transpose: Transpose, values: Array, total: Array) -> Array:
    """Returns total + S^T @ values."""
    sums = neighbour_sum(transpose.chunks, values)
    return total.at[transpose.owners].add(
        sums, mode="promise_in_bounds", wrap_negative_indices=False
    )


def _transpose(graph: Graph) -> Transpose:
    n, width = graph.indices.shape
    order = jnp.argsort(graph.indices.ravel())
    targets = graph.indices.ravel()[order]

    # Each row's edges fill its chunks in turn, and leave at most one of them part empty.
    padding = -jnp.bincount(targets, length=n) % _CHUNK_WIDTH
    slots = jnp.arange(n * width) + (jnp.cumsum(padding) - padding)[targets]
    chunk_count = n * (width + _CHUNK_WIDTH - 1) // _CHUNK_WIDTH

    def into_chunks(edge_values: Array) -> Array:
        empty = jnp.zeros(chunk_count * _CHUNK_WIDTH, edge_values.dtype)
        return empty.at[slots].set(edge_values).reshape(chunk_count, _CHUNK_WIDTH)

    chunks = Graph(into_chunks(order // width), into_chunks(graph.weights.ravel()[order]))
    return Transpose(chunks, owners=into_chunks(targets)[:, 0])
