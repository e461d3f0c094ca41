"""How `gcn_plus` codes columns of numbers. `xp` is `numpy` or `jax.numpy`.

As measurements  Each feature's rank among the training rows becomes a few cosines. That spreads a
                 skewed feature out, as a tree's splits do. Sparse values stay as they are.
As counts        Values are damped by a logarithm, and rare features count for more, as in TF-IDF.

The code is a blend of the two.
"""

import math
from types import ModuleType
from typing import NamedTuple

from .operations import Array

TINY = 1e-12
# The damping is linear below a column's typical value divided by this, and logarithmic above.
_KNEE = 4
# A value's position is this much its rank, and for the rest the value itself.
_RANK_SHARE = 2 / 3


class ColumnStatistics(NamedTuple):
    """What the training rows say about d columns of numbers. Sparse rows have only the first four.

    Attributes:
        rarity: A power of each column's inverse document frequency [d].
        typical: The mean magnitude other than 0 of a column that is mostly 0; otherwise 0 [d].
        blend: What the two codes are multiplied by before they are added [2].
        counts_share: The share of the code as counts, from 0 to 1.
        centre: The mean code [h, d], for h numbers in each feature's code.
        constant: The value of the constant column.
        mean: The mean row [d], if rows are also compared by Euclidean distance.
        scale: The factor that makes their mean squared distance 1.
        quantiles: Each feature's quantiles [d, q], if it is coded by ranks.
    """

    rarity: Array
    typical: Array
    blend: Array
    counts_share: Array
    centre: Array = None
    constant: Array = None
    mean: Array = None
    scale: Array = None
    quantiles: Array = None


def dense_code(xp: ModuleType, columns: ColumnStatistics, x: Array, harmonics: int) -> Array:
    """Returns the blended code [m, h, d] of dense rows [m, d], before it is centred."""
    as_counts = (columns.blend[1] * _damped(xp, x, columns.typical) * columns.rarity)[:, None]
    if columns.quantiles is None:
        return as_counts
    by_ranks = columns.blend[0] * _rank_code(xp, columns.quantiles, x, harmonics)
    return by_ranks + xp.pad(as_counts, ((0, 0), (0, harmonics - 1), (0, 0)))


def sparse_code(xp: ModuleType, columns: ColumnStatistics, values: Array, places: Array) -> Array:
    """Returns the blended code of stored `values`, given the `places` of their columns."""
    as_counts = _damped(xp, values, columns.typical[places]) * columns.rarity[places]
    return columns.blend[0] * values + columns.blend[1] * as_counts


def with_constant(xp: ModuleType, columns: ColumnStatistics, codes: Array) -> Array:
    """Flattens centred codes [m, h, d], and appends the constant column [m, h d + 1]."""
    flat = codes.reshape(len(codes), -1)
    return xp.pad(flat, ((0, 0), (0, 1)), constant_values=columns.constant)


def _rank_code(xp: ModuleType, quantiles: Array, x: Array, harmonics: int) -> Array:
    """A feature's code is cos(pi h u) / h for h = 1, 2, ..., where u is its position.

    The squared distance of two such codes approaches the sum of their absolute differences in u.
    """
    lower, upper = quantiles.T[:-1], quantiles.T[1:]
    # A value that fills a whole interval passes half of it, which gives ties their middle rank.
    passed = 0.5 + (x[:, None] - (lower + upper) / 2) * (1 / (upper - lower + TINY))
    position = _RANK_SHARE * passed.clip(0, 1).mean(axis=1) + (1 - _RANK_SHARE) * x.clip(0, 1)
    return xp.stack([xp.cos(xp.pi * h * position) / h for h in range(1, harmonics + 1)], axis=1)


def _damped(xp: ModuleType, values: Array, typical: Array) -> Array:
    """Takes a logarithm that turns the `typical` value into 1, in the columns that have one."""
    logarithm = xp.log1p(_KNEE * xp.abs(values) / (typical + TINY)) / math.log1p(_KNEE)
    return xp.where(typical > 0, xp.sign(values) * logarithm, values)
