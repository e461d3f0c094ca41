"""Choosing how a linear map's gradient is computed, without giving up forward mode."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero


def through_transpose(transpose: Callable[[Array], Array], like: Array, tangent: Array) -> Array:
    """Applies a linear map to `tangent`, given only its `transpose` and an output `like` its own.

    In a `custom_jvp` rule, reverse mode then transposes this back into `transpose` itself. A
    `custom_vjp` would do the same, but cannot be used under `jvp`.
    """
    [result] = jax.linear_transpose(transpose, like)(tangent)
    return result


def is_perturbed(tangent: Array | SymbolicZero) -> bool:
    """Tells whether an input of a `custom_jvp` rule with symbolic zeros is being differentiated."""
    return not isinstance(tangent, SymbolicZero)


def as_array(tangent: Array | SymbolicZero) -> Array | np.ndarray:
    """Writes a symbolic zero out. Only NumPy has the type of an integer's tangent."""
    return np.zeros(tangent.shape, tangent.dtype) if isinstance(tangent, SymbolicZero) else tangent
