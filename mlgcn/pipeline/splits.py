"""Iterative stratification of multilabel rows (Sechidis, Tsoumakas and Vlahavas 2011)."""

from collections.abc import Sequence

import numpy as np


def stratified_parts(y: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Deals rows into parts of exactly these sizes, each with its share of every label.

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
    undealt = positive.sum(axis=0)
    wanted = np.outer(undealt, room / len(y))
    parts = np.full(len(y), -1)
    while undealt.any():
        label = np.where(undealt > 0, undealt, len(y) + 1).argmin()
        for row in np.flatnonzero(positive[:, label] & (parts < 0)):
            parts[row] = part = np.lexsort((room, wanted[label], room > 0))[-1]
            room[part] -= 1
            wanted[positive[row], part] -= 1
            undealt -= positive[row]
    parts[parts < 0] = np.repeat(range(len(room)), room)
    return parts
