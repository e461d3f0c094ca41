"""Measuring the training rows' numbers, and coding rows as `portable.number_code` says.

The code is a blend of two, in which each has the chance that a `Pilot` gives it of being better.
"""

from typing import TypeVar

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
from mlgcn.portable import number_code
from mlgcn.portable.number_code import TINY, ColumnStatistics, with_constant

MOST_CODE_CELLS = 2**26
_MOST_HARMONICS, _MOST_CODE_WIDTH = 3, 600
_RARITY_POWER = 0.75
# Ranks are interpolated between quantiles, which are measured on a sample of the rows.
_INTERVALS, _RANKED_ROWS = 32, 1024
# Dense codes gain a constant column, this many times as large as a typical one. On the sphere, it
# keeps apart the rows that lie in one direction from the centre.
_CONSTANT_SIZE = 4.0

_Rows = TypeVar("_Rows", bound=AnyMatrix)


def affordable_harmonics(n: int, d: int) -> int:
    """Returns how many cosines may code each rank, for n rows of d numbers."""
    return max(min(_MOST_HARMONICS, _MOST_CODE_WIDTH // d, MOST_CODE_CELLS // (n * d)), 1)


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
        scale = (2 * jnp.sum((x - mean) ** 2, where=real) / n + TINY) ** -0.5
        columns = columns._replace(mean=mean, scale=scale)
    return _centred(columns, _dense_code(columns, x, harmonics), mask)


def document_counts(x: Matrix) -> Array:
    """Counts the rows in which each column is not 0 [d]."""
    return column_sums(map_values(lambda values: jnp.abs(jnp.sign(values)), x))


def encode(columns: ColumnStatistics, x: Matrix) -> Matrix:
    """Returns the code of rows [m, d], which `unit_rows` then puts on the sphere."""
    if isinstance(x, SparseRows):
        return x.with_values(number_code.sparse_code(jnp, columns, x.values, x.columns))
    return with_constant(jnp, columns, feature_codes(columns, x))


def feature_codes(columns: ColumnStatistics, x: Array) -> Array:
    """Returns the centred code of each feature of dense rows [m, d], as [m, h, d]."""
    return _dense_code(columns, x, len(columns.centre)) - columns.centre


def standardised(columns: ColumnStatistics, x: Array) -> Array:
    """Centres and scales dense rows [m, d], for their Euclidean distances."""
    return (x - columns.mean) * columns.scale


def squared_lengths(x: AnyMatrix) -> Array:
    """Returns each row's squared length [m]."""
    return row_sums(map_values(jnp.square, x))


def unit_rows(x: _Rows) -> _Rows:
    """Scales each row to length 1, unless it is all zeros."""
    return scale_rows(x, (squared_lengths(x) + TINY**2) ** -0.5)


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
            code = with_constant(jnp, alone, by_feature - alone.centre)
        size = jnp.sqrt(jnp.sum(squared_lengths(code), where=pilot.used) + TINY)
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
    spread = jnp.sqrt(jnp.mean((code - centre) ** 2, where=real) + TINY)
    return columns._replace(centre=centre, constant=_CONSTANT_SIZE * spread)


def _dense_code(columns: ColumnStatistics, x: Array, harmonics: int) -> Array:
    """Returns the blended code [m, h, d], before it is centred."""
    # XLA holds a number for each cell and interval.
    if columns.quantiles is not None and x.size * _INTERVALS > MOST_CODE_CELLS:
        return map_blocks(lambda rows: _dense_code(columns, x[rows], harmonics), len(x), x.shape[1])
    return number_code.dense_code(jnp, columns, x, harmonics)


def _quantiles(x: Array, n: Array) -> Array:
    evenly_spread = ((jnp.arange(_RANKED_ROWS) + 0.5) / _RANKED_ROWS * n).astype(int)
    levels = jnp.linspace(0, _RANKED_ROWS - 1, _INTERVALS + 1).astype(int)
    return jnp.sort(x[evenly_spread].T, stable=False)[:, levels]
