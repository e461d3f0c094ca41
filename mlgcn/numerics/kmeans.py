"""Lloyd's k-means on some of the rows, with a number of centres that may be traced."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


def squared_distances(x: Array, centres: Array) -> Array:
    """Returns [n, k] for rows [n, d] and centres [k, d]. Centre both, for precision."""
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
        members: Marks the rows to cluster [n].
        start: The initial centres [width, d].
        count: How many of the centres are used. Unused centres and empty clusters do not move.
        max_steps: The limit on iterations.

    Returns:
        The centres [width, d].
    """
    places = jnp.arange(len(start))

    def move(now: _Clustering) -> _Clustering:
        distances = jnp.where(places < count, squared_distances(x, now.centres), jnp.inf)
        nearest = jnp.where(members & (count > 0), distances.argmin(axis=1), -1)
        assigned = (nearest == places[:, None]).astype(x.dtype)
        sizes = assigned.sum(axis=1, keepdims=True)
        means = jnp.dot(assigned, x, precision="highest") / jnp.maximum(sizes, 1)
        centres = jnp.where(sizes > 0, means, now.centres)
        return _Clustering(centres, nearest, jnp.any(nearest != now.nearest), now.step + 1)

    first = _Clustering(start, jnp.full(len(x), -1), jnp.array(True), jnp.array(0))
    return jax.lax.while_loop(lambda now: now.changed & (now.step < max_steps), move, first).centres
