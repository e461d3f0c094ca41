"""A first layer on sparse rows, whose training step touches only the columns that a batch uses.

AdamW would read and write all d x h weights and twice as many moments at every step. This optimiser
keeps one second moment per column and no momentum, and decays the weights through a common factor.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.matrices import column_sums, map_values, scale_columns, scale_rows
from mlgcn.numerics.sparse_rows import SparseRows, add_transposed_product

# Adam's usual constants.
_BETA_2, _EPSILON = 0.999, 1e-8
# When the common factor falls below this, it is multiplied into the weights, to prevent underflow.
_LEAST_FACTOR = 0.5


class Weights(NamedTuple):
    """The weights `factor` * `stored` [d, h]."""

    stored: Array
    factor: Array

    def apply(self, x: SparseRows) -> Array:
        """Returns the weighted sums [m, h] of rows [m, d]."""
        return self.factor * (x @ self.stored)

    def whole(self) -> Array:
        """Returns the weights [d, h]."""
        return self.factor * self.stored


class Moments(NamedTuple):
    """The running mean of each column's squared gradient, `squares` [d], and the `steps` so far."""

    squares: Array
    steps: Array


def start_weights(key: Array, d: int, h: int, fan_in: Array | int) -> Weights:
    """Draws uniform weights [d, h] in +-1 / sqrt(fan_in), where fan_in is d without padding."""

    def draw(column: Array) -> Array:
        return jax.random.uniform(jax.random.fold_in(key, column), (h,), minval=-1) / fan_in**0.5

    # In blocks, because drawing all weights at once would hold five copies of them.
    return Weights(map_in_blocks(draw, jnp.arange(d), row_elements=h), jnp.ones(()))


def start_moments(d: int) -> Moments:
    """Returns the moments before the first step."""
    return Moments(jnp.zeros(d), jnp.zeros(()))


def descend(
    weights: Weights, moments: Moments, x: SparseRows, slopes: Array, rate: float, decay: float
) -> tuple[Weights, Moments]:
    """Takes one step, and returns the new weights and moments.

    Args:
        weights: The current weights.
        moments: The current moments.
        x: A batch of inputs [m, d].
        slopes: The gradient [m, h] of the loss in the batch's weighted sums.
        rate: The step size.
        decay: As in AdamW, all weights shrink by `rate` * `decay`.
    """
    # Treating the rows' gradients as independent avoids forming their sum [d, h].
    latest = column_sums(scale_rows(map_values(jnp.square, x), jnp.mean(slopes**2, axis=1)))
    squares, steps = _BETA_2 * moments.squares + (1 - _BETA_2) * latest, moments.steps + 1
    rates = rate / (jnp.sqrt(squares / (1 - _BETA_2**steps)) + _EPSILON)

    stored = add_transposed_product(
        weights.stored, scale_columns(x, -rates / weights.factor), slopes
    )
    # This loop runs at most once, and must come last. In any other form, XLA copies the weights.
    weights = jax.lax.while_loop(
        lambda now: now.factor < _LEAST_FACTOR,
        lambda now: Weights(now.whole(), jnp.ones(())),
        Weights(stored, weights.factor * (1 - rate * decay)),
    )
    return weights, Moments(squares, steps)
