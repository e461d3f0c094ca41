"""Eq. 2 to 4: the renormalised adjacency A = D^-1/2 (S + I) D^-1/2.

D holds the row sums of S + I. Those are 2 for S as learned, so that A = (S + I) / 2. A node of a
given graph that has a loop keeps it in place of the 1 from I, as in PyTorch Geometric's `GCNConv`.
"""

import functools

import chex
import flax.struct
import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.errors import InputError
from mlgcn.graph.sparse import (
    Graph,
    Transpose,
    add_incoming,
    check_graph,
    neighbour_sum,
    total_weights,
    transpose,
)
from mlgcn.numerics.transposes import as_array, is_perturbed, through_transpose


@flax.struct.dataclass
class Adjacency:
    """The renormalised adjacency A of Eq. 5, in a sparse form that is quick to multiply by.

    The chapter scales both sides of S + I. Moving the right-hand scaling into the edge weights
    gives the same matrix::

        A = D^-1/2 (S + I) D^-1/2 = D^-1 (I + E),   with   E = D^1/2 S D^-1/2

    So a product with A adds each row to the weighted sum of its neighbours, and divides by the
    row's degree. For S as learned, every degree is 2, so E = S and A = (S + I) / 2. With
    `symmetric`, E is made from S / 2, and the other half of the edges adds E^T D^-1 to A.

    Attributes:
        degrees: The diagonal of D [n].
        edges: The sparse matrix E.
        transposed: E^T, which `renormalise` prepares for quick gradients.
        symmetric: Whether (S + S^T) / 2 replaces S.
        identity: The diagonal of I [n, 1], with 0 where a node has a loop of its own.
    """

    degrees: Array
    edges: Graph | Edges
    transposed: Transpose | None = None
    symmetric: bool = flax.struct.field(pytree_node=False, default=False)
    identity: Array | None = None


def renormalise(graph: Graph | Edges, symmetric: bool = False) -> Adjacency:
    """Prepares A = D^-1/2 (S + I) D^-1/2 for many calls of `propagate`.

    This sorts a learned graph's edges once, so that gradients can use gathers instead of scatters.
    That makes training on a fixed graph several times as fast.

    Args:
        graph: S over n rows, with non-negative weights: a learned graph, or given edges.
        symmetric: Whether to replace S by (S + S^T) / 2. Static under `jit`.

    Returns:
        A, differentiable in `graph.weights`.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> graph = F.Graph(jnp.array([[1], [0], [1]]), jnp.ones((3, 1)))
        >>> F.renormalise(graph, symmetric=True).degrees.tolist()
        [2.0, 2.5, 1.5]
    """
    adjacency = _normalise(graph, symmetric)
    if isinstance(adjacency.edges, Edges):
        return adjacency
    return adjacency.replace(transposed=transpose(adjacency.edges))  # type: ignore[attr-defined]


def propagate(graph: Graph | Edges | Adjacency, values: Array) -> Array:
    """Returns A @ values, with A = D^-1/2 (S + I) D^-1/2 and D the row sums of S + I.

    Args:
        graph: S over n rows, with non-negative weights: a learned graph, given edges, or the
            result of `renormalise`.
        values: One row for each node [n, c].

    Returns:
        The product [n, c], differentiable in `values` and in the weights.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> graph = F.Graph(jnp.array([[1], [0]]), jnp.full((2, 1), 3.0))
        >>> F.propagate(graph, jnp.eye(2)).tolist()
        [[0.25, 0.75], [0.75, 0.25]]
    """
    adjacency = graph if isinstance(graph, Adjacency) else _normalise(graph, symmetric=False)
    chex.assert_shape(values, (len(adjacency.degrees), None))
    values = jnp.asarray(values, jnp.result_type(values, adjacency.degrees))
    if adjacency.transposed is None:
        return _product(adjacency, values)
    return _prepared_product(adjacency, values)


