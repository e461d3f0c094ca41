"""Decision trees as plain arrays, so that a model grown by scikit-learn saves without pickle."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.runtime.padding import next_power_of_two, pad_rows


class Forest(NamedTuple):
    """The nodes of all trees, in one list.

    Attributes:
        roots: Each tree's first node [trees].
        feature: The feature that each node tests [nodes].
        threshold: The greatest value that goes left [nodes].
        left: Each node's left child [nodes], or -1 for a leaf.
        right: Each node's right child [nodes], or -1 for a leaf.
        value: What each node predicts [nodes, outputs].
    """

    roots: Array
    feature: Array
    threshold: Array
    left: Array
    right: Array
    value: Array


def forest_arrays(trees: Sequence[Any], values: Sequence[np.ndarray]) -> Forest:
    """Joins scikit-learn's `tree_` objects, each with its nodes' values [nodes, outputs]."""
    sizes = np.array([tree.node_count for tree in trees])
    roots = np.cumsum(sizes) - sizes

    def joined(attribute: str) -> np.ndarray:
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    def children(attribute: str) -> np.ndarray:
        local = joined(attribute)
        return np.where(local < 0, -1, local + np.repeat(roots, sizes)).astype(np.int32)

    # Rounding a float64 threshold down keeps every float32 value on the same side of it.
    exact = joined("threshold")
    rounded = exact.astype(np.float32)
    nodes = {
        "feature": np.maximum(joined("feature"), 0).astype(np.int32),
        "threshold": np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded),
        "left": children("children_left"),
        "right": children("children_right"),
        "value": np.concatenate(values).astype(np.float32),
    }
    # Padding to a power of two lets forests of similar size share one compiled program.
    size = next_power_of_two(len(exact))
    padded = {name: pad_rows(array, size) for name, array in nodes.items()}
    return Forest(**jax.device_put({"roots": roots.astype(np.int32), **padded}))


def forest_mean(forest: Forest, x: Array) -> Array:
    """Returns the mean value [m, outputs] of the leaves that the rows `x` [m, d] reach."""
    forest = jax.tree.map(jnp.asarray, forest)

    def predict_row(row: Array) -> Array:
        def descend(nodes: Array) -> Array:
            goes_left = row[forest.feature[nodes]] <= forest.threshold[nodes]
            children = jnp.where(goes_left, forest.left[nodes], forest.right[nodes])
            # Children come after their parent, so a leaf stays put and the loop always ends.
            return jnp.maximum(children, nodes)

        def unfinished(nodes: Array) -> Array:
            return jnp.any(descend(nodes) > nodes)

        leaves = jax.lax.while_loop(unfinished, descend, forest.roots)
        return forest.value[leaves].mean(axis=0)

    return map_in_blocks(predict_row, x, row_elements=len(forest.roots) * forest.value.shape[1])
