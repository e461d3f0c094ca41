"""Lloyd's k-means on some of the rows, with a number of centres that may be traced."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


def squared_distances(x: Array, centres: Array) -> Array:
    """Returns [n, k] for rows [n, d] and centres [k, d]. Centre both, or float32 cancels."""
    products = jnp.dot(x, centres.T, precision="highest")
    return jnp.maximum(
        jnp.sum(x**2, axis=1)[:, None] + jnp.sum(centres**2, axis=1) - 2 * products, 0
    )


class _Clustering(NamedTuple):
    centres: Array
    nearest: Array
    changed: Array
    step: Array


def k_means(x: Array, members: Array, start: Array, count: Array, max_steps: int) -> Array:
    """Moves each centre to the mean of the rows nearest to it, until no row changes its centre.

    Args:
        x: Centred rows [n, d].
        members: Which of them are clustered [n].
        start: The first centres [width, d].
        count: How many of those are used. The rest stay as they are, as does one with no rows.
        max_steps: The most moves.

    Returns:
        The centres [width, d].
    """
    places = jnp.arange(len(start))

    def move(now: _Clustering) -> _Clustering:
        distances = jnp.where(places < count, squared_distances(x, now.centres), jnp.inf)
        nearest = jnp.where(members & (count > 0), distances.argmin(axis=1), -1)
        owned = (nearest == places[:, None]).astype(x.dtype)
        sizes = owned.sum(axis=1, keepdims=True)
        means = jnp.dot(owned, x, precision="highest") / jnp.maximum(sizes, 1)
        centres = jnp.where(sizes > 0, means, now.centres)
        return _Clustering(centres, nearest, jnp.any(nearest != now.nearest), now.step + 1)

    first = _Clustering(start, jnp.full(len(x), -1), jnp.array(True), jnp.array(0))
    return jax.lax.while_loop(lambda now: now.changed & (now.step < max_steps), move, first).centres
