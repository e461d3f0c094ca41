"""A first layer on sparse rows, whose training step touches only the columns that a batch has.

AdamW would read and write all d x h weights and twice as many moments at every step. This keeps one
second moment for each column and no momentum, and decays the weights through a common factor.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.matrices import column_sums, map_values, scale_columns, scale_rows
from mlgcn.numerics.sparse_rows import SparseRows, add_transposed_product

# Adam's usual constants.
_MEMORY, _EPSILON = 0.999, 1e-8
# A lower factor is multiplied into the weights, long before it could underflow.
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
    """The running mean `squares` [d] of each column's gradient, after so many `steps`."""

    squares: Array
    steps: Array


def start_weights(key: Array, d: int, h: int, fan_in: Array | int) -> Weights:
    """Draws uniform weights [d, h] within 1 / sqrt(`fan_in`), the columns that are not padding."""

    def draw(column: Array) -> Array:
        return jax.random.uniform(jax.random.fold_in(key, column), (h,), minval=-1) / fan_in**0.5

    # In blocks, because one draw of them all would hold five copies.
    return Weights(map_in_blocks(draw, jnp.arange(d), row_elements=h), jnp.ones(()))


def start_moments(d: int) -> Moments:
    """Returns the moments before the first step."""
    return Moments(jnp.zeros(d), jnp.zeros(()))


def descend(
    weights: Weights, moments: Moments, x: SparseRows, slopes: Array, rate: float, decay: float
) -> tuple[Weights, Moments]:
    """Takes one step.

    Args:
        weights: Before the step.
        moments: Likewise.
        x: A batch of inputs [m, d].
        slopes: The gradient [m, h] of the loss in the batch's weighted sums.
        rate: The step size.
        decay: As in AdamW, all weights shrink by `rate` * `decay`.
    """
    # As if the rows' gradients were independent, which spares forming their sum [d, h].
    latest = column_sums(scale_rows(map_values(jnp.square, x), jnp.mean(slopes**2, axis=1)))
    squares, steps = _MEMORY * moments.squares + (1 - _MEMORY) * latest, moments.steps + 1
    rates = rate / (jnp.sqrt(squares / (1 - _MEMORY**steps)) + _EPSILON)

    stored = add_transposed_product(
        weights.stored, scale_columns(x, -rates / weights.factor), slopes
    )
    # A loop that runs at most once, and last: in any other form XLA copies the weights.
    weights = jax.lax.while_loop(
        lambda now: now.factor < _LEAST_FACTOR,
        lambda now: Weights(now.whole(), jnp.ones(())),
        Weights(stored, weights.factor * (1 - rate * decay)),
    )
    return weights, Moments(squares, steps)