def propagate_to_new(links: Graph, degrees: Array, values: Array, new_values: Array) -> Array:
    """Returns the rows of A @ values for m new rows, which change nothing else in the graph.

    Args:
        links: The new rows' weights over the n old rows.
        degrees: The old rows' degrees [n], as in `Adjacency`.
        values: The old rows' values [n, c].
        new_values: The new rows' own values [m, c].

    Returns:
        The propagated values of the new rows [m, c].

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> links, degrees = F.Graph(jnp.array([[1]]), jnp.ones((1, 1))), jnp.full(2, 2.0)
        >>> F.propagate_to_new(links, degrees, jnp.eye(2), jnp.array([[3.0, 3.0]])).tolist()
        [[1.5, 2.0]]
    """
    chex.assert_shape(values, (len(degrees), None))
    chex.assert_shape(new_values, (len(links.indices), values.shape[1]))
    new_degrees = 1 + links.weights.sum(axis=1, keepdims=True)
    weights = links.weights / jnp.sqrt(new_degrees * jnp.asarray(degrees)[links.indices])
    return new_values / new_degrees + neighbour_sum(Graph(links.indices, weights), values)


def _normalise_edges(edges: Edges) -> Adjacency:
    loops = total_weights(edges._replace(weights=edges.weights * (edges.sources == edges.targets)))
    identity = (loops == 0).astype(loops.dtype)
    degrees = identity + total_weights(edges)
    weights = edges.weights * jnp.sqrt(degrees[edges.targets] / degrees[edges.sources])
    return Adjacency(degrees, edges._replace(weights=weights), identity=identity[:, None])


def _normalise(graph: Graph | Edges, symmetric: bool) -> Adjacency:
    if isinstance(graph, Edges):
        graph = Edges(*map(jnp.asarray, graph))
        return _normalise_edges(graph.symmetric() if symmetric else graph)
    if not isinstance(graph, Graph):
        raise InputError(
            f"graph must be a Graph or Edges, not a {type(graph).__name__}; make Edges from an "
            "edge_index or a matrix with mlgcn.load_edges"
        )
    check_graph(graph, len(graph.indices))
    indices, weights = jnp.asarray(graph.indices), jnp.asarray(graph.weights)
    if symmetric:
        weights = weights / 2
    degrees = 1.0 + weights.sum(axis=1)
    if symmetric:
        degrees = degrees.at[indices].add(weights)
    edges = Graph(indices, weights * jnp.sqrt(degrees[:, None] / degrees[indices]))
    return Adjacency(degrees, edges, symmetric=symmetric)


def _product(adjacency: Adjacency, values: Array) -> Array:
    degrees = adjacency.degrees[:, None]
    own = values if adjacency.identity is None else adjacency.identity * values
    total = (own + neighbour_sum(adjacency.edges, values)) / degrees
    if not adjacency.symmetric:
        return total
    assert adjacency.transposed is not None
    return add_incoming(total, adjacency.transposed, values / degrees)


def _transposed_product(adjacency: Adjacency, values: Array) -> Array:
    if adjacency.symmetric:
        return _product(adjacency, values)
    assert adjacency.transposed is not None
    scaled = values / adjacency.degrees[:, None]
    return add_incoming(scaled, adjacency.transposed, scaled)


_prepared_product = jax.custom_jvp(_product)


@functools.partial(_prepared_product.defjvp, symbolic_zeros=True)
def _prepared_product_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (adjacency, values), (adjacency_tangent, values_tangent) = primals, tangents
    product, terms = _product(adjacency, values), []
    if is_perturbed(values_tangent):
        gradient_of_values = functools.partial(_transposed_product, adjacency)
        terms.append(through_transpose(gradient_of_values, product, values_tangent))
    if any(map(is_perturbed, jax.tree.leaves(adjacency_tangent))):
        tangent = jax.tree.map(as_array, adjacency_tangent)
        terms.append(jax.jvp(lambda a: _product(a, values), [adjacency], [tangent])[1])
    return product, functools.reduce(jnp.add, terms)
