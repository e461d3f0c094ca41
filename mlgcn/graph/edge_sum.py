"""S @ values for a given graph, as a JAX primitive.

JAX's sparse product is many times as fast on a CPU as gathering and scattering each edge, but it
cannot be batched, and its gradient takes the slow way. As a primitive, the product keeps that
speed under every transformation. It is linear in the weights and in the values:

    gradient of the values = S^T @ g        gradient of S[t, s] = g[t] . values[s]
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from mlgcn.data.edges import Edges
from mlgcn.numerics.sparse_rows import SparseRows, sparse_product

_EDGES_AT_ONCE = 4096
_edge_sum = Primitive("edge_sum")


def edge_sum(edges: Edges, values: Array) -> Array:
    """Returns each node's weighted sum [n, c] of the `values` [n, c] of the nodes that enter it."""
    dtype = jnp.result_type(values, edges.weights, float)
    weights, values = jnp.asarray(edges.weights, dtype), jnp.asarray(values, dtype)
    if not (len(weights) and values.size):
        return jnp.zeros_like(values)
    indices = map(jnp.asarray, (edges.sources, edges.targets, edges.starts, edges.reverse))
    return _edge_sum.bind(weights, values, *indices)


def _product(
    weights: Array, values: Array, sources: Array, _: Array, starts: Array, __: Array
) -> Array:
    matrix = SparseRows(weights, sources, starts, len(values), len(values), len(weights))
    return sparse_product(matrix, values)


def _along_weights(tangent: Array, weights: Array, values: Array, *indices: Array) -> Array:
    return _edge_sum.bind(tangent, values, *indices)


def _along_values(tangent: Array, weights: Array, values: Array, *indices: Array) -> Array:
    return _edge_sum.bind(weights, tangent, *indices)


def _transpose(gradient: Any, weights: Any, values: Any, *indices: Array) -> list[Array | None]:
    sources, targets, _, reverse = indices
    gradient, none = ad.instantiate_zeros(gradient), [None] * len(indices)
    if ad.is_undefined_primal(values):
        return [None, _edge_sum.bind(_take(weights, reverse), gradient, *indices), *none]
    return [_products_along_edges(gradient, targets, values, sources), None, *none]


def _products_along_edges(left: Array, targets: Array, right: Array, sources: Array) -> Array:
    """Returns left[t] . right[s] for each edge [e], without holding an array [e, c]."""

    def of_edge(ends: tuple[Array, Array]) -> Array:
        return jnp.sum(_take(left, ends[0]) * _take(right, ends[1]))

    return jax.lax.map(of_edge, (targets, sources), batch_size=_EDGES_AT_ONCE)


def _batched(arguments: tuple[Array, ...], axes: tuple[int | None, ...]) -> tuple[Array, int]:
    weights, values, *indices = arguments
    if axes[1] is not None and all(axis is None for axis in (axes[0], *axes[2:])):
        stacked = jnp.moveaxis(values, axes[1], 1)  # One graph takes all the values side by side.
        sums = _edge_sum.bind(weights, stacked.reshape(len(stacked), -1), *indices)
        return sums.reshape(stacked.shape), 1
    mapped = {
        j: jnp.moveaxis(arguments[j], axis, 0) for j, axis in enumerate(axes) if axis is not None
    }

    def one(own: dict[int, Array]) -> Array:
        return _edge_sum.bind(*(own.get(j, shared) for j, shared in enumerate(arguments)))

    return jax.lax.map(one, mapped), 0


def _take(array: Array, indices: Array) -> Array:
    return jnp.asarray(array).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


_edge_sum.def_impl(jax.jit(_product))
_edge_sum.def_abstract_eval(lambda weights, values, *_: values)
mlir.register_lowering(_edge_sum, mlir.lower_fun(_product, multiple_results=False))
ad.defjvp(_edge_sum, _along_weights, _along_values, None, None, None, None)
ad.primitive_transposes[_edge_sum] = _transpose
batching.primitive_batchers[_edge_sum] = _batched
