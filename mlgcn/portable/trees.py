"""Nested records of arrays, and the flat form in which an `.npz` file holds them."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def flat_arrays(tree: Any, path: str = "") -> dict[str, np.ndarray]:
    """Returns the arrays in dictionaries and named tuples by their paths, without any None."""
    tree = tree._asdict() if hasattr(tree, "_asdict") else tree
    if not isinstance(tree, Mapping):
        return {} if tree is None else {path.removesuffix("/"): np.asarray(tree)}
    parts = (flat_arrays(child, f"{path}{name}/") for name, child in tree.items())
    return {name: array for part in parts for name, array in part.items()}


def nested(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Turns arrays by path, such as "state/weights", into nested dictionaries."""
    tree: dict[str, Any] = {}
    for path, array in arrays.items():
        *folders, name = path.split("/")
        branch = tree
        for folder in folders:
            branch = branch.setdefault(folder, {})
        branch[name] = array
    return tree
