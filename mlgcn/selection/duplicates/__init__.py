"""Groups of rows that must stay together: those that the user names, and duplicates.

A test row with a duplicate among the training rows would make any method look better than it is.
The modules `equal`, `near` and `overlap` each find one kind of duplicate. They serve every kind of
block, and take about linear time.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array

from mlgcn.errors import InputError
from mlgcn.features.blocks import RawRows
from mlgcn.features.preprocessor import Preprocessor, copies_in, pieces_of
from mlgcn.features.transformer import Preprocessing
from mlgcn.selection.duplicates.chance import most_duplicates
from mlgcn.selection.duplicates.equal import (
    equal_pairs,
    first_equal_rows,
    first_of,
    nearly_equal_pairs,
)
from mlgcn.selection.duplicates.near import near_pairs
from mlgcn.selection.duplicates.overlap import overlapping_pairs
from mlgcn.validation import Features


def group_numbers(groups: ArrayLike, n: int) -> np.ndarray:
    """Numbers the n rows' groups, whatever they are called. A row with no name is its own group."""
    import pandas as pd

    names = np.asarray(groups, object)
    if names.shape != (n,):
        raise InputError(f"groups must name a group for each of the {n} rows, not {names.shape}")
    numbers = pd.factorize(names)[0]
    return np.where(numbers < 0, n + np.arange(n), numbers)


def find_groups(rows: RawRows, named: np.ndarray | None = None) -> np.ndarray:
    """Returns the first row [n] of each raw row's group: its duplicates, and its `named` group."""
    x: Any = Preprocessor.fit(Preprocessing(), rows)[1] if rows.shape[1] else rows
    return join_groups(find_originals(rows, x), named)


def find_originals(rows: RawRows, x: Features) -> np.ndarray:
    """Returns the first [n] of each row's duplicates, given the raw `rows` and the scaled `x`."""
    n = x.shape[0]
    if not rows.shape[1]:  # Nodes without features may share a position, and be no duplicates.
        return np.arange(n)
    numbers, firsts = np.arange(n), first_equal_rows(x)
    distinct = np.flatnonzero(firsts == numbers)
    unique = x if len(distinct) == n else x[distinct]
    equal = np.hstack([equal_pairs(x, firsts), distinct[nearly_equal_pairs(unique)]])
    pieces = pieces_of(rows if len(distinct) == n else rows[distinct])
    # Texts that are near each other also overlap, which is much quicker to find.
    near = distinct[near_pairs(unique[:0] if pieces.can_grow else unique)]
    overlapping = np.hstack([firsts[copies_in(rows)], distinct[overlapping_pairs(pieces)]])
    chained = _without_long_chains(overlapping, np.bincount(firsts), most_duplicates(n))
    return _components(np.hstack([equal, near, chained]), n)


def join_groups(firsts: np.ndarray, named: np.ndarray | None) -> np.ndarray:
    """Returns each row's first row [n], once groups that share a `named` group are joined."""
    if named is None:
        return firsts
    numbers = np.arange(len(firsts))
    return _components(
        np.hstack([[numbers, firsts], [numbers, first_of(named.tolist())]]), len(firsts)
    )


def _without_long_chains(pairs: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """Keeps each of the pairs [2, p] in turn, unless it would join more than the `most` rows."""
    from scipy.cluster.hierarchy import DisjointSet

    groups, sizes, kept = DisjointSet(np.unique(pairs).tolist()), sizes.copy(), []
    for place, (first, second) in enumerate(pairs.T.tolist()):
        size = sizes[groups[first]] + sizes[groups[second]]
        if size <= most and groups.merge(first, second):
            sizes[groups[first]] = size
            kept.append(place)
    return pairs[:, kept]


def _components(pairs: np.ndarray, n: int) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(n, n))
    return first_of(connected_components(graph, directed=False)[1].tolist())
