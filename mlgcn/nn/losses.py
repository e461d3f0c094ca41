"""Training losses. Labels are 0, 1 or NaN, and an unknown label adds nothing."""

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array


def mean_over_known(losses: Array, y: Array) -> Array:
    """Averages `losses` [n, c] over the entries whose label is known."""
    chex.assert_equal_shape([losses, y])
    known = ~jnp.isnan(y)
    return jnp.sum(losses * (known / jnp.maximum(known.sum(), 1)))


def squared_error(logits: Array, y: Array) -> Array:
    """Eq. 6: the mean of (sigmoid(logits) - y)^2."""
    return mean_over_known(optax.squared_error(jax.nn.sigmoid(logits), jnp.nan_to_num(y)), y)


def cross_entropy(logits: Array, y: Array) -> Array:
    """The mean binary cross-entropy."""
    return mean_over_known(optax.sigmoid_binary_cross_entropy(logits, jnp.nan_to_num(y)), y)


def pairwise_exponential(outputs: Array, y: Array) -> Array:
    """BP-MLL's loss for each row [n] of `outputs` [n, c], in O(c) per row.

        E = sum_{p in P, q in N} exp(f_q - f_p) / (|P| |N|) = mean_P exp(-f_p) * mean_N exp(f_q)

    P and N are the relevant and the irrelevant labels. A row that lacks either has no loss.
    """
    chex.assert_equal_shape([outputs, y])
    has_pairs = has_label_pairs(y)[:, None]

    def log_mean_exp(values: Array, members: Array) -> Array:
        # A row without pairs gets a harmless stand-in, so that its gradient is zero and not NaN.
        members = members | ~has_pairs
        values = jnp.where(members, jnp.where(has_pairs, values, 0), -jnp.inf)
        return jax.nn.logsumexp(values, axis=1) - jnp.log(members.sum(axis=1))

    return has_pairs[:, 0] * jnp.exp(log_mean_exp(-outputs, y == 1) + log_mean_exp(outputs, y == 0))


def bpmll(logits: Array, y: Array) -> Array:
    """The mean of `pairwise_exponential` on tanh(logits), over the rows that have pairs."""
    return pairwise_exponential(jnp.tanh(logits), y).sum() / jnp.maximum(
        has_label_pairs(y).sum(), 1
    )


def has_label_pairs(y: Array) -> Array:
    """Tells which rows [n] have both a relevant and an irrelevant label."""
    return jnp.any(y == 1, axis=1) & jnp.any(y == 0, axis=1)


LOSSES = {"mse": squared_error, "bce": cross_entropy, "bpmll": bpmll}
