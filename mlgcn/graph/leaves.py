"""A tree for an approximate cosine search. Unlike faiss's index, it can be traced.

Each node is split at the median along the direction in which its rows vary most, so all leaves have
the same size. A query is compared with the centres of all leaves, and then only with the rows in
the nearest few leaves.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.neighbours import top_k

_LEAF_ROWS = 128
_SEARCHED_LEAVES = 32
_POWER_STEPS = 3
SEARCHED_ROWS = _SEARCHED_LEAVES * _LEAF_ROWS
# A leaf may be only half full, and some of its rows may be masked or excluded.
MOST_NEIGHBOURS = SEARCHED_ROWS // 4


class Leaves(NamedTuple):
    """Each leaf's row numbers, `members` [l, s], with their `rows` [l, s, d] and mean, `centres`.

    Numbers of n or more are padding, which gives all l leaves the same size s.
    """

    members: Array
    rows: Array
    centres: Array


def grow_leaves(rows: Array) -> Leaves:
    """Sorts the rows [n, d] into leaves, in O(n d log n)."""
    n = len(rows)
    depth = max(math.ceil(math.log2(n / _LEAF_ROWS)), 0)
    members = jnp.arange(math.ceil(n / 2**depth) * 2**depth)[None]

    def split(node: Array) -> Array:
        points = rows[node % n]
        points -= points.mean(axis=0)
        direction = points[0]
        for _ in range(_POWER_STEPS):
            direction = points @ direction @ points
            direction /= jnp.linalg.norm(direction) + 1e-30
        return node[jnp.argsort(points @ direction)].reshape(2, -1)

    for level in range(depth):
        members = jax.lax.map(split, members).reshape(2 ** (level + 1), -1)
    in_leaves = rows[members % n]
    return Leaves(members, in_leaves, in_leaves.mean(axis=1))


def search_leaves(leaves: Leaves, queries: Array) -> tuple[Array, Array]:
    """Returns the row numbers in the leaves nearest to each query [m, d], and their cosines to it.

    Both results are [m, v], with v at most `SEARCHED_ROWS`.
    """
    closeness = queries @ leaves.centres.T - jnp.sum(leaves.centres**2, axis=1) / 2
    _, nearest = top_k(closeness, min(_SEARCHED_LEAVES, len(leaves.centres)))
    products = jnp.sum(leaves.rows[nearest] * queries[:, None, None], axis=-1)
    return leaves.members[nearest].reshape(len(queries), -1), products.reshape(len(queries), -1)
