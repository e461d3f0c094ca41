"""Training losses. Labels are 0, 1 or NaN, and an unknown label (NaN) adds nothing to a loss."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array


def squared_error(logits: Array, y: Array) -> Array:
    """Eq. 6: the mean of (sigmoid(logits) - y)^2 over the known labels.

    Args:
        logits: The network's outputs before the sigmoid [n, c].
        y: Labels [n, c] of 0, 1 or NaN (unknown).

    Returns:
        A scalar, which is 0 if no label is known.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> float(F.squared_error(jnp.zeros((1, 2)), jnp.array([[1, jnp.nan]])))
        0.25
    """
    return mean_over_known(optax.squared_error(jax.nn.sigmoid(_real(logits)), jnp.nan_to_num(y)), y)


def cross_entropy(logits: Array, y: Array) -> Array:
    """The mean of -y log p - (1 - y) log(1 - p) over the known labels, with p = sigmoid(logits).

    Args:
        logits: The network's outputs before the sigmoid [n, c].
        y: Labels [n, c] of 0, 1 or NaN (unknown).

    Returns:
        A scalar, which is 0 if no label is known.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> round(float(F.cross_entropy(jnp.zeros((1, 2)), jnp.array([[1, jnp.nan]]))), 3)
        0.693
    """
    return mean_over_known(optax.sigmoid_binary_cross_entropy(_real(logits), jnp.nan_to_num(y)), y)


def asymmetric(
    logits: Array, y: Array, focusing: float | Array = 4.0, margin: float | Array = 0.05
) -> Array:
    """The asymmetric loss (Ridnik et al. 2021), which almost ignores easy negatives.

    It is the mean of -y log p - (1 - y) q^focusing log(1 - q) over the known labels, with
    p = sigmoid(logits) and q = max(p - margin, 0). With both settings at 0 it is `cross_entropy`.
    `focusing` is the paper's gamma for negatives; its gamma for positives is 0, as it advises.
    """
    logits = _real(logits)
    shifted = jax.nn.sigmoid(logits) - margin
    counts = shifted > 0
    # 1 - q is sigmoid(-logits) + margin, summed in log space so that it cannot round to 0.
    log_rest = jnp.logaddexp(jax.nn.log_sigmoid(-logits), jnp.log(margin))
    negative = counts * jnp.where(counts, shifted, 1) ** focusing * log_rest
    return mean_over_known(-jnp.where(y == 1, jax.nn.log_sigmoid(logits), negative), y)


def bpmll(logits: Array, y: Array) -> Array:
    """BP-MLL's ranking loss (Zhang and Zhou 2006): the mean of exp(f_q - f_p), f = tanh(logits).

    The mean is over a row's pairs of a relevant label p and an irrelevant one q, and then over the
    rows that have such a pair.

    Args:
        logits: The network's outputs before the tanh [n, c].
        y: Labels [n, c] of 0, 1 or NaN (unknown).

    Returns:
        A scalar, which is 0 if no row has a pair.

    Example:
        >>> import jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> float(F.bpmll(jnp.zeros((1, 2)), jnp.array([[1.0, 0.0]])))
        1.0
    """
    rows_with_pairs = jnp.maximum(has_label_pairs(y).sum(), 1)
    return pairwise_exponential(jnp.tanh(logits), y).sum() / rows_with_pairs


def mean_over_known(losses: Array, y: Array) -> Array:
    """Averages `losses` [n, c] over the entries whose label is known."""
    chex.assert_equal_shape([losses, y])
    known = ~jnp.isnan(y)
    return jnp.sum(losses * (known / jnp.maximum(known.sum(), 1)))


def pairwise_exponential(outputs: Array, y: Array) -> Array:
    """BP-MLL's loss for each row [n] of `outputs` [n, c], in O(c) per row.

        E = sum_{p in P, q in N} exp(f_q - f_p) / (|P| |N|) = mean_P exp(-f_p) * mean_N exp(f_q)

    P and N are the relevant and the irrelevant labels. A row that lacks either has no loss.
    """
    chex.assert_equal_shape([outputs, y])
    has_pairs = has_label_pairs(y)[:, None]

    def log_mean_exp(values: Array, members: Array) -> Array:
        # A row without pairs gets dummy values, so that its gradient is zero and not NaN.
        members = members | ~has_pairs
        values = jnp.where(members, jnp.where(has_pairs, values, 0), -jnp.inf)
        return jax.nn.logsumexp(values, axis=1) - jnp.log(members.sum(axis=1))

    return has_pairs[:, 0] * jnp.exp(log_mean_exp(-outputs, y == 1) + log_mean_exp(outputs, y == 0))


def has_label_pairs(y: Array) -> Array:
    """Tells which rows [n] have both a relevant and an irrelevant label."""
    return jnp.any(y == 1, axis=1) & jnp.any(y == 0, axis=1)


def _real(values: Array) -> Array:
    return jnp.asarray(values, jnp.result_type(values, float))


class Loss(NamedTuple):
    """A loss of logits and labels. If it `ranks_only`, a threshold of 0.5 has no meaning."""

    function: Callable[[Array, Array], Array]
    ranks_only: bool = False


LOSSES = {
    "mse": Loss(squared_error),
    "bce": Loss(cross_entropy),
    "bpmll": Loss(bpmll, ranks_only=True),
}
