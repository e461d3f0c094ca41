"""How much each column says about the labels, beyond what chance explains.

For column j and label l, z_jl is their correlation times the root of the number of rows. It is
about standard normal if they are unrelated. These functions take NumPy or JAX arrays.
"""

from typing import TypeVar

import numpy as np
from jax import Array

_Array = TypeVar("_Array", Array, np.ndarray)

# Only the part of z^2 above this counts, which one unrelated column in twenty reaches.
_CHANCE = 4
# Every column keeps this share of the mean relevance.
_FLOOR = 0.02
_TINY = 1e-6


def z_scores(products: _Array, spreads: _Array, label_variances: _Array) -> _Array:
    """Returns z [d, c].

    Args:
        products: X^T R for the centred labels R [d, c].
        spreads: Each column's sum of squared deviations from its mean [d].
        label_variances: The variance of each label [c].
    """
    least = _TINY * spreads.mean() + _TINY**2
    return products / ((abs(spreads)[:, None] + least) * (label_variances + _TINY)) ** 0.5


def relevance(z: _Array) -> _Array:
    """Returns each column's share [d] in a squared distance, with a mean of 1.

    If no column stands out from chance, all get the same.
    """
    excess = (z**2 - _CHANCE).clip(0).mean(axis=1) + _TINY
    return (excess / excess.mean() + _FLOOR) / (1 + _FLOOR)
