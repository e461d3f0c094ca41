"""Splitting multilabel rows by iterative stratification (Sechidis, Tsoumakas and Vlahavas 2011)."""

from collections.abc import Sequence

import numpy as np

from mlgcn.validation import labelled_rows


def assign_folds(y: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Returns each row's stratified fold [n], or -1 for a row with no known label."""
    rows = np.random.RandomState(seed).permutation(np.flatnonzero(labelled_rows(y)))
    assigned = np.full(len(y), -1)
    assigned[rows] = stratified_parts(y[rows], [len(part) for part in np.array_split(rows, folds)])
    return assigned


def stratified_parts(y: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Puts rows into parts of exactly these sizes, each with its share of every label.

    The rarest label goes first, and each of its rows joins the part that most lacks that label.
    Nothing here is random: shuffle the rows beforehand.

    Args:
        y: Labels [n, c].
        sizes: The rows in each part; they sum to n.

    Returns:
        Each row's part [n].
    """
    positive = y == 1
    room = np.array(sizes)
    unassigned = positive.sum(axis=0)
    wanted = np.outer(unassigned, room / len(y))
    parts = np.full(len(y), -1)
    while unassigned.any():
        label = np.where(unassigned > 0, unassigned, len(y) + 1).argmin()
        for row in np.flatnonzero(positive[:, label] & (parts < 0)):
            parts[row] = part = np.lexsort((room, wanted[label], room > 0))[-1]
            room[part] -= 1
            wanted[positive[row], part] -= 1
            unassigned -= positive[row]
    parts[parts < 0] = np.repeat(range(len(room)), room)
    return parts
