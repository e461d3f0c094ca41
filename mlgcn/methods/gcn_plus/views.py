"""Three spaces in which to look for a row's neighbours.

observed  The features as they came. Noise is the same in every direction here.
ranked    Each feature's rank among the training rows, which spreads skewed features out, in a
          cosine code whose squared distance approaches the sum of absolute differences.
learned   The denoised features, each weighted by how much it says about the labels.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.state import PerRow

_MOST_HARMONICS = 8
_CODE_WIDTH = 1024
_CODE_ELEMENTS = 2**27
_RANK_SHARE = 2 / 3
_REWEIGHTINGS = 2
_SOLVER_STEPS = 50


class View(NamedTuple):
    """The training `rows` [n, D] in one space, less their `mean` [D] and times a `scale`."""

    mean: Array
    scale: Array
    rows: PerRow

    def place(self, rows: Array) -> Array:
        """Centres and scales other rows [m, D] of the same space."""
        return (rows - self.mean) * self.scale


class RankTable(NamedTuple):
    """Each feature's sorted `values` [d, s] and their mid-`ranks` in (0, 1)."""

    values: Array
    ranks: Array


def fit_view(rows: Array, mask: Array) -> View:
    """Centres the rows [n, D] that are not padding, and makes their mean squared distance 1."""
    mean = jnp.mean(rows, axis=0, where=mask[:, None])
    variance = jnp.mean((rows - mean) ** 2, axis=0, where=mask[:, None]).sum()
    scale = jax.lax.rsqrt(2 * variance + 1e-6)
    return View(mean, scale, (rows - mean) * scale * mask[:, None])


def harmonic_count(n: int, d: int) -> int:
    """Returns how many cosines encode each feature: fewer when there are many features or rows."""
    return max(min(_MOST_HARMONICS, _CODE_WIDTH // d, _CODE_ELEMENTS // (n * d)), 1)


def fit_ranks(sample: Array, mask: Array) -> RankTable:
    """Ranks a `sample` of rows [s, d]. What `mask` marks as padding repeats the greatest value."""
    count = mask.sum()
    greatest = jnp.max(sample, axis=0, where=mask[:, None], initial=-jnp.inf)
    values = jnp.sort(jnp.where(mask[:, None], sample, greatest).T, axis=1, stable=False)
    below, up_to = (
        jax.vmap(lambda column, side=side: jnp.searchsorted(column, column, side))(values)
        for side in ("left", "right")
    )
    return RankTable(values, (below + jnp.minimum(up_to, count)) / (2 * count))


def rank_code(table: RankTable, x: Array, harmonics: int) -> Array:
    """Encodes rows [m, d] as cos(pi h u) / h for h = 1, 2, ..., where u is mostly the rank."""
    ranks = jax.vmap(jnp.interp, (1, 0, 0), 1)(x, table.values, table.ranks)
    position = _RANK_SHARE * ranks + (1 - _RANK_SHARE) * x.clip(0, 1)
    return jnp.hstack([jnp.cos(jnp.pi * h * position) / h for h in range(1, harmonics + 1)])


def feature_weights(x: Array, residuals: Array, labelled: Array) -> Array:
    """Learns a weight per feature [d] from ridge regressions of `residuals` [n, c] on `x` [n, d].

    A feature's weight is the square root of the length of its coefficients. The regression is
    then repeated on the weighted features, which sharpens the choice.
    """
    centred = (x - jnp.mean(x, axis=0, where=labelled[:, None])) * labelled[:, None]
    variances = jnp.sum(centred**2, axis=0) / labelled.sum()
    covariances = centred.T @ residuals

    def reweight(_: Array, weights: Array) -> Array:
        scale, penalty = weights[:, None], variances @ weights**2 + 1e-6
        coefficients, _ = jax.scipy.sparse.linalg.cg(
            lambda v: scale * ((centred @ (scale * v)).T @ centred).T + penalty * v,
            scale * covariances,
            maxiter=_SOLVER_STEPS,
        )
        strength = jnp.sum((scale * coefficients) ** 2, axis=1) + 1e-12
        return (strength / strength.mean()) ** 0.25

    return jax.lax.fori_loop(0, _REWEIGHTINGS, reweight, jnp.ones(x.shape[1]))
