"""x @ w for a tall x, with the gradient x^T @ g in the layout that XLA multiplies fastest.

On a CPU, the layout that autodiff chooses takes up to four times as long. The barriers in this file
keep XLA from optimising the explicit transposes away, which would bring that layout back.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import optimization_barrier

from mlgcn.numerics.transposes import is_perturbed, through_transpose

# With more rows, a transposed copy does not fit in the cache, and costs more than it saves.
_MOST_ROWS_TO_COPY = 16_384


def transposed_copy(x: Array) -> Array | None:
    """Returns x^T as a separate array, or None if x [n, d] has too many rows for that to help."""
    return optimization_barrier(x.T) if len(x) <= _MOST_ROWS_TO_COPY else None


@jax.custom_jvp
def tall_product(x: Array, w: Array, transposed: Array | None) -> Array:
    """Returns x [n, d] @ w [d, h]. For a fixed x, pass its `transposed_copy`, made once."""
    return x @ w


@functools.partial(tall_product.defjvp, symbolic_zeros=True)
def _tall_product_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (x, w, transposed), (x_tangent, w_tangent, _) = primals, tangents
    product = x @ w
    terms = []
    if is_perturbed(x_tangent):
        terms.append(x_tangent @ w)
    if is_perturbed(w_tangent):
        gradient_of_w = functools.partial(_transposed_product, x, transposed)
        terms.append(through_transpose(gradient_of_w, product, w_tangent.astype(product.dtype)))
    return product, functools.reduce(jnp.add, terms or [jnp.zeros_like(product)])


def _transposed_product(x: Array, transposed: Array | None, gradient: Array) -> Array:
    if transposed is not None:
        return transposed @ gradient
    if x.shape[1] <= gradient.shape[1]:
        return _narrow_first(x, gradient)
    return _narrow_first(gradient, x).T


def _narrow_first(narrow: Array, wide: Array) -> Array:
    copy = transposed_copy(narrow)
    return optimization_barrier((narrow.T if copy is None else copy) @ wide)
