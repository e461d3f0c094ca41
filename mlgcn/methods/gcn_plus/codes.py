"""How columns of numbers are coded before rows are compared.

As measurements  Each feature's rank among the training rows becomes a few cosines. That spreads a
                 skewed feature out, as a tree's splits do. Sparse values stay as they are.
As counts        Values are damped by a logarithm, and rare features count for more, as in TF-IDF.

The code is a blend of the two, in which each has the chance that a `Pilot` gives it of being the
better one.
"""

import math
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.pilot import Pilot, chance_that_second_is_better
from mlgcn.numerics.blocks import map_blocks
from mlgcn.numerics.matrices import (
    AnyMatrix,
    Matrix,
    column_sums,
    map_values,
    row_sums,
    scale_rows,
    take_rows,
)
from mlgcn.numerics.sparse_rows import SparseRows

MOST_CODE_CELLS = 2**26
_TINY = 1e-12
_RARITY_POWER = 0.75
# The damping is linear below a column's typical value divided by this, and logarithmic above.
_KNEE = 4
# Ranks are interpolated between quantiles, which are measured on a sample of the rows.
_INTERVALS, _RANKED_ROWS = 32, 1024
# A value's position is this much its rank, and for the rest the value itself.
_RANK_SHARE = 2 / 3
# Dense codes gain a constant column, this many times as large as a typical one. On the sphere, it
# keeps apart the rows that lie in one direction from the centre.
_CONSTANT_SIZE = 4.0

_Rows = TypeVar("_Rows", bound=AnyMatrix)


class ColumnStatistics(NamedTuple):
    """What the training rows say about d columns of numbers. Sparse rows need only the first four.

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
    centre: Array | None = None
    constant: Array | None = None
    mean: Array | None = None
    scale: Array | None = None
    quantiles: Array | None = None


def measure(
    x: Matrix, mask: Array, harmonics: int, euclidean: bool, pilot: Pilot | None
) -> ColumnStatistics:
    """Measures rows [n, d], of which those that `mask` [n] marks as padding are all zeros.

    A dense feature is coded by `harmonics` cosines of its rank. The `pilot` chooses the blend of
    the two codes; without one, the columns are coded as counts alone.
    """
    n, real = mask.sum(), mask[:, None]
    filled = document_counts(x)
    typical = (column_sums(map_values(jnp.abs, x)) + 1) / (filled + 1)
    rarity = (1 + jnp.log((n + 1) / (filled + 1))) ** _RARITY_POWER
    typical = jnp.where(2 * filled < n, typical, 0)
    columns = ColumnStatistics(rarity, typical, jnp.array([0.0, 1.0]), jnp.ones(()))
    if not isinstance(x, SparseRows) and harmonics:
        columns = columns._replace(quantiles=_quantiles(x, n))
    if pilot is not None:
        columns = _blended(columns, take_rows(x, pilot.rows, distinct=True), harmonics, pilot)
    if isinstance(x, SparseRows):
        return columns
    if euclidean:
        mean = x.sum(axis=0) / n
        scale = (2 * jnp.sum((x - mean) ** 2, where=real) / n + _TINY) ** -0.5
        columns = columns._replace(mean=mean, scale=scale)
    return _centred(columns, _dense_code(columns, x, harmonics), mask)


def document_counts(x: Matrix) -> Array:
    """Counts the rows in which each column is not 0 [d]."""
    return column_sums(map_values(lambda values: jnp.abs(jnp.sign(values)), x))


def encode(columns: ColumnStatistics, x: Matrix) -> Matrix:
    """Returns the code of rows [m, d], which `unit_rows` then puts on the sphere."""
    if isinstance(x, SparseRows):
        as_counts = _damped(x.values, columns.typical[x.columns]) * columns.rarity[x.columns]
        return x.with_values(columns.blend[0] * x.values + columns.blend[1] * as_counts)
    return with_constant(columns, feature_codes(columns, x))


def feature_codes(columns: ColumnStatistics, x: Array) -> Array:
    """Returns the centred code of each feature of dense rows [m, d], as [m, h, d]."""
    assert columns.centre is not None
    return _dense_code(columns, x, len(columns.centre)) - columns.centre


def with_constant(columns: ColumnStatistics, codes: Array) -> Array:
    """Flattens `feature_codes`, and appends the constant column [m, h d + 1]."""
    assert columns.constant is not None
    flat = codes.reshape(len(codes), -1)
    return jnp.pad(flat, ((0, 0), (0, 1)), constant_values=columns.constant)


def standardised(columns: ColumnStatistics, x: Array) -> Array:
    """Centres and scales dense rows [m, d], for their Euclidean distances."""
    assert columns.mean is not None
    assert columns.scale is not None
    return (x - columns.mean) * columns.scale


def squared_lengths(x: AnyMatrix) -> Array:
    """Returns each row's squared length [m]."""
    return row_sums(map_values(jnp.square, x))


