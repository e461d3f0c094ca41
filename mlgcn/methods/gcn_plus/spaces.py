"""The two spaces in which rows are compared. Neither depends on a label.

sphere    A code of the row, scaled to length 1. Narrow rows are coded by their features' ranks. In
          wide ones, counts are damped and rare features count for more, as in TF-IDF.
observed  Narrow rows as they came. Noise is the same in every direction here.
"""

import math
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.blocks import map_blocks
from mlgcn.numerics.matrices import (
    AnyMatrix,
    Matrix,
    column_sums,
    map_values,
    row_sums,
    scale_columns,
    scale_rows,
)
from mlgcn.numerics.sparse_rows import SparseRows

_MOST_NARROW_COLUMNS = 300
_TINY = 1e-12
_RARITY_POWER = 0.75
# A count's logarithm bends at its column's usual value over this.
_KNEE = 4
_INTERVALS, _RANKED_ROWS = 32, 1024
_RANK_SHARE = 2 / 3
_MOST_HARMONICS, _MOST_CODE_WIDTH, _MOST_CODE_CELLS = 4, 600, 2**26
# Dense rows gain a constant column before they are put on the sphere, this many times as large as
# a usual one. It keeps apart the rows that lie in one direction from the centre.
_LIFT = 4.0

_Rows = TypeVar("_Rows", bound=AnyMatrix)


class Columns(NamedTuple):
    """What is known of the d columns. Sparse rows have only the first two fields.

    Attributes:
        rarity: A power of the inverse document frequency [d].
        usual: The mean magnitude other than 0 of a column that is mostly 0, and else 0 [d].
        centre: The mean code [h, d].
        lift: The value of the constant column.
        mean: Of narrow rows [d].
        scale: What makes their mean squared distance 1.
        quantiles: Of narrow rows that are coded by ranks [d, q].
    """

    rarity: Array
    usual: Array
    centre: Array | None = None
    lift: Array | None = None
    mean: Array | None = None
    scale: Array | None = None
    quantiles: Array | None = None


def harmonic_count(n: int, d: int) -> int:
    """Returns how many cosines code each feature's rank, for n training rows."""
    return max(min(_MOST_HARMONICS, _MOST_CODE_WIDTH // d, _MOST_CODE_CELLS // (n * d)), 1)


def sphere_width(n: int, d: int, ranks: bool) -> int:
    """Returns the columns that n dense rows of d features have on the sphere."""
    return d * (harmonic_count(n, d) if ranks and d <= _MOST_NARROW_COLUMNS else 1) + 1


def measure_columns(x: Matrix, mask: Array, ranks: bool) -> Columns:
    """Measures the rows [n, d] that `mask` [n] does not mark as padding, which is all zeros."""
    n, real = mask.sum(), mask[:, None]
    filled = column_sums(map_values(lambda values: jnp.abs(jnp.sign(values)), x))
    usual = (column_sums(map_values(jnp.abs, x)) + 1) / (filled + 1)
    rarity = (1 + jnp.log((n + 1) / (filled + 1))) ** _RARITY_POWER
    columns = Columns(rarity, jnp.where(2 * filled < n, usual, 0))
    if isinstance(x, SparseRows):
        return columns
    if x.shape[1] <= _MOST_NARROW_COLUMNS:
        mean = x.sum(axis=0) / n
        scale = (2 * jnp.sum((x - mean) ** 2, where=real) / n + _TINY) ** -0.5
        quantiles = _quantiles(x, n) if ranks else None
        columns = columns._replace(mean=mean, scale=scale, quantiles=quantiles)
    code = _dense_code(columns, x, harmonic_count(*x.shape))
    centre = jnp.sum(code, axis=0, where=real[:, None]) / n
    lift = _LIFT * jnp.sqrt(jnp.mean((code - centre) ** 2, where=real[:, None]) + _TINY)
    return columns._replace(centre=centre, lift=lift)


def coded(columns: Columns, x: Matrix) -> Matrix:
    """Returns the code of rows [m, d], which `unit_rows` puts on the sphere."""
    if isinstance(x, SparseRows):
        damped = x.with_values(_damped(x.values, columns.usual[x.columns]))
        return scale_columns(damped, columns.rarity)
    return lifted(columns, feature_codes(columns, x))


def feature_codes(columns: Columns, x: Array) -> Array:
    """Returns the centred code of each feature of dense rows [m, d], as [m, h, d]."""
    assert columns.centre is not None
    return _dense_code(columns, x, len(columns.centre)) - columns.centre


def lifted(columns: Columns, codes: Array) -> Array:
    """Joins `feature_codes` and the constant column [m, h d + 1]."""
    assert columns.lift is not None
    return jnp.pad(codes.reshape(len(codes), -1), ((0, 0), (0, 1)), constant_values=columns.lift)


def observed(columns: Columns, x: Matrix) -> Array | None:
    """Centres and scales rows [m, d], if they are narrow."""
    if isinstance(x, SparseRows) or columns.mean is None or columns.scale is None:
        return None
    return (x - columns.mean) * columns.scale


def squared_lengths(x: AnyMatrix) -> Array:
    """Returns that of each row [m]."""
    return row_sums(map_values(jnp.square, x))


def unit_rows(x: _Rows) -> _Rows:
    """Scales each row to length 1, unless it is all zeros."""
    return scale_rows(x, (squared_lengths(x) + _TINY**2) ** -0.5)


def _dense_code(columns: Columns, x: Array, harmonics: int) -> Array:
    """By ranks, it is cos(pi h u) / h for h = 1, 2, ..., where u is mostly the rank.

    Ranks spread skewed features out. The squared distance of two such codes approaches the sum of
    their absolute differences in u.
    """
    if columns.quantiles is None:
        return (_damped(x, columns.usual) * columns.rarity)[:, None]
    if x.size * _INTERVALS > _MOST_CODE_CELLS:  # XLA holds what each interval has passed.
        return map_blocks(lambda rows: _dense_code(columns, x[rows], harmonics), len(x), x.shape[1])
    lower, upper = columns.quantiles.T[:-1], columns.quantiles.T[1:]
    # A value that fills a whole interval passes half of it, which gives ties their middle rank.
    passed = 0.5 + (x[:, None] - (lower + upper) / 2) * (1 / (upper - lower + _TINY))
    position = _RANK_SHARE * passed.clip(0, 1).mean(axis=1) + (1 - _RANK_SHARE) * x.clip(0, 1)
    return jnp.stack([jnp.cos(jnp.pi * h * position) / h for h in range(1, harmonics + 1)], axis=1)


def _damped(values: Array, usual: Array) -> Array:
    """Takes a logarithm that turns the `usual` value into 1, where there is one."""
    logarithm = jnp.log1p(_KNEE * jnp.abs(values) / (usual + _TINY)) / math.log1p(_KNEE)
    return jnp.where(usual > 0, jnp.sign(values) * logarithm, values)


def _quantiles(x: Array, n: Array) -> Array:
    evenly_spread = ((jnp.arange(_RANKED_ROWS) + 0.5) / _RANKED_ROWS * n).astype(int)
    levels = jnp.linspace(0, _RANKED_ROWS - 1, _INTERVALS + 1).astype(int)
    return jnp.sort(x[evenly_spread].T, stable=False)[:, levels]
