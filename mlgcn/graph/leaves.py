"""An approximate search that can be traced and saved: the rows in equal leaves of a tree.

Each node is halved across the direction in which its rows spread most. A query is compared with
the centres of all leaves, and then only with the rows of the nearest few.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_LEAF_ROWS = 128
_VISITED_LEAVES = 32
_POWER_STEPS = 3
VISITED_ROWS = _VISITED_LEAVES * _LEAF_ROWS
# A leaf is at least half full.
MOST_NEIGHBOURS = VISITED_ROWS // 4


class Leaves(NamedTuple):
    """The `members` of each leaf [l, s], as row numbers, their `rows` [l, s, d] and `centres`.

    The last few numbers, which fill the leaves up, are n or more.
    """

    members: Array
    rows: Array
    centres: Array


def grow_leaves(rows: Array) -> Leaves:
    """Sorts the rows [n, d] into leaves, in O(n d log n)."""
    n = len(rows)
    depth = max(math.ceil(math.log2(n / _LEAF_ROWS)), 0)
    members = jnp.arange(math.ceil(n / 2**depth) * 2**depth)[None]

    def halved(node: Array) -> Array:
        points = rows[node % n]
        points -= points.mean(axis=0)
        direction = points[0]
        for _ in range(_POWER_STEPS):
            direction = points @ direction @ points
            direction /= jnp.linalg.norm(direction) + 1e-30
        return node[jnp.argsort(points @ direction)].reshape(2, -1)

    for level in range(depth):
        members = jax.lax.map(halved, members).reshape(2 ** (level + 1), -1)
    in_leaves = rows[members % n]
    return Leaves(members, in_leaves, in_leaves.mean(axis=1))


def visit(leaves: Leaves, queries: Array) -> tuple[Array, Array]:
    """Returns the members of the leaves nearest to each query [m, d], and its products with them.

    Both are [m, v], with v at most `VISITED_ROWS`.
    """
    closeness = queries @ leaves.centres.T - jnp.sum(leaves.centres**2, axis=1) / 2
    _, nearest = jax.lax.top_k(closeness, min(_VISITED_LEAVES, len(leaves.centres)))
    nearest = jax.lax.optimization_barrier(nearest)
    products = jnp.sum(leaves.rows[nearest] * queries[:, None, None], axis=-1)
    return leaves.members[nearest].reshape(len(queries), -1), products.reshape(len(queries), -1)