def unit_rows(x: _Rows) -> _Rows:
    """Scales each row to length 1, unless it is all zeros."""
    return scale_rows(x, (squared_lengths(x) + _TINY**2) ** -0.5)


def _blended(
    columns: ColumnStatistics, x: Matrix, harmonics: int, pilot: Pilot
) -> ColumnStatistics:
    """Tries each code alone on the pilot's rows [p, d], and sets their blend."""

    def try_out(blend: Array) -> tuple[Array, Array]:
        alone = columns._replace(blend=blend)
        if isinstance(x, SparseRows):
            code = encode(alone, x)
        else:
            by_feature = _dense_code(alone, x, harmonics)
            alone = _centred(alone, by_feature, pilot.used)
            code = with_constant(alone, by_feature - jnp.asarray(alone.centre))
        size = jnp.sqrt(jnp.sum(squared_lengths(code), where=pilot.used) + _TINY)
        return pilot.errors(unit_rows(code)), size

    errors, sizes = jax.lax.map(try_out, jnp.eye(2))
    share = chance_that_second_is_better(errors)
    # The first cosine falls as a feature rises, so it takes a minus sign to agree with a count.
    sign = 1 if columns.quantiles is None else -1
    blend = jnp.array([sign * (1 - share), share * sizes[0] / sizes[1]])
    return columns._replace(blend=blend, counts_share=share)


def _centred(columns: ColumnStatistics, code: Array, mask: Array) -> ColumnStatistics:
    """Sets the centre and the constant from the `code` [n, h, d] of the rows in `mask` [n]."""
    real = mask[:, None, None]
    centre = jnp.sum(code, axis=0, where=real) / mask.sum()
    spread = jnp.sqrt(jnp.mean((code - centre) ** 2, where=real) + _TINY)
    return columns._replace(centre=centre, constant=_CONSTANT_SIZE * spread)


def _dense_code(columns: ColumnStatistics, x: Array, harmonics: int) -> Array:
    """Returns the blended code [m, h, d], before it is centred."""
    as_counts = (columns.blend[1] * _damped(x, columns.typical) * columns.rarity)[:, None]
    if columns.quantiles is None:
        return as_counts
    by_ranks = columns.blend[0] * _rank_code(columns.quantiles, x, harmonics)
    return by_ranks + jnp.pad(as_counts, ((0, 0), (0, harmonics - 1), (0, 0)))


def _rank_code(quantiles: Array, x: Array, harmonics: int) -> Array:
    """A feature's code is cos(pi h u) / h for h = 1, 2, ..., where u is its position.

    The squared distance of two such codes approaches the sum of their absolute differences in u.
    """
    if x.size * _INTERVALS > MOST_CODE_CELLS:  # XLA holds a number for each cell and interval.
        return map_blocks(
            lambda rows: _rank_code(quantiles, x[rows], harmonics), len(x), x.shape[1]
        )
    lower, upper = quantiles.T[:-1], quantiles.T[1:]
    # A value that fills a whole interval passes half of it, which gives ties their middle rank.
    passed = 0.5 + (x[:, None] - (lower + upper) / 2) * (1 / (upper - lower + _TINY))
    position = _RANK_SHARE * passed.clip(0, 1).mean(axis=1) + (1 - _RANK_SHARE) * x.clip(0, 1)
    return jnp.stack([jnp.cos(jnp.pi * h * position) / h for h in range(1, harmonics + 1)], axis=1)


def _damped(values: Array, typical: Array) -> Array:
    """Takes a logarithm that turns the `typical` value into 1, in the columns that have one."""
    logarithm = jnp.log1p(_KNEE * jnp.abs(values) / (typical + _TINY)) / math.log1p(_KNEE)
    return jnp.where(typical > 0, jnp.sign(values) * logarithm, values)


def _quantiles(x: Array, n: Array) -> Array:
    evenly_spread = ((jnp.arange(_RANKED_ROWS) + 0.5) / _RANKED_ROWS * n).astype(int)
    levels = jnp.linspace(0, _RANKED_ROWS - 1, _INTERVALS + 1).astype(int)
    return jnp.sort(x[evenly_spread].T, stable=False)[:, levels]
