"""The array operations of the formulas that run both in NumPy and, during a fit, in JAX."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# An array of either library.
Array: TypeAlias = Any


class Operations(NamedTuple):
    """`xp` is `numpy` or `jax.numpy`. The others are functions that only JAX has by name."""

    xp: ModuleType
    sigmoid: Callable[[Array], Array]
    softplus: Callable[[Array], Array]
    stop_gradient: Callable[[Array], Array]


def softplus(x: np.ndarray) -> np.ndarray:
    """Returns log(1 + exp(x))."""
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def sigmoid(x: np.ndarray) -> np.ndarray:
    """Returns 1 / (1 + exp(-x)), without overflow."""
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x)))


NUMPY = Operations(np, sigmoid, softplus, lambda x: x)
