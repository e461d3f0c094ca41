"""A small trial of two ways to code the columns, on a sample of the labelled rows.

Each code gets a kernel ridge regression, whose leave-one-out errors have a closed form:

    error_i = alpha_i / A_ii        with  A = (K + penalty I)^-1  and  alpha = A r
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.gcn_plus.folds import Folds
from mlgcn.numerics.factorisations import positive_definite_solve
from mlgcn.numerics.matrices import Matrix
from mlgcn.numerics.pairwise import inner_products

MOST_PILOT_ROWS = 512
_PENALTY = 0.2


class Pilot(NamedTuple):
    """The p rows of the trial.

    Attributes:
        rows: Their numbers among the training rows [p].
        used: False for those that are padding [p].
        y: Their labels [p, c].
    """

    rows: Array
    used: Array
    y: Array

    @classmethod
    def of(cls, folds: Folds, y: Array) -> Self:
        """Takes the start of the folds' sample, given all training labels [n, c]."""
        rows = folds.sample[:MOST_PILOT_ROWS]
        used = jnp.arange(len(rows)) < folds.sample_size
        return cls(rows, used, jnp.where(used[:, None], y[rows], jnp.nan))

    def errors(self, sphere: Matrix) -> Array:
        """Returns each row's squared leave-one-out error [p], given its code of length 1."""
        kernel = laplace(jnp.maximum(1 - inner_products(sphere, sphere), 0))
        identity, is_real = jnp.eye(len(kernel)), self.used & self.used[:, None]
        system = jnp.where(is_real, kernel, 0) + _PENALTY * identity
        inverse = positive_definite_solve(system, identity)
        is_known = ~jnp.isnan(self.y)
        frequencies = jnp.sum(self.y == 1, axis=0) / jnp.maximum(is_known.sum(axis=0), 1)
        residuals = jnp.where(is_known, self.y - frequencies, 0)
        left_out = (residuals - inverse @ residuals / jnp.diag(inverse)[:, None]) * is_known
        # The gate will rescale the estimates, so a code must not win by shrinking them less.
        scale = jnp.maximum(jnp.vdot(left_out, residuals), 0) / (jnp.sum(left_out**2) + 1e-12)
        return jnp.sum((residuals - scale * left_out) ** 2, axis=1)


def chance_that_second_is_better(errors: Array) -> Array:
    """Compares two codes by their rows' `errors` [2, p]. It is near 0.5 if those cannot tell."""
    gains = errors[0] - errors[1]
    # The second term keeps mere rounding from deciding between two codes that are alike.
    spread = jnp.sqrt(jnp.sum(gains**2) + 1e-6 * jnp.sum(errors**2) + 1e-12)
    return jax.scipy.stats.norm.cdf(gains.sum() / spread)


def laplace(squared_distances: Array) -> Array:
    """Returns the Laplace kernel exp(-2 distance)."""
    # The small constant rounds off the root, whose slope at zero would magnify rounding errors.
    return jnp.exp(-2 * jnp.sqrt(squared_distances + 1e-4))
