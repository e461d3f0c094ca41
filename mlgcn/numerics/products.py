"""x @ w for a tall x, with the gradient x^T @ g in the layout that XLA multiplies fastest.

On a CPU, autodiff's own layout takes up to four times as long. The barriers in this file keep XLA
from folding the transposes back into it.
"""

import jax
from jax import Array
from jax.lax import optimization_barrier

# Beyond this, a transposed copy leaves the cache and costs more than it saves.
_MOST_ROWS_TO_COPY = 16_384


def transposed_copy(x: Array) -> Array | None:
    """Returns x^T as an array of its own, if the rows [n, d] are few enough to gain by one."""
    return optimization_barrier(x.T) if len(x) <= _MOST_ROWS_TO_COPY else None


@jax.custom_vjp
def tall_product(x: Array, w: Array, transposed: Array | None) -> Array:
    """Returns x [n, d] @ w [d, h]. For a fixed x, pass its `transposed_copy`, made once."""
    return x @ w


def _forward(x: Array, w: Array, transposed: Array | None) -> tuple[Array, tuple]:
    return x @ w, (x, w, transposed)


def _backward(saved: tuple, gradient: Array) -> tuple[Array, Array, None]:
    x, w, transposed = saved
    if transposed is not None:
        for_w = transposed @ gradient
    elif x.shape[1] <= gradient.shape[1]:
        for_w = _narrow_first(x, gradient)
    else:
        for_w = _narrow_first(gradient, x).T
    return gradient @ w.T, for_w, None


tall_product.defvjp(_forward, _backward)


def _narrow_first(narrow: Array, wide: Array) -> Array:
    copy = transposed_copy(narrow)
    return optimization_barrier((narrow.T if copy is None else copy) @ wide)
