"""Estimates how noisy a row is, and what it was before the noise, from each feature's histogram.

The model is x' = x + sigma z, with one sigma per row and features drawn independently from their
training histograms. It yields E[sigma | x'] and E[code(x) | x'].
A row that looks clean stays as it is.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks

_GRID = np.linspace(-0.5, 1.5, 201, dtype=np.float32)
_STEP = 0.01
# The first level stands for a clean row; it is half a grid step, for the rounding.
_LEVELS = np.array([0.005, 0.03, 0.06, 0.09, 0.12, 0.16, 0.22], np.float32)
# How many numbers the tables, and the arrays that make them, hold for each column of the code.
NUMBERS_PER_COLUMN = 4 * len(_GRID) * len(_LEVELS)
_LOG_ODDS_OF_CLEAN = 2.0
_SMOOTHING_WIDTH = 0.08
_LEAST_DENSITY = 1e-5
# The more cells a feature fills, the likelier a new row is to fall in an empty one. The share of
# mass kept for those is this many times the filled cells per row, up to a limit.
_UNSEEN_PER_FILLED_CELL, _MOST_UNSEEN = 1.5, 0.9
# So that no value in [0, 1] is impossible, the mass of this many rows is spread evenly over it.
_UNIFORM_ROWS = 5

# Gives h numbers for each feature of m rows: [m, d] to [m, h, d].
Code = Callable[[Array], Array]


class Histograms(NamedTuple):
    """Each feature's distribution over a grid of g cells.

    Attributes:
        mass: Of each cell [g, d].
        moment: Its mass times its mean value [g, d].
        row_mass: What one training row adds to its cell [d].
    """

    mass: Array
    moment: Array
    row_mass: Array


class Denoiser(NamedTuple):
    """By feature, cell and level of noise [d, g, l]: the `density`, and `means` [d, g, h, l]."""

    density: Array
    means: Array
    row_mass: Array


def fit_histograms(x: Array, mask: Array) -> Histograms:
    """Counts the rows of `x` [n, d] that `mask` [n] does not mark as padding."""
    n, d, real = mask.sum(), x.shape[1], mask[:, None].astype(x.dtype)
    cells = jnp.zeros((len(_GRID), d)).at[_cell(x), jnp.arange(d)]
    counts, sums = cells.add(real), cells.add(real * x)
    filled = jnp.sum(counts > 0, axis=0)
    unseen_share = jnp.minimum(_UNSEEN_PER_FILLED_CELL * filled / n, _MOST_UNSEEN)
    row_mass = (1 - unseen_share) / n
    in_range = (abs(_GRID - 0.5) < 0.5 + _STEP / 2)[:, None]
    smooth = in_range * (_spread(_SMOOTHING_WIDTH) @ counts)
    unseen = smooth / smooth.sum(axis=0) * unseen_share + in_range * _UNIFORM_ROWS * _STEP / n
    return Histograms(
        mass=row_mass * counts + unseen,
        moment=row_mass * sums + unseen * _GRID[:, None],
        row_mass=row_mass,
    )


def tabulate(histograms: Histograms, code: Code) -> Denoiser:
    """Blurs the histograms with each level of noise."""
    mass, moment, row_mass = histograms
    codes = code(moment / (mass + 1e-30))
    density = jnp.einsum("gsl,sd->dgl", _spreads(), mass)
    sums = jnp.einsum("gsl,shd->dghl", _spreads(), mass[:, None] * codes)
    return Denoiser(density, sums / (density[:, :, None] + 1e-30), row_mass)


def denoise(
    denoiser: Denoiser, code: Code, x: Array, originals: Array | None = None
) -> tuple[Array, Array]:
    """Returns the expected codes of the clean rows [m, h, d] and their noise levels [m].

    Args:
        denoiser: From `tabulate`.
        code: The code that was tabulated.
        x: The rows [m, d].
        originals: The training rows that they were made from [m, d], if any. Each is taken out
            of the histograms for its own row, which would otherwise look cleaner than a new one.
    """
    density, means, row_mass = denoiser
    features = jnp.arange(x.shape[1])

    def denoise_row(row: Array, original: Array | None = None) -> tuple[Array, Array]:
        cells = _cell(row)
        likelihood = density[features, cells]
        if original is not None:
            likelihood -= row_mass[:, None] * jnp.asarray(_spreads())[cells, _cell(original)]
        evidence = jnp.log(jnp.maximum(likelihood, _LEAST_DENSITY)).sum(axis=0)
        belief = jax.nn.softmax(evidence.at[0].add(_LOG_ODDS_OF_CLEAN))
        by_level = means[features, cells].T
        # XLA reduces a short axis several times as slowly as it adds these up.
        if_noisy = sum(belief[level] * by_level[level] for level in range(1, len(_LEVELS)))
        return belief[0] * code(row[None])[0] + if_noisy, jnp.sum(_LEVELS[1:] * belief[1:])

    arrays = (x,) if originals is None else (x, originals)
    return map_in_blocks(denoise_row, *arrays, row_elements=4 * x.shape[1] * len(_LEVELS))


def _cell(x: Array) -> Array:
    return jnp.clip(jnp.rint((x - _GRID[0]) / _STEP), 0, len(_GRID) - 1).astype(int)


def _spread(level: float) -> np.ndarray:
    """Column h is where noise of this level takes the mass of cell h."""
    kernel = np.exp(-np.minimum(((_GRID[:, None] - _GRID) / level) ** 2 / 2, 60))
    return kernel / kernel.sum(axis=0)


def _spreads() -> np.ndarray:
    return np.stack([_spread(level) for level in _LEVELS], axis=-1)
