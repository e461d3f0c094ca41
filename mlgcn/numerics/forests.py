"""Decision trees as plain arrays, so that a model grown by scikit-learn saves without pickle."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks

# The nodes of all trees in one list: `roots` [trees]; `feature`, `threshold`, `left` and `right`
# [nodes], with -1 for the children of a leaf; and `value` [nodes, outputs].
Forest = dict[str, Any]


def forest_arrays(trees: Sequence[Any], values: Sequence[np.ndarray]) -> Forest:
    """Joins scikit-learn's `tree_` objects, each with its nodes' values [nodes, outputs]."""
    sizes = np.array([tree.node_count for tree in trees])
    roots = np.cumsum(sizes) - sizes

    def joined(attribute: str) -> np.ndarray:
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    def children(attribute: str) -> np.ndarray:
        local = joined(attribute)
        return np.where(local < 0, -1, local + np.repeat(roots, sizes)).astype(np.int32)

    # Rounded down, a float64 threshold sends every float32 value the same way as before.
    exact = joined("threshold")
    rounded = exact.astype(np.float32)
    nodes = {
        "feature": np.maximum(joined("feature"), 0).astype(np.int32),
        "threshold": np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded),
        "left": children("children_left"),
        "right": children("children_right"),
        "value": np.concatenate(values).astype(np.float32),
    }
    # Unused nodes up to a power of two let forests of like size share one compiled program.
    unused = (1 << (len(exact) - 1).bit_length()) - len(exact)
    return {"roots": roots.astype(np.int32)} | {
        name: np.pad(array, [(0, unused)] + [(0, 0)] * (array.ndim - 1))
        for name, array in nodes.items()
    }


def forest_mean(forest: Forest, x: Array) -> Array:
    """Returns the mean value [m, outputs] of the leaves that the rows `x` [m, d] reach."""
    forest = jax.tree.map(jnp.asarray, forest)

    def predict_row(row: Array) -> Array:
        def descend(nodes: Array) -> Array:
            goes_left = row[forest["feature"][nodes]] <= forest["threshold"][nodes]
            children = jnp.where(goes_left, forest["left"][nodes], forest["right"][nodes])
            # Children come after their parent, so this stays at a leaf, and always ends.
            return jnp.maximum(children, nodes)

        def unfinished(nodes: Array) -> Array:
            return jnp.any(descend(nodes) > nodes)

        return forest["value"][jax.lax.while_loop(unfinished, descend, forest["roots"])].mean(
            axis=0
        )

    return map_in_blocks(
        predict_row, x, row_elements=len(forest["roots"]) * forest["value"].shape[1]
    )


def seed_from(key: Array) -> int:
    """Derives a `random_state` for scikit-learn from a key."""
    return int(jax.random.randint(key, (), 0, 2**31 - 1))
