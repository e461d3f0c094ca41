"""Estimates how noisy a row is, and what it was before the noise, from each feature's histogram.

The model is x' = x + sigma z, with one sigma per row and features drawn independently from their
training histograms. It yields E[sigma | x'] and E[x | x']. A row that looks clean stays as it is.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks

Histograms = dict[str, Array]

_GRID = np.linspace(-0.5, 1.5, 201, dtype=np.float32)
_STEP = 0.01
# The first level stands for a clean row; it is half a grid step, for the rounding.
_LEVELS = np.array([0.005, 0.03, 0.06, 0.09, 0.12, 0.16, 0.22], np.float32)
_LOG_ODDS_OF_CLEAN = 2.0
_SMOOTHING_WIDTH = 0.08
_LEAST_DENSITY = 1e-5


def fit_histograms(x: Array) -> Histograms:
    """Returns the `mass` and the `moment` (mass times mean value) of each grid cell and feature."""
    n, d = x.shape
    empty = jnp.zeros((len(_GRID), d))
    counts, sums = (empty.at[_cell(x), jnp.arange(d)].add(values) for values in (1.0, x))
    # The more cells a feature fills, the likelier a new row is to fall in an empty one.
    row_mass = (1 - jnp.minimum(1.5 * jnp.sum(counts > 0, axis=0) / n, 0.9)) / n
    in_range = (abs(_GRID - 0.5) < 0.5 + _STEP / 2)[:, None]
    smooth = in_range * (_spread(_SMOOTHING_WIDTH) @ counts)
    unseen = smooth / smooth.sum(axis=0) * (1 - n * row_mass) + in_range * 5 * _STEP / n
    return {
        "mass": row_mass * counts + unseen,
        "moment": row_mass * sums + unseen * _GRID[:, None],
        "row_mass": row_mass,
    }


def denoise(histograms: Histograms, x: Array, sources: Array | None = None) -> tuple[Array, Array]:
    """Returns the denoised rows [m, d] and their noise levels [m].

    Args:
        histograms: From `fit_histograms`.
        x: The rows [m, d].
        sources: The training rows that they were made from [m, d], if any. Each is taken out of
            the histograms for its own copy, which would otherwise look cleaner than a new row.
    """
    spreads = np.stack([_spread(level) for level in _LEVELS], axis=-1)
    density, moment = (
        jnp.einsum("ghl,hd->gdl", spreads, histograms[name]) for name in ("mass", "moment")
    )
    means = moment / (density + 1e-30)
    features = jnp.arange(x.shape[1])

    def denoise_row(row: Array, source: Array | None = None) -> tuple[Array, Array]:
        cells = _cell(row)
        likelihood = density[cells, features]
        if source is not None:
            likelihood -= (
                histograms["row_mass"][:, None] * jnp.asarray(spreads)[cells, _cell(source)]
            )
        evidence = jnp.log(jnp.maximum(likelihood, _LEAST_DENSITY)).sum(axis=0)
        belief = jax.nn.softmax(evidence.at[0].add(_LOG_ODDS_OF_CLEAN))
        denoised = belief[0] * row + jnp.sum(means[cells, features, 1:] * belief[1:], axis=1)
        return denoised, jnp.sum(_LEVELS[1:] * belief[1:])

    arrays = (x,) if sources is None else (x, sources)
    return map_in_blocks(denoise_row, *arrays, row_elements=4 * x.shape[1] * len(_LEVELS))


def _cell(x: Array) -> Array:
    return jnp.clip(jnp.rint((x - _GRID[0]) / _STEP), 0, len(_GRID) - 1).astype(int)


def _spread(level: float) -> np.ndarray:
    """Column h is where noise of this level takes the mass of cell h."""
    kernel = np.exp(-np.minimum(((_GRID[:, None] - _GRID) / level) ** 2 / 2, 60))
    return kernel / kernel.sum(axis=0)
