"""Duplicates and near duplicates in a user's data, which a split should not separate."""

from collections.abc import Sequence

import numpy as np

from .protocol import Split


def count_joined(groups: np.ndarray, named: np.ndarray | None) -> int:
    """Returns how many copies `find_groups` joined to another row or to another named group."""
    return len(groups if named is None else np.unique(named)) - len(np.unique(groups))


def count_leaked(groups: np.ndarray, splits: Sequence[Split]) -> int:
    """Returns the most test rows of any split that share a group with one of its training rows."""
    return max(int(np.isin(groups[split.test], groups[split.train]).sum()) for split in splits)
