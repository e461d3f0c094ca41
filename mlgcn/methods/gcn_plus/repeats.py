"""What the copies among the training rows mean for a row that repeats them.

The gate only sees rows whose copies are left out, so its probability p is that of a new row. It may
rightly distrust every source, as when templates have unrelated tags. So p is taken as a prior that
weighs as much as one row, and the labels y_i of the row's copies update it:

    p' = (p + sum_i w_i y_i) / (1 + sum_i w_i)        w_i = trust max(0, 1 - (d_i / radius)^2)^2

d_i is the squared distance on the sphere. A row with no training row inside the radius keeps p.

A model of text has no rows to compare with. Its linear SVMs have fitted their training rows, so a
copy of one has every margin near +1 or -1. Their own decisions then stand in for the labels of one
copy, and d is the mean squared amount by which the margins fall short.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from mlgcn.graph.neighbours import Neighbours
from mlgcn.methods.gcn_plus.gate import JAX
from mlgcn.methods.gcn_plus.rows import AT_RIGHT_ANGLES
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.portable.gate import Repeats, shortfalls

# The candidates, as powers of 2. A radius is a share of the mean distance to the next group.
_LOG_SHARES = np.array([-0.5, -1, -1.5, -2, -3, -4, -6, -8], np.float32)
_LOG_TRUSTS = np.array([-6, -4, -2, -1, 0, 1, 2, 4, 6], np.float32)
# A Gaussian prior on each power decides where the labels do not.
_USUAL_LOG_SHARE, _SHARE_SPREAD = -1.5, 1.5
_USUAL_LOG_TRUST, _TRUST_SPREAD = 0.0, 3.0
# Mistaking a new row for a copy counts this many times as much as missing a copy.
_NEW_ROW_WEIGHT = 16
# Well above the rounding error of a distance.
_LEAST_RADIUS = 1e-3


class Copies(NamedTuple):
    """The possible copies of m rows: their `neighbours`, which index the labels `y` [., c]."""

    y: Array
    neighbours: Neighbours

    @classmethod
    def from_margins(cls, margins: Array) -> Self:
        """Returns one copy for each row, from the SVMs' `margins` [m, c]."""
        indices = jnp.arange(len(margins))[:, None]
        return cls(margins > 0, Neighbours(indices, shortfalls(JAX, margins)))


def update(repeats: Repeats, logits: Array, copies: Copies) -> Array:
    """Updates the `logits` [m, c] of m rows by the labels of their copies."""
    y, neighbours = copies

    def of_row(logits: Array, indices: Array, distances: Array) -> Array:
        return _updated(repeats, logits, y[indices], distances)

    row_elements = 4 * neighbours.indices.shape[1] * y.shape[1]
    return map_in_blocks(of_row, logits, *neighbours, row_elements=row_elements)


def fit_repeats(targets: Array, weights: Array, logits: Array, copies: Copies) -> Repeats:
    """Finds the radius and the trust under which m training rows are predicted best.

    Each row counts twice. As a repeat, it should get its labels from its copies. As a new row, it
    should keep the gate's probabilities. The result is the posterior mean over a grid.

    Args:
        targets: Their labels [m, c].
        weights: How much each counts as a new row, and as a repeat [2, m].
        logits: Their out-of-fold logits [m, c].
        copies: Those of the m rows with their groups left out, and then with their groups.
    """
    y, neighbours = copies
    nearest = jnp.minimum(neighbours.distances[: len(logits), 0], AT_RIGHT_ANGLES)
    gap = jnp.average(nearest, weights=weights[0])

    def from_powers(log_share: Array, log_trust: Array) -> Repeats:
        return Repeats(jnp.maximum(gap * 2**log_share, _LEAST_RADIUS), 2**log_trust)

    log_shares, log_trusts = jnp.asarray(_LOG_SHARES)[:, None], jnp.asarray(_LOG_TRUSTS)
    grid = from_powers(log_shares[:, None], log_trusts[:, None])

    def extra_losses(targets: Array, logits: Array, indices: Array, distances: Array) -> Array:
        def loss(logits: Array) -> Array:
            return optax.sigmoid_binary_cross_entropy(logits, jnp.nan_to_num(targets))

        updated = _updated(grid, logits, y[indices], distances)
        # Differences keep the sum small, so that its rounding does not move the posterior.
        return jnp.sum(loss(updated) - loss(logits), axis=-1, where=~jnp.isnan(targets))

    cases = jnp.vstack([jax.nn.sigmoid(logits), targets]), jnp.tile(logits, (2, 1)), *neighbours
    candidates = len(_LOG_SHARES) * len(_LOG_TRUSTS)
    row_elements = 4 * (candidates + neighbours.indices.shape[1]) * y.shape[1]
    by_case = map_in_blocks(extra_losses, *cases, row_elements=row_elements)
    losses = jnp.tensordot(jnp.append(_NEW_ROW_WEIGHT * weights[0], weights[1]), by_case, axes=1)
    losses += ((log_shares - _USUAL_LOG_SHARE) / _SHARE_SPREAD) ** 2 / 2
    losses += ((log_trusts - _USUAL_LOG_TRUST) / _TRUST_SPREAD) ** 2 / 2
    posterior = jax.nn.softmax(-losses, axis=(0, 1))
    return from_powers(jnp.sum(posterior * log_shares), jnp.sum(posterior * log_trusts))


def _updated(repeats: Repeats, logits: Array, labels: Array, distances: Array) -> Array:
    """Returns the logits of p' [..., c] for one row, given its neighbours' `labels` [k, c]."""
    closeness = repeats.closeness(JAX, distances)
    return repeats.update(JAX, logits, closeness @ (labels == 1), closeness @ (labels == 0))
