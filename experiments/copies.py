"""Duplicates and near duplicates in a user's data, which a split should not separate."""

from collections.abc import Sequence

import numpy as np

from mlgcn.data import Dataset
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.selection.duplicates import find_groups

from .protocol import Split


def group_copies(data: Dataset, named: np.ndarray | None) -> np.ndarray:
    """Returns a group for each row [n], which it shares with its copies and its `named` group."""
    return find_groups(Preprocessor.fit(Preprocessing(), data.x)[1], named)


def count_joined(groups: np.ndarray, named: np.ndarray | None) -> int:
    """Returns how many copies `group_copies` joined to another row or to another named group."""
    return len(groups if named is None else np.unique(named)) - len(np.unique(groups))


def count_leaked(groups: np.ndarray, splits: Sequence[Split]) -> int:
    """Returns the most test rows of any split that share a group with one of its training rows."""
    return max(int(np.isin(groups[split.test], groups[split.train]).sum()) for split in splits)
