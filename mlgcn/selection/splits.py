"""Splitting multilabel rows by iterative stratification (Sechidis, Tsoumakas and Vlahavas 2011)."""

from collections.abc import Sequence

import numpy as np

from mlgcn.validation import labelled_rows


def assign_folds(
    y: np.ndarray, folds: int, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Returns each row's stratified fold [n], or -1 for a row with no known label.

    Each of the `groups` [n] stays in one fold. With fewer groups than folds, so few are used.
    """
    rows = np.random.RandomState(seed).permutation(np.flatnonzero(labelled_rows(y)))
    members = None if groups is None else groups[rows]
    folds = min(folds, len(rows if members is None else np.unique(members)))
    assigned = np.full(len(y), -1)
    if folds:
        sizes = [len(part) for part in np.array_split(rows, folds)]
        assigned[rows] = stratified_parts(y[rows], sizes, members)
    return assigned


def stratified_parts(
    y: np.ndarray, sizes: Sequence[int], groups: np.ndarray | None = None
) -> np.ndarray:
    """Puts rows into parts of these sizes, each with its share of every label.

    The rarest label goes first, and each of its rows joins the part that most lacks that label.
    Rows with no positive label then fill the parts in turn. Nothing here is random: shuffle the
    rows beforehand.

    Args:
        y: Labels [n, c].
        sizes: The rows in each part; they sum to n.
        groups: Each row's group [n], of which there are at least as many as parts. A group goes
            into one part as a whole, so the sizes are then met only roughly. No part is empty.

    Returns:
        Each row's part [n].
    """
    units = np.arange(len(y)) if groups is None else _in_order_of_appearance(groups)
    rows_of = np.bincount(units)
    positives = np.zeros((len(rows_of), y.shape[1]), np.int32)
    rows, labels = np.nonzero(y == 1)
    np.add.at(positives, (units[rows], labels), 1)

    room, unassigned = np.array(sizes), positives.sum(axis=0)
    wanted = np.outer(unassigned, room / len(y))
    parts = np.full(len(rows_of), -1)
    while unassigned.any():
        label = np.where(unassigned > 0, unassigned, len(y) + 1).argmin()
        waiting = np.flatnonzero((positives[:, label] > 0) & (parts < 0))
        # Large groups first, so that small ones can even the parts out.
        for unit in waiting[np.argsort(-rows_of[waiting], kind="stable")]:
            has_room = room > rows_of[unit] // 2
            preferences = (room, wanted[label], has_room) if has_room.any() else (room,)
            parts[unit] = part = np.lexsort(preferences)[-1]
            room[part] -= rows_of[unit]
            wanted[:, part] -= positives[unit]
            unassigned -= positives[unit]

    rest = np.flatnonzero(parts < 0)
    middles = np.cumsum(rows_of[rest]) - rows_of[rest] / 2
    parts[rest] = np.searchsorted(np.cumsum(room.clip(0)), middles)
    return _with_no_part_empty(parts, rows_of, len(sizes))[units]


def _in_order_of_appearance(groups: np.ndarray) -> np.ndarray:
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]


def _with_no_part_empty(parts: np.ndarray, rows_of: np.ndarray, count: int) -> np.ndarray:
    """Gives each empty part the smallest group of the part that has the most groups."""
    for empty in np.setdiff1d(np.arange(count), parts):
        givers = np.flatnonzero(parts == np.bincount(parts).argmax())
        parts[givers[rows_of[givers].argmin()]] = empty
    return parts
