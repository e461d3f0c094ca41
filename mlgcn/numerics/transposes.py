"""Choosing how a linear map's gradient is computed, without giving up forward mode."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero


def through_transpose(transpose: Callable[[Array], Array], like: Array, tangent: Array) -> Array:
    """Applies a linear map to `tangent`, given only the map's `transpose`.

    `like` has the shape and type of the map's output. In a `custom_jvp` rule, reverse mode then
    computes the gradient with `transpose` itself. A `custom_vjp` would too, but it forbids `jvp`.
    """
    [result] = jax.linear_transpose(transpose, like)(tangent)
    return result


def is_perturbed(tangent: Array | SymbolicZero) -> bool:
    """Tells whether an input of a `custom_jvp` rule with symbolic zeros is being differentiated."""
    return not isinstance(tangent, SymbolicZero)


def as_array(tangent: Array | SymbolicZero) -> Array | np.ndarray:
    """Turns a symbolic zero into an array. It uses NumPy, as JAX arrays cannot hold `float0`."""
    return np.zeros(tangent.shape, tangent.dtype) if isinstance(tangent, SymbolicZero) else tangent
